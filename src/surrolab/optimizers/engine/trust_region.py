"""One local search: expected improvement under `QuadraticTrendGP` models, within a data-dependent trust region."""

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.optimizers.engine.acquisition import LogExpectedImprovement, LogProbabilityOfFeasibility
from surrolab.optimizers.engine.candidates import SearchDomain
from surrolab.optimizers.engine.failure_boundary import fit_failure_boundary
from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.engine.output_models import OutputModelList, list_modeled_columns
from surrolab.optimizers.engine.quadratic_trend import fit_quadratic_trend_gp
from surrolab.optimizers.engine.subproblem import TrustRegion, solve_subproblem
from surrolab.problems.dominance import compute_violation
from surrolab.problems.space import Space

_RADIUS_FACTOR = 1.5  # the trust-region radius, relative to the distance to the center's (d + 2)th nearest neighbor
_INITIAL_STEP_LIMIT = 0.2  # with output constraints, as a root mean square over the variables in the unit cube
_CONTRACTION = 0.6


class TrustRegionSearch:
    """Varies the numeric variables of its center, which is the best of its rows.

    The trust region is an ellipsoid in the objective's metric, sized by the center's nearest neighbors. It shrinks as
    unsuccessful trials accumulate and expands as the center moves away from them. With output constraints, trials lie
    on its boundary instead of accumulating, so a step limit contracts after each long step and doubles each move.
    """

    stalled_step_count = 0  # consecutive
    is_terminated = False
    previous_cost = np.inf  # of the center, before the last step
    basin_depth = 0.0  # the cost of the next best point outside the basin, minus the center's

    def __init__(self, observations: Observations, start_row: int) -> None:
        self._observations, self.center_row = observations, start_row
        self.rows = [start_row]  # the starting point and the proposals
        self.path = [start_row]  # the successive centers
        self._is_free = is_free_numeric(observations.task.space)
        self._dimension = int(self._is_free.sum())
        metric_factor = np.eye(len(self._is_free))[:, self._is_free] * 2 / np.sqrt(self._dimension)
        self._metric_factors = dict.fromkeys(list_modeled_columns(observations.task), metric_factor)
        self._step_limit = _INITIAL_STEP_LIMIT * np.sqrt(self._dimension) if observations.task.constraints else np.inf
        self._count_at_fit = 0  # the result count at the last update of the metrics

    def move_center(self, row: int) -> None:
        if row != self.center_row:
            unit = self._observations.unit
            self._step_limit = max(self._step_limit, 2 * np.linalg.norm(unit[row] - unit[self.center_row]))
            self.center_row = row
            self.path.append(row)

    def propose_step(self, mask: Bools, max_length: float, domain: SearchDomain) -> tuple[Floats, float] | None:
        """Return a design (d,) within `max_length` in the unit cube, and its expected improvement of the objective.

        The models use the nearest rows of `mask` (n,). Return None if there are too few, or if no design is found.
        """
        observations, center = self._observations, self._observations.unit[self.center_row]
        rows = np.flatnonzero(mask & (observations.unit == center)[:, ~self._is_free].all(axis=1))
        rows, capacity = rows[np.argsort(self._compute_radii(rows), kind="stable")], 10 + 7 * self._dimension
        training_rows = rows[~np.isnan(observations.values[rows]).any(axis=1)][:capacity]
        if (
            len(training_rows) < self._dimension + 4
            or np.ptp(observations.values[training_rows, 0]) == 0
            or np.ptp(observations.unit[training_rows], axis=0).max() < 1e-9
        ):
            return None
        unmeasured_rows = rows[(observations.is_pending | observations.is_failed)[rows]][: len(training_rows)]
        models = self._fit_models(training_rows, unmeasured_rows)
        boundary = fit_failure_boundary(observations, rows[~observations.is_pending[rows]][:capacity])
        incumbent_value = self._compute_incumbent_value(models)
        acquisition = LogExpectedImprovement(models, LogProbabilityOfFeasibility(models, boundary), incumbent_value)
        radius = _RADIUS_FACTOR * np.sort(self._compute_radii(training_rows))[self._dimension + 2]
        region = TrustRegion(center, self._metric_factors[0] / radius, min(max_length, self._step_limit))
        if (x := solve_subproblem(acquisition, region, domain)) is None:
            return None
        if np.linalg.norm(observations.task.space.to_unit(x) - center) > self._step_limit / 2:
            self._step_limit *= _CONTRACTION
        if incumbent_value == np.inf:
            return x, np.inf
        improvements = np.array([0, np.exp(acquisition(x[None])[0])])
        current, expected = models.get_warp(0).invert_values(incumbent_value - improvements)
        return x, float(current - expected)

    def _compute_radii(self, rows: Ints) -> Floats:
        """Return the distances of `rows` from the center, in the objective's metric."""
        unit = self._observations.unit
        return np.asarray(np.linalg.norm((unit[rows] - unit[self.center_row]) @ self._metric_factors[0], axis=1))

    def _fit_models(self, rows: Ints, unmeasured_rows: Ints) -> OutputModelList:
        """Return the models of `rows`, conditioned on `unmeasured_rows`. New results also update the metrics."""
        observations, models = self._observations, {}
        step_count = int(observations.result_count > self._count_at_fit) if self._count_at_fit else 4
        self._count_at_fit = observations.result_count
        for column, factor in self._metric_factors.items():
            unit, y = observations.unit[rows], observations.values[rows, column]
            model = fit_quadratic_trend_gp(unit, y, factor, step_count=step_count)
            self._metric_factors[column] = model.metric_factor
            models[column] = model.condition_on_pending(observations.unit[unmeasured_rows])
        return OutputModelList(observations, models)

    def _compute_incumbent_value(self, models: OutputModelList) -> float:
        """Return the lowest feasible warped objective among the center and this search's predicted pending trials."""
        values = self._observations.values[[self.center_row]]
        if pending_rows := [row for row in self.rows if self._observations.is_pending[row]]:
            values = np.vstack([values, models.predict_medians(self._observations.x[pending_rows])])
        return float(models.get_warp(0)(values[compute_violation(values, 1) == 0, 0].min(initial=np.inf)))


def is_free_numeric(space: Space) -> Bools:
    """Return whether each variable (d,) is numeric and not fixed."""
    return (space.upper > space.lower) & ~space.categorical
