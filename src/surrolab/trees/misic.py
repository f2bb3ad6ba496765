"""Mišić's mixed-integer formulation (Operations Research 68, 2020), in full or with split constraint generation.

The variables are, in this order:
- x, a binary per bin: the input is in this bin or a lower one or, if categorical, in this bin;
- k, per bin whose interior matters: the input's offset from the bin's lower end, in steps or as a fraction;
- y, per leaf: whether the point reaches this leaf.

Each branch of a split has one constraint: the sum of y below it is at most the x expression that selects it.
"""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from surrolab.core import Floats, Ints
from surrolab.trees.binned import BinnedEnsemble
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.cell_problem import CellProblem, update_incumbent
from surrolab.trees.milp import Milp, MilpResult, call_in_solver_process, solve_milp
from surrolab.trees.options import SolverOptions, SolverResult


def solve_misic(problem: BinnedProblem, options: SolverOptions, cutoff: float, incumbent: SolverResult) -> SolverResult:
    """Solve the MILP, add the violated split constraints or a no-good cut, and repeat. No solver callback is used."""
    formulation = _build_formulation(problem)
    milp = formulation.milp
    is_active = np.full(len(formulation.split_rhs), not options.generate_rows)
    while not options.is_gap_closed(problem, value := max(incumbent.value, cutoff), incumbent.bound):
        # The tolerance must hold for the smallest magnitude that the optimum can have.
        tolerance = replace(options, value_limit=math.inf).compute_tolerance(
            problem, np.clip(0, value, incumbent.bound)
        )
        result = _solve_in_subprocess(
            _append_inequalities(milp, formulation.split_matrix[is_active], formulation.split_rhs[is_active]),
            tolerance / formulation.objective_scale,
            options,
        )
        bound = max(formulation.offset + formulation.objective_scale * result.bound, incumbent.value)
        incumbent = replace(incumbent, bound=min(incumbent.bound, bound))
        if result.z is None:
            return replace(incumbent, is_optimal=result.is_complete)
        bins = _decode_bins(problem.model, formulation.indicator @ result.z[: len(problem.allowed)])
        with suppress(TimeoutError):
            incumbent = update_incumbent(incumbent, problem, bins, options.deadline)
        if options.on_progress:
            options.on_progress(incumbent.value, incumbent.bound)
        if not result.is_complete or time.monotonic() > options.deadline:
            return incumbent
        is_violated = ~is_active & (formulation.split_matrix @ result.z > formulation.split_rhs + 1e-6)
        milp_value = formulation.offset + formulation.objective_scale * (milp.objective @ result.z - 1e-5)
        if is_violated.any():
            is_active |= is_violated
        elif len(problem.lower) > 1 and incumbent.value < milp_value:  # The MILP's tolerance accepted a wrong point.
            milp = _append_inequalities(milp, *_build_no_good_cut(problem, formulation, bins, options.deadline))
        else:
            break
    return replace(incumbent, is_optimal=True)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Formulation:
    """The MILP without the split constraints. The problem's value is offset + objective_scale * its objective."""

    milp: Milp
    split_matrix: sparse.csr_array
    split_rhs: Floats
    indicator: sparse.csr_array  # maps x to one-hot bin indicators
    leaves: Ints  # the node index of each y
    offset: float
    objective_scale: float


def _build_formulation(problem: BinnedProblem) -> _Formulation:
    model, bin_count = problem.model, len(problem.allowed)
    bin_feature = np.repeat(np.arange(len(model.n_bins)), model.n_bins)
    successor_bins = np.flatnonzero((np.diff(bin_feature, prepend=-1) == 0) & ~model.categorical[bin_feature])
    indicator = sparse.eye_array(bin_count, format="csr") - _build_incidence_matrix(
        successor_bins, successor_bins - 1, (bin_count, bin_count)
    )
    splits, children, leaf_incidence = _build_leaf_incidence(model)
    left_indicators = _build_left_indicators(model, splits)
    # Count the allowed bins on each side of each split, to drop the branches that the bounds make unreachable.
    allowed_counts = np.cumsum(problem.allowed) - np.append(0, np.cumsum(problem.allowed))[model.bin_start[bin_feature]]
    left_counts = left_indicators @ np.where(model.categorical[bin_feature], problem.allowed, allowed_counts)
    is_unreachable = np.r_[
        left_counts == 0, left_counts == allowed_counts[model.bin_start[model.feature[splits] + 1] - 1]
    ]
    leaves = np.flatnonzero((model.feature < 0) & (is_unreachable @ leaf_incidence[children] == 0))
    leaf_incidence = leaf_incidence[children][:, leaves]
    is_required = ~np.roll(is_unreachable, len(splits)) & (leaf_incidence.sum(axis=1) > 0)
    leaf_tree = np.searchsorted(model.tree_start, leaves, side="right") - 1
    values, first_leaves = model.value[leaves], np.flatnonzero(np.diff(leaf_tree, prepend=-1))
    leaf_row, max_values = problem.tree_row[leaf_tree], np.maximum.reduceat(values, first_leaves)
    intervals = np.flatnonzero(problem.is_interval)
    is_integer = problem.step[intervals] > 0
    width = problem.high[intervals] - problem.low[intervals]
    max_offsets = np.rint(width / np.where(is_integer, problem.step[intervals], width))
    low_terms, high_terms = problem.end_terms
    leaf_terms = (leaf_row == np.arange(len(problem.lower))[:, None]) * (values - max_values[leaf_tree])
    rows = np.c_[low_terms.T @ indicator, (high_terms - low_terms)[intervals].T / max_offsets, leaf_terms]
    offsets = problem.sum_by_row(max_values)
    scales = np.abs(rows).max(axis=1)
    scales[0] = np.median(np.abs(rows[0, rows[0] != 0])) if scales[0] else 0
    scales[scales == 0] = 1
    per_input = _build_incidence_matrix(bin_feature, np.arange(bin_count), (len(model.n_bins), bin_count)) @ indicator
    per_tree = _build_incidence_matrix(leaf_tree, np.arange(len(leaves)), (len(max_values), len(leaves)))
    milp = Milp(
        objective=rows[0] / scales[0],
        upper=np.r_[np.ones(bin_count), max_offsets, np.ones(len(leaves))],
        is_integer=np.r_[np.ones(bin_count, dtype=bool), is_integer, np.zeros(len(leaves), dtype=bool)],
        equality_matrix=sparse.block_diag(
            [_pad_columns(per_input, bin_count + len(max_offsets)), per_tree], format="csr"
        ),
        inequality_matrix=sparse.csr_array(-(rows / scales[:, None])[1:]),
        rhs=((offsets - problem.relaxed_lower) / scales)[1:],
    )
    offset_limits = sparse.hstack(
        [-sparse.diags_array(max_offsets) @ indicator[intervals], sparse.eye_array(len(intervals))]
    )
    for matrix in -indicator[successor_bins], indicator[~problem.allowed], sparse.csr_array(offset_limits):
        milp = _append_inequalities(milp, matrix, np.zeros(matrix.shape[0]))
    branch_indicators = _pad_columns(
        sparse.vstack([-left_indicators, left_indicators], format="csr"), bin_count + len(max_offsets)
    )
    return _Formulation(
        milp=milp,
        split_matrix=sparse.hstack([branch_indicators, leaf_incidence], format="csr")[is_required],
        split_rhs=np.repeat([0.0, 1.0], len(splits))[is_required],
        indicator=indicator,
        leaves=leaves,
        offset=float(offsets[0]),
        objective_scale=float(scales[0]),
    )


def _build_leaf_incidence(model: BinnedEnsemble) -> tuple[Ints, Ints, sparse.csr_array]:
    """Return the split nodes, their left then right children, and the (node, descendant leaf) incidence matrix."""
    splits, node_count = np.flatnonzero(model.feature >= 0), len(model.feature)
    roots = np.repeat(model.tree_start[:-1], np.diff(model.tree_start))[splits]
    children, parent = np.r_[roots + model.left[splits], roots + model.right[splits]], np.full(node_count, -1)
    parent[children] = np.tile(splits, 2)
    pairs = [np.tile(np.flatnonzero(model.feature < 0), (2, 1))]
    while pairs[-1].size:
        nodes, leaves = pairs[-1]
        pairs.append(np.array([parent[nodes], leaves])[:, parent[nodes] >= 0])
    nodes, leaves = np.hstack(pairs)
    return splits, children, _build_incidence_matrix(nodes, leaves, (node_count, node_count))


def _build_left_indicators(model: BinnedEnsemble, splits: Ints) -> sparse.csr_array:
    """Return the (splits, bins) matrix whose product with x is 1 where a split goes left."""
    features, cuts = model.feature[splits], model.cut[splits]
    is_set_split = model.categorical[features]
    counts = np.where(is_set_split, model.n_bins[features], 1)
    rows = np.repeat(np.arange(len(splits)), counts)
    level = np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]
    is_nonzero = ~is_set_split[rows]
    is_nonzero[is_set_split[rows]] = model.goes_left[(cuts[rows] + level)[is_set_split[rows]]]
    columns = model.bin_start[features[rows]] + np.where(is_set_split[rows], level, cuts[rows])
    return _build_incidence_matrix(rows[is_nonzero], columns[is_nonzero], (len(splits), model.bin_start[-1]))


def _build_no_good_cut(
    problem: BinnedProblem, formulation: _Formulation, bins: Ints, deadline: float
) -> tuple[sparse.csr_array, Floats]:
    """Return a row that excludes the cell `bins` and, if it is infeasible, all with the same constraint rows."""
    model, cell = problem.model, CellProblem.from_bins(problem, bins)
    is_relevant = (problem.tree_row > 0) | (cell.find_best_point(-math.inf, deadline) is not None)
    is_leaf = np.isin(formulation.leaves, model.find_leaves(bins)[is_relevant])
    is_bin = np.isin(np.arange(len(problem.allowed)), (model.bin_start[:-1] + bins)[problem.has_terms])
    row = np.r_[is_bin @ formulation.indicator, np.zeros(problem.is_interval.sum()), is_leaf]
    return sparse.csr_array(row[None]), np.array([is_bin.sum() + is_leaf.sum() - 1.0])


def _solve_in_subprocess(milp: Milp, tolerance: float, options: SolverOptions) -> MilpResult:
    """Solve `milp` with a time limit slightly before the deadline, because a killed solver returns no incumbent."""
    timeout_result, early_deadline = MilpResult(None, math.inf, False), options.compute_early_deadline(0.1)
    if time.monotonic() >= early_deadline:
        return timeout_result
    solve = partial(
        solve_milp, milp, solver=options.solver, tolerance=tolerance, deadline=early_deadline, threads=options.threads
    )
    return call_in_solver_process(solve, threads=options.threads, deadline=options.deadline) or timeout_result


def _decode_bins(model: BinnedEnsemble, indicators: Floats) -> Ints:
    """Return each input's first bin whose indicator exceeds 0.5."""
    selected_bins, starts = np.flatnonzero(indicators > 0.5), model.bin_start[:-1]
    return selected_bins[np.searchsorted(selected_bins, starts)] - starts


def _build_incidence_matrix(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def _pad_columns(rows: sparse.csr_array, columns: int) -> sparse.csr_array:
    return sparse.csr_array((rows.data, rows.indices, rows.indptr), shape=(rows.shape[0], columns))


def _append_inequalities(milp: Milp, rows: sparse.csr_array, rhs: Floats) -> Milp:
    stacked = sparse.vstack([milp.inequality_matrix, _pad_columns(rows, len(milp.objective))], format="csr")
    return replace(milp, inequality_matrix=stacked, rhs=np.r_[milp.rhs, rhs])
