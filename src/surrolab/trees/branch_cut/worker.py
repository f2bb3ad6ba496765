"""A worker's depth-first dive: node processing, primal heuristics, separation and branching."""

import math
from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Floats, Ints
from surrolab.trees.branch_cut.annealing import Annealer
from surrolab.trees.branch_cut.batch import Node
from surrolab.trees.branch_cut.branching import create_children
from surrolab.trees.branch_cut.cuts import CutPool
from surrolab.trees.branch_cut.incumbent import Incumbent
from surrolab.trees.branch_cut.lanes import LANE_COUNT, Floats32
from surrolab.trees.branch_cut.presolve import PresolvedModel
from surrolab.trees.branch_cut.program import Chains, LinearRelaxation, Rows
from surrolab.trees.branch_cut.relaxation import RelaxationResult, RelaxationSolver
from surrolab.trees.cell_problem import CellProblem

# The schedule. Most searches end within a few rounds; longer ones benefit from more accurate duals before branching.
ROOT_ROUNDS = 4  # Rounds before the first separation and branching.
EARLY_ROUNDS = 9  # Rounds with EARLY_STEP_COUNT PDHG steps, in which a node branches after one round instead of two.
MAX_NODE_ROUNDS = 6  # For a node whose estimated LP optimum is below the cutoff.
EARLY_STEP_COUNT, STEP_COUNT = 32, 64
FIRST_LEAF_MARGIN, LEAF_MARGIN = 1.0, 0.3  # For leaves to enter the working set, in mean gains.
ANNEALING_PERIOD, ANNEALING_SWEEP_COUNT = 16, 20
MAX_FRACTIONALITY = 1e-3  # Of a relaxed solution that counts as integral.


@dataclass(frozen=True, eq=False)
class SharedModel:
    """What all workers read, and none changes."""

    presolved: PresolvedModel
    lp: LinearRelaxation
    rows: Rows
    chains: Chains
    annealer: Annealer


class Worker:
    """A stack of nodes, with its own incumbent, cut pool and random stream, so that a dive is deterministic.

    Bounds are in the relaxation's units.
    """

    def __init__(self, model: SharedModel, incumbent: Incumbent, cut_pool: CutPool, seed: int) -> None:
        self.stack: list[Node] = []
        self.incumbent, self.cut_pool = replace(incumbent), cut_pool
        self.pruned_bound = -math.inf  # The highest dual bound among the pruned subproblems.
        self._model, self._rng, self._round = model, np.random.default_rng(seed), EARLY_ROUNDS if seed else 0
        self._min_improvement = 1e-12 * incumbent.problem.value_range
        self._term_chains = np.flatnonzero(incumbent.problem.has_terms[model.chains.features])

    def run_round(self, lp_solver: RelaxationSolver) -> None:
        """Solve and process up to LANE_COUNT nodes from the stack. On a TimeoutError, they stay on it."""
        cutoff, start = self._compute_cutoff(), len(self.stack)
        nodes: list[Node] = []
        while start and len(nodes) < LANE_COUNT:
            start -= 1
            if (node := self.stack[start]).bound > cutoff:
                nodes.append(node)
            else:
                self.pruned_bound = max(self.pruned_bound, node.bound)
        if not nodes:
            self.stack.clear()
            return
        self._round += 1
        margin = FIRST_LEAF_MARGIN if self._round == 1 else LEAF_MARGIN
        step_count = EARLY_STEP_COUNT if self._round <= EARLY_ROUNDS else STEP_COUNT
        deadline, is_priced = self.incumbent.options.deadline, 1 < self._round <= ROOT_ROUNDS
        result = lp_solver.solve_nodes(nodes, self.cut_pool, cutoff, margin, step_count, deadline, is_priced=is_priced)
        self.stack[start:] = self._process_nodes(lp_solver, nodes, result)

    def _compute_cutoff(self) -> float:
        return float((self.incumbent.compute_cutoff() - self._model.rows.offsets[0]) / self._model.rows.scales[0])

    def _process_nodes(self, lp_solver: RelaxationSolver, nodes: list[Node], result: RelaxationResult) -> list[Node]:
        """Prune, branch or requeue each of `nodes`, and separate cuts at the one with the highest estimate."""
        bounds = np.minimum(result.bound, [node.bound for node in nodes])
        rejected_lanes = self._run_primal_heuristics(result, bounds)
        cutoff = self._compute_cutoff()
        open_lanes = [lane for lane in np.argsort(result.estimate, kind="stable").tolist() if bounds[lane] > cutoff]
        min_rounds = ROOT_ROUNDS if self._round <= ROOT_ROUNDS else 1 if self._round <= EARLY_ROUNDS else 2
        branch_nodes, requeued_nodes, children = {}, [], []
        for lane in open_lanes:
            node = Node(
                lp_solver.get_allowed_literals(lane),
                lp_solver.get_warm_start(lane, self.cut_pool.generation),
                float(bounds[lane]),
                nodes[lane].round_count + 1,
            )
            if node.round_count < (max(min_rounds, MAX_NODE_ROUNDS) if result.estimate[lane] < cutoff else min_rounds):
                requeued_nodes.append(node)
            else:
                branch_nodes[lane] = node
        idle_lane_count = LANE_COUNT - max(len(self.stack) - len(nodes), 0) - len(requeued_nodes)
        # Branch on more features while lanes are idle: the vector operations process every lane anyway.
        branch_depth = int(math.log2(max(2, idle_lane_count // max(len(branch_nodes), 1))))
        all_scores = lp_solver.compute_branching_scores(list(branch_nodes))
        for (lane, node), scores in zip(branch_nodes.items(), all_scores, strict=True):
            if lane in rejected_lanes:
                bounds[lane], scores[:] = self._isolate_cell(result, lane, node.bound, scores)
            if bounds[lane] > cutoff:
                masks = create_children(self._model.lp, node.is_allowed, scores, branch_depth)
                children += [Node(mask, node.warm_start, float(bounds[lane]), 0) for mask in masks]
        self.pruned_bound = np.fmax.reduce(
            np.append(result.pruned_bound, bounds[bounds <= cutoff]), initial=self.pruned_bound
        )
        if open_lanes and self._round >= ROOT_ROUNDS:
            lp_solver.separate_cuts(open_lanes[-1], self.cut_pool, self._rng)
        return children + requeued_nodes

    def _round_chains(self, x: Floats32) -> Ints:
        """Return the bin index of each chain at the assignment x > 1/2. `x` has a column per node."""
        chains, steps = self._model.chains, np.add.reduceat(x <= 0.5, self._model.lp.chain_start[:-1], dtype=np.int64)
        return chains.point_bin[chains.first_point[:, None] + steps]

    def _round_to_bins(self, result: RelaxationResult, lane: int) -> Ints:
        bin_indices = self._model.presolved.domain.start[:-1].copy()
        bin_indices[self._model.chains.features] = self._round_chains(result.x[:, lane : lane + 1])[:, 0]
        return self._model.presolved.postsolve_bins(bin_indices)

    def _bound_rounded_rows(self, result: RelaxationResult) -> Floats:
        """Return each row's maximum over the rounded cell of each node, in the relaxation's units."""
        if not len(self._term_chains):
            return result.rounded_gains
        model, problem, bins = self._model, self.incumbent.problem, self._model.presolved.domain.bins
        last_bins = bins[model.presolved.domain.start[model.chains.features[self._term_chains] + 1] - 1]
        terms = problem.max_terms[bins[self._round_chains(result.x)[self._term_chains]]].sum(axis=0)
        return np.asarray(
            result.rounded_gains + ((terms - problem.end_terms[1, last_bins].sum(axis=0)) / model.rows.scales).T
        )

    def _run_primal_heuristics(self, result: RelaxationResult, bounds: Floats) -> list[int]:
        """Offer the best rounded cell and every integral one. Return the integral lanes whose cell fell short."""
        rows, values = self._model.rows, self._bound_rounded_rows(result)
        objective = np.where((values[1:] >= rows.limits[1:, None]).all(axis=0), values[0], -np.inf)
        best_lane, integral_lanes = int(objective.argmax()), []
        if rows.offsets[0] + rows.scales[0] * objective[best_lane] > self.incumbent.value + self._min_improvement:
            self.incumbent.offer_cell(self._round_to_bins(result, best_lane))
        for lane in np.flatnonzero(objective > self._compute_cutoff()).tolist():
            x = result.x[self._model.chains.is_binary, lane]
            if np.minimum(x, 1 - x).max(initial=0) <= MAX_FRACTIONALITY:
                integral_lanes.append(lane)
                if lane != best_lane:
                    self.incumbent.offer_cell(self._round_to_bins(result, lane))
        if self._round % ANNEALING_PERIOD == 0 and (bounds > self._compute_cutoff()).any():
            bins = self._round_to_bins(result, int(np.argmax(np.where(bounds > -np.inf, result.estimate, -np.inf))))
            self.incumbent.offer_cell(self._model.annealer.anneal_bins(bins, ANNEALING_SWEEP_COUNT, self._rng))
        # A node without a free threshold has no children, so the bound must cover its cell.
        is_pruned = objective <= self._compute_cutoff()
        self.pruned_bound = objective.max(where=is_pruned, initial=self.pruned_bound)
        return [lane for lane in integral_lanes if not is_pruned[lane]]

    def _isolate_cell(self, result: RelaxationResult, lane: int, bound: float, scores: Floats) -> tuple[float, Floats]:
        """Return the bound and branching scores of an integral node whose cell is worse than its relaxation.

        The cause is in the inputs that have terms, so branch at the limits of their bins. Once these are fixed, the
        cell's own problem gives a bound.
        """
        lp, rows, problem = self._model.lp, self._model.rows, self.incumbent.problem
        has_terms = np.repeat(problem.has_terms[self._model.chains.features], np.diff(lp.chain_start))
        thresholds = np.flatnonzero(has_terms & (scores >= 0))
        if len(thresholds):
            is_true = result.x[thresholds, lane] > 0.5
            chain = np.searchsorted(lp.chain_start, thresholds, side="right")
            is_inner = np.diff(2 * chain + is_true, prepend=-1, append=-1) == 0
            scores = np.full(len(scores), -1.0)
            limits = thresholds[~np.where(is_true, is_inner[:-1], is_inner[1:])]
            scores[limits] = 0.5 - np.abs(result.x[limits, lane] - 0.5).clip(max=0.5)
            return bound, scores
        presolved = self._model.presolved
        tree_bounds = problem.sum_by_row(presolved.node_bounds.lower_bound[presolved.forest.tree_start[:-1]])
        cell = CellProblem.from_bins(
            problem, self._round_to_bins(result, lane), tree_bounds + rows.scales * result.max_gains[:, lane]
        )
        x = cell.find_best_point(-math.inf, self.incumbent.options.deadline)
        value = -math.inf if x is None else cell.evaluate_rows(x)[0]
        return min(bound, (value - rows.offsets[0]) / rows.scales[0]), scores
