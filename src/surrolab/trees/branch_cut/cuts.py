"""The cut pools: globally valid inequalities, shared by all nodes."""

from typing import NamedTuple

import numpy as np

from surrolab.core import Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL, select_min
from surrolab.trees.branch_cut.cycles import find_odd_cycles
from surrolab.trees.branch_cut.lanes import Floats32, Indices
from surrolab.trees.branch_cut.pairs import Pairs
from surrolab.trees.branch_cut.program import LinearRelaxation, Rows

MAX_CUT_COUNT = 1_000_000
ENTRIES_PER_CUT = 48
CONSTRAINT_DUAL_SCALE = 1.0  # The expected magnitude of a constraint's multiplier, for the step sizes.
MAX_CUT_AGE = 8  # The number of rounds for which a cut stays active after its last nonzero dual.
NEW_CUT_AGE = 2  # The number of rounds for which a cut stays active after separation.


class Cuts(NamedTuple):
    """Sparse rows over the thresholds and leaves. A cut's coefficients are multiples of 1/2, exact in float32.

    The constraints come first. Only PDHG reads them here; pricing takes their exact coefficients from `Rows`.
    """

    start: Indices
    column: Indices
    coefficient: Floats32
    rhs: Floats32
    scale: Floats32  # The smallest mean gain among the cut's trees.


def allocate_cuts(lp: LinearRelaxation, rows: Rows, pool_count: int) -> Cuts:
    """Return the storage of `pool_count` cut pools, preceded by the constraints among `rows`."""
    leaf_row = np.repeat(lp.tree_row, np.diff(lp.leaf_start))
    row_count, capacity = len(rows.limits), min(MAX_CUT_COUNT // pool_count, 100 * len(lp.gain) + 1)
    row_indices, columns = np.nonzero(rows.coefficients)
    values = np.append(rows.coefficients[row_indices, columns], lp.gain)
    row_indices, columns = np.append(row_indices, leaf_row), np.append(columns, np.arange(lp.first_leaf, lp.first_tree))
    entries = np.flatnonzero(row_indices)
    entries = entries[np.argsort(row_indices[entries], kind="stable")]
    start = np.zeros(row_count + pool_count * capacity + 1, dtype=np.uint32)
    start[:row_count] = np.searchsorted(row_indices[entries], np.arange(row_count))
    start[row_count::capacity] = len(entries) + ENTRIES_PER_CUT * capacity * np.arange(pool_count + 1)
    rhs, scale = np.empty((2, len(start) - 1), dtype=np.float32)
    cuts = Cuts(start, np.empty(start[-1], dtype=np.uint32), np.empty(start[-1], dtype=np.float32), rhs, scale)
    cuts.column[: len(entries)], cuts.coefficient[: len(entries)] = columns[entries], -values[entries]
    rhs[:row_count], scale[:row_count] = -rows.limits.clip(-1e30, 1e30), CONSTRAINT_DUAL_SCALE
    return cuts


class CutPool:
    """The cuts that one worker separates, in the range `rows` of the shared storage, and the cuts that it prices.

    A stored cut never changes, so a node can move to another worker with its duals. Inactive cuts are not priced.
    `published` maps the hash of each cut of earlier epochs to its index.
    """

    def __init__(
        self, lp: LinearRelaxation, cuts: Cuts, rows: range, generation: int, published: dict[int, int]
    ) -> None:
        self.cuts, self.generation, self.is_full = cuts, generation, False
        self._lp, self._next_row, self._round = lp, rows.start, 0
        self._own_cuts = cuts._replace(column=cuts.column[: cuts.start[rows.stop]], rhs=cuts.rhs[: rows.stop - 1])
        self._published, self._unpublished = published, dict[int, int]()
        self._expiry_round, self._active_cuts = np.zeros(len(cuts.rhs), dtype=np.int32), np.zeros(0, dtype=np.uint32)

    def activate_cuts(self, cut_indices: Indices) -> Indices:
        """Start a round, reset the age of `cut_indices`, and return the indices of the active cuts."""
        self._extend_cuts(cut_indices, MAX_CUT_AGE + 1)
        self._round += 1
        self._active_cuts = self._active_cuts[self._expiry_round[self._active_cuts] > self._round]
        return self._active_cuts

    def separate_cuts(self, point: Floats32, tree_scales: Floats, rng: np.random.Generator) -> None:
        """Add or reactivate odd-cycle cuts that `point` = (x, y) violates."""
        start, pairs = find_odd_cycles(self._lp, point, rng)
        if len(start) == 1 or self.is_full:
            return
        hashes = _mix_hash(_mix_hash(_mix_hash(pairs.first) + pairs.second) + pairs.tree)
        keys = np.add.reduceat(hashes, start[:-1]).tolist()
        known = [self._published.get(key) or self._unpublished.get(key) for key in keys]
        new_cycles = {key: cycle for cycle, key in enumerate(keys) if not known[cycle]}
        cycles, row = np.array(list(new_cycles.values()), dtype=np.int64), self._next_row
        if not _write_cuts(self._lp, start, pairs, cycles, np.zeros(self._lp.first_leaf), self._own_cuts, row):
            self.is_full = True
            return
        scales = np.minimum.reduceat(np.where(pairs.tree < 0, np.inf, tree_scales[pairs.tree]), start[:-1])
        self.cuts.scale[row : row + len(cycles)] = scales[cycles]
        self._next_row += len(cycles)
        self._unpublished.update(zip(new_cycles, range(row, self._next_row), strict=True))
        self._extend_cuts(np.array([*filter(None, known), *range(row, self._next_row)], dtype=np.uint32), NEW_CUT_AGE)

    def publish_cuts(self) -> None:
        """Make the new cuts known to the other pools. No worker may be running."""
        self._published |= self._unpublished
        self._unpublished = {}

    def _extend_cuts(self, cut_indices: Indices, round_count: int) -> None:
        inactive_cuts = np.unique(cut_indices[self._expiry_round[cut_indices] <= self._round])
        self._active_cuts = np.sort(np.append(self._active_cuts, inactive_cuts))
        self._expiry_round[cut_indices] = self._round + round_count + 1


def _mix_hash(numbers: Ints) -> Ints:
    """Return a hash of each of `numbers`. A collision of two cycles loses a cut but does not affect correctness."""
    mixed = numbers * 0x2545F4914F6CDD1D
    return mixed ^ (mixed >> 29)


@jit_compile(**HELPER)
def _write_leaves(
    lp: LinearRelaxation, tree: int, first_literal: int, second_literal: int, cuts: Cuts, entry_count: int
) -> int:
    """Append the leaves of `tree` that imply both literals to `cuts`, and return the new `entry_count`."""
    first_link = second_link = lp.link_start[tree]
    while lp.literal[first_link] != first_literal:
        first_link += 1
    while lp.literal[second_link] != second_literal:
        second_link += 1
    for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
        implied_count = 0
        for step in range(lp.path_start[leaf], lp.path_start[leaf + 1]):
            link, nest_end = lp.path[step], lp.nest_end[lp.path[step]]
            implied_count += ((link <= first_link) & (first_link < nest_end)) + (
                (link <= second_link) & (second_link < nest_end)
            )
        cuts.column[entry_count], cuts.coefficient[entry_count] = lp.first_leaf + leaf, 1
        entry_count += implied_count == 2
    return entry_count


@jit_compile(**KERNEL)
def _write_cuts(
    lp: LinearRelaxation, start: Ints, pairs: Pairs, cycles: Ints, coefficients: Floats, cuts: Cuts, first_row: int
) -> bool:
    """Append the row -length / 2 <= -1 / 2 for each of `cycles`. Return False if `cuts` lacks the capacity."""
    n = lp.first_leaf
    for offset in range(len(cycles)):
        cycle = cycles[offset]
        entry_count, rhs = cuts.start[first_row + offset], -0.5
        for edge in range(start[cycle], start[cycle + 1]):
            p, q, tree = pairs.first[edge], pairs.second[edge], pairs.tree[edge]
            if first_row + offset == len(cuts.rhs) or entry_count + len(lp.gain) + n >= len(cuts.column):
                return False
            if tree >= 0:
                entry_count = _write_leaves(lp, tree, p, q, cuts, entry_count)
            coefficients[select_min(p, 2 * n - 1 - p)] += 0.5 if p >= n or tree < 0 else -0.5
            coefficients[select_min(q, 2 * n - 1 - q)] += 0.5 if q >= n else -0.5
            rhs += 0.5 * (p >= n) + 0.5 * (q >= n)
        for edge in range(start[cycle], start[cycle + 1]):
            for literal in (pairs.first[edge], pairs.second[edge]):
                threshold = select_min(literal, 2 * n - 1 - literal)
                cuts.column[entry_count], cuts.coefficient[entry_count] = threshold, coefficients[threshold]
                entry_count += coefficients[threshold] != 0
                coefficients[threshold] = 0
        cuts.start[first_row + offset + 1], cuts.rhs[first_row + offset] = entry_count, rhs
    return True
