"""One round on a batch of nodes: price, select a working set, improve the duals by PDHG, and price again."""

import time
from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats
from surrolab.trees.branch_cut.batch import Node, WarmStart, allocate_batch, extract_warm_start, load_nodes
from surrolab.trees.branch_cut.branching import evaluate_trees, score_thresholds
from surrolab.trees.branch_cut.cuts import CutPool, Cuts
from surrolab.trees.branch_cut.isotonic import restore_monotonicity
from surrolab.trees.branch_cut.lanes import LANE_COUNT, Floats32, Indices
from surrolab.trees.branch_cut.pdhg import PdhgSolver
from surrolab.trees.branch_cut.pricing import price_chains, price_trees
from surrolab.trees.branch_cut.program import LinearRelaxation, Rows
from surrolab.trees.branch_cut.working_set import WorkingSet, build_working_set

TERM_WEIGHT = 0.3  # The weight of the separable terms in the branching scores, relative to the trees.
DUAL_SCALE = 0.4  # The expected magnitude of a row's dual, relative to the mean gain of its tree.


class RelaxationResult(NamedTuple):
    """Arrays whose last axis is over the nodes of the batch."""

    bound: Floats  # The dual bound on the node after reduced-cost fixing.
    pruned_bound: Floats  # The dual bound on the solutions that reduced-cost fixing removed.
    estimate: Floats  # An estimate of the LP optimum; not a valid bound.
    x: Floats32
    rounded_gains: Floats  # The gain of each row's trees at the assignment x > 1/2.
    max_gains: Floats  # An upper bound on the gain of each row's trees.


class RelaxationSolver:
    """Solves node relaxations in batches. Methods that take `lane` refer to the last call of `solve_nodes`."""

    def __init__(self, lp: LinearRelaxation, rows: Rows, is_binary: Bools, cut_capacity: int) -> None:
        threshold_count, leaf_counts = lp.first_leaf, np.diff(lp.leaf_start)
        # Gains of late boosting rounds can be 1000 times smaller than early ones, so each tree is scaled separately.
        self._tree_scales = np.maximum(np.add.reduceat(lp.gain, lp.leaf_start[:-1]) / leaf_counts, 1e-6)
        self._lp, self._rows, self._is_binary = lp, rows, is_binary
        self._batch, self._pdhg = allocate_batch(lp, cut_capacity), PdhgSolver(threshold_count)
        objective = [rows.coefficients[0], lp.gain * np.repeat(lp.tree_row == 0, leaf_counts)]
        rhs = [np.ones(len(leaf_counts)), lp.literal >= threshold_count]
        scale = [np.ones(lp.first_tree), self._tree_scales, np.repeat(self._tree_scales, np.diff(lp.link_start))]
        self._constant = np.concatenate(objective + rhs, dtype=np.float32)
        self._scale = np.concatenate(scale, dtype=np.float32)
        self._thresholds = self._support_indices = np.arange(threshold_count, dtype=np.uint32)
        self._row_indices, self._has_cost = np.arange(len(rows.limits), dtype=np.uint32), rows.coefficients[0] != 0
        self._term_rows = np.flatnonzero(rows.coefficients.any(axis=1)).tolist()
        self._max_gains = np.bincount(lp.tree_row, np.maximum.reduceat(lp.gain, lp.leaf_start[:-1]), len(rows.limits))
        # One end of an interval bin cannot be fixed alone, so its literal takes the bound of the next, weaker literal.
        self._bounding_literal = np.arange(2 * threshold_count) + ~np.append(is_binary, is_binary[::-1])
        chain_ends = np.append(lp.chain_start[1:], 2 * threshold_count - lp.chain_start[:-1])
        self._bounding_literal[chain_ends[self._bounding_literal[chain_ends - 1] == chain_ends] - 1] = (
            2 * threshold_count
        )

    def solve_nodes(
        self,
        nodes: list[Node],
        cut_pool: CutPool,
        cutoff: float,
        margin: float,
        step_count: int,
        deadline: float,
        *,
        is_priced: bool = False,
    ) -> RelaxationResult:
        """Run one round of `step_count` PDHG steps on `nodes`. Raise TimeoutError once `deadline` passes.

        A leaf enters the working set if its reduced gain is within `margin` mean gains of its tree's maximum.
        `is_priced` means that `nodes` are those of the previous call, so that their reduced gains are known.
        """
        lp, batch, cuts, row_count = self._lp, self._batch, cut_pool.cuts, len(self._row_indices)
        nodes = [self._drop_stale_duals(node, cut_pool.generation) for node in nodes]
        support = np.concatenate([node.warm_start.state_indices for node in nodes])
        active_cuts = cut_pool.activate_cuts(support[support >= lp.first_cut + row_count] - lp.first_cut)
        check_deadline(deadline)
        load_nodes(batch, nodes, lp.first_cut, np.append(self._row_indices, active_cuts))
        max_terms, propagation_bound = self._propagate_rows(cutoff)
        initial_bounds = np.full((2, 1), np.nan) if is_priced else self._price_nodes(cuts, active_cuts, cutoff)
        check_deadline(deadline)
        candidate_rows = np.append(self._row_indices[1:], active_cuts)
        working_set = build_working_set(lp, cuts, candidate_rows, batch, margin * self._tree_scales, self._has_cost)
        check_deadline(deadline)
        estimate = self._improve_duals(working_set, cuts, len(nodes), step_count)
        check_deadline(deadline)
        final_bounds = self._price_nodes(cuts, active_cuts, cutoff)
        rounded_gains, max_gains = np.zeros((2, row_count, LANE_COUNT))
        evaluate_trees(lp, batch, rounded_gains, max_gains)
        max_values = max_gains + max_terms
        bound = np.fmin(np.fmin(initial_bounds[0], final_bounds[0]), max_values[0])
        bound[(max_values[1:] < self._rows.limits[1:, None]).any(axis=0)] = -np.inf
        pruned_bound = np.fmax(np.fmax(initial_bounds[1], final_bounds[1]), propagation_bound)
        fields = bound, pruned_bound, estimate, batch.state[: lp.first_leaf], rounded_gains, max_gains
        return RelaxationResult._make(field[..., : len(nodes)] for field in fields)

    def compute_branching_scores(self, lanes: list[int]) -> Floats:
        """Return the score of each threshold in each of `lanes`, or -1 where the node cannot branch on it."""
        if lanes:
            self._price_terms(TERM_WEIGHT, self._batch.bound_change)
            score_thresholds(self._lp, self._batch)
        return np.where(self._is_binary, self._batch.bound_change[: self._lp.first_leaf].T[lanes], -1)

    def get_allowed_literals(self, lane: int) -> Bools:
        return self._batch.is_allowed[:, lane] > 0

    def get_warm_start(self, lane: int, generation: int) -> WarmStart:
        return extract_warm_start(self._support_indices, self._batch.state, lane, generation)

    def separate_cuts(self, lane: int, cut_pool: CutPool, rng: np.random.Generator) -> None:
        cut_pool.separate_cuts(self._batch.state[: self._lp.first_tree, lane].copy(), self._tree_scales, rng)

    def _drop_stale_duals(self, node: Node, generation: int) -> Node:
        indices, values, node_generation = node.warm_start
        if node_generation == generation:
            return node
        is_retained = indices < self._lp.first_cut + len(self._row_indices)
        return node._replace(warm_start=WarmStart(indices[is_retained], values[is_retained], generation))

    def _propagate_rows(self, cutoff: float) -> tuple[Floats, Floats]:
        """Fix the literals with which a single row must fail, or the objective cannot exceed `cutoff`.

        Return the maximum of each row's separable terms, and the objective's bound on the literals that it fixed.
        """
        lp, rows = self._lp, self._rows
        results = np.zeros((len(rows.limits), 2, LANE_COUNT))
        results[0, 1] = -np.inf
        for row in self._term_rows:
            self._batch.reduced_gain[: lp.first_leaf] = rows.coefficients[row, :, None]
            limit = (
                np.nextafter(rows.limits[row] - self._max_gains[row], -np.inf) if row else cutoff - self._max_gains[0]
            )
            price_chains(lp.chain_start, self._bounding_literal, self._batch, limit, results[row])
        return results[:, 0], results[0, 1] + self._max_gains[0]

    def _price_terms(self, weight: float, gains: Floats) -> Floats:
        """Write each threshold's gain in the Lagrangian, times `weight`, to `gains`, and return the constant term."""
        multipliers = weight * self._batch.state[self._lp.first_cut + self._row_indices].astype(float)
        gains[: self._lp.first_leaf] = self._rows.coefficients.T @ multipliers if self._term_rows else 0
        return np.asarray(-self._rows.limits @ multipliers)

    def _price_nodes(self, cuts: Cuts, active_cuts: Indices, cutoff: float) -> Floats:
        """Return each node's dual bound, and the bound on the literals that are fixed against `cutoff`."""
        lp, batch, bounds = self._lp, self._batch, np.empty((2, LANE_COUNT))
        bounds[0] = self._price_terms(1, batch.reduced_gain)
        price_trees(lp, cuts, active_cuts, batch, bounds)
        price_chains(lp.chain_start, self._bounding_literal, batch, cutoff, bounds)
        return bounds

    def _improve_duals(self, working_set: WorkingSet, cuts: Cuts, node_count: int, step_count: int) -> Floats:
        lp, indices = self._lp, working_set.state_indices
        is_threshold, is_cut = indices < lp.first_leaf, indices >= lp.first_cut
        constant, scale = self._constant.take(indices, mode="clip"), self._scale.take(indices, mode="clip")
        cut_indices = indices[is_cut] - lp.first_cut
        constant[is_cut], scale[is_cut] = cuts.rhs[cut_indices], cuts.scale[cut_indices]
        constant -= working_set.fixed_activity
        scale[working_set.column_count :] *= DUAL_SCALE
        estimate = self._pdhg.improve_duals(self._batch, working_set, constant, scale, node_count, step_count)
        is_updated = np.bincount(indices[is_threshold], minlength=lp.first_leaf) > 0
        restore_monotonicity(lp.chain_start, is_updated, self._batch.state)
        self._support_indices = np.concatenate([self._thresholds, indices[~is_threshold]])
        omitted = np.flatnonzero(self._has_cost & ~is_updated)
        return np.asarray(estimate + self._constant[omitted] @ self._batch.state[omitted])


def create_root_node(lp: LinearRelaxation) -> Node:
    """Return a node that allows all literals. Its warm start is optimal without the link rows, at x = 1/2."""
    tree_max = np.maximum.reduceat(lp.gain, lp.leaf_start[:-1])
    best_leaves = np.flatnonzero(lp.gain == np.repeat(tree_max, np.diff(lp.leaf_start)))
    state = np.zeros(lp.first_cut + lp.tree_row.max(initial=0) + 1, dtype=np.float32)
    state[: lp.first_leaf], state[lp.first_tree : lp.first_link] = 0.5, tree_max
    state[lp.first_leaf + best_leaves[np.searchsorted(best_leaves, lp.leaf_start[:-1])]] = 1
    state[lp.first_cut + lp.tree_row] = 1
    indices = np.flatnonzero(state).astype(np.uint32)
    return Node(np.ones(2 * lp.first_leaf, dtype=bool), WarmStart(indices, state[indices], 0), np.inf, 0)


def check_deadline(deadline: float) -> None:
    if time.monotonic() >= deadline:
        raise TimeoutError
