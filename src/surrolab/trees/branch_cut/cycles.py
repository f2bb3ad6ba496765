"""Separation of odd-cycle inequalities by shortest paths.

The vertices are literals. The edges are those of `pairs`, and one of length q - p wherever p implies q; each is
mirrored between the negated literals. In an integer solution, an edge whose endpoints differ has length at least 1. A
walk from a literal to its negation contains such an edge, so a walk shorter than 1 is a violated inequality.
"""

from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL, select_min
from surrolab.trees.branch_cut.lanes import (
    LANE_COUNT,
    Floats32,
    allocate_lanes,
    broadcast32,
    count_true,
    load_row,
    minimum,
    store_row,
)
from surrolab.trees.branch_cut.matrix import Matrix
from surrolab.trees.branch_cut.pairs import Pairs, find_short_pairs
from surrolab.trees.branch_cut.program import LinearRelaxation

MAX_CYCLE_LENGTH = 0.9  # Including the edge penalties.
EDGE_PENALTY = 0.03  # Added to each edge length, to favor sparse cuts.
MAX_SWEEP_COUNT = 4
MAX_SOURCE_COUNT = 256


class Cycles(NamedTuple):
    start: Ints
    entries: Ints  # Indices into the graph's adjacency matrix.


def find_odd_cycles(lp: LinearRelaxation, point: Floats32, rng: np.random.Generator) -> tuple[Ints, Pairs]:
    """Return the odd cycles that `point` = (x, y) violates: the offset of each cycle, and the concatenated edges."""
    pair_table, lengths = find_short_pairs(lp, point)
    is_vertex = np.zeros(2 * lp.first_leaf, dtype=bool)
    is_vertex[pair_table[:2]] = True
    is_vertex = is_vertex | is_vertex[::-1]
    thresholds = np.flatnonzero(is_vertex[: lp.first_leaf])
    implications = np.flatnonzero(np.diff(np.searchsorted(lp.chain_start, thresholds, side="right")) == 0)
    lower, upper = thresholds[implications], thresholds[implications + 1]
    pair_table = np.hstack([pair_table, [lower, upper, np.full_like(implications, -1)]])
    lengths = np.concatenate([lengths + EDGE_PENALTY, np.abs(point[upper] - point[lower]) + EDGE_PENALTY / 10])
    vertex_count = 2 * len(thresholds)
    graph, pair_index = _build_graph((np.cumsum(is_vertex) - 1)[pair_table[:2]], lengths, vertex_count)

    cycles = Cycles(
        np.zeros(MAX_SOURCE_COUNT + 1, dtype=np.int64), np.empty(32 * MAX_SOURCE_COUNT + vertex_count, np.int64)
    )
    is_covered, visit_step = np.zeros(vertex_count, dtype=bool), np.full(vertex_count, -1)
    walk, sources = np.empty(vertex_count, dtype=np.int64), rng.permutation(len(thresholds))
    cycle_count = _search_cycles(graph, sources, is_covered, allocate_lanes(vertex_count), visit_step, walk, cycles)
    edges = pair_index[cycles.entries[: cycles.start[cycle_count]]]
    return cycles.start[: cycle_count + 1], Pairs(*np.ascontiguousarray(pair_table[:, edges]))


def _build_graph(endpoints: Ints, lengths: Floats, vertex_count: int) -> tuple[Matrix, Ints]:
    """Return the adjacency matrix, with each edge reversed and mirrored, and the pair index of each entry."""
    endpoints = np.hstack([endpoints, vertex_count - 1 - endpoints])
    tails, heads = endpoints.ravel(), endpoints[::-1].ravel()
    order = np.sort(tails << 32 | np.arange(len(tails))) & 0xFFFFFFFF
    start = np.searchsorted(tails[order], np.arange(vertex_count + 1)).astype(np.uint32)
    pair_index = np.tile(np.arange(len(lengths)), 4)[order]
    return Matrix(start, heads[order].astype(np.uint32), lengths[pair_index].astype(np.float32)), pair_index


@jit_compile(**HELPER)
def _compute_distances(graph: Matrix, distance: Floats32) -> None:
    """Run Bellman-Ford from one source per lane, for up to MAX_SWEEP_COUNT sweeps in alternating directions."""
    for sweep in range(MAX_SWEEP_COUNT):
        update_count = 0
        for step in range(len(distance)):
            vertex = step if sweep % 2 else len(distance) - 1 - step
            old_distance = new_distance = load_row(distance, vertex)
            for entry in range(graph.start[vertex], graph.start[vertex + 1]):
                new_distance = minimum(new_distance, load_row(distance, graph.column[entry]) + graph.value[entry])
            store_row(distance, vertex, new_distance)
            update_count += count_true(new_distance < old_distance)
        if update_count == 0:
            break


@jit_compile(**HELPER)
def _trace_cycle(
    graph: Matrix, distance: Floats32, lane: int, vertex: int, visit_step: Ints, walk: Ints
) -> tuple[int, int]:
    """Trace a shortest path back from `vertex` until it reaches the negation of a visited vertex.

    Return the start and stop of that cycle in `walk`.
    """
    step_count, origin = 0, vertex
    while visit_step[len(visit_step) - 1 - vertex] < 0:
        visit_step[vertex], min_distance = step_count, np.inf
        for entry in range(graph.start[vertex], graph.start[vertex + 1]):
            path_length = distance[graph.column[entry], lane] + graph.value[entry]
            if path_length < min_distance:
                min_distance, walk[step_count] = path_length, entry
        vertex, step_count = graph.column[walk[step_count]], step_count + 1
    first, visit_step[origin] = visit_step[len(visit_step) - 1 - vertex], -1
    for step in range(step_count):
        visit_step[graph.column[walk[step]]] = -1
    return first, step_count


@jit_compile(**KERNEL)
def _search_cycles(
    graph: Matrix,
    sources: Ints,
    is_covered: Bools,
    distance: Floats32,
    visit_step: Ints,
    walk: Ints,
    cycles: Cycles,
) -> int:
    """Write a cycle for each source that no earlier cycle covers, and return the number of cycles."""
    cycle_count, cursor, last_vertex = 0, 0, len(distance) - 1
    for _ in range(MAX_SOURCE_COUNT // LANE_COUNT):
        for vertex in range(len(distance)):
            store_row(distance, vertex, broadcast32(MAX_CYCLE_LENGTH))
        source_count = 0
        while cursor < len(sources) and source_count < LANE_COUNT:
            source, cursor = sources[cursor], cursor + 1
            if not is_covered[source]:
                sources[source_count], distance[source, source_count], source_count = source, 0, source_count + 1
        if source_count == 0:
            break
        _compute_distances(graph, distance)
        for lane in range(source_count):
            entry_count, sink = cycles.start[cycle_count], last_vertex - sources[lane]
            if distance[sink, lane] < np.float32(MAX_CYCLE_LENGTH) and entry_count + len(walk) <= len(cycles.entries):
                first, stop = _trace_cycle(graph, distance, lane, sink, visit_step, walk)
                for step in range(first, stop):
                    cycles.entries[entry_count + step - first] = walk[step]
                    is_covered[select_min(graph.column[walk[step]], last_vertex - graph.column[walk[step]])] = True
                cycles.start[cycle_count + 1], cycle_count = entry_count + stop - first, cycle_count + 1
    return cycle_count
