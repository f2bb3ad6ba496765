"""Optimization over a trust region: the union of boxes around the observed rows."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from surrolab.core import Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import KERNEL
from surrolab.trees.branch_cut.forest import Forest, as_forest
from surrolab.trees.cells import Cells
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.expressions import Constraint, Expression
from surrolab.trees.options import SolverOptions, SolverResult
from surrolab.trees.solvers import maximize_cells

_BLOCK_SIZE = 2**22  # (row, node) pairs between two deadline checks
_PRUNING_TOLERANCE = 1e-9  # relative; a box is skipped if it misses a constraint by more


@dataclass(frozen=True, eq=False)
class TrustRegion:
    """The points that differ from one of the rows `centers` by at most `radius` (d,) in every input."""

    centers: Floats
    radius: Floats


def impute_missing_values(ensemble: Ensemble, rows: Floats) -> Floats:
    """Return `rows` with the column's median or most frequent category for each NaN."""
    rows = rows.copy()
    for column in np.flatnonzero(np.isnan(rows).any(axis=0)).tolist():
        is_missing = np.isnan(rows[:, column])
        default_values = ensemble.categories[column].codes[:1] if column in ensemble.categories else np.zeros(1)
        values = default_values if is_missing.all() else np.sort(rows[~is_missing, column])
        levels, counts = np.unique(values, return_counts=True)
        rows[is_missing, column] = (
            levels[counts.argmax()] if column in ensemble.categories else values[len(values) // 2]
        )
    return rows


def maximize_near_rows(
    cells: Cells,
    trust_region: TrustRegion,
    objective: Expression,
    constraints: Sequence[Constraint],
    options: SolverOptions,
    cutoff: float,
) -> tuple[SolverResult, int | None]:
    """Return the best point and the index of the row whose box contains it. Boxes are searched best-bound first."""
    if cells.is_empty:
        return SolverResult(), None
    rows, radius, model = trust_region.centers, trust_region.radius, objective.model or cells.model
    upper_bounds = _bound_boxes(cells, trust_region, objective, constraints, options.deadline)
    order = np.argsort(-upper_bounds, kind="stable")[: np.sum(upper_bounds > -np.inf)].tolist()
    # Boxes with the same bins have the same optimum, unless a term depends on the value within a bin.
    has_slopes = cells.domain.is_constrained.any() or np.any(objective.slopes)
    incumbent, best_row, best_box, bound, is_optimal, searched_keys = SolverResult(), None, cells, -np.inf, True, set()
    for row in order:
        best_value = max(incumbent.value, cutoff)
        is_gap_closed = options.is_gap_closed(model, best_value, upper_bounds[row])
        may_stop = incumbent.x is not None or len(constraints) or len(cells.domain.weights) or cutoff > -math.inf
        if is_gap_closed or (time.monotonic() > options.deadline and may_stop):
            bound, is_optimal = max(bound, upper_bounds[row]), is_optimal and is_gap_closed
            break
        box = replace(cells.intersect_box(rows[row] - radius, rows[row] + radius), preferred=rows[row])
        if (key := rows[row].tobytes() if has_slopes else np.packbits(box.allowed).tobytes()) in searched_keys:
            continue
        searched_keys.add(key)
        report = partial(_report_progress, options.on_progress, incumbent.value, max(bound, upper_bounds[row]))
        report()
        box_options = replace(options, on_progress=report)
        result = maximize_cells(box, box_options, best_value, objective=objective, constraints=constraints)
        bound, is_optimal = max(bound, min(result.bound, upper_bounds[row])), is_optimal and result.is_optimal
        if result.value > incumbent.value:
            incumbent, best_row, best_box = result, row, box
    x = None if incumbent.x is None else _revert_neutral_changes(best_box, incumbent.x, objective, constraints)
    return replace(incumbent, x=x, bound=bound, is_optimal=is_optimal), best_row


def _report_progress(
    on_progress: Callable[[float, float], None] | None,
    value: float,
    bound: float,
    box_value: float = -math.inf,
    *_: float,
) -> None:
    if on_progress:
        on_progress(max(value, box_value), bound)


def _revert_neutral_changes(box: Cells, x: Floats, objective: Expression, constraints: Sequence[Constraint]) -> Floats:
    """Reset each unconstrained input of `x` to the observed row's value if `x` stays feasible and as good."""

    def evaluate(expression: Expression, point: Floats) -> float:
        bins = box.find_bins(point)
        constants, slopes = (
            np.broadcast_to(terms, len(box.low))[box.model.bin_start[:-1] + bins]
            for terms in (expression.constants, expression.slopes)
        )
        return (expression.model.evaluate(bins) if expression.model else 0) + float(constants.sum() + slopes @ point)

    bins, row_bins, value = box.find_bins(x), box.find_bins(box.preferred), evaluate(objective, x)
    row_point = box.select_point(np.where(row_bins < 0, bins, row_bins))
    for column in np.flatnonzero(~box.domain.is_constrained & (row_bins >= 0) & (row_point != x)):
        candidate = np.where(np.arange(len(x)) == column, row_point, x)
        if evaluate(objective, candidate) >= value and all(
            constraint.low <= evaluate(constraint.expression, candidate) <= constraint.high
            for constraint in constraints
        ):
            x = candidate
    return x


def compute_row_distances(x: Floats, rows: Floats, ranges: Floats) -> Floats:
    """Return the Chebyshev distance from `x` to each row, scaled by `ranges`. A change in a zero range counts as 1."""
    differences = np.abs(rows - x)
    return np.asarray(np.divide(differences, ranges, out=np.sign(differences), where=ranges > 0).max(axis=1))


def _bound_boxes(
    cells: Cells, trust_region: TrustRegion, objective: Expression, constraints: Sequence[Constraint], deadline: float
) -> Floats:
    """Return an upper bound of `objective` on each row's box, or -inf if the box is infeasible."""
    model, allowed, rows, radius = cells.model, cells.allowed, trust_region.centers, trust_region.radius
    first_bins, last_bins = np.zeros((2, *rows.shape), np.int32)
    is_feasible = np.ones(len(rows), dtype=bool)
    for column, start in enumerate(model.bin_start[:-1]):
        bins = np.flatnonzero(allowed[start : model.bin_start[column + 1]])
        begin = np.searchsorted(cells.high[start + bins], rows[:, column] - radius[column])
        end = np.searchsorted(cells.low[start + bins], rows[:, column] + radius[column], side="right")
        first_bins[:, column], last_bins[:, column] = bins.take(begin, mode="clip"), bins.take(end - 1, mode="clip")
        is_feasible &= begin < end
    indices = np.flatnonzero(is_feasible)
    for constraint in constraints:
        for expression, low in (constraint.expression, constraint.low), (-constraint.expression, -constraint.high):
            if low > -math.inf:
                maxima = _bound_expression(cells, expression, first_bins[indices], last_bins[indices], deadline)
                indices = indices[maxima >= low - _PRUNING_TOLERANCE * (1 + abs(low))]
    upper_bounds = np.full(len(rows), -np.inf)
    upper_bounds[indices] = _bound_expression(cells, objective, first_bins[indices], last_bins[indices], deadline)
    return upper_bounds


def _bound_expression(
    cells: Cells, expression: Expression, first_bins: NDArray[np.int32], last_bins: NDArray[np.int32], deadline: float
) -> Floats:
    """Return an upper bound of `expression` on each box of bins. After `deadline`, the trees get their global bound."""
    bounds, starts = np.zeros(len(first_bins)), cells.model.bin_start
    if model := expression.model:
        bounds += np.maximum.reduceat(np.where(model.feature < 0, model.value, -np.inf), model.tree_start[:-1]).sum()
        for block in np.array_split(np.arange(len(bounds)), len(bounds) * len(model.value) // _BLOCK_SIZE + 1):
            if time.monotonic() < deadline:
                totals, stack = np.zeros(len(block)), np.zeros(len(model.value), np.int64)
                _sum_max_leaves(as_forest(model), first_bins[block], last_bins[block], stack, totals)
                bounds[block] = totals
    endpoints = np.where(cells.allowed, np.where(np.greater(expression.slopes, 0), cells.high, cells.low), 0)
    terms = expression.constants + expression.slopes * endpoints
    for column in np.unique(cells.bin_feature[terms != 0]) if len(bounds) else ():
        input_bins = slice(starts[column], starts[column + 1])
        maxima = np.append(np.where(cells.allowed[input_bins], terms[input_bins], -np.inf), 0)
        bounds += np.maximum.reduceat(maxima, np.c_[first_bins[:, column], last_bins[:, column] + 1].ravel())[::2]
    return bounds


@jit_compile(**KERNEL)
def _sum_max_leaves(
    nodes: Forest, first_bins: NDArray[np.int32], last_bins: NDArray[np.int32], stack: Ints, totals: Floats
) -> None:
    """Add each tree's largest reachable leaf to the total of each box of bins. A box has one level per category."""
    for tree in range(len(nodes.tree_start) - 1):
        root = nodes.tree_start[tree]
        for box in range(len(first_bins)):
            max_value, stack[0], stack_size = -np.inf, root, 1
            while stack_size:
                stack_size -= 1
                node = stack[stack_size]
                feature, cut = nodes.feature[node], nodes.cut[node]
                if feature < 0:
                    max_value = max(max_value, nodes.value[node])
                    continue
                is_set_split = nodes.categorical[feature]
                reaches_left = (
                    nodes.goes_left[cut + first_bins[box, feature]] if is_set_split else first_bins[box, feature] <= cut
                )
                if reaches_left:
                    stack[stack_size], stack_size = root + nodes.left[node], stack_size + 1
                if not reaches_left or (not is_set_split and last_bins[box, feature] > cut):
                    stack[stack_size], stack_size = root + nodes.right[node], stack_size + 1
            totals[box] += max_value
