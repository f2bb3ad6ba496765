"""Branch and bound over categorical levels, for models whose expansion into threshold splits is too large."""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from surrolab.core import Bools, Floats
from surrolab.trees.branch_cut.dual_decomposition import DualDecomposition, build_run_table
from surrolab.trees.branch_cut.forest import EXTRA_NODE_COUNT, count_expanded_nodes
from surrolab.trees.branch_cut.incumbent import Incumbent
from surrolab.trees.branch_cut.relaxation import check_deadline

SWEEPS_PER_CHECK = 5  # The number of sweeps between two checks of the gap.
MIN_GAP_REDUCTION = 0.2  # The fraction of its gap that a node must close per check to get more sweeps.
DIVE_DROP_FRACTION = 0.2  # The fraction of each feature's bins that a sweep of the diving heuristic removes.
WEIGHT_EXPONENT_RANGE = (-3, 8)  # The weights to try for a constraint, as powers of two times the ratio of ranges.
SUBPROBLEM_GROWTH_FACTOR = 3  # Like MAX_GROWTH_FACTOR, for the nodes that are passed to branch and cut.

type SubproblemSolver = Callable[[Incumbent, Bools, Callable[[float], None]], tuple[float, bool]]


class LevelSearch:
    """Depth-first search with bounds from dual decomposition. `solve_subproblem` solves the small nodes."""

    def __init__(
        self, incumbent: Incumbent, solve_subproblem: SubproblemSolver, report_bound: Callable[[float], None]
    ) -> None:
        self._incumbent, self._solve_subproblem, self._report_bound = incumbent, solve_subproblem, report_bound
        self._problem, self._deadline = incumbent.problem, incumbent.options.deadline
        self._open_nodes: list[DualDecomposition] = []  # Including the node in process.
        self._pruned_bound = -math.inf  # The highest dual bound among the pruned subproblems.

    def solve_model(self, allowed: Bools) -> tuple[float, bool]:
        """Return a dual bound on the `allowed` bins, and whether the search completed."""
        self._open_nodes, branch_count = [self._create_root_node(allowed)], 0
        with suppress(TimeoutError):
            self._run_diving_heuristic(self._open_nodes[0].copy())
            while self._open_nodes:
                node, children = self._open_nodes[-1], []
                if self._tighten_bounds(node):
                    if self._is_expandable(node):
                        self._pruned_bound = max(self._pruned_bound, min(self._solve_node(node), node.bound))
                    else:
                        children, branch_count = self._branch_node(node), branch_count + 1
                        if branch_count.bit_count() == 1:  # Exponential backoff: at powers of two.
                            self._run_diving_heuristic(node.copy())
                self._open_nodes[-1:] = children
                self._report_bound(self._compute_dual_bound())
        return self._compute_dual_bound(), not self._open_nodes

    def _create_root_node(self, allowed: Bools) -> DualDecomposition:
        """Return the root. Each constraint's weight in turn doubles for as long as that lowers the bound."""
        problem, table = self._problem, build_run_table(self._problem.model, self._deadline)

        def create_node(row_weights: Floats) -> DualDecomposition:
            node = DualDecomposition(problem, table, allowed, row_weights)
            for _ in range(SWEEPS_PER_CHECK):
                check_deadline(self._deadline)
                node.run_sweep(np.isfinite)
            return node

        ranges, weights = np.ptp(problem.row_limits, axis=0), np.eye(1, len(problem.lower))[0]
        root = create_node(weights)
        for row in np.flatnonzero(ranges[1:]) + 1:
            for weight in (ranges[0] or 1) / ranges[row] * 2.0 ** np.arange(*WEIGHT_EXPONENT_RANGE):
                trial_weights = np.where(np.arange(len(weights)) == row, weight, weights)
                if (node := create_node(trial_weights)).bound >= root.bound:
                    break
                root, weights = node, trial_weights
        return root

    def _compute_dual_bound(self) -> float:
        return max([self._pruned_bound, *(node.bound for node in self._open_nodes)])

    def _is_expandable(self, node: DualDecomposition) -> bool:
        max_node_count = SUBPROBLEM_GROWTH_FACTOR * len(self._problem.model.feature) + EXTRA_NODE_COUNT
        return count_expanded_nodes(self._problem.model, node.allowed) <= max_node_count

    def _solve_node(self, node: DualDecomposition) -> float:
        bound, is_optimal = self._solve_subproblem(
            self._incumbent, node.allowed, lambda _: self._report_bound(self._compute_dual_bound())
        )
        if not is_optimal:
            raise TimeoutError
        return bound

    def _run_diving_heuristic(self, node: DualDecomposition) -> None:
        """Remove the bins with the lowest bounds from `node` until it is expandable, and solve it."""

        def select_top_bins(upper_bounds: Floats) -> Bools:
            keep_count = max(int((1 - DIVE_DROP_FRACTION) * len(upper_bounds)), 1)
            return np.asarray(upper_bounds.argsort(kind="stable").argsort() >= len(upper_bounds) - keep_count)

        while not self._is_expandable(node):
            check_deadline(self._deadline)
            node.run_sweep(select_top_bins)
        self._solve_node(node)

    def _tighten_bounds(self, node: DualDecomposition) -> bool:
        """Remove the bins bounded by the cutoff until the gap stalls. Return False if `node` is pruned."""
        cutoff, gap = self._incumbent.compute_cutoff(), math.inf

        def select_above_cutoff(upper_bounds: Floats) -> Bools:
            self._pruned_bound = float(upper_bounds.max(where=upper_bounds <= cutoff, initial=self._pruned_bound))
            return upper_bounds > cutoff

        while node.bound - cutoff < (1 - MIN_GAP_REDUCTION) * gap:
            gap, node.allowed = node.bound - cutoff, self._problem.propagate_rows(node.allowed, self._incumbent.value)
            for _ in range(SWEEPS_PER_CHECK):
                check_deadline(self._deadline)
                if not (self._problem.has_cell(node.allowed) and node.run_sweep(select_above_cutoff)):
                    return False
        return True

    def _branch_node(self, node: DualDecomposition) -> list[DualDecomposition]:
        """Halve the levels of the feature with the largest expansion. The child with the higher bounds is last."""
        model = self._problem.model
        split_counts = np.bincount(model.feature[model.feature >= 0], minlength=len(model.n_bins)) * model.categorical
        feature = np.argmax(split_counts * (np.add.reduceat(node.allowed, model.bin_start[:-1], dtype=int) - 1))
        bins = model.bin_start[feature] + np.flatnonzero(node.allowed[slice(*model.bin_start[feature : feature + 2])])
        children = [node.copy(), node.copy()]
        halves = np.array_split(bins[node.upper_bounds[bins].argsort(kind="stable")], 2)
        for child, half, other_half in zip(children, halves, halves[::-1], strict=True):
            child.allowed[other_half], child.bound = False, min(node.bound, node.upper_bounds[half].max())
        return children
