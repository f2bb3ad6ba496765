"""Constraints on a model's prediction, as rows over its trees for the solvers."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.problems.variables import Level
from surrolab.trees.cells import Cells
from surrolab.trees.ensemble import Ensemble, apply_link, invert_link
from surrolab.trees.expressions import Constraint, Expression

_STRICT_MARGIN = 1e-11  # relative to the largest possible sum; well above the solvers' tolerance
_MIN_WINNING_MARGIN = 1e-6  # between two scores, so that their float32 probabilities differ


@dataclass(frozen=True)
class PredictionLimit:
    """The constraint low <= prediction <= high on `model`, where None is an open end.

    For a classifier, the prediction is the probability of `target_class`. Without `low` and `high`, that class must be
    the predicted one.
    """

    model: object
    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    target_class: Level = None


@dataclass(frozen=True, eq=False)
class Prediction:
    """A regressor's prediction, or a classifier's probability of the class with the index `class_index`."""

    ensemble: Ensemble
    class_index: int | None

    @classmethod
    def select(cls, ensemble: Ensemble, target_class: Level) -> Prediction:
        return cls(
            ensemble, None if target_class is None and not ensemble.classes else ensemble.find_class(target_class)
        )

    @property
    def is_monotone(self) -> bool:
        """Whether the prediction is an increasing function of one sum of trees, which `build_score` returns."""
        return self.ensemble.link != "softmax" or len(self.ensemble.classes) == 2

    @property
    def margin_weights(self) -> Floats:
        """The weights (other classes, classes) that give the class's score minus that of each other class."""
        identity = np.eye(len(self.ensemble.classes))
        return np.asarray(identity[self.class_index] - np.delete(identity, self.class_index or 0, axis=0))

    def build_score(self) -> Ensemble:
        if self.class_index is None:
            return self.ensemble
        target_class_weights = np.eye(len(self.ensemble.classes))[self.class_index]
        return self.ensemble.combine_scores(
            self.margin_weights[0] if self.ensemble.link == "softmax" else target_class_weights
        )

    def build_margin(self, other_class_weights: Floats) -> Ensemble:
        """Return the sum of the margins over the other classes, with `other_class_weights`."""
        return self.ensemble.combine_scores(other_class_weights @ self.margin_weights)

    def compute_margins(self, x: Floats) -> Floats:
        return np.asarray(self.margin_weights @ sum_leaves(self.ensemble, x))

    def convert_score(self, score: float) -> float:
        """Return the prediction for `score`, which is the log-odds in the case of a softmax."""
        value = float(apply_link("logit" if self.ensemble.link == "softmax" else self.ensemble.link, np.array(score)))
        return min(1.0, max(0.0, value)) if self.ensemble.classes else value

    def evaluate(self, rows: Floats) -> Floats:
        predictions = self.ensemble.predict(rows)
        return predictions if self.class_index is None else predictions[:, self.class_index]


@dataclass(frozen=True, eq=False)
class ClassRequirement:
    """The class of `prediction` must be the predicted one. As in `numpy.argmax`, the first class wins a tied vote."""

    prediction: Prediction

    def is_satisfied(self, rows: Floats) -> Bools:
        return np.asarray(self.prediction.ensemble.predict(rows).argmax(axis=1) == self.prediction.class_index)

    def build_constraints(self, cells: Cells) -> list[Constraint]:
        ensemble, other_classes = self.prediction.ensemble, np.eye(len(self.prediction.ensemble.classes) - 1)
        wins_tie = (np.arange(len(other_classes)) >= (self.prediction.class_index or 0)) & (ensemble.link == "identity")
        return [
            _build_constraint(cells, self.prediction.build_margin(other_class), 0, is_strict=not is_weak)
            for other_class, is_weak in zip(other_classes, wins_tie, strict=True)
        ]

    def separate_point(self, cells: Cells, x: Floats) -> list[Constraint]:
        """Return constraints that cut off `x` if the library's rounding lets another class win there."""
        prediction, ensemble, margins = self.prediction, self.prediction.ensemble, self.prediction.compute_margins(x)
        is_lost = not self.is_satisfied(x)[0]
        if ensemble.link != "identity":
            is_lost |= (prediction.margin_weights @ ensemble.compute_scores(x)[0]).min() < _MIN_WINNING_MARGIN
        if not is_lost:
            return []
        runner_up_class = np.eye(len(margins))[margins.argmin()]
        return [_build_constraint(cells, prediction.build_margin(runner_up_class), margins.min(), is_strict=True)]


@dataclass(frozen=True, eq=False)
class RangeRequirement:
    """The constraint low <= prediction <= high."""

    prediction: Prediction
    low: float
    high: float

    def is_satisfied(self, rows: Floats) -> Bools:
        predictions = self.prediction.evaluate(rows)
        return (self.low <= predictions) & (predictions <= self.high)

    def build_constraints(self, cells: Cells) -> list[Constraint]:
        """Return rows that allow for the library's rounding. For a softmax they are only necessary conditions."""
        prediction, ensemble = self.prediction, self.prediction.ensemble
        if prediction.is_monotone:
            scores = [prediction.build_score()]
        else:
            scores = [prediction.build_margin(other_class) for other_class in np.eye(len(ensemble.classes) - 1)]
        precision = float(np.finfo(np.float32 if ensemble.single_precision else float).eps)
        error = 2 * precision * math.sqrt(len(ensemble))
        constraints = []
        for sign, end in (1, self.low), (-1, self.high):
            limit = sign * invert_link(ensemble.link, end * (1 - math.copysign(precision, sign * end)))
            for score in scores if limit > -math.inf else ():
                slack = error * max(np.abs(score.value).max() / score.divisor, abs(limit)) if limit < math.inf else 0
                constraints.append(_build_constraint(cells, score, limit - slack, sign=sign))
        return constraints

    def separate_point(self, cells: Cells, x: Floats) -> list[Constraint]:
        """Return a constraint that cuts off `x` if its prediction is outside the range."""
        prediction = self.prediction
        if self.is_satisfied(x)[0]:
            return []
        sign, limit = 1 if prediction.evaluate(x)[0] < self.low else -1, -math.inf
        if prediction.is_monotone:
            score = prediction.build_score()
        else:
            other_class_weights, entropy = linearize_log_odds(prediction.compute_margins(x))
            score, limit = prediction.build_margin(other_class_weights), invert_link("logit", self.low) + entropy
        return [
            _build_constraint(cells, score, max(limit, sign * float(sum_leaves(score, x))), sign=sign, is_strict=True)
        ]


type Requirement = ClassRequirement | RangeRequirement


def build_requirement(limit: PredictionLimit, ensemble: Ensemble) -> Requirement:
    """Validate `limit`, whose model has been converted to `ensemble`."""
    has_range = limit.low is not None or limit.high is not None
    if not (ensemble.classes or has_range):
        raise InputError(f"Expected a range (low, high) for a regressor's prediction, got {limit.target_class!r}.")
    prediction = Prediction.select(ensemble, limit.target_class)
    if not has_range:
        return ClassRequirement(prediction)
    low, high = (
        -math.inf if limit.low is None else float(limit.low),
        math.inf if limit.high is None else float(limit.high),
    )
    if not low <= high:
        raise InputError(f"Expected a range of predictions with low <= high, got {limit.low} and {limit.high}.")
    if not prediction.is_monotone and high < 1:
        raise InputError(
            f"Cannot express high={high} for the probability of one of {len(ensemble.classes)} classes of a boosted "
            "model. Set only `low`, or require another class."
        )
    return RangeRequirement(prediction, low, high if prediction.is_monotone else math.inf)


def linearize_log_odds(margins: Floats) -> tuple[Floats, float]:
    """Return (w, c) such that w @ m - c is the tangent at `margins` of the concave log-odds -log(sum(exp(-m)))."""
    weights = apply_link("softmax", -margins)
    return weights, float(-weights @ np.log(np.maximum(weights, 1e-300)))


def sum_leaves(ensemble: Ensemble, x: Floats) -> Floats:
    """Return the score or scores at the point `x` in float64, as the solvers compute them."""
    return np.asarray(ensemble.value[ensemble.find_leaves(x[None])[0]].sum(axis=0) / ensemble.divisor)


def _build_constraint(
    cells: Cells, score: Ensemble, low: float, *, sign: int = 1, is_strict: bool = False
) -> Constraint:
    """Return the constraint sign * score >= low, or > low."""
    max_sum = np.maximum.reduceat(np.abs(score.value), score.tree_start[:-1]).sum() / score.divisor
    low = min(low, 2 * max_sum + 1)  # keeps an unreachable limit finite
    return Constraint(Expression(cells.discretize(score, sign)), low + is_strict * _STRICT_MARGIN * (max_sum or 1))
