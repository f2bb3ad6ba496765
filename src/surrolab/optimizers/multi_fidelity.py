"""Multi-fidelity Bayesian optimization with a budget in cost.

Each level is modeled as a multiple of the level below plus a discrepancy (Kennedy and O'Hagan 2000, in the recursive
form of Le Gratiet and Garnier 2014). Expected improvement at the target selects the design, and the level that removes
the most variance there per unit of cost evaluates it.
"""

from copy import replace
from dataclasses import dataclass

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.optimizers.engine.acquisition import LogExpectedImprovement, LogProbabilityOfFeasibility
from surrolab.optimizers.engine.base import rank_rows
from surrolab.optimizers.engine.guided import KrigingSearch
from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.engine.output_models import MIN_OBSERVATION_COUNT, ModelFitter, OutputModelList
from surrolab.optimizers.protocol import Trial
from surrolab.problems.problem import Task
from surrolab.surrogates.output_model import OutputModel, TrainingData, estimate_model
from surrolab.surrogates.prior import Prior
from surrolab.surrogates.warping import Warp, fit_linear_warp

_COMMON_COUNT = 5  # initial designs that every level evaluates, which show whether the levels are correlated
_INITIAL_COUNT_PER_VARIABLE, _INITIAL_BUDGET_FRACTION = 6, 0.1  # both limit the cheapest level's further designs
_MAX_BUDGET_FRACTION = 0.5  # for all levels below the target
_MIN_CORRELATION = 0.5  # of the level below with the target's results; with less, the search uses the target alone
_SCALE_PRIOR_STD = 0.5  # of the multiple of the level below, whose prior mean is 1: the levels share their units


@dataclass(frozen=True)
class LevelModel:
    """One output at one level: `scale` times the model `below`, plus the model `discrepancy`."""

    discrepancy: OutputModel
    below: LevelModel | None = None
    scale: float = 0.0
    warp = Warp()  # predictions are in the output's units

    def predict_moments(self, x: Floats) -> tuple[Floats, Floats]:
        means, variances = self.predict_cumulative_variances(x)
        return means, variances[-1]

    def predict_cumulative_variances(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the means (m,), and the variances (levels, m) that an evaluation at each level would remove."""
        means, variances = self.discrepancy.predict_moments(x)
        medians, lower = self.discrepancy.warp.invert_values(np.array([means, means - np.sqrt(variances)]))
        variances = (medians - lower) ** 2 + 1e-200
        if self.below is None:
            return medians, variances[None]
        means, below = self.below.predict_cumulative_variances(x)
        below = self.scale**2 * below
        return medians + self.scale * means, np.vstack([below, below[-1] + variances])


class MultiFidelitySearch:
    """A `Receptive` optimizer for one objective that chooses each design's fidelity, within `task.budget` of cost."""

    def __init__(self, task: Task, rng: np.random.Generator, *, noisy: bool | None = None) -> None:
        if task.fidelity is None or task.objectives != 1 or task.targets:
            raise InputError("Multi-fidelity search expects `fidelity` and one objective to minimize or maximize.")
        self._fidelity, self._rng, self._budget = task.fidelity, rng, task.budget
        self._target_search = KrigingSearch(
            replace(task, space=self._fidelity.fix_target(task.space)), rng, noisy=noisy
        )
        self._space, costs = self._target_search.task.space, self._fidelity.costs
        self._levels = [*(Observations(self._target_search.task) for _ in costs[1:]), self._target_search.observations]
        self._base_fitter = ModelFitter(self._levels[0], rng, noisy=noisy)
        self._discrepancies: dict[tuple[int, int], OutputModel] = {}  # the latest, by level and column
        self._rows: list[tuple[int, int]] = []  # the level and the row of each trial
        dimension = int((self._space.upper > self._space.lower).sum())
        count = min(_INITIAL_COUNT_PER_VARIABLE * dimension, int(_INITIAL_BUDGET_FRACTION * task.budget / costs[0]))
        self._common_designs = self._space.latin_hypercube(_COMMON_COUNT, rng)
        self._cheap_designs = self._space.latin_hypercube(max(count, 1), rng)

    def ask(self, n: int) -> list[Trial]:
        trials: list[Trial] = []
        while len(trials) < n and self._can_afford(len(self._levels) - 1) and (proposal := self._propose_trial()):
            level, row = proposal
            self._rows.append(proposal)
            x = self._levels[level].x[row].copy()
            x[self._fidelity.column] = self._fidelity.codes[level]
            trials.append(Trial(len(self._rows) - 1, x))
        return trials

    def adopt(self, x: Floats) -> Trial:
        level, design = self._fidelity.get_rank(x), x.copy()
        design[self._fidelity.column] = self._space.lower[self._fidelity.column]
        self._rows.append((level, self._levels[level].add_design(design)))
        return Trial(len(self._rows) - 1, x)

    def tell(self, trial: Trial, values: Floats) -> None:
        level, row = self._rows[trial.id]
        self._levels[level].set_result(row, values)

    def _can_afford(self, level: int) -> bool:
        """Return whether the budget allows an evaluation at `level`, and still leaves one for the target."""
        costs = np.array(self._fidelity.costs)
        level_costs = costs * [len(observations) for observations in self._levels]
        if level == len(costs) - 1:
            return bool(level_costs.sum() + costs[-1] <= self._budget * (1 + 1e-12))
        is_within_fraction = level_costs[:-1].sum() + costs[level] <= _MAX_BUDGET_FRACTION * self._budget
        return bool(is_within_fraction and level_costs.sum() + costs[level] + costs[-1] <= self._budget)

    def _propose_trial(self) -> tuple[int, int] | None:
        """Add the next design to the observations of its level, and return that level and its row."""
        target_level = len(self._levels) - 1
        for level in range(len(self._levels)):
            if proposal := self._propose_initial(level, self._common_designs, _COMMON_COUNT):
                return proposal
        counts = [np.isfinite(level.values).sum(axis=0).min() for level in self._levels]
        if any(
            n < MIN_OBSERVATION_COUNT and level.is_pending.any() for n, level in zip(counts, self._levels, strict=True)
        ):
            return None
        if min(counts) < MIN_OBSERVATION_COUNT or (models := self._fit_models()) is None:
            return next(((target_level, trial.id) for trial in self._target_search.ask(1)), None)
        if proposal := self._propose_initial(0, self._cheap_designs, len(self._cheap_designs)):
            return proposal
        observations = self._levels[-1]
        is_noisy = bool(self._target_search.model_fitter.is_noisy)
        model_list = OutputModelList(observations, models, noisy=is_noisy)  # type: ignore[arg-type]  # same methods
        outputs = model_list.impute_outputs()
        best = outputs[(ranking := rank_rows(outputs, 1))[0]]
        incumbent_value = float(best[0]) if (best[1:] <= 0).all() and np.isfinite(best[0]) else np.inf
        acquisition = LogExpectedImprovement(model_list, LogProbabilityOfFeasibility(model_list), incumbent_value)
        cheapest = self._levels[0]
        centers = np.vstack(
            [observations.repaired_x[ranking[:3]], cheapest.repaired_x[rank_rows(cheapest.values, 1)[:3]]]
        )
        if (design := self._target_search.maximize_acquisition(acquisition, centers)) is None:
            return None
        variances = np.array([model.predict_cumulative_variances(design[None])[1][:, 0] for model in models.values()])
        gains = (variances / variances[:, -1:]).mean(axis=0) / self._fidelity.costs
        levels = (level for level in np.argsort(-gains).tolist() if self._can_afford(level))
        level = next(level for level in levels if self._levels[level].is_new(design[None])[0])
        return level, self._levels[level].add_design(design)

    def _propose_initial(self, level: int, designs: Floats, count: int) -> tuple[int, int] | None:
        """Add the first new row of `designs` at `level`, unless that has `count` rows or the budget forbids it."""
        observations = self._levels[level]
        if len(observations) < count and self._can_afford(level) and len(new := designs[observations.is_new(designs)]):
            return level, observations.add_design(new[0])
        return None

    def _fit_models(self) -> dict[int, LevelModel] | None:
        """Return each output's model at the target, or None if the level below is uninformative."""
        base_models = self._base_fitter.fit_models(rank_rows(self._levels[0].values, 1)).by_column
        models = {}
        for column, base_model in base_models.items():
            assert isinstance(base_model, OutputModel)
            model = LevelModel(base_model)
            for level, observations in enumerate(self._levels[1:], 1):
                data = observations.get_training_data(column).sample_rows(len(observations))
                predictions = model.predict_moments(data.designs)[0]
                is_target_objective = column == 0 and observations is self._levels[-1]
                if is_target_objective and not _compute_correlation(predictions, data.values) >= _MIN_CORRELATION:
                    return None
                scale = _estimate_scale(predictions, data.values)
                residuals = replace(data, values=data.values - scale * predictions)
                discrepancy = self._fit_discrepancy((level, column), residuals)
                unmeasured = observations.x[observations.is_pending | observations.is_failed]
                model = LevelModel(discrepancy.condition_on_pending(unmeasured), model, scale)
            models[column] = model
        return models

    def _fit_discrepancy(self, key: tuple[int, int], data: TrainingData) -> OutputModel:
        """Return the model of the residuals `data`, estimating its hyperparameters only after a new result."""
        previous = self._discrepancies.get(key)
        if previous and len(previous.data) == len(data):
            return replace(previous, warp=fit_linear_warp(data.values).standardize(data.values)).condition_on_data(data)
        prior = Prior(self._space, data.designs, exact=not self._target_search.model_fitter.is_noisy)
        self._discrepancies[key] = estimate_model(prior, data, warp=fit_linear_warp(data.values), start=previous)
        return self._discrepancies[key]


def _compute_correlation(a: Floats, b: Floats) -> float:
    return float(np.cov(a, b, bias=True)[0, 1] / (a.std() * b.std() or np.inf))


def _estimate_scale(predictions: Floats, values: Floats) -> float:
    """Return the posterior mean of the slope of `values` in `predictions`, under a normal prior at 1."""
    x, y = predictions - predictions.mean(), values - values.mean()
    residual_variance = (y @ y - (x @ y) ** 2 / (x @ x or np.inf)) / (len(x) - 2)
    prior_weight = max(float(residual_variance), 0) / _SCALE_PRIOR_STD**2
    return float((x @ y + prior_weight) / (x @ x + prior_weight or np.inf))
