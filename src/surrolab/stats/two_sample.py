"""Vectorized two-sided Kolmogorov-Smirnov (KS) and Anderson-Darling (AD) two-sample tests.

Both are rank tests, so they take dense ranks, one pair of samples per row: x has shape (pairs, n1), y (pairs, n2). The
cumulative count of x's elements along the sorted pooled sample is a path on an n1 by n2 lattice.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from surrolab.core import Bools, Floats, Ints

type DenseRanks = NDArray[np.int32]
type TwoSampleTest = Callable[[DenseRanks, DenseRanks], Floats]

MAX_EXACT_KS_SAMPLE_SIZE = 500
MAX_EXACT_AD_SPLIT_COUNT = 200_000  # covers n1 = n2 = 10


def compute_dense_ranks(values: Floats) -> DenseRanks:
    """Return zero-based dense ranks along the last axis: equal values receive equal integers."""
    order = values.argsort()
    sorted_values = np.take_along_axis(values, order, -1)
    dense_ranks = np.zeros(values.shape, np.int32)
    np.put_along_axis(dense_ranks, order[..., 1:], (sorted_values[..., 1:] != sorted_values[..., :-1]).cumsum(-1), -1)
    return dense_ranks


def _pool_samples(x: DenseRanks, y: DenseRanks) -> tuple[DenseRanks, Bools]:
    """Sort each pooled sample. Return per position 1 for an element of x, and whether a block of ties ends there."""
    keys = np.concatenate([2 * x + 1, 2 * y], axis=1)
    keys.sort()
    is_block_end = np.ones(keys.shape, bool)
    np.greater(keys[:, 1:] ^ keys[:, :-1], 1, out=is_block_end[:, :-1])
    return keys & 1, is_block_end


def _find_tie_blocks(is_x: DenseRanks, is_block_end: Bools) -> tuple[Ints, Ints, Ints]:
    """Return the flat start index, the length and the count of x's elements of each block of tied values."""
    stops = np.flatnonzero(is_block_end) + 1
    lengths = np.diff(stops, prepend=0)
    return stops - lengths, lengths, np.diff(is_x.cumsum()[stops - 1], prepend=0)


def compute_ks_p_values(x: DenseRanks, y: DenseRanks) -> Floats:
    """Return the KS p-value of each pair, shape (pairs,).

    The statistic is evaluated between blocks of ties, which makes the tie-free null distribution conservative.
    """
    n1, n2 = x.shape[1], y.shape[1]
    is_x, is_block_end = _pool_samples(x, y)
    statistics = (np.abs(is_x.cumsum(axis=1) * (n1 + n2) - n1 * np.arange(1, n1 + n2 + 1)) * is_block_end).max(axis=1)
    if max(n1, n2) > MAX_EXACT_KS_SAMPLE_SIZE:
        from scipy.special import kolmogorov

        return np.asarray(kolmogorov(statistics / math.sqrt(n1 * n2 * (n1 + n2))))
    unique_statistics, inverse = np.unique(statistics, return_inverse=True)
    cache = _get_ks_sf_cache(*(sizes := sorted((n1, n2))))
    if uncached := [statistic for statistic in unique_statistics.tolist() if statistic not in cache]:
        cache.update(zip(uncached, _compute_exact_ks_sf(sizes[0], sizes[1], np.array(uncached)), strict=True))
    return np.asarray(np.array([cache[statistic] for statistic in unique_statistics.tolist()])[inverse])


@functools.lru_cache(256)
def _get_ks_sf_cache(n1: int, n2: int) -> dict[int, float]:
    """Return the mutable cache from KS statistic to p-value for these sample sizes."""
    return {}


def _compute_exact_ks_sf(n1: int, n2: int, statistics: Ints) -> Floats:
    """Return the null probability that a lattice path reaches each of the scaled KS `statistics`, D n1 n2.

    Summing the absorbed probability mass, rather than taking a complement, keeps small p-values accurate.
    """
    x_counts = np.arange(n1 + 1)
    interior_mass, absorbed_mass = np.zeros((len(statistics), n1 + 1)), np.zeros(len(statistics))
    interior_mass[:, 0] = 1
    for step in range(n1 + n2):
        step_mass = interior_mass * ((n1 - x_counts) / (n1 + n2 - step))
        interior_mass -= step_mass
        interior_mass[:, 1:] += step_mass[:, :-1]
        exit_mass = interior_mass * (np.abs(x_counts * (n1 + n2) - n1 * (step + 1)) >= statistics[:, None])
        absorbed_mass += exit_mass.sum(axis=1)
        interior_mass -= exit_mass
    return np.minimum(absorbed_mass, 1)


def compute_ad_p_values(x: DenseRanks, y: DenseRanks) -> Floats:
    """Return the p-value of Scholz and Stephens's midrank AD statistic for each pair, shape (pairs,).

    The lattice path is interpolated linearly through each block of ties. It is then the average over all tie-breaking
    orders, which makes the tie-free null distribution conservative.
    """
    n1, n2 = x.shape[1], y.shape[1]
    is_x, is_block_end = _pool_samples(x, y)
    increments, has_ties = is_x.astype(float), ~is_block_end.all(axis=1)
    if has_ties.any():
        _, lengths, x_counts = _find_tie_blocks(is_x[has_ties], is_block_end[has_ties])
        increments[has_ties] = np.repeat(x_counts / lengths, lengths).reshape(-1, n1 + n2)
    expected_counts, weights = _compute_ad_weights(n1, n2)
    path = increments.cumsum(axis=1)
    increments *= 0.5
    increments += expected_counts
    path -= increments  # in place, because allocating arrays of this size costs more than the arithmetic
    statistics = np.square(path, out=path) @ weights
    if min(n1, n2) > 10 or math.comb(n1 + n2, n1) > MAX_EXACT_AD_SPLIT_COUNT:
        return _compute_asymptotic_ad_p_values(statistics, n1, n2)
    null_statistics = _enumerate_ad_statistics(min(n1, n2), max(n1, n2))
    return np.asarray(1 - np.searchsorted(null_statistics, statistics - 1e-9) / len(null_statistics))


def compute_dsctool_ad_p_values(x: DenseRanks, y: DenseRanks) -> Floats:
    """Return asymptotic p-values of the midrank AD statistic, as DSCTool does. Heavy ties inflate the type I error."""
    n1, n2 = x.shape[1], y.shape[1]
    pooled_size = n1 + n2
    is_x, is_block_end = _pool_samples(x, y)
    starts, lengths, x_counts = _find_tie_blocks(is_x, is_block_end)
    rows, block_offsets = np.divmod(starts, pooled_size)
    pooled_midranks, x_midranks = block_offsets + lengths / 2, x_counts.cumsum() - rows * n1 - x_counts / 2
    variances = np.where(
        lengths == pooled_size, 1, pooled_midranks * (pooled_size - pooled_midranks) - pooled_size * lengths / 4
    )
    sums = np.bincount(rows, lengths * (pooled_size * x_midranks - n1 * pooled_midranks) ** 2 / variances)
    return (
        _compute_asymptotic_ad_p_values(sums * (pooled_size - 1) / (pooled_size * n1 * n2), n1, n2)
        if pooled_size > 3
        else np.ones(len(x))
    )


def _compute_ad_weights(n1: int, n2: int) -> tuple[Floats, Floats]:
    """Return, per pooled position, the expected count of x's elements and the weight of its squared deviation."""
    pooled_size = n1 + n2
    midranks = np.arange(pooled_size) + 0.5
    return n1 * midranks / pooled_size, (pooled_size - 1) * pooled_size / (n1 * n2) / (
        midranks * (pooled_size - midranks) - pooled_size / 4
    )


@functools.lru_cache(64)
def _enumerate_ad_statistics(n1: int, n2: int) -> Floats:
    """Return the exact null distribution: the sorted AD statistics of all lattice paths."""
    sums, x_counts = np.zeros(1), np.zeros(1, int)
    if n1 == 1:  # closed form, because the recursion below would take quadratic time
        expected_counts, weights = _compute_ad_weights(n1, n2)
        before, at, after = (weights * (height - expected_counts) ** 2 for height in (0, 0.5, 1))
        return np.sort(before.cumsum() - before + at + after.sum() - after.cumsum())
    for step, (expected_count, weight) in enumerate(zip(*_compute_ad_weights(n1, n2), strict=True)):
        can_add_x, can_add_y = x_counts < n1, step - x_counts < n2
        sums = (
            np.r_[sums[can_add_x], sums[can_add_y]]
            + weight * (np.r_[x_counts[can_add_x] + 0.5, x_counts[can_add_y]] - expected_count) ** 2
        )
        x_counts = np.r_[x_counts[can_add_x] + 1, x_counts[can_add_y]]
    return np.sort(sums)


def _compute_asymptotic_ad_p_values(statistics: Floats, n1: int, n2: int) -> Floats:
    """Return asymptotic p-values, standardizing by the finite-sample variance (Scholz and Stephens 1987, eq. 4)."""
    pooled_size, reciprocal_sum = n1 + n2, 1 / n1 + 1 / n2
    harmonic = np.cumsum(1 / np.arange(1, pooled_size))
    h = harmonic[-1]
    g = np.sum((h - harmonic[:-1]) / (pooled_size - np.arange(1, pooled_size - 1)))
    a = 4 * g - 6 + (10 - 6 * g) * reciprocal_sum
    b = 12 * g + 8 * h - 22 + (2 * g - 14 * h - 4) * reciprocal_sum
    c = 36 * h + 4 + (2 * h - 6) * reciprocal_sum
    variance = np.polyval([a, b, c, 24], pooled_size) / ((pooled_size - 1) * (pooled_size - 2) * (pooled_size - 3))
    return compute_asymptotic_ad_sf(1 + (statistics - 1) * math.sqrt(2 * (math.pi**2 - 9) / 3 / variance))


def compute_asymptotic_ad_sf(z: Floats) -> Floats:
    """Return the survival function of the asymptotic AD distribution at `z`, to five significant digits."""
    grid, shifted_log_sf = _tabulate_ad_sf()
    clipped = np.maximum(z, grid[0])
    return np.where(
        z > grid[0], np.minimum(np.exp(np.interp(np.log(clipped), np.log(grid), shifted_log_sf) - clipped), 1), 1
    )


@functools.cache
def _tabulate_ad_sf() -> tuple[Floats, Floats]:
    """Return a grid of z and log(sf(z)) + z, by Smirnov's series. Chebyshev nodes remove the endpoint singularities."""
    grid, angles = np.geomspace(0.04, 700, 1500), (np.arange(96) + 0.5) * np.pi / 96
    series_sum = np.zeros(len(grid))
    for j in range(1, 21):
        y = 4 * j * j - 2 * j * np.cos(angles)
        weights = 2 * j * np.sin(angles) / 96 * np.sqrt(np.pi / y / np.abs(np.cos(np.pi * np.sqrt(1 + 4 * y) / 2)))
        is_significant = grid * (y[0] / 2 - 1) < 40
        series_sum[is_significant] -= (-1) ** j * np.exp(-np.outer(grid[is_significant], y / 2 - 1)) @ weights
    return grid, np.log(series_sum)


@functools.lru_cache(4096)
def compute_min_p_value(test: TwoSampleTest, n1: int, n2: int) -> float:
    """Return the smallest attainable p-value of `test`: that of two completely separated samples."""
    dense_ranks = np.arange(n1 + n2, dtype=np.int32)[None]
    return float(test(dense_ranks[:, :n1], dense_ranks[:, n1:])[0])
