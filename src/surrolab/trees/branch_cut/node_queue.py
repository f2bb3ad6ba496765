"""Node selection: the queue of open branch-and-bound nodes."""

import heapq
import itertools
import math

from surrolab.trees.branch_cut.batch import Node

MAX_QUEUE_BYTES = 1_500_000_000


class NodeQueue:
    """A heap of nodes, best bound first, with a memory limit."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Node]] = []
        self._tie_breaker, self._byte_count = itertools.count(0, -1), 0

    def __len__(self) -> int:
        return len(self._heap)

    @property
    def bound(self) -> float:
        return self._heap[0][2].bound if self._heap else -math.inf

    def take_nodes(self, stack: list[Node]) -> None:
        """Move nodes from `stack` until it is empty or the queue is full. The rest must be searched depth first."""
        while stack and (not self._heap or self._byte_count < MAX_QUEUE_BYTES):
            node = stack.pop()
            heapq.heappush(self._heap, (-node.bound, next(self._tie_breaker), node))
            self._byte_count += _estimate_bytes(node)

    def pop(self) -> Node:
        node = heapq.heappop(self._heap)[2]
        self._byte_count -= _estimate_bytes(node)
        return node


def _estimate_bytes(node: Node) -> int:
    return node.is_allowed.nbytes + node.warm_start.state_indices.nbytes + node.warm_start.values.nbytes + 1000
