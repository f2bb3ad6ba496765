"""The default single-objective optimizer: local and global Bayesian optimization."""

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.optimizers.engine.acquisition import LogExpectedImprovement, LogProbabilityOfFeasibility
from surrolab.optimizers.engine.base import ModelBasedOptimizer, rank_rows
from surrolab.optimizers.engine.multistart import Multistart
from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.engine.output_models import list_modeled_columns
from surrolab.optimizers.engine.schedule import SearchSettings
from surrolab.optimizers.engine.trust_region import is_free_numeric
from surrolab.problems.dominance import compute_violation
from surrolab.problems.problem import Task


class KrigingSearch(ModelBasedOptimizer):
    """Runs a trust-region search from the incumbent and, once it has converged, restarts in other basins.

    Global expected-improvement steps alternate with local steps if there are discrete variables.
    Every step is global for noisy outputs, in many variables and in spaces without a continuous variable.
    """

    settings = SearchSettings()

    def __init__(self, task: Task, rng: np.random.Generator, *, noisy: bool | None = None) -> None:
        if task.objectives != 1:
            raise InputError(
                f"Method 'kriging' expects one objective, got {task.objectives}. Use method 'kriging_pareto'."
            )
        super().__init__(task, rng, noisy=noisy)
        space = task.space
        dimension = is_free_numeric(space).sum()
        supports_local_steps = (
            space.size == np.inf
            and dimension <= self.settings.max_local_dimension
            and 0 in list_modeled_columns(task)
            and not space.shared.any()
            and 0 not in task.targets  # the distance from a target has a kink at its minimum
        )
        self._min_local_count = (
            self.settings.min_rows_per_metric_entry * dimension**2 if supports_local_steps else np.inf
        )
        self._interleaved = bool(space.step[space.upper > space.lower].any())
        self._multistart = Multistart(
            self.observations, self.settings, initial_count=self.initial_design_count, interleaved=self._interleaved
        )
        self._step_count = 0

    def propose_design(self) -> Floats | None:
        self._step_count += 1
        if self.model_fitter.is_noisy is not False:
            is_greedy = len(self.observations) % self.settings.greedy_step_period == 0
            return self._propose_global(self.settings.greedy_std_scale if is_greedy else 1)
        if len(self.observations) < self._min_local_count:
            return self._propose_global()
        costs = _compute_costs(self.observations)
        if costs.min() == np.inf or (self._interleaved and self._step_count % 2):
            return self._propose_global()
        x = self._multistart.propose_design(costs, self._step_count // (1 + self._interleaved), self.domain)
        return self._propose_global() if x is None else x

    def _propose_global(self, std_scale: float = 1) -> Floats | None:
        """Return the maximizer of LogEI or, while no design is feasible, of the probability of feasibility."""
        models = self.model_fitter.fit_models(rank_rows(self.observations.values, 1))
        outputs = models.impute_outputs()
        ranking = rank_rows(outputs, 1)
        best = outputs[ranking[0]]
        incumbent_value = np.inf if compute_violation(best, 1) > 0 else float(models.get_warp(0)(best[0]))
        # An analytic objective has no variance, but under noise the incumbent is an estimate: near ties count too.
        is_smoothed = models.noisy and 0 not in models.by_column
        min_std = self.settings.min_std_fraction * float(np.nanstd(outputs[:, 0])) if is_smoothed else 0.0
        acquisition = LogExpectedImprovement(
            models, LogProbabilityOfFeasibility(models), incumbent_value, std_scale, min_std
        )
        return self.maximize_acquisition(acquisition, self.observations.repaired_x[ranking[:5]])


def _compute_costs(observations: Observations) -> Floats:
    """Return the objective (n,) of each feasible row, more than all of those if it is infeasible, or else infinity."""
    values, stds = observations.values, np.nanstd(observations.values, axis=0)
    violations = compute_violation(values / np.where(stds > 0, stds, 1), 1)
    costs = np.where(violations > 0, np.nanmax(values[:, 0]) + (stds[0] or 1) * violations, values[:, 0])
    return np.where(observations.is_outside, np.inf, costs)
