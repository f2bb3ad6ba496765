"""The branch-and-cut loop: epochs of parallel dives from the nodes with the best bounds.

The number of workers depends only on the state of the search, and they exchange results only between epochs. The
search is therefore the same on any number of threads, and a longer time limit only extends it.
"""

import bisect
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from operator import attrgetter

from surrolab.trees.branch_cut.annealing import Annealer
from surrolab.trees.branch_cut.cuts import CutPool, allocate_cuts
from surrolab.trees.branch_cut.incumbent import Incumbent
from surrolab.trees.branch_cut.lanes import LANE_COUNT
from surrolab.trees.branch_cut.node_queue import NodeQueue
from surrolab.trees.branch_cut.presolve import PresolvedModel
from surrolab.trees.branch_cut.program import build_relaxation
from surrolab.trees.branch_cut.relaxation import RelaxationSolver, create_root_node
from surrolab.trees.branch_cut.worker import SharedModel, Worker

# The worker count doubles at each of these epochs. Workers see each other's cuts late, which slows a short search.
DOUBLING_EPOCHS = (8, 48, 192)
MAX_WORKER_COUNT = 2 ** len(DOUBLING_EPOCHS)
DIVE_NODE_COUNT = 2 * LANE_COUNT  # The nodes with which a dive starts.
DIVE_ROUNDS = 6


class BranchAndCut:
    """One branch-and-cut search, which updates `incumbent`."""

    def __init__(self, presolved: PresolvedModel, incumbent: Incumbent, annealer: Annealer) -> None:
        self._incumbent, self._node_queue, self._epoch, self._is_cancelled = incumbent, NodeQueue(), 0, False
        self._model = SharedModel(presolved, *build_relaxation(incumbent.problem, presolved), annealer)
        self._cuts = allocate_cuts(self._model.lp, self._model.rows, MAX_WORKER_COUNT)
        self._cut_index_by_hash: dict[int, int] = {}
        self._workers: list[Worker] = []
        self._idle_lp_solvers: deque[RelaxationSolver] = deque()  # At most one per thread.
        self._node_queue.take_nodes([create_root_node(self._model.lp)])

    def solve_model(self, report_bound: Callable[[float], None]) -> bool:
        """Process nodes until none is open, and return False if the deadline passes first."""
        threads, is_on_time = self._incumbent.options.threads, True
        with ThreadPoolExecutor(threads) as executor:
            try:
                while is_on_time and self._has_open_nodes():
                    bound, workers = self.compute_dual_bound(), self._assign_nodes()
                    dives = (executor.map if min(threads, len(workers)) > 1 else map)(self._run_dive, workers)
                    for worker, is_complete in zip(workers, dives, strict=True):
                        is_on_time &= is_complete
                        results = self._incumbent.result, worker.incumbent.result
                        self._incumbent.result = max(results, key=attrgetter("value"))
                        self._node_queue.take_nodes(worker.stack)
                        report_bound(bound)
            finally:
                self._is_cancelled = True
        return not self._has_open_nodes()

    def compute_dual_bound(self) -> float:
        bounds = [self._node_queue.bound]
        for worker in self._workers:
            bounds += [worker.pruned_bound, *(node.bound for node in worker.stack)]
        return float(self._model.rows.offsets[0] + self._model.rows.scales[0] * max(bounds))

    def _has_open_nodes(self) -> bool:
        rows = self._model.rows
        queue_bound = rows.offsets[0] + rows.scales[0] * self._node_queue.bound
        return queue_bound > self._incumbent.compute_cutoff() or any(worker.stack for worker in self._workers)

    def _assign_nodes(self) -> list[Worker]:
        """Deal the best nodes to the workers, and return the workers that have nodes."""
        self._epoch += 1
        max_worker_count = 2 ** bisect.bisect(DOUBLING_EPOCHS, self._epoch)
        worker_count = min(max(len(self._node_queue) // LANE_COUNT, 1), max_worker_count)
        generation = self._workers[0].cut_pool.generation if self._workers else 0
        if any(worker.cut_pool.is_full for worker in self._workers):
            generation, self._cut_index_by_hash = generation + 1, {}
            for index, worker in enumerate(self._workers):
                worker.cut_pool = self._create_cut_pool(index, generation)
        for worker in self._workers:
            worker.cut_pool.publish_cuts()
        for index in range(len(self._workers), worker_count):
            self._workers.append(Worker(self._model, self._incumbent, self._create_cut_pool(index, generation), index))
        for _ in range(DIVE_NODE_COUNT):
            for worker in self._workers[:worker_count]:
                if self._node_queue and len(worker.stack) < DIVE_NODE_COUNT:
                    worker.stack.insert(0, self._node_queue.pop())
        for worker in self._workers:
            worker.incumbent = replace(self._incumbent)
        return [worker for worker in self._workers if worker.stack]

    def _create_cut_pool(self, index: int, generation: int) -> CutPool:
        row_count = len(self._model.rows.limits)
        capacity = (len(self._cuts.rhs) - row_count) // MAX_WORKER_COUNT
        first_row = row_count + index * capacity
        return CutPool(
            self._model.lp, self._cuts, range(first_row, first_row + capacity), generation, self._cut_index_by_hash
        )

    def _run_dive(self, worker: Worker) -> bool:
        """Run DIVE_ROUNDS rounds of `worker`, and return False on a timeout."""
        model = self._model
        try:
            lp_solver = self._idle_lp_solvers.pop()
        except IndexError:
            lp_solver = RelaxationSolver(model.lp, model.rows, model.chains.is_binary, len(self._cuts.rhs))
        try:
            for _ in range(DIVE_ROUNDS):
                if worker.stack and not self._is_cancelled:
                    worker.run_round(lp_solver)
        except TimeoutError:
            return False
        finally:
            self._idle_lp_solvers.append(lp_solver)
        return True
