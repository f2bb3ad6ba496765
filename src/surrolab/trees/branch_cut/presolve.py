"""Presolve and postsolve: remove the conditions, leaves and bins that do not affect the maximum.

A tree's value is its lower bound plus the highest gain among the leaves whose conditions are satisfied. A leaf needs a
split's condition only if its value exceeds the lower bound of the sibling subtree. A feature that occurs in only one
tree, and in no term, is private: it is optimized within that tree, so its splits impose no conditions.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.branch_cut.compiler import KERNEL, select_max, select_min
from surrolab.trees.branch_cut.forest import Domain, Forest, as_forest, build_domain, restrict_forest


class NodeBounds(NamedTuple):
    """Per-node bounds that are valid for all values of the shared features."""

    lower_bound: Floats  # The minimum of the subtree over the shared features.
    upper_bound: Floats
    sibling_bound: Floats  # A descendant leaf needs this node's condition only if its value exceeds this.
    leaf_cutoff: Floats  # A descendant leaf is dominated unless its value exceeds this.
    parent: Ints
    bin_index: Ints  # The inclusive limit of this node's condition, or -1 if no leaf needs the condition.


class PresolvedModel(NamedTuple):
    forest: Forest
    domain: Domain
    is_private: Bools
    node_bounds: NodeBounds

    @property
    def tree_bounds(self) -> Floats:
        """An upper bound on each tree."""
        return self.node_bounds.upper_bound[self.forest.tree_start[:-1]]

    def postsolve_bins(self, bin_indices: Ints) -> Ints:
        """Return each feature's bin: the shared features at `bin_indices`, and the private features optimized."""
        bins = self.domain.bins[bin_indices] - self.domain.bin_start[:-1]
        if self.is_private.any():
            subtree_value = np.empty_like(self.forest.value)
            _optimize_private_features(self.forest, self.domain, self.is_private, subtree_value, bins)
        return bins


def presolve_problem(
    problem: BinnedProblem, allowed: Bools, cutoff: float, deadline: float
) -> tuple[PresolvedModel | None, float]:
    """Return the presolved model, or None if no solution can exceed `cutoff`, and a bound on the objective.

    The reductions repeat until a pass removes few bins, or `deadline` passes.
    """
    model, forest = problem.model, as_forest(problem.model)
    while True:
        domain = build_domain(model.bin_start, allowed)
        forest = restrict_forest(forest, domain)
        owner_tree = np.where(problem.has_terms, -2, -1)
        _find_owner_trees(forest, owner_tree)
        node_bounds = NodeBounds(*np.empty((4, len(forest.feature))), *np.full((2, len(forest.feature)), -1))
        presolved = PresolvedModel(forest, domain, owner_tree >= 0, node_bounds)
        _bound_subtrees(forest, presolved.is_private, node_bounds)
        bounds = problem.sum_by_row(presolved.tree_bounds)
        bounds += problem.maximize_by_input(problem.max_terms, allowed).sum(axis=0)
        if (bounds < problem.relaxed_lower).any():
            return None, -math.inf
        if bounds[0] <= cutoff:
            return None, float(bounds[0])
        is_lower_limit, is_upper_limit = np.zeros((2, len(domain.bins)), dtype=bool)
        _find_conditions(forest, domain, presolved.is_private, node_bounds, is_lower_limit, is_upper_limit)
        allowed = _find_undominated_bins(problem, presolved, is_lower_limit, is_upper_limit)
        removed_count, threshold_count = len(domain.bins) - allowed.sum(), len(domain.bins) - len(model.n_bins)
        if removed_count <= 0.02 * threshold_count or time.monotonic() >= deadline:
            return presolved, float(bounds[0])


def _find_undominated_bins(
    problem: BinnedProblem, presolved: PresolvedModel, is_lower_limit: Bools, is_upper_limit: Bools
) -> Bools:
    """Return the mask of the bins that no neighbor dominates, by satisfying all their conditions with no worse terms.

    `is_lower_limit` and `is_upper_limit` mark the bin indices that are the limit of a required condition.
    """
    bins, start = presolved.domain.bins, presolved.domain.start
    is_private = np.repeat(presolved.is_private, np.diff(start))
    is_lower_limit[start[:-1]] = is_upper_limit[start[1:] - 1] = True
    min_terms, max_terms = problem.min_terms[bins], problem.max_terms[bins]
    is_upper_limit[:-1] |= (min_terms[1:] < max_terms[:-1]).any(axis=1)
    kept = np.flatnonzero(is_upper_limit | is_private)
    is_kept = (np.diff(np.cumsum(is_lower_limit)[kept], prepend=0) > 0) | is_private[kept]
    is_kept[1:] |= (min_terms[kept[:-1]] < max_terms[kept[1:]]).any(axis=1)
    return np.bincount(bins[kept[is_kept]], minlength=len(problem.allowed)) > 0


@jit_compile(**KERNEL)
def _find_owner_trees(forest: Forest, owner_tree: Ints) -> None:
    """Set each -1 of `owner_tree` to the only tree that splits on its feature, or to -2 if several do."""
    for tree in range(len(forest.tree_start) - 1):
        for node in range(forest.tree_start[tree], forest.tree_start[tree + 1]):
            feature = forest.feature[node]
            if feature >= 0:
                owner_tree[feature] = tree if owner_tree[feature] == -1 or owner_tree[feature] == tree else -2


@jit_compile(**KERNEL)
def _bound_subtrees(forest: Forest, is_private: Bools, node_bounds: NodeBounds) -> None:
    lower_bound, upper_bound = node_bounds.lower_bound, node_bounds.upper_bound
    for tree in range(len(forest.tree_start) - 1):
        root = forest.tree_start[tree]
        for node in range(forest.tree_start[tree + 1] - 1, root - 1, -1):
            if forest.feature[node] < 0:
                lower_bound[node] = upper_bound[node] = forest.value[node]
                continue
            left, right = root + forest.left[node], root + forest.right[node]
            is_private_split = is_private[forest.feature[node]]
            lower_bound[node] = (
                select_max(lower_bound[left], lower_bound[right])
                if is_private_split
                else select_min(lower_bound[left], lower_bound[right])
            )
            upper_bound[node] = select_max(upper_bound[left], upper_bound[right])


@jit_compile(**KERNEL)
def _find_conditions(
    forest: Forest,
    domain: Domain,
    is_private: Bools,
    node_bounds: NodeBounds,
    is_lower_limit: Bools,
    is_upper_limit: Bools,
) -> None:
    """Complete `node_bounds`, and mark the bin indices that are the limit of a required condition."""
    lower_bound, upper_bound, sibling_bound, leaf_cutoff, parent, bin_index = node_bounds
    for tree in range(len(forest.tree_start) - 1):
        root = forest.tree_start[tree]
        leaf_cutoff[root] = lower_bound[root]
        for node in range(root, forest.tree_start[tree + 1]):
            feature = forest.feature[node]
            if feature < 0:
                continue
            left, right = root + forest.left[node], root + forest.right[node]
            parent[left] = parent[right] = node
            leaf_cutoff[left] = leaf_cutoff[right] = leaf_cutoff[node]
            sibling_bound[left], sibling_bound[right] = lower_bound[right], lower_bound[left]
            if is_private[feature]:
                leaf_cutoff[right if lower_bound[left] >= lower_bound[right] else left] = select_max(
                    leaf_cutoff[node], lower_bound[node]
                )
                continue
            last_left_index = domain.allowed_before[domain.bin_start[feature] + forest.cut[node]]
            if upper_bound[left] > select_max(leaf_cutoff[node], sibling_bound[left]):
                bin_index[left], is_upper_limit[last_left_index] = last_left_index, True
            if upper_bound[right] > select_max(leaf_cutoff[node], sibling_bound[right]):
                bin_index[right], is_lower_limit[last_left_index + 1] = last_left_index + 1, True


@jit_compile(**KERNEL)
def _optimize_private_features(
    forest: Forest, domain: Domain, is_private: Bools, subtree_value: Floats, bins: Ints
) -> None:
    for tree in range(len(forest.tree_start) - 1):
        root = forest.tree_start[tree]
        for node in range(forest.tree_start[tree + 1] - 1, root - 1, -1):
            feature, left, right = forest.feature[node], root + forest.left[node], root + forest.right[node]
            if feature < 0:
                subtree_value[node] = forest.value[node]
            elif is_private[feature]:
                subtree_value[node] = select_max(subtree_value[left], subtree_value[right])
            else:
                subtree_value[node] = subtree_value[left if bins[feature] <= forest.cut[node] else right]
        node = root
        while forest.feature[node] >= 0:
            feature, cut = forest.feature[node], forest.cut[node]
            left, right = root + forest.left[node], root + forest.right[node]
            if is_private[feature]:
                first_bin = domain.bin_start[feature]
                first_right_bin = domain.bins[domain.allowed_before[first_bin + cut + 1]] - first_bin
                bins[feature] = (
                    select_min(bins[feature], cut)
                    if subtree_value[left] >= subtree_value[right]
                    else select_max(bins[feature], first_right_bin)
                )
            node = left if bins[feature] <= cut else right
