"""Omnibus tests on a table of n problems (blocks) by k algorithms (treatments), where smaller values are better."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from surrolab.core import Floats, InputError, create_rng, make_unknown_name_error
from surrolab.stats.ranking import TWO_SAMPLE_TESTS, compute_bonferroni_level
from surrolab.stats.samples import compute_fractional_ranks, to_float_array

OMNIBUS_TEST_NAMES = {
    "friedman": "Friedman's test",
    "iman-davenport": "Iman and Davenport's test",
    "aligned-ranks": "the aligned-ranks test",
    "quade": "Quade's test",
    "anova": "repeated-measures ANOVA",
    "wilcoxon": "Wilcoxon's signed-rank test",
    "paired-t": "the paired t test",
}
PERMUTATION_COUNT = 9999
MAX_PERMUTED_CELL_COUNT = 5000
MAX_EXACT_WILCOXON_SAMPLE_SIZE = 300


@dataclass(frozen=True, kw_only=True)
class OmnibusResult:
    """`reason` explains the choice of `test`; `law` names the null distribution that gives `p_value`."""

    test: str
    statistic: float
    p_value: float
    rejected: bool
    law: str
    reason: str


def omnibus_test(
    table: pd.DataFrame, *, test: str = "auto", alpha: float = 0.05, convention: str = "standard"
) -> OmnibusResult:
    """Test the null hypothesis that the columns of `table`, shape (problems, algorithms), do not differ.

    `test` is a key of `OMNIBUS_TEST_NAMES`, or "auto" to select one by normality and variance checks.
    """
    values, is_standard = validate_table(table, alpha, convention), convention == "standard"
    test, reason = _select_test(values, alpha, is_standard) if test == "auto" else (test, "it was requested")
    if test not in OMNIBUS_TEST_NAMES:
        raise make_unknown_name_error("omnibus test", test, ["auto", *OMNIBUS_TEST_NAMES])
    if test in ("wilcoxon", "paired-t") and values.shape[1] != 2:
        raise InputError(f"test={test!r} requires exactly two algorithms, got {values.shape[1]}.")
    if test == "wilcoxon":
        statistic, p_value, distribution = run_wilcoxon_test(values[:, 0] - values[:, 1], is_standard)
    else:
        statistic, p_value, distribution = _run_block_test(values, test, is_standard)
    return OmnibusResult(
        test=test, statistic=statistic, p_value=p_value, rejected=p_value <= alpha, law=distribution, reason=reason
    )


def validate_table(table: pd.DataFrame, alpha: float, convention: str) -> Floats:
    """Validate the arguments of a test, and return `table` as a finite array of shape (n, k)."""
    values = to_float_array(table)
    if min(values.shape) < 2 or not np.isfinite(values).all():
        raise InputError(
            "table must have only finite values, at least 2 problems and at least 2 algorithms; got shape "
            f"{values.shape} with {np.sum(~np.isfinite(values))} non-finite values."
        )
    if convention not in TWO_SAMPLE_TESTS:
        raise make_unknown_name_error("convention", convention, TWO_SAMPLE_TESTS)
    compute_bonferroni_level(alpha, values.shape[1])
    return values


def _select_test(values: Floats, alpha: float, is_standard: bool) -> tuple[str, str]:
    """Return the name of a test whose assumptions `values` satisfy, and the reason for the choice."""
    parametric, nonparametric = ("paired-t", "wilcoxon") if values.shape[1] == 2 else ("anova", "friedman")
    if not is_standard:
        return nonparametric, "DSCTool does not assume normally distributed ranks"
    if len(values) < 10:
        return nonparametric, "the problems are too few to check normality"
    if min(len(np.unique(column)) for column in values.T) < 8:
        return nonparametric, "the ranks take too few values to be normal"
    from scipy import stats  # deferred: slow to import and rarely needed

    if (shapiro_p_value := min(stats.shapiro(column).pvalue for column in values.T)) < alpha:
        return nonparametric, f"an algorithm's ranks are not normal (Shapiro-Wilk, p = {shapiro_p_value:.2g})"
    if (levene_p_value := stats.levene(*values.T).pvalue) < alpha:
        return nonparametric, f"the ranks' variances are unequal (Levene, p = {levene_p_value:.2g})"
    return parametric, "the ranks pass the tests of normality (Shapiro-Wilk) and equal variances (Levene)"


def _round_relative(values: Floats, scale: float) -> Floats:
    """Round `values / scale` to 12 decimals, so that floating-point error does not break ties."""
    return np.round(values / (scale or 1), 12)


def compute_block_scores(values: Floats, test: str) -> Floats:
    """Return the scores that `test` sums per algorithm: values, ranks, aligned ranks or range-weighted ranks."""
    scale = float(np.abs(values).max())
    if test in ("anova", "paired-t"):
        return values
    if test == "aligned-ranks":
        aligned = _round_relative(values - values.mean(axis=1, keepdims=True), scale)
        return compute_fractional_ranks(aligned.reshape(1, -1)).reshape(values.shape)
    if test == "quade":
        return (
            compute_fractional_ranks(values)
            * compute_fractional_ranks(_round_relative(np.ptp(values, axis=1), scale)[None]).T
        )
    return compute_fractional_ranks(values)


def _run_block_test(values: Floats, test: str, is_standard: bool) -> tuple[float, float, str]:
    """Return the statistic, the p-value and the null distribution of a randomized-block `test`.

    Every statistic increases with the fraction of the within-problem sum of squares that the algorithms explain.
    """
    n, k = values.shape
    scores = compute_block_scores(values, test)
    centered = scores - scores.mean(axis=1, keepdims=True)
    informative = centered[np.ptp(scores, axis=1) > 0]
    if not len(informative):
        return 0.0, 1.0, "exact"
    sum_of_squares = float(np.square(centered).sum())  # the observed value corrects for ties
    if not is_standard and test in ("friedman", "iman-davenport"):
        sum_of_squares = n * k * (k * k - 1) / 12
    elif not is_standard and test == "aligned-ranks":
        sum_of_squares = n * k * (n * k + 1) * (2 * n * k + 1) / 6 - float(np.square(scores.sum(axis=1)).sum()) / k
    explained_fraction = float(np.square(centered.sum(axis=0)).sum()) / (n * sum_of_squares)
    if test in ("friedman", "aligned-ranks"):
        statistic = n * (k - 1) * explained_fraction
        p_value, distribution = special.chdtrc(k - 1, statistic), "chi-square"
    else:
        statistic = (
            (n - 1) * explained_fraction / (1 - explained_fraction) if explained_fraction < 1 - 1e-12 else math.inf
        )
        p_value, distribution = special.fdtrc(k - 1, (k - 1) * (n - 1), statistic), "F"
    if test == "paired-t":
        statistic, distribution = math.copysign(math.sqrt(statistic), centered[:, 0].sum()), "t"
    if is_standard and k == 2 and test not in ("anova", "paired-t"):  # too discrete for an asymptotic distribution
        return statistic, *run_wilcoxon_test(informative[:, 0], is_standard)[1:]
    if is_standard and len(informative) < max(20, 2 * k) and informative.size <= MAX_PERMUTED_CELL_COUNT:
        return statistic, _compute_permutation_p_value(informative), "permutation"
    return statistic, float(p_value), distribution


def _compute_permutation_p_value(centered: Floats) -> float:
    """Return the p-value under permutations within problems. Asymptotic tests are liberal with few untied problems."""
    rng, sums = create_rng(0, "omnibus"), np.zeros((PERMUTATION_COUNT, centered.shape[1]))
    for row in sorted(np.sort(centered).tolist()):  # invariant to the order of the rows and columns
        sums += rng.permuted(np.broadcast_to(row, sums.shape), axis=1)
    observed = np.square(centered.sum(axis=0)).sum()
    return float((1 + np.sum(np.square(sums).sum(axis=1) >= observed * (1 - 1e-9))) / (PERMUTATION_COUNT + 1))


def run_wilcoxon_test(differences: Floats, is_standard: bool) -> tuple[float, float, str]:
    """Return the signed-rank statistic, the p-value and the null distribution.

    Zero differences are dropped, and signs are enumerated over the midranks. On DSC ranks this is the sign test.
    """
    differences = _round_relative(differences, float(np.abs(differences).max()))
    differences = differences[differences != 0]
    if not len(differences):
        return 0.0, 1.0, "exact"
    ranks, distribution = compute_fractional_ranks(np.abs(differences)[None])[0], "exact"
    statistic = float(min(ranks[differences > 0].sum(), ranks[differences < 0].sum()))
    if np.ptp(ranks) == 0:
        tail_probability = special.bdtr(round(statistic / ranks[0]), len(ranks), 0.5)
    elif len(ranks) <= MAX_EXACT_WILCOXON_SAMPLE_SIZE:
        probabilities = np.r_[1.0, np.zeros(int(2 * statistic))]
        for doubled_rank in (2 * ranks).astype(int):
            probabilities = (probabilities + np.r_[np.zeros(doubled_rank), probabilities][: len(probabilities)]) / 2
        tail_probability = probabilities.sum()
    else:
        tail_probability, distribution = special.ndtr((2 * statistic - ranks.sum()) / np.linalg.norm(ranks)), "normal"
    return statistic, min(1.0, float(tail_probability) * (2 if is_standard else 1)), distribution
