"""The working set: the rows and columns of the relaxation that are active or nearly active in some lane."""

from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.batch import Batch, get_literal_value, is_free, negate_literal
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL, select_max
from surrolab.trees.branch_cut.cuts import Cuts
from surrolab.trees.branch_cut.lanes import (
    Floats32,
    Indices,
    add_to_row,
    broadcast32,
    broadcast64,
    count_true,
    load_row,
    store_row,
    where,
)
from surrolab.trees.branch_cut.matrix import Entries, Matrix, append_entry, build_symmetric_matrix, count_entries
from surrolab.trees.branch_cut.program import LinearRelaxation

MARGIN_DECAY_COUNT = 32  # The margin of a tree decays linearly to zero as this many leaves with y = 0 are added.
MAX_SLACK = 0.1  # A link row with less slack is selected.


class WorkingSet(NamedTuple):
    """The order is: chains of two or more thresholds, the other columns, and the rows.

    The last two groups are sorted by nonzero count, which helps branch prediction in their loops.
    """

    state_indices: Indices
    matrix: Matrix  # The symmetric matrix [[0, A'], [A, 0]].
    chain_start: Ints
    column_count: int
    fixed_activity: Floats  # The contribution of the omitted thresholds to each row.


def build_working_set(
    lp: LinearRelaxation, cuts: Cuts, active_cuts: Indices, batch: Batch, margins: Floats, has_cost: Bools
) -> WorkingSet:
    """Select the support of the state, the leaves within `margins[tree]` of their tree's maximum, and tight rows.

    A threshold is omitted if it has one fixed value in all lanes, or is in no row and not marked in `has_cost`.
    """
    is_selected = np.zeros(lp.first_cut, dtype=bool)
    capacity = _select_columns_and_rows(lp, batch, margins, is_selected)
    rank = np.zeros(lp.first_cut + 1, dtype=np.uint32)
    np.cumsum(is_selected, out=rank[1:])
    binding_cuts = np.empty_like(active_cuts)
    binding_cuts = binding_cuts[: _select_cuts(cuts, active_cuts, batch, lp.first_cut, binding_cuts)]
    state_indices = np.concatenate([np.flatnonzero(is_selected).astype(np.uint32), lp.first_cut + binding_cuts])

    entries = Entries.allocate(capacity + int(np.sum(cuts.start[binding_cuts + 1] - cuts.start[binding_cuts])))
    entry_count, fixed_activity = _append_tree_entries(lp, rank, entries), np.zeros(len(state_indices))
    entry_count = _append_cut_entries(cuts, binding_cuts, rank, batch.is_allowed, entries, entry_count, fixed_activity)
    row_lengths = np.zeros(len(state_indices), dtype=np.uint32)
    count_entries(entries, entry_count, row_lengths)
    order, chain_start, column_count = _order_working_set(
        rank[lp.chain_start], row_lengths, has_cost[is_selected[: lp.first_leaf]], int(rank[lp.first_tree])
    )
    matrix = build_symmetric_matrix(entries, entry_count, row_lengths, order)
    return WorkingSet(state_indices[order], matrix, chain_start, column_count, fixed_activity[order])


def _order_working_set(
    chain_start: Indices, row_lengths: Indices, has_cost: Bools, column_count: int
) -> tuple[Indices, Ints, int]:
    """Return the permutation, chain offsets and column count of the working set, omitting unused thresholds."""
    is_active = has_cost | (row_lengths[: len(has_cost)] > 0)
    active = np.flatnonzero(is_active)
    chain_lengths = np.diff(np.searchsorted(active, chain_start))
    sort_key = np.minimum(row_lengths, 126).astype(np.uint8) + 2
    sort_key[column_count:] += 127
    sort_key[: len(has_cost)] *= is_active
    sort_key[active[np.repeat(chain_lengths > 1, chain_lengths)]] = 1
    inactive_count = len(has_cost) - len(active)
    order = np.argsort(sort_key, kind="stable")[inactive_count:].astype(np.uint32)
    return order, np.concatenate([[0], np.cumsum(chain_lengths[chain_lengths > 1])]), column_count - inactive_count


@jit_compile(**HELPER)
def _select_leaves(lp: LinearRelaxation, batch: Batch, tree: int, margin: float, is_selected: Bools) -> int:
    """Select leaves of `tree`, and return their count.

    `batch.scratch` receives each link's sum of y, which is positive if a selected leaf has the link in its path.
    """
    first_link, tree_max, selected_count, added_count = lp.link_start[tree], load_row(batch.tree_max, tree), 0, 0
    for link in range(lp.link_start[tree + 1] - first_link):
        store_row(batch.scratch, link, broadcast64(0))
    for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
        state_index = lp.first_leaf + leaf
        reduced_gain = load_row(batch.reduced_gain, state_index)
        y = where(reduced_gain > -np.inf, load_row(batch.state, state_index), 0)
        store_row(batch.state, state_index, y)
        if count_true(y > 0) == 0:
            if (
                added_count > 2 * MARGIN_DECAY_COUNT
                or count_true(reduced_gain >= tree_max - margin * select_max(0, 1 - added_count / MARGIN_DECAY_COUNT))
                == 0
            ):
                continue
            added_count += 1
        is_selected[state_index], selected_count = True, selected_count + 1
        for step in range(lp.path_start[leaf], lp.path_start[leaf + 1]):
            add_to_row(batch.scratch, lp.path[step] - first_link, y + 1e-9)
    return selected_count


@jit_compile(**KERNEL)
def _select_columns_and_rows(lp: LinearRelaxation, batch: Batch, margins: Floats, is_selected: Bools) -> int:
    """Select thresholds, leaves, tree rows and link rows, and return an upper bound on their nonzero count."""
    for threshold in range(lp.first_leaf):
        true_count = count_true(load_row(batch.is_allowed, threshold) > 0)
        false_count = count_true(load_row(batch.is_allowed, negate_literal(batch, threshold)) > 0)
        is_selected[threshold] = true_count * false_count > 0
    capacity = 0
    for tree in range(len(margins)):
        leaf_count = _select_leaves(lp, batch, tree, margins[tree], is_selected)
        is_selected[lp.first_tree + tree] = leaf_count > 1
        capacity += leaf_count
        first_link, flow = lp.link_start[tree], broadcast64(0)
        for link in range(first_link, lp.link_start[tree + 1]):
            literal, direct_flow = lp.literal[link], load_row(batch.scratch, link - first_link)
            flow += direct_flow
            is_tight = (direct_flow > 0) & (get_literal_value(batch, literal) - flow < MAX_SLACK)
            if count_true(is_free(batch, literal) & (is_tight | (load_row(batch.state, lp.first_link + link) > 0))):
                is_selected[lp.first_link + link] = True
                capacity += leaf_count + 1
            if lp.nest_end[link] == link + 1:
                flow = broadcast64(0)
    return capacity


@jit_compile(**KERNEL)
def _select_cuts(cuts: Cuts, active_cuts: Indices, batch: Batch, first_cut: int, binding_cuts: Indices) -> int:
    cut_count = 0
    for index in range(len(active_cuts)):
        cut = active_cuts[index]
        violation = load_row(batch.state, first_cut + cut)
        if count_true(violation > 0) == 0:
            violation = broadcast32(-cuts.rhs[cut])
            for entry in range(cuts.start[cut], cuts.start[cut + 1]):
                violation += load_row(batch.state, cuts.column[entry]) * cuts.coefficient[entry]
            violation = where(
                load_row(batch.is_allowed, 0) + load_row(batch.is_allowed, negate_literal(batch, 0)) > 0, violation, 0
            )
        binding_cuts[cut_count] = cut
        cut_count += count_true(violation > 0) > 0
    return cut_count


@jit_compile(**KERNEL)
def _append_tree_entries(lp: LinearRelaxation, rank: Indices, entries: Entries) -> int:
    """Append the entries of the tree and link rows. `rank[i]` is the number of selected state indices below i."""
    entry_count = 0
    for tree in range(len(lp.leaf_start) - 1):
        for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
            column = rank[lp.first_leaf + leaf]
            if column == rank[lp.first_leaf + leaf + 1]:
                continue
            for row in range(rank[lp.first_tree + tree], rank[lp.first_tree + tree + 1]):
                entry_count = append_entry(entries, entry_count, row, column, 1.0)
            for step in range(lp.path_start[leaf], lp.path_start[leaf + 1]):
                link = lp.path[step]
                for row in range(rank[lp.first_link + link], rank[lp.first_link + lp.nest_end[link]]):
                    entry_count = append_entry(entries, entry_count, row, column, 1.0)
    threshold_count = lp.first_leaf
    for link in range(len(lp.literal)):
        if rank[lp.first_link + link] < rank[lp.first_link + link + 1]:
            literal = lp.literal[link]
            entry_count = append_entry(
                entries,
                entry_count,
                rank[lp.first_link + link],
                rank[literal if literal < threshold_count else 2 * threshold_count - 1 - literal],
                -1.0 if literal < threshold_count else 1.0,
            )
    return entry_count


@jit_compile(**KERNEL)
def _append_cut_entries(
    cuts: Cuts,
    binding_cuts: Indices,
    rank: Indices,
    is_allowed: Floats32,
    entries: Entries,
    entry_count: int,
    fixed_activity: Floats,
) -> int:
    for index in range(len(binding_cuts)):
        row, cut = rank[len(rank) - 1] + index, binding_cuts[index]
        for entry in range(cuts.start[cut], cuts.start[cut + 1]):
            column = cuts.column[entry]
            if rank[column] < rank[column + 1]:
                entry_count = append_entry(entries, entry_count, row, rank[column], cuts.coefficient[entry])
            elif 2 * column < len(is_allowed) and count_true(load_row(is_allowed, column) > 0):
                fixed_activity[row] += cuts.coefficient[entry]
    return entry_count
