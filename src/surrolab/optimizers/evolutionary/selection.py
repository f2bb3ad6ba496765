"""Survivor selection by nondominated sorting and crowding distance (Deb et al. 2002)."""

import itertools

import numpy as np

from surrolab.core import Bools, Floats, Ints


def select_survivors(dominates: Bools, objectives: Floats, count: int) -> Ints:
    """Return the indices of the best `count` rows of `objectives` (n, k). `dominates[i, j]` means i dominates j."""
    is_selected, dominator_counts = np.zeros(len(dominates), dtype=bool), dominates.sum(axis=0)
    while (capacity := min(count, len(is_selected)) - is_selected.sum()) > 0:
        front = np.flatnonzero((dominator_counts == 0) & ~is_selected)
        is_selected[front[prune_by_crowding(objectives[front], capacity)]] = True
        dominator_counts -= dominates[front].sum(axis=0)
    return np.flatnonzero(is_selected)


def prune_by_crowding(points: Floats, count: int) -> Ints:
    """Return the indices of the `count` rows of `points` (n, k) left by repeatedly removing the most crowded one.

    Unlike pymoo's `calc_pcd`, it accepts constant objectives and NaN, and can prune to fewer than k points.
    """
    n = len(points)
    if n <= count:
        return np.arange(n)
    points = np.nan_to_num(points)
    spans = np.ptp(points, axis=0)
    axes = [_SortedAxis(column) for column in (points / np.where(spans > 0, spans, 1)).T]
    distances = {i: sum(axis.compute_gap(i) for axis in axes) for i in range(n)}
    while len(distances) > count:
        del distances[most_crowded := min(distances, key=distances.__getitem__)]
        for i in {i for axis in axes for i in axis.remove_point(most_crowded)} - {n, n + 1}:
            distances[i] = sum(axis.compute_gap(i) for axis in axes)
    return np.array(list(distances), dtype=np.int64)


class _SortedAxis:
    """A doubly linked list of n points sorted by one objective, between the infinite sentinels n and n + 1."""

    def __init__(self, values: Floats) -> None:
        order = [len(values), *np.argsort(values, kind="stable").tolist(), len(values) + 1]
        self.values: list[float] = [*values.tolist(), -np.inf, np.inf]
        self.successors: dict[int, int] = dict(itertools.pairwise(order))
        self.predecessors = {successor: index for index, successor in self.successors.items()}

    def compute_gap(self, index: int) -> float:
        """Return the distance between the two neighbors of point `index`."""
        return self.values[self.successors[index]] - self.values[self.predecessors[index]]

    def remove_point(self, index: int) -> tuple[int, int]:
        """Unlink point `index`, and return its neighbors."""
        predecessor, successor = self.predecessors[index], self.successors[index]
        self.successors[predecessor], self.predecessors[successor] = successor, predecessor
        return predecessor, successor
