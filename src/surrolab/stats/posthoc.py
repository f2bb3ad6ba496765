"""Post-hoc z tests on the mean scores of k algorithms over n problems, adjusted for multiple comparisons."""

import functools
import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.stats.omnibus import OMNIBUS_TEST_NAMES, compute_block_scores, run_wilcoxon_test, validate_table

PROCEDURES = ("holm", "hochberg", "shaffer", "nemenyi")
_SCORE_NAMES = {"aligned-ranks": "mean aligned rank", "quade": "weighted mean rank"}  # other tests use the mean rank
_VARIANCE_TEST_LEVEL = 0.25  # lenient, since a missed excess of variance raises the type I error rate


@dataclass(frozen=True, kw_only=True)
class PostHocResult:
    """`pairs` has the columns first, second, z (negative if first is better), p_value, adjusted and differ.

    `scores` is sorted, best first. A tested pair differs only if its scores are more than `critical_difference` apart.
    """

    procedure: str
    control: Hashable | None
    scores: pd.Series
    pairs: pd.DataFrame
    critical_difference: float


def compute_standard_error(k: int, n: int, after: str) -> float:
    """Return the published standard error of a difference of mean scores. It is too small unless they are ranks."""
    if after == "aligned-ranks":
        return math.sqrt(k * (k * n + 1) / 6)
    if after == "quade":
        return math.sqrt(k * (k + 1) * (2 * n + 1) * (k - 1) / (18 * n * (n + 1)))
    return math.sqrt(k * (k + 1) / (6 * n))


def posthoc_test(
    table: pd.DataFrame,
    *,
    after: str = "friedman",
    procedure: str = "auto",
    control: Hashable | None = None,
    alpha: float = 0.05,
    convention: str = "standard",
) -> PostHocResult:
    """Test `control` against each other algorithm (default: Holm's procedure), or test all pairs (Shaffer's)."""
    values, (n, k) = validate_table(table, alpha, convention), table.shape
    if after not in OMNIBUS_TEST_NAMES:
        raise make_unknown_name_error("omnibus test", after, OMNIBUS_TEST_NAMES)
    if procedure == "auto":
        procedure = "shaffer" if control is None else "holm"
    block_scores = compute_block_scores(values, after if after in _SCORE_NAMES else "friedman")
    block_scores *= 2 / (n + 1) if after == "quade" else 1
    scores = pd.Series(block_scores.mean(axis=0), table.columns, name=_SCORE_NAMES.get(after, "mean rank"))
    standard_error = compute_standard_error(k, n, after)
    if convention == "dsctool":
        return compare_scores(scores, standard_error, procedure, control, alpha, one_sided=control is not None)
    if after in _SCORE_NAMES:  # the exact value under permutations within problems
        standard_error = math.sqrt(2 * block_scores.var(axis=1, ddof=1).sum()) / n or standard_error
    z_matrix = _compute_z_matrix(block_scores, standard_error)
    result = compare_scores(scores, standard_error, procedure, control, alpha, one_sided=False, z_matrix=z_matrix)
    if k > 2:
        return result
    p_value = run_wilcoxon_test(block_scores[:, 0] - block_scores[:, 1], is_standard=True)[1]  # z is too discrete
    pairs = result.pairs.assign(p_value=p_value, adjusted=p_value, differ=p_value <= alpha)
    return replace(result, pairs=pairs, critical_difference=math.nan)


def _compute_z_matrix(block_scores: Floats, standard_error: float) -> Floats:
    """Return the z of each pair of columns of `block_scores`, shape (k, k).

    Two equal but erratic algorithms differ by more than the common `standard_error` allows. A pair whose differences
    vary more than it implies therefore gets the normal quantile of its own paired t test.
    """
    n, means, covariances = len(block_scores), block_scores.mean(axis=0), np.cov(block_scores.T)
    differences = means[:, None] - means
    variances = (covariances.diagonal()[:, None] + covariances.diagonal() - 2 * covariances) / n
    is_erratic = variances > standard_error**2 * special.chdtri(n - 1, _VARIANCE_TEST_LEVEL) / (n - 1)
    z = differences / standard_error
    t = differences[is_erratic] / np.sqrt(variances[is_erratic])
    z[is_erratic] = -np.sign(t) * special.ndtri(special.stdtr(n - 1, -np.abs(t)).clip(1e-300))
    return np.asarray(z)


def compare_scores(
    scores: pd.Series,
    standard_error: float,
    procedure: str,
    control: Hashable | None,
    alpha: float,
    one_sided: bool,
    z_matrix: Floats | None = None,
) -> PostHocResult:
    """Test the differences of `scores`. `z_matrix` (k, k) replaces their ratios to `standard_error`."""
    if procedure not in PROCEDURES:
        raise make_unknown_name_error("post-hoc procedure", procedure, ["auto", *PROCEDURES])
    order = scores.to_numpy().argsort(kind="stable")
    scores, k = scores.iloc[order], len(scores)
    if control is None:
        first, second = np.triu_indices(k, 1)
    elif control not in scores.index:
        raise make_unknown_name_error("control", control, map(str, scores.index))
    elif procedure in ("shaffer", "nemenyi"):
        raise InputError(
            f"procedure={procedure!r} tests all pairs. With control={control!r}, expected 'holm' or 'hochberg'."
        )
    else:
        first, second = np.full(k - 1, scores.index.get_loc(control)), np.flatnonzero(scores.index != control)
    z = (scores.to_numpy()[first] - scores.to_numpy()[second]) / standard_error
    z = z if z_matrix is None else z_matrix[order[first], order[second]]
    p_values = special.ndtr(z) if one_sided else 2 * special.ndtr(-np.abs(z))
    if procedure == "nemenyi":
        adjusted, critical_z = _run_nemenyi_test(z, k, alpha)
    else:
        adjusted, multiplier = _adjust_p_values(p_values, procedure, k, alpha)
        critical_z = -special.ndtri(alpha / multiplier / (1 if one_sided else 2))
    pairs = pd.DataFrame({"first": scores.index[first], "second": scores.index[second], "z": z, "p_value": p_values})
    pairs = pairs.assign(adjusted=adjusted, differ=adjusted <= alpha)
    return PostHocResult(
        procedure=procedure,
        control=control,
        scores=scores,
        pairs=pairs.sort_values("p_value", kind="stable", ignore_index=True),
        critical_difference=float(critical_z * standard_error),
    )


def _adjust_p_values(p_values: Floats, procedure: str, k: int, alpha: float) -> tuple[Floats, int]:
    """Return the adjusted p-values, and the multiplier of the step at which the stepwise `procedure` stopped."""
    order, multipliers = p_values.argsort(kind="stable"), np.arange(len(p_values), 0, -1)
    if procedure == "shaffer":
        feasible_counts = np.flatnonzero([digit == "1" for digit in reversed(f"{_compute_shaffer_set(k):b}")])
        multipliers = feasible_counts[np.searchsorted(feasible_counts, multipliers, side="right") - 1]
    scaled = np.minimum(p_values[order] * multipliers, 1)
    adjusted = np.minimum.accumulate(scaled[::-1])[::-1] if procedure == "hochberg" else np.maximum.accumulate(scaled)
    return adjusted[order.argsort()], int(multipliers[min(int(np.sum(adjusted <= alpha)), len(adjusted) - 1)])


@functools.cache
def _compute_shaffer_set(k: int) -> int:
    """Return Shaffer's S(k) as a bitset: the numbers of pairwise null hypotheses that can be true simultaneously."""
    bitsets = [1]
    for size in range(1, k + 1):
        bitsets.append(functools.reduce(int.__or__, (bitsets[size - j] << math.comb(j, 2) for j in range(1, size + 1))))
    return bitsets[k]


def _run_nemenyi_test(z: Floats, k: int, alpha: float) -> tuple[Floats, float]:
    """Return the adjusted p-values and the critical z, from the studentized range distribution."""
    from scipy.stats import studentized_range  # deferred: slow to import

    distribution = studentized_range(k, np.inf)
    return distribution.sf(np.abs(z) * math.sqrt(2)), distribution.isf(alpha) / math.sqrt(2)
