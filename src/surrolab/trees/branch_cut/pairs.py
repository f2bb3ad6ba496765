"""Edges for odd-cycle separation: pairs of fractional literals that are nearly equal within one tree.

Let Y be the sum of y over the tree's leaves that imply both p and q. In an integer solution, the length p + q - 2Y is
nonnegative, and at least 1 if p and q differ.
"""

from typing import NamedTuple

import numpy as np

from surrolab.core import Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL, select_max
from surrolab.trees.branch_cut.lanes import Floats32
from surrolab.trees.branch_cut.program import LinearRelaxation

MIN_FRACTIONALITY = 0.1  # The minimum distance of a literal's value from 0 and 1.
MIN_LEAF_VALUE = 0.02  # A leaf is in the support if its y exceeds this.
MAX_PAIR_LENGTH = 0.6
MAX_PAIR_COUNT = 100_000


class Pairs(NamedTuple):
    first: Ints
    second: Ints
    tree: Ints  # -1 for an edge where `first` implies `second`.


class TreeSupport(NamedTuple):
    """The support of y in one tree, with one bit per leaf, and its fractional links."""

    y: Floats  # Indexed by bit.
    direct_mask: Ints  # For each link, the bit mask of the leaves whose paths contain it.
    nested_mask: Ints  # For each link, the bit mask of all leaves in its row.
    links: Ints


def find_short_pairs(lp: LinearRelaxation, point: Floats32) -> tuple[Ints, Floats]:
    """Return the pairs shorter than MAX_PAIR_LENGTH at `point` = (x, y), each from the tree that minimizes it.

    The results are the fields of `Pairs` as an array of shape (3, n), and the n lengths.
    """
    x = point[: lp.first_leaf]
    literal_values = np.concatenate([x, 1 - x[::-1]])
    capacity = min(MAX_PAIR_COUNT, 4 * len(lp.path))
    pair_table, lengths = np.empty((3, capacity), dtype=np.int64), np.empty(capacity)
    support = TreeSupport(np.empty(62), *np.empty((3, len(literal_values)), dtype=np.int64))
    pair_count = _collect_pairs(lp, point[lp.first_leaf :], literal_values, support, Pairs(*pair_table), lengths)
    keys = pair_table[0, :pair_count] * len(literal_values) + pair_table[1, :pair_count]
    order = np.argsort(keys + lengths[:pair_count], kind="stable")
    shortest = order[np.diff(keys[order], prepend=-1) > 0]
    return pair_table[:, shortest], lengths[shortest]


@jit_compile(**HELPER)
def _find_support(
    lp: LinearRelaxation, y: Floats32, literal_values: Floats32, tree: int, support: TreeSupport
) -> tuple[int, int]:
    """Fill `support` for `tree`, and return its leaf count and link count."""
    first, stop, leaf_count, link_count, nested_mask = lp.link_start[tree], lp.link_start[tree + 1], 0, 0, 0
    for link in range(stop - first):
        support.direct_mask[link] = 0
    for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
        if y[leaf] > MIN_LEAF_VALUE and leaf_count < len(support.y):
            for step in range(lp.path_start[leaf], lp.path_start[leaf + 1]):
                support.direct_mask[lp.path[step] - first] |= 1 << leaf_count
            support.y[leaf_count], leaf_count = y[leaf], leaf_count + 1
    for link in range(first, stop):
        direct_mask = support.direct_mask[link - first]
        nested_mask |= direct_mask
        if direct_mask and MIN_FRACTIONALITY < literal_values[lp.literal[link]] < 1 - MIN_FRACTIONALITY:
            support.direct_mask[link_count], support.nested_mask[link_count] = direct_mask, nested_mask
            support.links[link_count], link_count = link, link_count + 1
        if lp.nest_end[link] == link + 1:
            nested_mask = 0
    return leaf_count, link_count


@jit_compile(**KERNEL)
def _collect_pairs(
    lp: LinearRelaxation, y: Floats32, literal_values: Floats32, support: TreeSupport, pairs: Pairs, lengths: Floats
) -> int:
    pair_count = 0
    for tree in range(len(lp.leaf_start) - 1):
        leaf_count, link_count = _find_support(lp, y, literal_values, tree, support)
        for second_link in range(link_count):
            for first_link in range(second_link):
                if support.direct_mask[first_link] & support.direct_mask[second_link] == 0:
                    continue
                p, q = lp.literal[support.links[first_link]], lp.literal[support.links[second_link]]
                common_mask, length = (
                    support.nested_mask[first_link] & support.nested_mask[second_link],
                    np.float64(literal_values[p] + literal_values[q]),
                )
                for bit in range(leaf_count):
                    length -= 2 * support.y[bit] * (common_mask >> bit & 1)
                if length < MAX_PAIR_LENGTH and pair_count < len(lengths):
                    pairs.first[pair_count], pairs.second[pair_count], pairs.tree[pair_count] = p, q, tree
                    lengths[pair_count], pair_count = select_max(length, 0), pair_count + 1
    return pair_count
