"""Mixture surrogates, weighted and selected by Dempster-Shafer theory (Müller's poster, steps 4 to 8).

Each of four cross-validation metrics is a source of evidence on which model is best. Fusing them over the single models
gives pignistic probabilities, which weight the members of each mixture. Fusing them again over all *candidates*, the
single models and the mixtures, gives beliefs, which select one candidate.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.evidence.mass import Mass
from surrolab.evidence.rules import combine
from surrolab.surrogates.mars import MarsModel, fit_mars
from surrolab.surrogates.polynomial import PolynomialModel, fit_polynomial
from surrolab.surrogates.posterior import Posterior
from surrolab.surrogates.rbf import RbfModel, fit_rbf

MODELS = ("kriging", "rbf", "polynomial", "mars")
METRICS = ("correlation", "rmse", "max_error", "median_error")
MARS_FOLDS = 10

type MemberModel = Posterior | RbfModel | PolynomialModel | MarsModel


@dataclass(frozen=True)
class Blend:
    """The selected mixture and the evidence for it, as returned by `select_mixture`."""

    models: dict[str, MemberModel]
    pignistic: dict[str, float]  # BetP of each model
    weights: dict[str, float]  # of the members of the selected candidate
    cv_predictions: Floats  # (n,): the selected candidate's cross-validated predictions
    candidates: tuple[str, ...]  # named like "kriging+rbf"
    metrics: Floats  # (METRICS, candidates)
    evidence: Mass  # on the candidates

    @property
    def choice(self) -> str:
        return "+".join(self.weights)

    def predict(self, x: Floats) -> Floats:
        return np.asarray(sum(weight * self.models[name].predict(x) for name, weight in self.weights.items()))

    def leave_one_out(self) -> Floats:
        return self.cv_predictions.copy()

    def summary(self) -> dict[str, str | float]:
        """Return one table row: the evaluation count, the selected candidate, and each model's weight and BetP."""
        return {
            "evaluations": len(self.cv_predictions),
            "choice": self.choice,
            **{f"weight_{name}": self.weights.get(name, 0.0) for name in self.models},
            **{f"betp_{name}": probability for name, probability in self.pignistic.items()},
        }


def check_models(names: Iterable[str]) -> tuple[str, ...]:
    """Validate `names`, and return them without duplicates in the order of `MODELS`."""
    requested_names = {names} if isinstance(names, str) else set(names)
    if unknown_names := requested_names - set(MODELS):
        raise make_unknown_name_error("model", unknown_names.pop(), MODELS)
    if not requested_names:
        raise InputError(f"models must name one or more of {', '.join(MODELS)}, got none.")
    return tuple(name for name in MODELS if name in requested_names)


def fit_members(
    x: Floats, y: Floats, names: Iterable[str], fit_posterior: Callable[[Floats, Floats], Posterior]
) -> dict[str, tuple[MemberModel, Floats]]:
    """Fit each model in `names`, and return it with its cross-validated predictions (n,).

    Cross-validation is leave-one-out, except for MARS, which has no closed form and uses `MARS_FOLDS` folds. MARS is
    additive, as in Müller's toolbox.
    """
    members: dict[str, tuple[MemberModel, Floats]] = {}
    for name in names:
        if name == "kriging":
            posterior = fit_posterior(x, y)
            members[name] = posterior, posterior.leave_one_out()[0]
        elif name == "mars":
            splines = fit_mars(x, y, degree=1)
            members[name] = splines, splines.predict_out_of_fold(MARS_FOLDS)
        else:
            model = fit_rbf(x, y) if name == "rbf" else fit_polynomial(x, y)
            members[name] = model, model.leave_one_out()
    return members


def select_mixture(
    members: Mapping[str, tuple[MemberModel, Floats]], y: Floats, *, rule: str, mix: bool = True
) -> Blend:
    """Weight `members` and select the candidate of highest belief. If not `mix`, only single models are candidates."""
    names = candidates = tuple(members)
    cv_predictions = np.array([predictions for _, predictions in members.values()])
    metrics = compute_metrics(cv_predictions, y)
    evidence = _fuse_metrics(metrics, y, names, rule)
    pignistic = {name: evidence.pignistic(name) for name in names}
    weights = np.eye(len(names))
    if mix and len(names) > 1:
        candidates, membership = _enumerate_candidates(names)
        weights = membership * list(pignistic.values())
        weights /= weights.sum(axis=1, keepdims=True)
        metrics = compute_metrics(weights @ cv_predictions, y)
        evidence = _fuse_metrics(metrics, y, candidates, rule)
    # The belief of a singleton equals its mass. Ties within rounding go to the candidate with the fewest members.
    beliefs = np.array([evidence[candidate] for candidate in candidates])
    best_weights = weights[np.argmax(beliefs >= beliefs.max() * (1 - 1e-9))]
    return Blend(
        models={name: model for name, (model, _) in members.items()},
        pignistic=pignistic,
        weights={name: weight for name, weight in zip(names, best_weights.tolist(), strict=True) if weight},
        cv_predictions=best_weights @ cv_predictions,
        candidates=candidates,
        metrics=metrics,
        evidence=evidence,
    )


def compute_metrics(predictions: Floats, y: Floats) -> Floats:
    """Return the `METRICS` (4, m) of the `predictions` (m, n) of m models. The correlation with a constant is 0."""
    n, errors = len(y), np.sort(np.abs(predictions - y), axis=1)
    centered, centered_y = predictions - predictions.sum(axis=1, keepdims=True) / n, y - y.sum() / n
    norms = np.sqrt((centered * centered).sum(axis=1)) * np.sqrt(centered_y @ centered_y)
    correlation = centered @ centered_y / np.where(norms > 0, norms, np.inf)
    median = (errors[:, (n - 1) // 2] + errors[:, n // 2]) / 2
    return np.array([correlation, np.sqrt((errors * errors).sum(axis=1) / n), errors[:, -1], median])


def _fuse_metrics(metrics: Floats, y: Floats, names: tuple[str, ...], rule: str) -> Mass:
    """Combine one mass function per metric, proportional to the correlation or to the inverse of the error."""
    correlation, errors = metrics[0], metrics[1:]
    if (min_correlation := correlation.min()) < 0:  # common: near -1 for a nearly constant model
        correlation = (correlation - min_correlation) / ((correlation.max() - min_correlation) or 1)
    # The lower bounds prevent an infinite score for an exact model, and total conflict between the sources.
    relative_errors = np.maximum(errors / ((y.max() - y.min()) or np.inf), 1e-12)
    scores = np.vstack([np.maximum(correlation, 1e-6), 1 / relative_errors])
    sources = (scores / scores.sum(axis=1, keepdims=True)).tolist()
    return combine((Mass(dict(zip(names, masses, strict=True)), frame=names) for masses in sources), rule)


@functools.cache
def _enumerate_candidates(names: tuple[str, ...]) -> tuple[tuple[str, ...], Floats]:
    """Return the names of all non-empty subsets of `names`, smallest first, and their 0/1 membership matrix."""
    subsets = [subset for size in range(len(names)) for subset in itertools.combinations(names, size + 1)]
    return tuple(map("+".join, subsets)), np.array([[name in subset for name in names] for subset in subsets], float)
