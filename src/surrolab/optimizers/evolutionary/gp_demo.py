"""GP-DEMO (Mlakar, Petelin, Tušar and Filipič 2015): DEMO that evaluates only undetermined comparisons."""

from collections.abc import Mapping

import numpy as np
from sklearn.base import clone

from surrolab.core import Floats, InputError
from surrolab.optimizers.evolutionary.demo import Population, Predictor
from surrolab.optimizers.protocol import Steps
from surrolab.problems.problem import Task
from surrolab.surrogates.protocol import Regressor
from surrolab.surrogates.registry import make_surrogate
from surrolab.surrogates.validation import INTERVAL_STD_COUNT, cross_validate, predict_with_std, supports_return_std

_MIN_ROW_COUNT = 4  # the smallest training set


def gp_demo(
    task: Task,
    rng: np.random.Generator,
    *,
    population: int | None = None,
    candidates: int | None = None,
    batch: int = 1,
    surrogate: str | Regressor = "kriging",
    surrogate_options: Mapping[str, object] | None = None,
    window: int = 250,
    refit: int = 1,
) -> Steps:
    """Run GP-DEMO, with `population` and `batch` as in `demo`.

    It stops after `candidates` candidates (by default the larger of 10,000 and the budget), or when the remaining
    budget only covers the final front. Every `refit` generations, the surrogates are fitted to the latest `window`
    results.
    """
    if refit < 1:
        raise InputError(f"refit: expected 1 or more generations, got {refit}.")
    state = Population(task, rng, size=population, candidates=candidates, batch=batch)
    models = SurrogateList(state, surrogate, surrogate_options, window)
    yield from state.evaluate_initial_members()
    while not state.is_finished:
        predict = models.fit_predictor()
        for _ in range(refit):
            yield from state.run_generation(predict)
    yield from state.evaluate_final_front()


class SurrogateList:
    """A surrogate for each output that is not analytic.

    For a surrogate that predicts no standard deviation, the cross-validated RMSE is used instead.
    """

    def __init__(
        self, population: Population, surrogate: str | Regressor, options: Mapping[str, object] | None, window: int
    ) -> None:
        if window < _MIN_ROW_COUNT:
            raise InputError(f"window: expected {_MIN_ROW_COUNT} or more results, got {window}.")
        self._population, self._task, self._window = population, population.task, window
        template = clone(make_surrogate(surrogate) if isinstance(surrogate, str) else surrogate)
        if "random_state" in template.get_params():
            template.set_params(random_state=int(population.rng.integers(2**31)))
        if surrogate == "kriging":
            is_categorical = self._task.space.categorical
            template.set_params(
                kernel="gaussian", categorical=is_categorical if is_categorical.any() else None, warm_start=True
            )
        template.set_params(**options or {})
        analytic_columns = self._task.known.columns if self._task.known else ()
        self._models = {j: clone(template) for j in range(population.centers.shape[1]) if j not in analytic_columns}
        self._cv_errors = np.full(population.centers.shape[1], np.nan)
        self._training_rows: list[int] = []

    def fit_predictor(self) -> Predictor | None:
        """Fit the surrogates to the latest results and return their predictor, or None if too few have succeeded."""
        evaluated_rows = np.array(list(self._population.evaluation_cache.values()))
        rows = evaluated_rows[~np.isnan(self._population.centers[evaluated_rows]).any(axis=1)][-self._window :].tolist()
        if len(rows) < _MIN_ROW_COUNT:
            return None
        if rows != self._training_rows:
            self._training_rows, unit = rows, self._task.space.to_unit(self._population.x[rows])
            for j, model in self._models.items():
                model.fit(unit, values := self._population.centers[rows, j])
                if not supports_return_std(model):
                    self._cv_errors[j] = cross_validate(model, unit, values, self._population.rng).scores()["rmse"]
        return self._predict_intervals

    def _predict_intervals(self, x: Floats) -> tuple[Floats, Floats]:
        unit, (centers, stds) = self._task.space.to_unit(x), np.zeros((2, len(x), len(self._cv_errors)))
        for j, model in self._models.items():
            centers[:, j], stds[:, j] = predict_with_std(model, unit)
        if known := self._task.known:
            centers[:, known.columns] = known.function(x)
        return centers, INTERVAL_STD_COUNT * np.where(np.isnan(stds), self._cv_errors, stds)
