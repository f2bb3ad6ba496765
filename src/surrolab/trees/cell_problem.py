"""The problem within one cell, where the trees are constant: a small LP, or a MILP if inputs are stepped.

The solvers' relaxations only propose cells. Whether a cell is feasible, and its value, are decided here in float64.
"""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.trees.binned_problem import ROW_TOLERANCE, BinnedProblem
from surrolab.trees.options import SolverResult

_PROPAGATION_PASSES = 3
_INTERVAL_UNITS = 1000  # The range of a continuous variable in the MILP.
_HIGHS_OPTIONS = {
    "output_flag": False,
    "primal_feasibility_tolerance": 1e-9,
    "mip_feasibility_tolerance": 1e-9,
    "mip_heuristic_run_feasibility_jump": False,  # It takes milliseconds on any problem.
}
_MIN_TIME_LIMIT = 0.5  # Seconds for one cell, so that a search at its deadline can still verify its incumbent.


class _HighsError(RuntimeError):
    """HiGHS rejected its own solution, which happens when a point is infeasible by about its tolerance."""


@dataclass(frozen=True, kw_only=True, eq=False)
class CellProblem:
    """Maximize row 0 of offsets + x @ slopes over the box [low, high], subject to row r >= lower[r]."""

    offsets: Floats
    offset_magnitudes: Floats
    slopes: Floats
    lower: Floats
    is_equality: Bools
    low: Floats
    high: Floats
    step: Floats

    @classmethod
    def from_bins(cls, problem: BinnedProblem, bins: Ints, tree_sums: Floats | None = None) -> CellProblem:
        """Return the problem of the cell `bins`. `tree_sums`, one per row, replace the sums of its leaves."""
        flat_bins = problem.model.bin_start[:-1] + bins
        leaf_values, constants = problem.model.value[problem.model.find_leaves(bins)], problem.constants[flat_bins]
        return cls(
            offsets=(problem.sum_by_row(leaf_values) if tree_sums is None else tree_sums) + constants.sum(axis=0),
            offset_magnitudes=problem.sum_by_row(np.abs(leaf_values)) + np.abs(constants).sum(axis=0),
            lower=problem.lower,
            is_equality=problem.is_equality,
            **{name: getattr(problem, name)[flat_bins] for name in ("slopes", "low", "high", "step")},
        )

    def evaluate_rows(self, x: Floats) -> Floats:
        return np.asarray(self.offsets + x @ self.slopes)

    def is_feasible(self, x: Floats) -> bool:
        return bool((self.evaluate_rows(x) >= self.lower - ROW_TOLERANCE * self._compute_magnitudes(x)).all())

    def find_best_point(self, cutoff: float, deadline: float) -> Floats | None:
        """Return an optimal point, or None if the cell is infeasible or cannot exceed `cutoff`."""
        corners = self._select_best_corners()
        row_maxima = self.offsets + (corners * self.slopes).sum(axis=0)
        magnitudes = self.offset_magnitudes + np.abs(corners * self.slopes).sum(axis=0)
        if row_maxima[0] <= cutoff or (row_maxima < self.lower - ROW_TOLERANCE * magnitudes).any():
            return None
        x = corners[np.arange(len(corners)), (self.slopes != 0).argmax(axis=1)]
        return x if self.is_feasible(x) else self._solve_milp(deadline)

    def simplify_point(self, x: Floats, preferred: Floats, deadline: float) -> Floats:
        """Return a point as good as the optimal `x`: `preferred` if possible, else round numbers in the interior."""
        has_cost, is_constrained = self.slopes[:, 0] != 0, self.slopes.any(axis=1)
        if self.is_feasible(preferred := np.where(has_cost, x, preferred)):
            return preferred
        fixed = replace(self, low=np.where(has_cost, x, self.low), high=np.where(has_cost, x, self.high))
        interior_point = fixed._solve_milp(deadline)
        x = np.where(is_constrained, x if interior_point is None else interior_point, preferred)
        is_free = is_constrained & ~has_cost & (self.step == 0)
        for digit_count in 3, 5, 8:
            rounded = np.where(is_free, _round_to_digits(x, digit_count), x)
            margins = fixed._compute_margins(rounded) * is_free
            # The input that is farthest from its thresholds absorbs the rounding error of an equality.
            corrected = fixed._correct_point(rounded, np.eye(1, len(x), int(margins.argmax()))[0] * margins)
            rounded = np.where(is_free, _round_to_digits(corrected, 14), x)
            if self.is_feasible(rounded) and ((self.low <= rounded) & (rounded <= self.high))[is_free].all():
                return rounded
        return x

    def _select_best_corners(self) -> Floats:
        """Return the point that maximizes each row, shape (inputs, rows)."""
        return np.where(self.slopes > 0, self.high[:, None], self.low[:, None])

    def _compute_magnitudes(self, x: Floats) -> Floats:
        return np.asarray(self.offset_magnitudes + np.abs(x) @ np.abs(self.slopes))

    def _compute_margins(self, x: Floats) -> Floats:
        """Return the distance of each continuous, constrained input to its nearest bound, and 0 for the others."""
        is_free = (self.step == 0) & self.slopes[:, 1:].any(axis=1)
        with np.errstate(over="ignore"):
            return np.where(is_free, np.minimum(x - self.low, self.high - x).clip(0, 1e100), 0)

    def _correct_point(self, x: Floats, weights: Floats) -> Floats:
        """Move the inputs of `x`, in proportion to `weights`, onto the equalities and just inside the inequalities."""
        margins = ROW_TOLERANCE / 10 * self._compute_magnitudes(x) * ~self.is_equality
        residuals = self.lower + margins - self.evaluate_rows(x)
        is_active = self.is_equality | (residuals > -margins)
        matrix = self.slopes[:, is_active].T * weights
        norms = np.abs(matrix).sum(axis=1) + 1e-300
        change = np.linalg.lstsq(matrix / norms[:, None], residuals[is_active] / norms * (norms > 1e-300))[0]
        return np.asarray(np.clip(x + weights * change, self.low, self.high))

    def _tighten_box(self) -> CellProblem:
        """Return the problem with the bounds that each constraint implies, so that a thin feasible set is not lost."""
        corners, is_stepped = self._select_best_corners(), self.step > 0
        terms, unit = corners * self.slopes, np.where(is_stepped, self.step, 1)[:, None]
        slacks = np.maximum(self.offsets + terms.sum(axis=0) - self.lower, 0)
        tolerances = ROW_TOLERANCE * (self.offset_magnitudes + np.abs(terms).sum(axis=0))
        with np.errstate(all="ignore"):
            step_counts = np.floor((slacks + tolerances) / np.abs(self.slopes) / unit)
            distances = np.where(is_stepped[:, None], unit * step_counts, slacks / np.abs(self.slopes))
            low = np.where(self.slopes > 0, corners - distances, self.low[:, None]).max(axis=1)
            high = np.where(self.slopes < 0, corners + distances, self.high[:, None]).min(axis=1)
        low = np.maximum(low, self.low)
        return replace(self, low=low, high=np.clip(high, low, self.high))

    def _solve_milp(self, deadline: float) -> Floats | None:
        """Return a feasible point that maximizes the objective or, if that is constant, the margin to all bounds.

        The variables are each constrained input's step count or position in its interval, and the margin.
        """
        box = self
        for _ in range(_PROPAGATION_PASSES):
            box = box._tighten_box()
        inputs = np.flatnonzero(self.slopes[:, 1:].any(axis=1) & (box.high - box.low > self.step / 2))
        x = box._select_best_corners()[:, 0].copy()
        x[inputs], width, is_stepped = box.low[inputs], box.high[inputs] - box.low[inputs], self.step[inputs] > 0
        unit = np.where(is_stepped, self.step[inputs], width / _INTERVAL_UNITS)
        matrix, upper = self.slopes[inputs].T * unit, np.rint(width / unit)
        # HiGHS's tolerance is absolute. It must be far below one step, and above the rounding error.
        min_steps = np.abs(matrix).min(axis=1, where=is_stepped & (matrix != 0), initial=np.inf)
        scales = np.minimum(1e-4 * np.abs(matrix) @ upper, min_steps) + 1e-5 * self._compute_magnitudes(x) + 1e-300
        matrix, limits = matrix / scales[:, None], (self.lower - self.evaluate_rows(x)) / scales
        row_margins = 0.1 * ~self.is_equality * (np.abs(matrix) @ ~is_stepped)
        identity, has_cost = np.eye(len(inputs))[~is_stepped], matrix[0].any()
        ones = np.ones(len(identity))
        try:
            solution = _run_highs(
                objective=np.append(matrix[0], not has_cost),
                upper=np.append(upper, 0 if has_cost else _INTERVAL_UNITS / 2),
                is_integer=np.append(is_stepped, False),
                matrix=np.r_[np.c_[matrix, -row_margins][1:], np.c_[identity, -ones], np.c_[-identity, -ones]],
                lower=np.r_[limits[1:].clip(-1e18, 1e18), 0 * ones, -_INTERVAL_UNITS * ones],
                mip_rel_gap=0.0 if has_cost else 1.0,
                time_limit=max(deadline - time.monotonic(), _MIN_TIME_LIMIT),
            )
        except _HighsError:
            if not is_stepped.any():
                raise
            x[inputs] += unit * (upper // 2)
            return box._branch_on_input(inputs[is_stepped][0], x, deadline)
        if solution is None:
            return None
        x[inputs] += unit * np.where(is_stepped, np.rint(solution[:-1]), solution[:-1])
        x = np.clip(x, self.low, self.high)
        for candidate in self._correct_point(x, self._compute_margins(x)), x:
            if self.is_feasible(candidate):
                return candidate
        return box._branch_on_input(inputs[is_stepped][0], x, deadline) if is_stepped.any() else None

    def _branch_on_input(self, column: int, x: Floats, deadline: float) -> Floats | None:
        """Return the best point with the stepped input `column` below, at or above its value in `x`.

        This decides the cells that are too close to infeasible for HiGHS's tolerance.
        """
        if time.monotonic() > deadline:
            raise TimeoutError
        value, step, is_column = x[column], self.step[column], np.arange(len(x)) == column
        points = [
            replace(
                self, low=np.where(is_column, low, self.low), high=np.where(is_column, max(low, high), self.high)
            ).find_best_point(-np.inf, deadline)
            for low, high in ((self.low[column], value - step), (value, value), (value + step, self.high[column]))
            if low < high + step / 2
        ]
        feasible_points = [point for point in points if point is not None]
        return max(feasible_points, key=lambda point: self.evaluate_rows(point)[0], default=None)


def update_incumbent(incumbent: SolverResult, problem: BinnedProblem, bins: Ints, deadline: float) -> SolverResult:
    """Return `incumbent`, updated with the best point of the cell `bins` if that is feasible and has a higher value."""
    x: Floats | None
    if len(problem.lower) == 1 and not problem.has_terms.any():
        x, value = problem.low[problem.model.bin_start[:-1] + bins], problem.model.evaluate(bins)
    else:
        cell = CellProblem.from_bins(problem, bins)
        x = cell.find_best_point(incumbent.value, deadline)
        value = -np.inf if x is None else float(cell.evaluate_rows(x)[0])
    return replace(incumbent, x=x, value=value, bins=bins) if value > incumbent.value else incumbent


def _run_highs(
    *, objective: Floats, upper: Floats, is_integer: Bools, matrix: Floats, lower: Floats, **options: float
) -> Floats | None:
    """Maximize objective @ z over 0 <= z <= upper with matrix @ z >= lower. Return None if that is infeasible.

    SciPy's copy of HiGHS is not used, because it prints debugging lines to stdout.
    """
    import highspy

    highs: Any = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in (_HIGHS_OPTIONS | options).items():
        highs.setOptionValue(name, value)
    (rows, columns), all_columns = np.nonzero(matrix), np.arange(len(upper))
    highs.addVars(len(upper), 0 * upper, upper)
    highs.changeColsCost(len(upper), all_columns, -objective)
    highs.changeColsIntegrality(len(upper), all_columns, is_integer.astype(np.uint8))
    row_starts = np.searchsorted(rows, np.arange(len(lower)))
    highs.addRows(len(lower), lower, np.full(len(lower), np.inf), len(rows), row_starts, columns, matrix[rows, columns])
    highs.run()
    match highs.getModelStatus().name:
        case "kOptimal":
            return np.array(highs.getSolution().col_value)
        case "kInfeasible" | "kUnboundedOrInfeasible":
            return None
        case "kTimeLimit":
            raise TimeoutError
        case status:
            raise _HighsError(f"HiGHS failed on the linear constraints within a cell, with the status {status}.")


def _round_to_digits(values: Floats, digit_count: int) -> Floats:
    return np.array([float(f"{value:.{digit_count}g}") for value in values])
