"""Multistart local search: a trust-region search at the incumbent, and restarts in other basins."""

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.optimizers.engine.candidates import SearchDomain
from surrolab.optimizers.engine.observations import Observations, compute_distances
from surrolab.optimizers.engine.schedule import SearchSettings, StepType, select_step
from surrolab.optimizers.engine.trust_region import TrustRegionSearch, is_free_numeric


class Multistart:
    """The state of the local searches.

    `interleaved` states that global steps alternate with local ones. The first `initial_count` observations are the
    initial design.
    """

    def __init__(
        self, observations: Observations, settings: SearchSettings, *, initial_count: int, interleaved: bool
    ) -> None:
        self._observations, self._settings = observations, settings
        self._initial_count, self._interleaved = initial_count, interleaved
        self._dimension = int(is_free_numeric(observations.task.space).sum())
        self._costs = np.empty(0)
        self._incumbent_search: TrustRegionSearch | None = None
        self._restart_search: TrustRegionSearch | None = None
        self._finished_searches: list[TrustRegionSearch] = []

    def propose_design(self, costs: Floats, step_index: int, domain: SearchDomain) -> Floats | None:
        """Return the design (d,) of a LOCAL or RESTART step, or None if a GLOBAL step must follow.

        `costs` (n,) ranks the rows, with infinity for those that cannot be a center.
        """
        self._costs, settings = costs, self._settings
        incumbent = self._update_searches()
        is_improving = incumbent.previous_cost - costs.min() > settings.refinement_tolerance * incumbent.basin_depth
        has_converged = self._has_converged(incumbent)
        step_type = select_step(step_index, settings, has_converged=has_converged, is_improving=bool(is_improving))
        if step_type is StepType.LOCAL and (x := self._advance_search(incumbent, domain)) is not None:
            return x
        if step_type is not StepType.GLOBAL and has_converged and (restart := self._select_restart(incumbent)):
            return self._advance_search(restart, domain)
        return None

    def _update_searches(self) -> TrustRegionSearch:
        """Center each search on its best row, and return the incumbent search, whose center is the best of all."""
        costs = self._costs
        best_row, incumbent, restart = int(costs.argmin()), self._incumbent_search, self._restart_search
        if restart:
            restart.move_center(restart.rows[costs[restart.rows].argmin()])
        if incumbent is None:
            incumbent = TrustRegionSearch(self._observations, best_row)
        elif best_row != incumbent.center_row:
            promoted = restart if restart and restart.center_row == best_row else None
            distance = self._compute_rms_distances([best_row], [incumbent.center_row]).item()
            is_new_basin = distance > self._settings.basin_radius and best_row not in incumbent.rows
            if is_new_basin and self._has_converged(incumbent):
                self._finished_searches.append(incumbent)
                incumbent = promoted or TrustRegionSearch(self._observations, best_row)
            incumbent.move_center(best_row)
            incumbent.is_terminated, self._restart_search = False, None if promoted else restart
        self._incumbent_search = incumbent
        return incumbent

    def _select_restart(self, incumbent: TrustRegionSearch) -> TrustRegionSearch | None:
        """Return the search in another basin, or None if no starting point remains.

        The current restart is replaced once it has converged or entered a better, known basin.
        """
        costs, radius = self._costs, self._settings.basin_radius
        # The cost of a center becomes infinite when later results reveal that it was a penalty value.
        if (restart := self._restart_search) and costs[restart.center_row] < np.inf:
            distances = self._compute_rms_distances([restart.center_row], self._list_better_centers(restart.center_row))
            if not self._has_converged(restart) and (distances > radius / 2).all():
                return restart
            self._finished_searches.append(restart)
        searches, rows = [*self._finished_searches, incumbent], np.flatnonzero(costs < np.inf)
        center_distances = self._compute_rms_distances(rows, [search.center_row for search in searches]).min(axis=1)
        path_distances = self._compute_rms_distances(rows, [row for s in searches for row in s.path]).min(axis=1)
        is_eligible = (center_distances > 2 * radius) & (path_distances > radius)
        rows, center_distances = rows[is_eligible], center_distances[is_eligible]
        # A low cost far from the known minima is the strongest evidence of another basin.
        priorities = center_distances.argsort().argsort() - costs[rows].argsort().argsort()
        self._restart_search = (
            TrustRegionSearch(self._observations, int(rows[priorities.argmax()])) if len(rows) else None
        )
        return self._restart_search

    def _advance_search(self, search: TrustRegionSearch, domain: SearchDomain) -> Floats | None:
        """Return the next design (d,) of `search`, or None, and update its convergence statistics."""
        observations, settings, costs = self._observations, self._settings, self._costs
        if search.is_terminated or observations.is_pending[search.rows].sum() > self._dimension:
            return None
        is_restart = search is not self._incumbent_search
        max_length = settings.basin_radius * np.sqrt(self._dimension) if is_restart else np.inf
        if (step := search.propose_step(self._select_training_rows(search), max_length, domain)) is None:
            search.is_terminated = is_restart or not self._interleaved
            return None
        x, expected_improvement = step
        search.rows.append(len(observations))
        center, cost = observations.unit[search.center_row], costs[search.center_row]
        length = np.linalg.norm(observations.task.space.to_unit(x) - center) / np.sqrt(self._dimension)
        is_outside_basin = self._compute_rms_distances([search.center_row], slice(None))[0] > settings.basin_radius
        outside_costs = costs[is_outside_basin & (costs > cost) & (costs < np.inf)]
        search.basin_depth = outside_costs.min() - cost if len(outside_costs) else 0.0
        improvement = max(expected_improvement, search.previous_cost - cost)
        tolerance = settings.depth_tolerance * search.basin_depth + settings.gap_tolerance * (cost - costs.min())
        has_stalled = length < settings.step_tolerance and improvement < tolerance
        search.stalled_step_count = search.stalled_step_count + 1 if has_stalled else 0
        search.is_terminated, search.previous_cost = length < settings.min_step_length, cost
        return x

    def _has_converged(self, search: TrustRegionSearch) -> bool:
        return search.is_terminated or search.stalled_step_count >= self._settings.max_stalled_steps

    def _select_training_rows(self, search: TrustRegionSearch) -> Bools:
        """Return the training mask (n,) of `search`, without the rows near better minima, which would attract it."""
        distances = self._compute_rms_distances(slice(None), self._list_better_centers(search.center_row))
        mask = np.asarray((distances > self._settings.exclusion_radius * distances[search.center_row]).all(axis=1))
        mask[: self._initial_count] = mask[search.rows] = True
        return mask

    def _list_better_centers(self, row: int) -> list[int]:
        """Return the rows of the incumbent and of the finished searches' centers that have a lower cost than `row`."""
        centers = [search.center_row for search in self._finished_searches] + [int(self._costs.argmin())]
        return [center for center in centers if self._costs[center] < self._costs[row]]

    def _compute_rms_distances(self, rows: Ints | list[int] | slice, other_rows: list[int] | slice) -> Floats:
        space, unit = self._observations.task.space, self._observations.unit
        return np.asarray(compute_distances(space, unit[rows], unit[other_rows]) / np.sqrt(self._dimension))
