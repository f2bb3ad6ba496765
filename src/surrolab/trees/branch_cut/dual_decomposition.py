"""Lagrangian dual decomposition by tree, which bounds each bin without expanding categorical splits.

Each tree is a subproblem that selects a leaf and bins that reach it. It has one multiplier per bin, and a bin's
multipliers sum to zero over the trees, so the sum of the subproblem optima is an upper bound. A block coordinate
descent step equalizes the max-marginals of one feature across its trees, which minimizes the bound in that block.
"""

import copy
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.binned import BinnedEnsemble
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.branch_cut.compiler import KERNEL, select_max
from surrolab.trees.branch_cut.relaxation import check_deadline


class Runs(NamedTuple):
    """The leaves of the trees that split on one feature, in consecutive runs with the same reachable bins."""

    first: Ints
    stop: Ints
    tree_index: Ints  # An index into `trees`.
    is_reachable: Bools  # Shape (run count, bin count).
    trees: Ints


class RunTable(NamedTuple):
    """The runs of each feature, over the leaves in depth-first order."""

    runs: dict[int, Runs]
    leaf_tree: Ints
    leaf_losses: Floats  # Each leaf's value minus its tree's maximum.


class DualDecomposition:
    """The remaining bins, and the multipliers. The removal of a bin is permanent.

    The constraints are dualized with the fixed `row_weights`, which are nonnegative, and 1 for the objective.
    """

    def __init__(self, problem: BinnedProblem, table: RunTable, allowed: Bools, row_weights: Floats) -> None:
        model, tree_weights = problem.model, row_weights[problem.tree_row]
        self._runs, self._scores = table.runs, table.leaf_losses * tree_weights[table.leaf_tree]
        self._bin_start, self._terms = model.bin_start, (problem.end_terms @ row_weights).max(axis=0)
        self._constant = model.leaf_limits[1] @ tree_weights - problem.relaxed_lower[1:] @ row_weights[1:]
        # The terms of a feature move into the multipliers at its first update.
        self._term_max = problem.maximize_by_input(self._terms[:, None], allowed)[:, 0]
        self._tree_max = np.zeros(len(tree_weights))
        self._run_multipliers = {feature: np.zeros(len(runs.first)) for feature, runs in self._runs.items()}
        self.allowed, self.bound = allowed.copy(), float(self._constant + self._term_max.sum())
        self.upper_bounds = np.full(len(allowed), self.bound)  # For each allowed bin, as of the last sweep.

    def copy(self) -> DualDecomposition:
        return copy.deepcopy(self, {id(self._runs): self._runs})

    def run_sweep(self, select_bins: Callable[[Floats], Bools]) -> bool:
        """Update each feature's multipliers, keeping the bins that `select_bins` selects by their upper bounds.

        Return False as soon as a feature has no selected bin with a finite bound.
        """
        for feature, runs in self._runs.items():
            start, stop = self._bin_start[feature : feature + 2]
            bins, run_multipliers = np.flatnonzero(self.allowed[start:stop]), self._run_multipliers[feature]
            max_marginals = np.full((len(runs.trees), len(bins)), -np.inf)
            _compute_max_marginals(runs, bins, self._scores, run_multipliers, max_marginals)
            self._tree_max[runs.trees] = self._term_max[feature] = 0
            total_marginals = max_marginals.sum(axis=0) + self._terms[start + bins]
            upper_bounds = total_marginals + (self._tree_max.sum() + self._term_max.sum() + self._constant)
            if not (is_selected := select_bins(upper_bounds) & (upper_bounds > -np.inf)).any():
                return False
            self.allowed[start + bins], self.upper_bounds[start + bins] = is_selected, upper_bounds
            mean_marginals = total_marginals[is_selected] / len(runs.trees)
            multipliers = mean_marginals - max_marginals.compress(is_selected, axis=1)
            _apply_multipliers(runs, bins[is_selected], multipliers, run_multipliers, self._scores)
            self._tree_max[runs.trees] = mean_marginals.max()
            self.bound = min(self.bound, upper_bounds[is_selected].max())
        return True


def build_run_table(model: BinnedEnsemble, deadline: float) -> RunTable:
    """Return the runs of `model`. Raise TimeoutError once `deadline` passes.

    A set of bins is an integer with one byte per bin, which is several times faster here than an array.
    """
    features, cuts, left, right = (array.tolist() for array in (model.feature, model.cut, model.left, model.right))
    bin_counts, is_categorical, goes_left = model.n_bins.tolist(), model.categorical.tolist(), model.goes_left.tobytes()
    all_bins = [int.from_bytes(b"\1" * bin_count) for bin_count in bin_counts]
    leaves: list[int] = []
    runs_by_feature: dict[int, list[tuple[int, int, int, int]]] = defaultdict(list)
    leaf_starts = []
    for tree, root in enumerate(model.tree_start[:-1].tolist()):
        check_deadline(deadline)
        leaf_starts.append(len(leaves))
        open_runs: dict[int, tuple[int, int]] = {}  # The first leaf and the bins of each feature's open run.
        stack = [(root, -1, 0)]  # A frame opens a run, then visits its node unless that is -1.
        while stack:
            node, feature, bins = stack.pop()
            if feature >= 0:
                runs_by_feature[feature].append((open_runs[feature][0], len(leaves), tree, open_runs[feature][1]))
                open_runs[feature] = len(leaves), bins
            if node >= 0 and (feature := features[node]) < 0:
                leaves.append(node)
            elif node >= 0:
                cut = cuts[node]
                mask = goes_left[cut : cut + bin_counts[feature]] if is_categorical[feature] else b"\1" * (cut + 1)
                _, bins = open_runs.setdefault(feature, (leaf_starts[-1], all_bins[feature]))
                left_bins = bins & int.from_bytes(mask, "little")
                stack.append((-1, feature, bins))
                stack += (root + left[node], feature, left_bins), (root + right[node], feature, bins ^ left_bins)
        for feature, (first, bins) in open_runs.items():
            runs_by_feature[feature].append((first, len(leaves), tree, bins))
    leaf_tree = np.repeat(np.arange(len(leaf_starts)), np.diff([*leaf_starts, len(leaves)]))
    runs = {feature: _pack_runs(records, bin_counts[feature]) for feature, records in runs_by_feature.items()}
    return RunTable(runs, leaf_tree, model.value[leaves] - model.leaf_limits[1, leaf_tree])


def _pack_runs(records: list[tuple[int, int, int, int]], bin_count: int) -> Runs:
    *fields, bin_sets = zip(*(record for record in records if record[0] < record[1]), strict=True)
    first, stop, tree = np.array(fields)
    mask_bytes = bytearray().join(bins.to_bytes(bin_count, "little") for bins in bin_sets)
    is_reachable = np.frombuffer(mask_bytes, dtype=bool).reshape(-1, bin_count)
    trees, tree_index = np.unique(tree, return_inverse=True)
    return Runs(first, stop, tree_index, is_reachable, trees)


@jit_compile(**KERNEL)
def _compute_max_marginals(
    runs: Runs, bins: Ints, scores: Floats, run_multipliers: Floats, max_marginals: Floats
) -> None:
    """Subtract the feature's multipliers from `scores`, and write each tree's best score per bin."""
    for run in range(len(run_multipliers)):
        run_max, tree = -np.inf, runs.tree_index[run]
        for leaf in range(runs.first[run], runs.stop[run]):
            scores[leaf] -= run_multipliers[run]
            run_max = select_max(run_max, scores[leaf])
        for bin_index in range(len(bins) if run_max > -np.inf else 0):
            max_marginals[tree, bin_index] = select_max(
                max_marginals[tree, bin_index], run_max if runs.is_reachable[run, bins[bin_index]] else -np.inf
            )


@jit_compile(**KERNEL)
def _apply_multipliers(runs: Runs, bins: Ints, multipliers: Floats, run_multipliers: Floats, scores: Floats) -> None:
    """Add to each leaf's score the highest multiplier among the bins that reach it, or -inf if none does."""
    for run in range(len(run_multipliers)):
        multiplier, tree = -np.inf, runs.tree_index[run]
        for bin_index in range(len(bins)):
            multiplier = select_max(
                multiplier, multipliers[tree, bin_index] if runs.is_reachable[run, bins[bin_index]] else -np.inf
            )
        for leaf in range(runs.first[run], runs.stop[run]):
            scores[leaf] += multiplier
        run_multipliers[run] = multiplier if multiplier > -np.inf else 0
