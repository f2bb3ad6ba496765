"""Sensitivity of a ranking to the quality indicator, under DSC, the ensembles and moDSC."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surrolab.core import InputError, create_rng
from surrolab.stats.ensembles import ENSEMBLES, ensemble_rank
from surrolab.stats.fronts import RUN_KEY_COLUMNS, Fronts, extract_fronts, modsc_rank
from surrolab.stats.indicators import INDICATORS
from surrolab.stats.ranking import compute_bonferroni_level, get_two_sample_test
from surrolab.stats.schemes import MODSC, SchemeComparison, compare_schemes
from surrolab.stats.two_sample import compute_min_p_value

MIN_RUN_COUNT = 10
_SPLIT_COUNT = 5  # random splits into two halves, per optimizer and problem


@dataclass(frozen=True, kw_only=True)
class IndicatorSensitivity:
    """`rank_shifts` is, per scheme, the mean absolute change of a rank when the indicators are replaced.

    `false_positive_rates` is, per permutation unit, the fraction of null comparisons in which moDSC rejects.
    `best_algorithms` lists, per scheme, the algorithms with the best mean rank.
    """

    schemes: SchemeComparison
    changed_problems: list[str]
    reversed_problems: list[str]
    best_algorithms: dict[str, list[str]]
    rank_shifts: dict[str, float]
    false_positive_rates: dict[str, float]
    null_comparison_count: int
    has_enough_runs: bool
    can_split_runs: bool


def analyze_indicator_sensitivity(
    scores: pd.DataFrame, fronts: pd.DataFrame, scales: pd.DataFrame, *, test: str, alpha: float, seed: int
) -> IndicatorSensitivity:
    """Analyze a benchmark's result tables. Indicators absent from `scores` are computed on the recorded `scales`."""
    if scales.empty:
        raise InputError("statistics.race.problems: expected at least one multi-objective problem, got none.")
    scores = scores[scores["problem"].isin(scales["problem"])].rename(columns={"repetition": "run"})
    points = scores[RUN_KEY_COLUMNS].merge(fronts.rename(columns={"repetition": "run"}), how="left")
    bounds = {problem: (rows["ideal"].tolist(), rows["nadir"].tolist()) for problem, rows in scales.groupby("problem")}
    approximation_sets = extract_fronts(points, bounds)
    indicator_values = pd.concat(
        scores[RUN_KEY_COLUMNS].assign(indicator=name, value=scores[name], maximize=name == "hypervolume")
        if name in scores
        else approximation_sets.compute_indicators([name])
        for name in INDICATORS
    )
    schemes = compare_schemes(indicator_values, approximation_sets, {"test": test}, {"alpha": alpha})
    ranks = {name: schemes.comparisons[name].ranks for name in INDICATORS}
    problems, run_count = ranks["hypervolume"].index, int(scores.groupby(["algorithm", "problem"]).size().min())
    null_fronts = _build_null_fronts(points, seed)
    return IndicatorSensitivity(
        schemes=schemes,
        changed_problems=problems[np.ptp([table.to_numpy() for table in ranks.values()], axis=0).any(axis=1)].tolist(),
        reversed_problems=problems[_find_reversals(schemes)].tolist(),
        best_algorithms={
            name: means.index[means == means.min()].tolist() for name, means in schemes.mean_ranks.items()
        },
        rank_shifts=_compute_rank_shifts(ranks, approximation_sets, alpha),
        false_positive_rates={
            unit: float(np.mean(modsc_rank(null_fronts, alpha=alpha, permute=unit).p_values[:, 0, 1] < alpha))
            for unit in ("runs", "points")
        },
        null_comparison_count=len(null_fronts.references),
        has_enough_runs=run_count >= MIN_RUN_COUNT
        and compute_min_p_value(get_two_sample_test(test, "standard"), run_count, run_count)
        < compute_bonferroni_level(alpha, len(schemes.mean_ranks)),
        can_split_runs=(2 - run_count % 2) / math.comb(run_count, run_count // 2) < alpha,  # smallest exact p-value
    )


def _find_reversals(schemes: SchemeComparison) -> list[bool]:
    """Return, per problem, whether two indicators order some pair significantly in opposite directions."""
    wins = []
    for name in INDICATORS:
        ranking = schemes.comparisons[name].ranking
        assert ranking is not None
        ranks = ranking.ranks.to_numpy()
        wins.append((ranks[:, :, None] < ranks[:, None, :]) & (ranking.p_values < ranking.threshold))
    return [bool((is_better & is_better.T).any()) for is_better in np.any(wins, axis=0)]


def _compute_rank_shifts(ranks: dict[str, pd.DataFrame], approximation_sets: Fronts, alpha: float) -> dict[str, float]:
    """Return the mean rank shift per scheme. Ensembles use disjoint pairs of indicators: overlap would bias it down."""

    def compute_mean_shift(pairs: Iterable[tuple[pd.DataFrame, pd.DataFrame]]) -> float:
        return float(np.mean([(first - second).abs().to_numpy() for first, second in pairs]))

    shifts = {"DSC": compute_mean_shift(itertools.combinations(ranks.values(), 2))}
    for method in ENSEMBLES:
        ensemble_ranks = {
            pair: ensemble_rank({name: ranks[name] for name in pair}, method)
            for pair in itertools.combinations(ranks, 2)
        }
        shifts[method] = compute_mean_shift(
            (ensemble_ranks[a], ensemble_ranks[b])
            for a, b in itertools.combinations(ensemble_ranks, 2)
            if not {*a} & {*b}
        )
    modsc_ranks = [modsc_rank(approximation_sets, indicator=name, alpha=alpha).ranks for name in ranks]
    return shifts | {MODSC: compute_mean_shift(itertools.combinations(modsc_ranks, 2))}


def _build_null_fronts(points: pd.DataFrame, seed: int) -> Fronts:
    """Return null comparisons: each random split of one optimizer's runs on one problem becomes a problem."""
    splits = []
    for cell_index, ((algorithm, problem), rows) in enumerate(points.groupby(["algorithm", "problem"])):
        runs, rng = np.unique(rows["run"]), create_rng(seed, "halves", algorithm, problem)
        for split in range(_SPLIT_COUNT if len(runs) > 1 else 0):
            is_first_half = rows["run"].isin(rng.choice(runs, len(runs) // 2, replace=False))
            splits.append(rows.assign(algorithm=is_first_half, problem=cell_index * _SPLIT_COUNT + split))
    return extract_fronts(pd.concat(splits))
