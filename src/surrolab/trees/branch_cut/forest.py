"""Restriction of an ensemble to the allowed bins, with categorical splits expanded into threshold splits."""

import math
from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.binned import BinnedEnsemble
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL, select_max, select_min

# The expansion of a model with n nodes may have MAX_GROWTH_FACTOR * n + EXTRA_NODE_COUNT nodes.
MAX_GROWTH_FACTOR, EXTRA_NODE_COUNT = 12, 20_000


class Forest(NamedTuple):
    """The arrays of a `BinnedEnsemble`, for kernels."""

    tree_start: Ints
    feature: Ints
    cut: Ints
    left: Ints
    right: Ints
    value: Floats
    categorical: Bools
    goes_left: Bools


class Domain(NamedTuple):
    """The allowed bins. A bin index numbers them consecutively across all features."""

    bin_start: Ints
    bins: Ints  # For each bin index, the position in the array of all bins.
    allowed_before: Ints  # For each of all bins, the number of allowed bins before it.
    start: Ints  # The first bin index of each feature.


class _CapacityError(Exception):
    pass


def as_forest(source: BinnedEnsemble | Forest) -> Forest:
    return Forest(*(np.ascontiguousarray(getattr(source, name)) for name in Forest._fields))


def build_domain(bin_start: Ints, allowed: Bools) -> Domain:
    before = np.concatenate([[0], np.cumsum(allowed)])
    return Domain(bin_start, np.flatnonzero(allowed), before, before[bin_start])


def count_expanded_nodes(model: BinnedEnsemble, allowed: Bools) -> float:
    """Return the node count of `restrict_forest`, or infinity if the expansion exceeds its capacity."""
    try:
        return len(restrict_forest(model, build_domain(model.bin_start, allowed)).feature)
    except _CapacityError:
        return math.inf


def restrict_forest(source: BinnedEnsemble | Forest, domain: Domain) -> Forest:
    """Return a copy of `source` without the branches that `domain` cannot reach, in preorder.

    A categorical split becomes a chain of threshold splits, one per run of consecutive bins with the same child.
    """
    forest = as_forest(source)
    node_count = len(forest.feature)
    capacity = MAX_GROWTH_FACTOR * node_count + EXTRA_NODE_COUNT if len(forest.goes_left) else node_count
    feature, cut, left, right = np.empty((4, capacity), dtype=np.int64)
    no_set_splits = np.zeros_like(forest.categorical), np.zeros(0, dtype=bool)
    restricted = Forest(np.zeros_like(forest.tree_start), feature, cut, left, right, np.empty(capacity), *no_set_splits)
    ranges = np.column_stack([domain.start[:-1], domain.start[1:]])
    stack = np.empty((2 * min(capacity, len(domain.bins)), 5), dtype=np.int64)
    if (node_count := _copy_reachable(forest, domain, ranges, stack, restricted)) < 0:
        raise _CapacityError
    return Forest._make([restricted.tree_start, *(array[:node_count] for array in restricted[1:-2]), *no_set_splits])


@jit_compile(**HELPER)
def _find_run_end(goes_left: Bools, mask_offset: int, bins: Ints, low: int, high: int) -> int:
    """Return the first bin index after `low` that a categorical split sends to the other child, or `high`."""
    bin_index = low + 1
    while bin_index < high and goes_left[mask_offset + bins[bin_index]] == goes_left[mask_offset + bins[low]]:
        bin_index += 1
    return bin_index


@jit_compile(**HELPER)
def _push_frame(stack: Ints, depth: int, frame: tuple[int, int, int, int, int]) -> int:
    for field in range(5):
        stack[depth, field] = frame[field]
    return depth + 1


@jit_compile(**KERNEL)
def _copy_reachable(source: Forest, domain: Domain, ranges: Ints, stack: Ints, destination: Forest) -> int:
    """Fill `destination` depth first, and return its node count, or -1 if it lacks the capacity.

    `ranges` holds each feature's range of bin indices on the current path. A stack frame (node, split, feature, low,
    high) sets the range of `feature` and then, unless `node` is -1, copies it as the right child of `split`.
    """
    node_count = 0
    for tree in range(len(source.tree_start) - 1):
        root, new_root = source.tree_start[tree], node_count
        node, depth = root, 0
        while node >= 0:
            if node_count == len(destination.feature):
                return -1
            feature = destination.feature[node_count] = source.feature[node]
            if feature < 0:
                destination.value[node_count] = source.value[node]
                node_count, node = node_count + 1, -1
                while node < 0 and depth > 0:
                    depth -= 1
                    node, split, feature = stack[depth, 0], stack[depth, 1], stack[depth, 2]
                    ranges[feature, 0], ranges[feature, 1] = stack[depth, 3], stack[depth, 4]
                    if node >= 0:
                        destination.right[split] = node_count - new_root
                continue
            low, high, first_bin = ranges[feature, 0], ranges[feature, 1], domain.bin_start[feature]
            left_child, right_child = root + source.left[node], root + source.right[node]
            if source.categorical[feature]:
                mask_offset = source.cut[node] - first_bin
                middle = _find_run_end(source.goes_left, mask_offset, domain.bins, low, high)
                left_child, right_child = (
                    left_child if source.goes_left[mask_offset + domain.bins[low]] else right_child,
                    node,
                )
            else:
                middle = domain.allowed_before[
                    select_max(0, select_min(first_bin + source.cut[node] + 1, len(domain.allowed_before) - 1))
                ]
            if low < middle < high:
                destination.cut[node_count], destination.left[node_count] = (
                    domain.bins[middle - 1] - first_bin,
                    node_count + 1 - new_root,
                )
                depth = _push_frame(stack, depth, (-1, node_count, feature, low, high))
                depth = _push_frame(stack, depth, (right_child, node_count, feature, middle, high))
                node_count, ranges[feature, 1] = node_count + 1, middle
            node = left_child if middle > low else right_child
        destination.tree_start[tree + 1] = node_count
    return node_count
