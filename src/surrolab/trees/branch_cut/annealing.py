"""Primal heuristic: simulated annealing. A move resamples one input over all its bins (a Gibbs step).

Violated constraints are penalized. A row's penalty grows while it is violated and shrinks otherwise, so the search
oscillates around the boundary of the feasible set.
"""

from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL
from surrolab.trees.branch_cut.forest import Forest, as_forest

LOG_TEMPERATURE_RANGE = (-2.2, -1.0)  # A run starts at a random power of ten in this range.
FINAL_TEMPERATURE_RATIO = 0.1
PENALTY_GROWTH = 1.3  # Per sweep.
MAX_VIOLATION = 1e-10  # In the scaled rows. `update_incumbent` verifies each result exactly.
NOISE_COUNT = 1024


class AnnealingState(NamedTuple):
    """Each row is scaled to a mean range of 1 per input."""

    bins: Ints
    fractions: Floats  # The position of each input between the ends of its bin.
    best_bins: Ints  # The best feasible cell so far.
    slacks: Floats  # The objective value, then each constraint's value minus its limit.
    penalties: Floats
    row_values: Floats  # Shape (bins + 1, rows): the sums of the trees in each bin of the moving input.


class Annealer:
    """Runs cooling schedules on the `allowed` bins of `problem`."""

    def __init__(self, problem: BinnedProblem, allowed: Bools) -> None:
        model, starts = problem.model, problem.model.bin_start[:-1]
        self._problem, self._allowed, self._forest = problem, allowed, as_forest(model)
        self._inputs = np.flatnonzero(np.add.reduceat(allowed * (1 + problem.is_interval), starts) > 1)
        ranges = np.ptp(problem.row_limits, axis=0)
        self._scales = max(len(self._inputs), 1) / np.where(ranges > 0, ranges, 1)
        low_terms, high_terms = problem.end_terms * self._scales
        self._terms, self._increments = low_terms, high_terms - low_terms
        self._step_fractions = np.zeros(len(allowed))
        bins = problem.is_interval
        self._step_fractions[bins] = problem.step[bins] / (problem.high[bins] - problem.low[bins])

    def find_central_bins(self) -> Ints:
        """Return the median allowed bin of each input."""
        starts, allowed_bins = self._problem.model.bin_start, np.flatnonzero(self._allowed)
        ranks = np.searchsorted(allowed_bins, starts)
        return np.asarray(allowed_bins[(ranks[:-1] + ranks[1:] - 1) // 2] - starts[:-1])

    def anneal_bins(self, bins: Ints, sweep_count: int, rng: np.random.Generator) -> Ints:
        """Return the best feasible cell of `sweep_count` sweeps from `bins`, or `bins` if none is feasible."""
        problem, model = self._problem, self._problem.model
        tree_sums = problem.sum_by_row(model.value[model.find_leaves(bins)]) - np.append(0, problem.lower[1:])
        slacks = tree_sums * self._scales + self._terms[model.bin_start[:-1] + bins].sum(axis=0)
        row_values = np.empty((model.n_bins.max() + 1, len(slacks)))
        state = AnnealingState(bins.copy(), np.zeros(len(bins)), bins.copy(), slacks, np.ones(len(slacks)), row_values)
        moves = rng.permuted(np.tile(self._inputs, (sweep_count, 1)), axis=1).ravel()
        _run_moves(
            self._forest,
            model.bin_start,
            *model.trees_by_feature,
            problem.tree_row,
            self._scales,
            self._terms,
            self._increments,
            self._step_fractions,
            self._allowed,
            state,
            moves,
            10 ** rng.uniform(*LOG_TEMPERATURE_RANGE) * FINAL_TEMPERATURE_RATIO ** np.linspace(0, 1, len(moves)),
            rng.gumbel(size=NOISE_COUNT),
            PENALTY_GROWTH ** (1 / max(len(self._inputs), 1)),
            np.empty((len(row_values), 2), dtype=np.int64),
        )
        return state.best_bins


@jit_compile(**HELPER)
def _add_tree_changes(
    forest: Forest, tree: int, feature: int, bins: Ints, bin_count: int, row: int, stack: Ints, changes: Floats
) -> None:
    """Add to `changes[b, row]` the tree's value with `feature` in bin b, minus its value in bin b - 1."""
    root = forest.tree_start[tree]
    node, low, high, depth = root, 0, bin_count, 0
    while True:
        split_feature = forest.feature[node]
        if split_feature < 0:
            changes[low, row] += forest.value[node]
            changes[high, row] -= forest.value[node]
            if depth == 0:
                return
            depth -= 1
            node, low, high = stack[depth, 0], high, stack[depth, 1]
            continue
        first, cut = low if split_feature == feature else bins[split_feature], forest.cut[node]
        is_set_split = forest.categorical[split_feature]
        goes_left = forest.goes_left[cut + first] if is_set_split else first <= cut
        if split_feature == feature:
            end = low + 1 if is_set_split else cut + 1 if goes_left else high
            while is_set_split and end < high and forest.goes_left[cut + end] == goes_left:
                end += 1
            if end < high:  # Revisit this node for the bins from `end`.
                stack[depth, 0], stack[depth, 1], depth, high = node, high, depth + 1, end
        node = root + (forest.left[node] if goes_left else forest.right[node])


@jit_compile(**KERNEL)
def _run_moves(
    forest: Forest,
    bin_start: Ints,
    incidence_start: Ints,
    incident_trees: Ints,
    tree_row: Ints,
    scales: Floats,
    terms: Floats,
    increments: Floats,
    step_fractions: Floats,
    allowed: Bools,
    state: AnnealingState,
    moves: Ints,
    temperatures: Floats,
    noise: Floats,
    penalty_factor: float,
    stack: Ints,
) -> None:
    """Resample each input of `moves`. Within a bin, the candidates are its ends and where a constraint is tight."""
    bins, fractions, best_bins, slacks, penalties, values = state
    best_objective, row_count, draw = -np.inf, len(slacks), 0
    for move in range(len(moves)):
        feature = moves[move]
        first_bin, bin_count = bin_start[feature], bin_start[feature + 1] - bin_start[feature]
        for bin_index in range(bin_count):
            for row in range(row_count):
                values[bin_index, row] = 0
        for entry in range(incidence_start[feature], incidence_start[feature + 1]):
            tree = incident_trees[entry]
            _add_tree_changes(forest, tree, feature, bins, bin_count, tree_row[tree], stack, values)
        for row in range(row_count):
            total = 0.0
            for bin_index in range(bin_count):
                total += values[bin_index, row]
                values[bin_index, row] = total * scales[row] + terms[first_bin + bin_index, row]
            slacks[row] -= values[bins[feature], row] + fractions[feature] * increments[first_bin + bins[feature], row]
        max_score, improved_bin, draw = -np.inf, -1, draw * 5 % 1_000_003 + move
        for bin_index in range(bin_count):
            flat_bin = first_bin + bin_index
            for candidate in range(row_count + 1 if allowed[flat_bin] else 0):
                fraction = 1.0 * (candidate == row_count)
                if 0 < candidate < row_count:
                    fraction = -(slacks[candidate] + values[bin_index, candidate]) / increments[flat_bin, candidate]
                    if not 0 < fraction < 1:
                        continue
                    if step_fractions[flat_bin] > 0:
                        fraction = np.rint(fraction / step_fractions[flat_bin]) * step_fractions[flat_bin]
                objective, penalty = slacks[0] + values[bin_index, 0] + fraction * increments[flat_bin, 0], 0.0
                for row in range(1, row_count):
                    slack = slacks[row] + values[bin_index, row] + fraction * increments[flat_bin, row]
                    penalty -= penalties[row] * slack * (slack < -MAX_VIOLATION)
                if penalty == 0 and objective > best_objective:
                    best_objective, improved_bin = objective, bin_index
                draw += 1
                score = objective - penalty + temperatures[move] * noise[draw % NOISE_COUNT]
                if score > max_score:
                    max_score, bins[feature], fractions[feature] = score, bin_index, fraction
        if improved_bin >= 0:
            for other_feature in range(len(bins)):
                best_bins[other_feature] = improved_bin if other_feature == feature else bins[other_feature]
        for row in range(row_count):
            slacks[row] += values[bins[feature], row] + fractions[feature] * increments[first_bin + bins[feature], row]
            if 1e-9 < penalties[row] < 1e9 or (slacks[row] < -MAX_VIOLATION) == (penalties[row] < 1):
                penalties[row] *= penalty_factor if slacks[row] < -MAX_VIOLATION else 1 / penalty_factor
