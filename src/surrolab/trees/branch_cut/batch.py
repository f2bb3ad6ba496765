"""A batch of branch-and-bound nodes that are solved together, one per SIMD lane."""

from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL
from surrolab.trees.branch_cut.lanes import (
    LANE_COUNT,
    Floats32,
    Indices,
    Vector,
    allocate_lanes,
    load_row,
)
from surrolab.trees.branch_cut.program import LinearRelaxation

MAX_BATCH_BYTES = 8e9


class WarmStart(NamedTuple):
    """The nonzero entries of a node's primal-dual state."""

    state_indices: Indices
    values: Floats32
    generation: int  # The generation of the cut pool; each generation reuses the cut indices.


class Node(NamedTuple):
    is_allowed: Bools  # Whether each literal can be true in this node.
    warm_start: WarmStart
    bound: float
    round_count: int  # The number of rounds in which the node was solved.


class Batch(NamedTuple):
    """Arrays of shape (n, LANE_COUNT). An empty lane has no allowed literal and a zero state."""

    is_allowed: Floats32  # 1 or 0 for each literal.
    state: Floats32  # The primal value of each column and the dual value of each row.
    reduced_gain: Floats  # For each threshold and leaf; -inf for a leaf that is infeasible in the node.
    tree_max: Floats  # The highest reduced gain of each tree.
    bound_change: Floats  # The change in the bound if a literal is true, then 0; overwritten by branching scores.
    scratch: Floats  # Indexed by the links of one tree, or by literal.


def allocate_batch(lp: LinearRelaxation, cut_capacity: int) -> Batch:
    literal_count = 2 * lp.first_leaf
    if (required_bytes := LANE_COUNT * (4 * lp.first_cut + 8 * lp.first_tree + 26 * literal_count)) > MAX_BATCH_BYTES:
        raise InputError(
            f"Branch and cut needs {required_bytes / 1e9:.0f} GB for this model, "
            f"above its memory limit of {MAX_BATCH_BYTES / 1e9:.0f} GB. "
            "Narrow the bounds, or train fewer or smaller trees."
        )
    row_counts = lp.first_tree, len(lp.leaf_start) - 1, literal_count + 1, literal_count
    return Batch(
        allocate_lanes(literal_count),
        allocate_lanes(lp.first_cut + cut_capacity),
        *(allocate_lanes(row_count, np.float64) for row_count in row_counts),
    )


def load_nodes(batch: Batch, nodes: list[Node], first_cut: int, active_cuts: Indices) -> None:
    """Replace the nodes in `batch`. The duals of inactive cuts are never read, so they are not reset."""
    batch.state[:first_cut] = batch.state[first_cut + active_cuts] = 0
    batch.state[first_cut, : len(nodes)], batch.is_allowed[:, len(nodes) :] = 1, 0
    for lane, node in enumerate(nodes):
        _scatter_node(
            node.is_allowed, node.warm_start.state_indices, node.warm_start.values, lane, batch.is_allowed, batch.state
        )


def extract_warm_start(state_indices: Indices, state: Floats32, lane: int, generation: int) -> WarmStart:
    """Return the nonzero entries of `state[state_indices, lane]`."""
    nonzero_indices, values = np.empty_like(state_indices, np.uint32), np.empty_like(state_indices, np.float32)
    nonzero_count = _gather_nonzeros(state_indices, state, lane, nonzero_indices, values)
    return WarmStart(nonzero_indices[:nonzero_count].copy(), values[:nonzero_count].copy(), generation)


@jit_compile(**KERNEL)
def _scatter_node(
    literals: Bools, state_indices: Indices, values: Floats32, lane: int, is_allowed: Floats32, state: Floats32
) -> None:
    for literal in range(len(literals)):
        is_allowed[literal, lane] = literals[literal]
    for entry in range(len(state_indices)):
        state[state_indices[entry], lane] = values[entry]


@jit_compile(**KERNEL)
def _gather_nonzeros(
    state_indices: Indices, state: Floats32, lane: int, nonzero_indices: Indices, values: Floats32
) -> int:
    nonzero_count = 0
    for entry in range(len(state_indices)):  # Branchless: the sparsity pattern defeats branch prediction.
        state_index = state_indices[entry]
        nonzero_indices[nonzero_count], values[nonzero_count] = state_index, state[state_index, lane]
        nonzero_count += state[state_index, lane] > 0
    return nonzero_count


@jit_compile(**HELPER)
def negate_literal(batch: Batch, literal: int) -> int:
    return len(batch.is_allowed) - 1 - literal


@jit_compile(**HELPER)
def is_free(batch: Batch, literal: int) -> Bools:
    return load_row(batch.is_allowed, literal) * load_row(batch.is_allowed, negate_literal(batch, literal)) > 0


@jit_compile(**HELPER)
def get_literal_value(batch: Batch, literal: int) -> Vector:
    if 2 * literal < len(batch.is_allowed):
        return load_row(batch.state, literal)
    return 1 - load_row(batch.state, negate_literal(batch, literal))
