"""Rank regressors on a user's table by cross-validation, and compute their partial dependence on each input."""

import traceback
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder

from surrolab.benchmarking.specs import ComponentSpec, build_keyword_arguments
from surrolab.config.references import import_reference
from surrolab.core import Floats, create_rng
from surrolab.experiments.table import ExperimentTable
from surrolab.problems.space import Space
from surrolab.subprocesses import ChildProcess
from surrolab.surrogates.kriging import Kriging
from surrolab.surrogates.protocol import Regressor
from surrolab.surrogates.validation import CrossValidationResult, cross_validate

_GRID_SIZE = 21  # values of an input in its partial dependence
_BACKGROUND_ROW_COUNT = 100  # rows that each prediction is averaged over


@dataclass(frozen=True)
class SurrogateRanking:
    """`scores` is sorted by RMSE; the surrogates that failed come last, each with its `reason`."""

    scores: pd.DataFrame
    validations: Mapping[str, CrossValidationResult]

    @property
    def best_names(self) -> list[str]:
        """Up to three surrogates whose RMSE is at most 1.5 times the lowest."""
        errors = self.scores["rmse"]
        return list(self.scores.loc[errors <= 1.5 * errors.min(), "surrogate"][:3])


def build_pipeline(spec: ComponentSpec, space: Space, seed: int) -> Pipeline:
    """Return the regressor of `spec` behind a step that scales numeric inputs to [0, 1] and one-hot encodes levels.

    Kriging handles levels itself. A `random_state` that is None is set to `seed`.
    """
    component = import_reference(spec["code"])
    is_factory = isinstance(component, type) or not hasattr(component, "fit")
    model = (component if is_factory else clone(component).set_params)(**build_keyword_arguments(spec))
    unseeded = [name for name, value in model.get_params().items() if name.endswith("random_state") and value is None]
    model.set_params(**dict.fromkeys(unseeded, seed % 2**32))
    to_unit = FunctionTransformer(space.to_unit)
    if isinstance(model, Kriging):
        return make_pipeline(to_unit, model.set_params(categorical=space.categorical))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False), space.categorical
    return make_pipeline(to_unit, make_column_transformer((MinMaxScaler(), ~space.categorical), one_hot), model)


def rank_surrogates(
    specs: Iterable[ComponentSpec], experiments: ExperimentTable, seed: int, *, timeout: float
) -> SurrogateRanking:
    """Rank the regressors of `specs` by their RMSE on the same five folds, allowing each `timeout` seconds."""
    rows, validations = [], {}
    with closing(ChildProcess(partial(_validate_surrogate, experiments, seed), start_method="spawn")) as process:
        for spec in specs:
            try:
                outcome = process.call(spec, timeout=timeout)
            except (TimeoutError, ChildProcessError) as error:
                outcome = str(error)
            if isinstance(outcome, str):
                rows.append({"surrogate": spec["label"], "reason": outcome[:200]})
            else:
                validations[spec["label"]] = outcome
                rows.append({"surrogate": spec["label"], **outcome.scores(), "reason": ""})
    scores = pd.DataFrame(rows, columns=["surrogate", "rmse", "r2", "coverage", "reason"])
    return SurrogateRanking(scores.sort_values("rmse", kind="stable", ignore_index=True), validations)


def compute_partial_dependence(
    models: Mapping[str, Regressor], experiments: ExperimentTable, seed: int
) -> pd.DataFrame:
    """Return each model's mean prediction on a grid of each free input, with the fixed inputs at their values."""
    space = experiments.space
    sampled_rows = create_rng(seed, "effects").permutation(experiments.designs)[:_BACKGROUND_ROW_COUNT]
    background, curves = np.where(experiments.is_free, sampled_rows, space.lower), []
    for index in np.flatnonzero(experiments.is_free).tolist():
        grid = _build_grid(Space([replace(space.variables[index], active_if=None)]))
        x = np.tile(background, (len(grid), 1))
        x[:, index] = np.repeat(grid, len(background))
        for label, model in models.items():
            means = np.reshape(model.predict(x), (len(grid), -1)).mean(axis=1)
            curves += [(label, space.names[index], *point) for point in zip(grid, means, strict=True)]
    return pd.DataFrame(curves, columns=["surrogate", "input", "value", "prediction"])


def compute_effect_sizes(curves: pd.DataFrame) -> pd.Series:
    """Return the range of each input's partial dependence, as the median over the surrogates, in descending order."""
    ranges = curves.groupby(["input", "surrogate"])["prediction"].agg(np.ptp)
    return ranges.groupby("input").median().sort_values(ascending=False, kind="stable")


def _validate_surrogate(experiments: ExperimentTable, seed: int, spec: ComponentSpec) -> CrossValidationResult | str:
    """Return the cross-validation of the regressor of `spec`, or the reason why it failed."""
    try:
        model, rng = build_pipeline(spec, experiments.space, seed), create_rng(seed, "folds")
        validation = cross_validate(model, experiments.designs, experiments.target_values, rng)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return f"{type(error).__name__}: {error}"
    return validation if np.isfinite(validation.mean).all() else "some predictions are not finite"


def _build_grid(space: Space) -> Floats:
    """Return every value of the one-dimensional `space` if it is small, or else `_GRID_SIZE` equally spaced ones."""
    is_small = space.size <= 2 * _GRID_SIZE
    return np.unique(space.enumerate_designs() if is_small else space.from_unit(np.linspace(0, 1, _GRID_SIZE)[:, None]))
