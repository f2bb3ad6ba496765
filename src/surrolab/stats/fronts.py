"""Pareto front approximations, and moDSC, which ranks by their distributions (Eftimov and Korošec 2021, 2.4).

The paper does not specify how runs are combined. This implementation permutes runs rather than points, because the
points of one run are dependent.
"""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from surrolab.core import Floats, InputError, Ints, make_unknown_name_error
from surrolab.problems.dominance import is_nondominated
from surrolab.stats.energy import compute_min_p_value, energy_test, run_permutation_test
from surrolab.stats.indicators import MAX_HYPERVOLUME_OBJECTIVE_COUNT, ReferenceSet, build_reference_set
from surrolab.stats.ranking import (
    Ranking,
    compute_bonferroni_level,
    format_failure_note,
    format_sample_size_notes,
    rank_groups,
)
from surrolab.stats.samples import format_names, group_samples, index_cells, to_float_array

type NormalizationBounds = tuple[Sequence[float], Sequence[float]]

RUN_KEY_COLUMNS = ["algorithm", "problem", "run"]
MAX_POINT_COUNT = 100_000  # per problem; computing all pairwise distances then takes about a minute
MAX_PERMUTATION_COUNT = 1_000_000


@dataclass(frozen=True)
class Fronts:
    """`runs` has the columns algorithm, problem and run, and one row per approximation set in `sets` (maybe empty)."""

    runs: pd.DataFrame
    sets: list[Floats]
    references: dict[Hashable, ReferenceSet]

    @property
    def indicators(self) -> tuple[str, ...]:
        """The Pareto-compliant indicators that are tractable for this number of objectives, the default first."""
        is_low_dimensional = max(front.shape[1] for front in self.sets) <= MAX_HYPERVOLUME_OBJECTIVE_COUNT
        return ("hypervolume", "igd_plus", "epsilon") if is_low_dimensional else ("igd_plus", "epsilon")

    def compute_indicators(self, indicators: Iterable[str]) -> pd.DataFrame:
        """Return a long table with one row per run and indicator, with the added columns indicator, value, maximize."""
        pairs = list(zip(self.runs["problem"].map(self.references), self.sets, strict=True))
        return pd.concat(
            self.runs.assign(
                indicator=name,
                value=[reference.compute_indicator(front, name) for reference, front in pairs],
                maximize=name == "hypervolume",
            )
            for name in indicators
        )


def extract_fronts(points: pd.DataFrame, bounds: Mapping[Hashable, NormalizationBounds] | None = None) -> Fronts:
    """Return the non-dominated points of each run. Columns other than algorithm, problem and run are minimized.

    A row of NaN objectives denotes a run with no feasible point. A column that is all NaN on a problem is ignored
    there. `bounds` maps a problem to the (ideal, nadir) that overrides its default normalization.
    """
    problems, algorithms, cell_indices, _ = index_cells(points, ["run"])
    values, run_indices = to_float_array(points.drop(columns=RUN_KEY_COLUMNS)), pd.factorize(points["run"])[0]
    if not values.size:
        raise InputError(
            f"points must have a column for each objective in addition to {format_names(RUN_KEY_COLUMNS)}."
        )
    order = np.lexsort([*values.T[::-1], run_indices, cell_indices])
    starts = np.flatnonzero(np.diff(cell_indices[order], prepend=-1) | np.diff(run_indices[order], prepend=-1))
    run_points, problem_indices = np.split(values[order], starts[1:]), cell_indices[order[starts]] // len(algorithms)
    sets, references = [], {}
    for problem_index, problem in enumerate(problems):
        problem_points = run_points[slice(*np.searchsorted(problem_indices, [problem_index, problem_index + 1]))]
        is_unused = np.isnan(np.vstack(problem_points)).all(axis=0)
        problem_fronts = [
            _filter_nondominated(block if is_unused.all() else block[:, ~is_unused], problem)
            for block in problem_points
        ]
        ideal, nadir = (bounds or {}).get(problem, (None, None))
        references[problem] = build_reference_set(problem_fronts, ideal=ideal, nadir=nadir)
        sets += problem_fronts
    return Fronts(points[RUN_KEY_COLUMNS].iloc[order[starts]].reset_index(drop=True), sets, references)


def _filter_nondominated(points: Floats, problem: Hashable) -> Floats:
    points = points[~np.isnan(points).all(axis=1)]
    if (is_invalid := ~np.isfinite(points).all(axis=1)).any():
        raise InputError(
            f"A point on {problem} is not finite: its objectives are {format_names(points[is_invalid][0])}."
        )
    return np.asarray(points[is_nondominated(points)])


def modsc_rank(
    points: pd.DataFrame | Fronts,
    *,
    indicator: str | None = None,
    alpha: float = 0.05,
    permute: str = "runs",
    seed: int = 0,
) -> Ranking:
    """Rank by the energy test on the approximation sets; `indicator` only orders algorithms that differ.

    `points` has the columns algorithm, problem and run, and one column per minimized objective. `permute="points"`
    pools the points of all runs, and does not control the type I error rate.
    """
    if permute not in ("runs", "points"):
        raise make_unknown_name_error("permutation unit", permute, ["runs", "points"])
    fronts = points if isinstance(points, Fronts) else extract_fronts(points)
    indicator = indicator or fronts.indicators[0]
    problems, algorithms, cell_indices, counts = index_cells(fronts.runs, [])
    algorithm_count = len(algorithms)
    problem_indices, algorithm_indices = np.divmod(cell_indices, algorithm_count)
    threshold = compute_bonferroni_level(alpha, algorithm_count)
    permutation_count = compute_permutation_count(threshold)
    p_values, is_underpowered = np.ones((*counts.shape, algorithm_count)), np.zeros(len(problems), bool)
    for row, problem in enumerate(problems):
        sets, labels = _normalize_sets(fronts, problem, np.flatnonzero(problem_indices == row), algorithm_indices)
        distances = _compute_mean_distances(sets) if permute == "runs" else None
        for first, second in itertools.combinations(range(algorithm_count), 2):
            if distances is None:
                x, y = (np.vstack([sets[run] for run in np.flatnonzero(labels == label)]) for label in (first, second))
                result = energy_test(x, y, permutations=permutation_count, seed=seed)
            else:
                pair_runs = np.flatnonzero((labels == first) | (labels == second))
                result = run_permutation_test(
                    distances[np.ix_(pair_runs, pair_runs)], labels[pair_runs] == first, permutation_count, seed
                )
                is_underpowered[row] |= (
                    compute_min_p_value(counts[row, first], counts[row, second], permutation_count) >= threshold
                )
            p_values[row, first, second] = p_values[row, second, first] = result.p_value
    means = group_samples(fronts.compute_indicators([indicator]), maximize=indicator == "hypervolume").compute_means()
    ranking = rank_groups(p_values, means, threshold, problems, algorithms)
    notes = format_sample_size_notes(
        ranking, is_underpowered, lambda size: compute_min_p_value(size, size, permutation_count)
    )
    if empty_count := sum(not len(front) for front in fronts.sets):
        notes += (format_failure_note(empty_count, len(fronts.sets)),)
    return replace(ranking, notes=notes)


def compute_permutation_count(threshold: float) -> int:
    """Return a permutation count at which the smallest p-value is at most a fifth of `threshold`."""
    if threshold < 5 / MAX_PERMUTATION_COUNT:
        raise InputError(
            f"moDSC requires a significance level per pair of at least {5 / MAX_PERMUTATION_COUNT:g}, got "
            f"{threshold:.2g}. Use fewer algorithms or a larger alpha."
        )
    return max(999, math.ceil(5 / threshold))


def _normalize_sets(
    fronts: Fronts, problem: Hashable, run_indices: Ints, algorithm_indices: Ints
) -> tuple[list[Floats], Ints]:
    """Return the normalized sets of `run_indices` and their algorithm indices, in an order set by the points alone.

    An empty set is replaced by one point that all other points dominate.
    """
    sets = [fronts.references[problem].normalize_points(fronts.sets[run]) for run in run_indices]
    if (point_count := sum(map(len, sets))) > MAX_POINT_COUNT:
        raise InputError(
            f"moDSC supports at most {MAX_POINT_COUNT:,} non-dominated points; {problem} has {point_count:,}."
        )
    dominated_point = np.concatenate(sets).max(axis=0, initial=1, keepdims=True) + 1
    sets = [front if len(front) else dominated_point for front in sets]
    order = sorted(range(len(sets)), key=lambda run: sets[run].tobytes())
    return [sets[run] for run in order], algorithm_indices[run_indices[order]]


def _compute_mean_distances(sets: list[Floats]) -> Floats:
    """Return the mean distance between the points of each pair of `sets`, shape (sets, sets)."""
    points, sizes = np.vstack(sets), np.array([len(front) for front in sets])
    offsets, sums = sizes.cumsum() - sizes, np.zeros((len(sets), len(sets)))
    batch_size = max(1, 2**18 // len(points))
    for run, front in enumerate(sets):
        remaining_points = points[offsets[run] :]
        distance_sums = sum(
            cdist(front[i : i + batch_size], remaining_points).sum(axis=0) for i in range(0, len(front), batch_size)
        )
        sums[run, run:] = sums[run:, run] = np.add.reduceat(distance_sums, offsets[run:] - offsets[run])
    return np.asarray(sums / np.outer(sizes, sizes))
