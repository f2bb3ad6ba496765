"""The LP relaxation of a presolved ensemble: Mišić's formulation with the rows of each tree aggregated.

x_j indicates that a feature's bin is at most threshold j, and is nondecreasing along the feature's chain of thresholds.
With n thresholds, literal j is x_j and literal 2n - 1 - j is its negation, so each literal of a chain implies the next.

    maximize   row 0, subject to limits on the other rows; a row is linear in x and in the y of its own trees
    tree rows  the sum of y over a tree's leaves is at most 1
    link rows  the sum of y over a tree's leaves that imply a literal is at most the literal's value

A state index numbers the thresholds, leaves, tree rows, link rows and cuts consecutively, in that order. The first
cuts are the rows of the problem. A node's state has one value per state index: x, y, or a dual; the objective's is 1.
"""

from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.branch_cut.compiler import KERNEL
from surrolab.trees.branch_cut.lanes import Indices
from surrolab.trees.branch_cut.presolve import NodeBounds, PresolvedModel


class LinearRelaxation(NamedTuple):
    """Arrays over leaves, trees and links are zero-based; the `first_*` fields are their offsets in the state."""

    chain_start: Ints  # The first threshold of each shared feature.
    leaf_start: Ints  # The first leaf of each tree.
    link_start: Ints  # The first link of each tree; a tree's links are sorted by literal.
    path_start: Indices  # The first entry of each leaf in `path`.
    path: Indices  # The links of each leaf: its tightest lower and upper condition on each feature.
    literal: Indices  # The literal of each link.
    nest_end: Indices  # A leaf with link k in its path is in the link rows k to nest_end[k] - 1.
    gain: Floats
    tree_row: Ints  # The row of each tree: 0 for the objective.
    first_leaf: int
    first_tree: int
    first_link: int
    first_cut: int


class Rows(NamedTuple):
    """The objective and the constraints: row r is offsets[r] + scales[r] * (coefficients[r] @ x + its leaves' gains).

    The scales give all rows the same range, so a binding constraint has a multiplier of the order of 1.
    """

    coefficients: Floats
    offsets: Floats
    scales: Floats
    limits: Floats  # The minimum of each constraint in the relaxation's units, and 0 for the objective.


class Chains(NamedTuple):
    """The map from thresholds to bins. A chain orders one point per bin, or both ends of an interval bin."""

    features: Ints
    first_point: Ints
    point_bin: Ints  # The bin index of each point.
    is_binary: Bools  # For each threshold; false between the two ends of a bin, where x is continuous.


def build_relaxation(problem: BinnedProblem, presolved: PresolvedModel) -> tuple[LinearRelaxation, Rows, Chains]:
    """Return the relaxation of `presolved`, which must have a shared feature with several bins."""
    forest, domain, is_private, node_bounds = presolved
    point_start = np.append(0, np.cumsum(1 + problem.is_interval[domain.bins]))
    point_bin = np.repeat(np.arange(len(domain.bins)), np.diff(point_start))
    point_counts, last_points = np.diff(point_start[domain.start]), point_start[domain.start[1:]] - 1
    is_threshold = np.repeat(~is_private, point_counts)  # Whether a threshold follows each point.
    is_threshold[last_points] = False
    features, points = np.flatnonzero(~is_private & (point_counts > 1)), np.flatnonzero(is_threshold)
    chains = Chains(features, point_start[domain.start[features]], point_bin, point_bin[points] < point_bin[points + 1])
    chain_start, n = np.append(0, np.cumsum(point_counts[features] - 1)), len(points)

    node_tree = np.repeat(np.arange(len(forest.tree_start) - 1), np.diff(forest.tree_start))
    leaves = np.flatnonzero((forest.feature < 0) & (forest.value > node_bounds.leaf_cutoff))
    tree_minima = node_bounds.lower_bound[forest.tree_start[:-1]]
    leaf_start = np.append(np.flatnonzero(np.diff(node_tree[leaves], prepend=-1)), len(leaves))
    trees = node_tree[leaves[leaf_start[:-1]]]

    terms = problem.end_terms[(np.diff(point_bin, prepend=-1) == 0).astype(int), domain.bins[point_bin]]
    term_ranges = np.maximum.reduceat(terms, point_start[domain.start[:-1]])
    term_ranges -= np.minimum.reduceat(terms, point_start[domain.start[:-1]])
    ranges = problem.sum_by_row(presolved.tree_bounds - tree_minima) + term_ranges.sum(axis=0)
    scales = np.where(ranges > 0, ranges, 1) / max(2 * len(trees), 1)
    offsets = problem.sum_by_row(tree_minima) + terms[last_points].sum(axis=0)
    limits = np.append(0, ((problem.relaxed_lower - offsets) / scales)[1:])
    rows = Rows(((terms[points] - terms[points + 1]) / scales).T.copy(), offsets, scales, limits)
    gain = (forest.value[leaves] - tree_minima[node_tree[leaves]]) / scales[problem.tree_row[node_tree[leaves]]]

    condition_nodes = np.flatnonzero(node_bounds.bin_index >= 0)
    limit_bins, thresholds_before = node_bounds.bin_index[condition_nodes], np.append(0, np.cumsum(is_threshold))
    literals = np.where(
        node_bounds.parent[condition_nodes] == condition_nodes - 1,
        thresholds_before[point_start[limit_bins + 1] - 1],
        2 * n - thresholds_before[point_start[limit_bins]],
    )
    node_link = np.full(len(node_tree), -1)
    keys, node_link[condition_nodes] = np.unique(node_tree[condition_nodes] * 2 * n + literals, return_inverse=True)
    link_tree, literal = np.divmod(keys, 2 * n)
    link_start = np.append(np.searchsorted(link_tree, trees), len(keys))
    threshold_chain = np.repeat(np.arange(len(features)), np.diff(chain_start))
    group = np.concatenate([threshold_chain, len(features) + threshold_chain[::-1]])[literal]
    nest_start = np.append(np.flatnonzero(np.diff(link_tree * 2 * n + group, prepend=-1)), len(keys))
    nest_end = np.repeat(nest_start[1:], np.diff(nest_start)).astype(np.uint32)

    path_start, path = _build_paths(presolved, leaves, node_link, nest_end)
    state_offsets = np.cumsum([n, len(leaves), len(trees), len(keys)]).tolist()
    lp = LinearRelaxation(
        chain_start,
        leaf_start,
        link_start,
        path_start,
        path,
        literal.astype(np.uint32),
        nest_end,
        gain,
        problem.tree_row[trees],
        *state_offsets,
    )
    return lp, rows, chains


def _build_paths(
    presolved: PresolvedModel, leaves: Ints, node_link: Ints, nest_end: Indices
) -> tuple[Indices, Indices]:
    """Return `path_start` and `path`. A second pass runs if the initial buffer is too small."""
    start, entry_count = np.zeros(len(leaves) + 1, dtype=np.uint32), 16 * len(leaves)
    while True:
        path, last_leaf = np.empty(entry_count, dtype=np.uint32), np.full(len(nest_end) + 1, -1)
        entry_count = _trace_paths(
            presolved.forest.value, presolved.node_bounds, leaves, node_link, nest_end, last_leaf, start, path
        )
        if entry_count <= len(path):
            return start, path[:entry_count]


@jit_compile(**KERNEL)
def _trace_paths(
    node_values: Floats,
    node_bounds: NodeBounds,
    leaves: Ints,
    node_link: Ints,
    nest_end: Indices,
    last_leaf: Ints,
    start: Indices,
    path: Indices,
) -> int:
    """Record the first, and thus tightest, link of each nest from each leaf to its root. Return the entry count."""
    entry_count = 0
    for leaf in range(len(leaves)):
        node = leaves[leaf]
        leaf_value = node_values[node]
        while node >= 0:
            link = node_link[node]
            if link >= 0 and leaf_value > node_bounds.sibling_bound[node] and last_leaf[nest_end[link]] != leaf:
                last_leaf[nest_end[link]] = leaf
                if entry_count < len(path):
                    path[entry_count] = link
                entry_count += 1
            node = node_bounds.parent[node]
        start[leaf + 1] = entry_count
    return entry_count
