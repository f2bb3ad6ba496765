"""The models of a task's objectives and constraints, refitted as results arrive."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrolab.core import Floats, Ints
from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.engine.quadratic_trend import QuadraticTrendGP
from surrolab.optimizers.history import History
from surrolab.problems.problem import Task
from surrolab.surrogates.output_model import OutputModel, estimate_model, fit_related_models
from surrolab.surrogates.prior import Prior
from surrolab.surrogates.warping import Warp, fit_heavy_tail_warp

MIN_OBSERVATION_COUNT = 3  # for each modeled output
_MAX_EXACT_ROW_COUNT = 250
_MAX_ROW_COUNT = 1000  # more rows average out noise, whereas an exact value near others adds little
_REFIT_GROWTH = 1.1  # hyperparameters are estimated again when the result count has grown by this factor


@dataclass(frozen=True)
class OutputModelList:
    """Independent models of all outputs. An analytic output (`Task.known`) is computed instead of modeled."""

    observations: Observations
    by_column: Mapping[int, OutputModel | QuadraticTrendGP]
    noisy: bool = False

    def get_warp(self, column: int) -> Warp:
        """Return the warp of output `column`, which is the identity for an analytic output and a modeled distance."""
        return self.by_column[column].warp if column in self.by_column and not self._has_target(column) else Warp()

    def predict_moments(self, x: Floats, column: int) -> tuple[Floats, Floats]:
        """Return the means and latent standard deviations (m,) of output `column` at `x` (m, d), as warped values."""
        task = self.observations.task
        if model := self.by_column.get(column):
            means, variances = model.predict_moments(x if isinstance(model, OutputModel) else task.space.to_unit(x))
            if self._has_target(column):
                return _approximate_distance(model.warp, means, np.sqrt(variances), *task.targets[column])
            return means, np.sqrt(variances)
        assert task.known is not None
        values = np.reshape(task.known.function(x), (len(x), -1))[:, task.known.columns.index(column)]
        return values, 1e-9 * np.abs(values) + 1e-100

    def predict_medians(self, x: Floats) -> Floats:
        """Return the posterior medians (m, objectives + constraints) at `x` (m, d), in the original units."""
        columns = range(self.observations.values.shape[1])
        medians = np.column_stack(
            [self.get_warp(column).invert_values(self.predict_moments(x, column)[0]) for column in columns]
        )
        return np.maximum(medians, [0 if column in self.observations.task.targets else -np.inf for column in columns])

    def impute_outputs(self) -> Floats:
        """Return the outputs (n, objectives + constraints) of the observations, with NaN for failures.

        Posterior medians replace pending and missing values and, if `noisy`, all measurements. A design outside the
        space gets the medians of the nearest valid design.
        """
        observations, values = self.observations, self.observations.values.copy()
        is_imputed = self.noisy | np.isnan(values) | observations.is_outside[:, None]
        is_imputed[observations.is_failed] = False
        if (rows := is_imputed.any(axis=1)).any():
            values[is_imputed] = self.predict_medians(observations.repaired_x[rows])[is_imputed[rows]]
        return values

    def _has_target(self, column: int) -> bool:
        """Return whether the model of `column` predicts an output whose distance from a target is the objective."""
        return column in self.observations.task.targets and isinstance(self.by_column[column], OutputModel)


class ModelFitter:
    """Refits the global models as results arrive, on a training set of bounded size."""

    def __init__(self, observations: Observations, rng: np.random.Generator, *, noisy: bool | None) -> None:
        self._observations, self._rng, self._noisy = observations, rng, noisy
        self._models: dict[int, OutputModel] = {}
        self._count_at_update = self._count_at_estimate = 0  # result counts at the last fit and hyperparameter estimate

    @property
    def is_noisy(self) -> bool | None:
        """The declared `noisy` or else the evidence of the results, which is None until a design is replicated."""
        return self._observations.detect_noise() if self._noisy is None else self._noisy

    @cached_property
    def related_models(self) -> dict[int, list[OutputModel]]:
        """The models of the related campaigns, by output column."""
        task = self._observations.task
        return {
            column: fit_related_models(task.space, [(designs, values[:, column]) for designs, values in task.related])
            for column in list_modeled_columns(task)
        }

    def fit_models(self, priority_rows: Ints) -> OutputModelList:
        """Return the current models, conditioned on the pending and failed designs.

        `priority_rows` lists row indices in descending priority for the training set.
        """
        observations, result_count = self._observations, self._observations.result_count
        if result_count > self._count_at_update:
            estimate = result_count >= _REFIT_GROWTH * self._count_at_estimate
            self._models = {
                column: self._fit_column(column, priority_rows, estimate=estimate)
                for column in list_modeled_columns(observations.task)
            }
            self._count_at_update = result_count
            self._count_at_estimate = result_count if estimate else self._count_at_estimate
        failed_rows = np.flatnonzero(observations.is_failed)[-_MAX_EXACT_ROW_COUNT:]
        unmeasured = observations.x[np.append(failed_rows, np.flatnonzero(observations.is_pending))]
        models = {column: model.condition_on_pending(unmeasured) for column, model in self._models.items()}
        return OutputModelList(observations, models, noisy=bool(self.is_noisy))

    def _fit_column(self, column: int, priority_rows: Ints, *, estimate: bool) -> OutputModel:
        """Fit the model of output `column`. Unless `estimate` is set, reuse the previous hyperparameters."""
        task, data, exact = (
            self._observations.task,
            self._observations.get_training_data(column),
            self.is_noisy is False,
        )
        rows = np.flatnonzero(~np.isnan(data.values))
        if len(rows) > (capacity := _MAX_EXACT_ROW_COUNT if exact else _MAX_ROW_COUNT):
            retained = priority_rows[np.isin(priority_rows, rows)][: capacity // 2]
            rows = np.append(retained, self._rng.permutation(np.setdiff1d(rows, retained)))[:capacity]
        data, previous = data[rows], self._models.get(column)
        if previous and not estimate and previous.prior.exact == exact:
            return previous.condition_on_data(data)
        prior = Prior(
            task.space, data.designs, [model.predict_means for model in self.related_models[column]], exact=exact
        )
        warp = None if column in task.targets else select_fixed_warp(task, column, data.values)
        return estimate_model(prior, data, warp=warp, start=previous)


def estimate_outputs(history: History, *, noisy: bool | None = None) -> Floats:
    """Return the outputs (n, objectives + constraints) of a run's evaluations: under noise, as posterior medians.

    The best measurement of a noisy run is biased by its noise. With `noisy=None`, the run is noisy if its replicates
    disagree or a noise level is known. With too few results for a model, return the measurements.
    """
    observations = Observations(history.task)
    for evaluation in history.evaluations:
        observations.set_result(observations.add_design(evaluation.x), evaluation.values, evaluation.measurement)
    fitter = ModelFitter(observations, np.random.default_rng(0), noisy=noisy)
    if not fitter.is_noisy or np.isfinite(observations.values).sum(axis=0).min() < MIN_OBSERVATION_COUNT:
        return history.values
    return fitter.fit_models(np.argsort(observations.values[:, 0])).impute_outputs()


def list_modeled_columns(task: Task) -> list[int]:
    """Return the indices of the outputs that are not analytic."""
    return [j for j in range(task.objectives + task.constraints) if not (task.known and j in task.known.columns)]


def select_fixed_warp(task: Task, column: int, y: Floats) -> Warp | None:
    """Return the warp for the values `y` (n,) of output `column`, or None to select it by maximum likelihood.

    Only the warps of several objectives are fixed, because their entire range matters.
    """
    return fit_heavy_tail_warp(y, float(y.min())) if task.objectives > max(column, 1) else None


def _approximate_distance(warp: Warp, means: Floats, stds: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """Return a normal approximation (mean, std) of the signed distance of a warped normal output from [low, high].

    The distance from the interval's center is a folded normal. The approximation has about its median, and reaches 0
    only at three standard deviations, so that uncertainty alone promises little improvement.
    """
    below, medians, above = warp.invert_values(means + stds * np.array([[-1], [0], [1]]))
    distances = np.hypot(medians - (low + high) / 2, (above - below) / 3)
    return distances - (high - low) / 2, np.minimum((above - below) / 2, distances / 3) + 1e-100
