"""The default multi-objective optimizer."""

import numpy as np

from surrolab.core import Floats
from surrolab.optimizers.engine.acquisition import LogExpectedHypervolumeImprovement, LogProbabilityOfFeasibility
from surrolab.optimizers.engine.base import ModelBasedOptimizer
from surrolab.optimizers.engine.hypervolume import ExpectedHypervolumeImprovement
from surrolab.problems.dominance import compute_violation, find_pareto_indices, is_nondominated

_EXPLORATION_PERIOD = 4  # one step in this many explores for new parts of the front; the others exploit
_REFERENCE_MARGIN = 0.1  # offset of the reference point from the nadir point in an exploitation step
_STD_SCALE = 0.3  # multiplies the posterior standard deviations in an exploitation step
_MIN_TRADE_OFF = 0.003  # a point with a lower ratio of gain to loss does not move the nadir point
_MAX_FRONT_SIZES = {2: 300, 3: 200, 4: 80}  # in the EHVI computation, by objective count; otherwise 30


class ParetoSearch(ModelBasedOptimizer):
    """Maximizes EHVI times the probability of feasibility, with a reference point that adapts to the front."""

    def propose_design(self) -> Floats | None:
        observations, objective_count = self.observations, self.task.objectives
        priority_rows = np.append(
            self.rng.permutation(find_pareto_indices(observations.values, objective_count)),
            np.argsort(compute_violation(observations.values, objective_count)),
        )
        models = self.model_fitter.fit_models(priority_rows[np.sort(np.unique(priority_rows, return_index=True)[1])])
        outputs, log_feasibility = models.impute_outputs(), LogProbabilityOfFeasibility(models)
        if not len(front_rows := find_pareto_indices(outputs, objective_count)):
            ranking = np.argsort(compute_violation(outputs, objective_count))
            return self.maximize_acquisition(log_feasibility, observations.repaired_x[ranking[:5]])
        explore = len(observations) % _EXPLORATION_PERIOD == 0
        objectives, front_designs = outputs[:, :objective_count], observations.repaired_x[front_rows]
        ehvi, ideal, span = _build_ehvi(objectives, objectives[front_rows], explore=explore)
        acquisition = LogExpectedHypervolumeImprovement(
            models, log_feasibility, ehvi, ideal, span, std_scale=1 if explore else _STD_SCALE
        )
        centers = np.vstack([front_designs[:1], self.domain.filter_designs(self._sample_near_front(front_designs))])
        return self.maximize_acquisition(acquisition, centers[np.argsort(-acquisition(centers), kind="stable")[:5]])

    def _sample_near_front(self, front_designs: Floats) -> Floats:
        """Return midpoints between adjacent `front_designs` (n, d), and copies with one variable resampled.

        The midpoints fill gaps in the front, and the copies can reach its disconnected parts.
        """
        space, rng = self.task.space, self.rng
        unit, count = space.to_unit(front_designs), 60 + 10 * len(space)
        rows = rng.integers(len(unit), size=count)
        offsets = rng.integers(1, max(2, self.task.objectives**2 - 1), size=count)
        neighbor_rows = np.clip(rows + offsets, 0, len(unit) - 1)
        midpoints = np.where(space.categorical, unit[rows], (unit[rows] + unit[neighbor_rows]) / 2)
        mutants = unit[rows]
        mutants[np.arange(count), rng.integers(len(space), size=count)] = rng.uniform(-0.25, 1.25, count)
        return space.from_unit(np.vstack([midpoints, mutants]))


def _build_ehvi(
    objectives: Floats, front: Floats, *, explore: bool
) -> tuple[ExpectedHypervolumeImprovement, Floats, Floats]:
    """Return the EHVI over the normalized `front` (p, k), and the ideal point and span (k,) of the normalization.

    `objectives` (n, k) holds all observations, with NaN for failures.
    """
    ideal, stds = front.min(axis=0), np.nanstd(objectives, axis=0)
    span = np.ptp(front, axis=0)
    span = np.where(span > 0, span, np.where(stds > 0, stds, 1))
    normalized = (front - ideal) / span
    nadir = normalized[is_nondominated(normalized + _MIN_TRADE_OFF * normalized.sum(axis=1, keepdims=True))].max(axis=0)
    reference = np.where(nadir > 0, nadir, 1) * (2 if explore else 1 + _REFERENCE_MARGIN)
    if explore:  # an undiscovered part of the front may be as bad in one objective as the worst observation
        reference = np.maximum(reference, (np.nanmax(objectives, axis=0) - ideal) / span)
    # A minimum attained by several designs is treated as a hard bound, such as zero, which the models would overshoot.
    is_tied = (np.abs(objectives - ideal) <= 1e-9 * span).sum(axis=0) > 1
    lower_bound = np.where(is_tied & (np.nanmin(objectives, axis=0) >= ideal - 1e-9 * span), 0, -np.inf)
    subset = _select_farthest_points(
        normalized[(normalized < reference).all(axis=1)], _MAX_FRONT_SIZES.get(len(ideal), 30)
    )
    return ExpectedHypervolumeImprovement(subset, lower_bound, reference), ideal, span


def _select_farthest_points(points: Floats, count: int) -> Floats:
    """Return at most `count` of `points` (n, k), by greedy farthest-point sampling."""
    if len(points) <= count:
        return points
    selected, squared_distances = [], np.full(len(points), np.inf)
    for _ in range(count):
        selected.append(points[squared_distances.argmax()])
        squared_distances = np.minimum(squared_distances, ((points - selected[-1]) ** 2).sum(axis=1))
    return np.array(selected)
