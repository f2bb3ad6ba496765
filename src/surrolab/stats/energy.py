"""Székely and Rizzo's multivariate two-sample energy test.

With D the pooled distance matrix, and w = 1/n1 on the first sample and -1/n2 on the second, the statistic is -n1 n2 /
(n1 + n2) w'Dw, so a batch of permutations costs one triangular matrix product.
"""

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dtrmm
from scipy.spatial.distance import cdist

from surrolab.core import Bools, Floats, InputError, create_rng

MAX_POINT_COUNT = 10_000  # the distance matrix then takes 800 MB
BATCH_ELEMENT_COUNT = 2**20  # elements of the split matrix per matrix product


@dataclass(frozen=True)
class EnergyTestResult:
    statistic: float
    p_value: float


def energy_test(x: ArrayLike, y: ArrayLike, *, permutations: int = 999, seed: int = 0) -> EnergyTestResult:
    """Test whether `x` and `y`, independent points of shape (points, dimensions), have the same distribution."""
    x, y = (np.c_[np.asarray(sample, float)] for sample in (x, y))
    if x.shape[1] != y.shape[1] or not all(sample.size and np.isfinite(sample).all() for sample in (x, y)):
        raise InputError(
            f"x and y must be non-empty arrays of finite points of equal dimension, got shapes {x.shape} and {y.shape}."
        )
    if len(x) + len(y) > MAX_POINT_COUNT:
        raise InputError(f"x and y may have at most {MAX_POINT_COUNT:,} points in total, got {len(x) + len(y):,}.")
    pooled = np.vstack([x, y])
    order = np.lexsort(pooled.T)
    return run_permutation_test(cdist(pooled[order], pooled[order]), order < len(x), permutations, seed)


def run_permutation_test(distances: Floats, is_first: Bools, permutation_count: int, seed: int) -> EnergyTestResult:
    """Run the energy test on the symmetric matrix `distances`, where `is_first` marks the first sample.

    The p-value is exact if there are at most `permutation_count` + 1 splits, and a Monte Carlo estimate otherwise.
    """
    if permutation_count < 1:
        raise InputError(f"permutations must be at least 1, got {permutation_count}.")
    pooled_size = len(is_first)
    is_first = is_first if 2 * is_first.sum() <= pooled_size else ~is_first
    sample_size = int(is_first.sum())
    observed = _compute_statistics(distances, is_first[None], sample_size)[0]
    threshold = observed - 1e-10 * sample_size * distances.max()  # tolerance for ties with `observed`
    if math.comb(pooled_size, sample_size) <= permutation_count + 1:
        return EnergyTestResult(
            float(observed),
            float(
                np.mean(
                    _compute_statistics(distances, _enumerate_splits(pooled_size, sample_size), sample_size)
                    >= threshold
                )
            ),
        )
    batch_size, exceedance_count = max(1, BATCH_ELEMENT_COUNT // pooled_size), 1
    for start in range(0, permutation_count, batch_size):
        splits = _sample_splits(pooled_size, sample_size, min(batch_size, permutation_count - start), seed, start)
        exceedance_count += int(np.sum(_compute_statistics(distances, splits, sample_size) >= threshold))
    return EnergyTestResult(float(observed), exceedance_count / (permutation_count + 1))


def compute_min_p_value(n1: int, n2: int, permutation_count: int) -> float:
    return max((1 + (n1 == n2)) / math.comb(n1 + n2, n1), 1 / (permutation_count + 1))


def _compute_statistics(distances: Floats, splits: Bools, sample_size: int) -> Floats:
    pooled_size = len(distances)
    weights = (splits - sample_size / pooled_size).T  # w times n1 n2 / (n1 + n2)
    triangle = np.einsum("ij,ij->j", dtrmm(1.0, distances.T, weights), weights)
    diagonal = np.einsum("i,ij,ij->j", distances.diagonal(), weights, weights) if distances.diagonal().any() else 0
    return np.asarray((diagonal - 2 * triangle) * pooled_size / (sample_size * (pooled_size - sample_size)))


@functools.lru_cache(16)
def _enumerate_splits(pooled_size: int, sample_size: int) -> Bools:
    indices = np.array(list(itertools.combinations(range(pooled_size), sample_size)))
    splits = np.zeros((len(indices), pooled_size), bool)
    np.put_along_axis(splits, indices, True, axis=1)
    return splits


def _sample_splits(pooled_size: int, sample_size: int, split_count: int, seed: int, start: int) -> Bools:
    """Return random splits as masks of the smallest random keys, which is three times faster than shuffling."""
    keys = create_rng(seed, "energy", pooled_size, sample_size, start).random((split_count, pooled_size))
    return np.asarray(keys < np.partition(keys, sample_size, axis=1)[:, [sample_size]])
