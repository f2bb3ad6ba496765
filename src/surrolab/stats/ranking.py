"""Deep Statistical Comparison (DSC) ranking (Eftimov, Korošec and Koroušić Seljak 2017) and practical DSC."""

import itertools
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from surrolab.core import Bools, Floats, InputError, Ints, create_rng, make_unknown_name_error
from surrolab.stats import two_sample
from surrolab.stats.samples import Samples, compute_fractional_ranks, format_names, group_samples
from surrolab.stats.two_sample import TwoSampleTest, compute_dense_ranks, compute_min_p_value

TWO_SAMPLE_TESTS: dict[str, dict[str, TwoSampleTest]] = {
    "standard": {"ks": two_sample.compute_ks_p_values, "ad": two_sample.compute_ad_p_values},
    "dsctool": {"ks": two_sample.compute_ks_p_values, "ad": two_sample.compute_dsctool_ad_p_values},
}
BATCH_VALUE_COUNT = 2**17  # pooled values per batch, sized to fit the CPU cache
MAX_DRAW_COUNT = 10_000


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """DSC ranks of shape (problems, algorithms), from 1 for the best, with their pairwise p-values.

    `p_values` has shape (problems, algorithms, algorithms); a pair differs significantly if its p-value is below
    `threshold`. `by_mean` flags the problems on which non-significance is not transitive, so that the sample means
    determine the ranks.
    """

    ranks: pd.DataFrame
    p_values: Floats
    threshold: float
    by_mean: pd.Series
    notes: tuple[str, ...] = ()

    def pairwise(self, problem: Hashable) -> pd.DataFrame:
        """Return the p-values on `problem`, shape (algorithms, algorithms)."""
        return pd.DataFrame(self.p_values[self.ranks.index.get_loc(problem)], self.ranks.columns, self.ranks.columns)

    @property
    def groups(self) -> dict[Hashable, list[list[Hashable]]]:
        """The groups of algorithms with equal rank on each problem, best first."""
        names = self.ranks.columns.to_numpy()
        rows = zip(self.ranks.index, self.ranks.to_numpy(), strict=True)
        return {problem: [names[row == rank].tolist() for rank in np.unique(row)] for problem, row in rows}


def dsc_rank(
    runs: pd.DataFrame,
    *,
    test: str = "ks",
    alpha: float = 0.05,
    maximize: bool = False,
    convention: str = "standard",
    epsilon: float | Mapping[str, float] = 0.0,
    monte_carlo: int = 0,
    seed: int = 0,
    precision: float | Mapping[str, float] = 0.0,
) -> Ranking:
    """Rank the algorithms on each problem by comparing the distributions of their runs.

    `runs` has the columns algorithm, problem and value; a failed run is inf (-inf with `maximize`). `test` is "ks" or
    "ad". `epsilon`, a scalar or one value per problem, is the tolerance within which paired values are equal (practical
    DSC). Runs are paired by the column `run`, or randomly in each of `monte_carlo` draws. `convention="dsctool"`
    reproduces the DSCTool web service. Values that are within `precision` tie, whichever runs they belong to.
    """
    samples = group_samples(runs, maximize=maximize, by_run=needs_run_pairing(runs, epsilon, monte_carlo))
    samples = samples.tie_values(broadcast_tolerance("precision", precision, samples.problems))
    ranking = rank_samples(samples, get_two_sample_test(test, convention), alpha, epsilon, monte_carlo, seed)
    for note in ranking.notes:
        warnings.warn(note, stacklevel=2)
    return ranking


def get_two_sample_test(test: str, convention: str) -> TwoSampleTest:
    if convention not in TWO_SAMPLE_TESTS:
        raise make_unknown_name_error("convention", convention, TWO_SAMPLE_TESTS)
    if test.lower() not in TWO_SAMPLE_TESTS[convention]:
        raise make_unknown_name_error("test", test, TWO_SAMPLE_TESTS[convention])
    return TWO_SAMPLE_TESTS[convention][test.lower()]


def needs_run_pairing(runs: pd.DataFrame, epsilon: float | Mapping[str, float], monte_carlo: int) -> bool:
    """Return whether the options select sequential practical DSC, which requires the column `run`."""
    is_sequential = bool(epsilon) and not monte_carlo
    if is_sequential and "run" not in runs:
        raise InputError(
            f"With epsilon={epsilon} and monte_carlo=0, practical DSC pairs runs by number. "
            "Add a column 'run', or set monte_carlo > 0."
        )
    return is_sequential


def compute_bonferroni_level(alpha: float, algorithm_count: int) -> float:
    """Return the significance level per pair: `alpha` divided by the number of pairs of algorithms."""
    if not 1e-12 <= alpha < 1:
        raise InputError(f"alpha must be between 1e-12 and 1, got {alpha}.")
    return alpha / (algorithm_count * (algorithm_count - 1) // 2)


def rank_samples(
    samples: Samples,
    test: TwoSampleTest,
    alpha: float,
    epsilon: float | Mapping[str, float],
    monte_carlo: int,
    seed: int,
) -> Ranking:
    threshold = compute_bonferroni_level(alpha, len(samples.algorithms))
    if not 0 <= monte_carlo <= MAX_DRAW_COUNT:
        raise InputError(f"monte_carlo must be between 0 and {MAX_DRAW_COUNT:,}, got {monte_carlo}.")
    tolerances = broadcast_tolerance("epsilon", epsilon, samples.problems)
    dense_ranks = compute_dense_ranks(samples.values)
    p_values = np.ones((*samples.counts.shape, len(samples.algorithms)))
    is_underpowered, offsets = np.zeros(len(samples.problems), bool), samples.offsets
    for n1, n2, problem_indices, first, second in _iterate_pair_batches(samples.counts):
        windows = (n1, offsets[problem_indices, first]), (n2, offsets[problem_indices, second])
        if tolerances.any():
            x, y = (sliding_window_view(samples.values, size)[starts] for size, starts in windows)
            batch_p_values = _compute_practical_p_values(x, y, tolerances[problem_indices], test, monte_carlo, seed)
        else:
            batch_p_values = test(*(sliding_window_view(dense_ranks, size)[starts] for size, starts in windows))
        p_values[problem_indices, first, second] = p_values[problem_indices, second, first] = batch_p_values
        is_underpowered[problem_indices] |= compute_min_p_value(test, n1, n2) >= threshold
    ranking = rank_groups(p_values, samples.compute_means(), threshold, samples.problems, samples.algorithms)
    return replace(
        ranking,
        notes=format_sample_size_notes(
            ranking, is_underpowered, lambda run_count: compute_min_p_value(test, run_count, run_count)
        ),
    )


def rank_groups(p_values: Floats, means: Floats, threshold: float, problems: pd.Index, algorithms: pd.Index) -> Ranking:
    """Assign equal ranks to algorithms that do not differ if that relation is transitive; otherwise rank by `means`."""
    is_equivalent = p_values >= threshold
    representatives = is_equivalent.argmax(axis=2)
    is_transitive = (is_equivalent == (representatives[:, :, None] == representatives[:, None, :])).all(axis=(1, 2))
    group_indices = (representatives + len(algorithms) * np.arange(len(problems))[:, None]).ravel()
    half_deviations = (means / 2 - np.take_along_axis(means, representatives, 1) / 2).ravel() / np.bincount(
        group_indices
    )[group_indices]
    group_means = (
        means.ravel()[group_indices] + 2 * np.bincount(group_indices, half_deviations)[group_indices]
    ).reshape(means.shape)
    ranks = compute_fractional_ranks(np.where(is_transitive[:, None], group_means, means))
    return Ranking(
        ranks=pd.DataFrame(ranks, problems, algorithms),
        p_values=p_values,
        threshold=threshold,
        by_mean=pd.Series(~is_transitive, problems, name="by_mean"),
    )


def format_sample_size_notes(
    ranking: Ranking, is_underpowered: Bools, get_min_p_value: Callable[[int], float]
) -> tuple[str, ...]:
    """Return a note if, on any problem, the sample sizes of some pair cannot reach `ranking.threshold`."""
    if not is_underpowered.any():
        return ()
    required_run_count = next(
        run_count for run_count in itertools.count(2) if get_min_p_value(run_count) < ranking.threshold
    )
    problem_names = (
        "every problem"
        if is_underpowered.all() and len(is_underpowered) > 1
        else format_names(ranking.ranks.index[is_underpowered])
    )
    return (
        f"Too few runs on {problem_names}: some or all pairs of algorithms cannot differ significantly at these sample "
        "sizes, so tied ranks are inconclusive. "
        f"At this significance level, {ranking.ranks.shape[1]} algorithms need {required_run_count} runs each.",
    )


def format_failure_note(failure_count: int, run_count: int) -> str:
    return f"{failure_count} of {run_count} runs failed or found no feasible point; they rank worst."


def broadcast_tolerance(parameter: str, value: float | Mapping[str, float], problems: pd.Index) -> Floats:
    """Return the `value` of `parameter` for each of `problems`."""
    if isinstance(value, Mapping) and (missing_problems := [name for name in problems if name not in value]):
        raise InputError(f"{parameter} has no value for the problems {format_names(missing_problems)}.")
    tolerances = np.array([value[name] if isinstance(value, Mapping) else value for name in problems], float)
    if not (np.isfinite(tolerances) & (tolerances >= 0)).all():
        raise InputError(f"{parameter} must be finite and non-negative, got {value}.")
    return tolerances


def _iterate_pair_batches(counts: Ints) -> Iterator[tuple[int, int, Ints, Ints, Ints]]:
    """Yield (n1, n2, problem indices, first algorithms, second algorithms) for batches of pairs with equal sizes."""
    first, second = np.triu_indices(counts.shape[1], 1)
    base = int(counts.max()) + 1
    size_keys = (counts[:, first] * base + counts[:, second]).ravel()
    order = size_keys.argsort(kind="stable")
    for size_group in np.split(order, np.flatnonzero(np.diff(size_keys[order])) + 1):
        n1, n2 = divmod(int(size_keys[size_group[0]]), base)
        for batch in np.array_split(
            size_group, min(len(size_group), 1 + len(size_group) * (n1 + n2) // BATCH_VALUE_COUNT)
        ):
            problem_indices, pair_indices = np.divmod(batch, len(first))
            yield n1, n2, problem_indices, first[pair_indices], second[pair_indices]


def _compute_practical_p_values(
    x: Floats, y: Floats, tolerances: Floats, test: TwoSampleTest, draw_count: int, seed: int
) -> Floats:
    """Return p-values after replacing paired values within `tolerances` by their mean. Unpaired values are unchanged.

    Over `draw_count` random pairings, return the upper median p-value, which is below a significance level exactly when
    more than half of the p-values are.
    """
    n1, n2 = x.shape[1], y.shape[1]
    pair_count, rng, p_values = min(n1, n2), create_rng(seed, "practical", n1, n2), []
    for _ in range(max(draw_count, 1)):
        pooled = np.hstack([x[:, rng.permutation(n1)], y[:, rng.permutation(n2)]] if draw_count else [x, y])
        left, right = pooled[:, :pair_count], pooled[:, n1 : n1 + pair_count]
        with np.errstate(invalid="ignore", over="ignore"):  # two failed runs are already equal
            is_close = np.abs(left - right) < tolerances[:, None]
        left[is_close] = right[is_close] = left[is_close] / 2 + right[is_close] / 2
        dense_ranks = compute_dense_ranks(pooled)
        p_values.append(test(dense_ranks[:, :n1], dense_ranks[:, n1:]))
    return np.asarray(np.sort(p_values, axis=0)[len(p_values) // 2])
