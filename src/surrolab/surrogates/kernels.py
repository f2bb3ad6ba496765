"""Correlation kernels over numeric and categorical inputs.

    k(a, b) = f(r) exp(-h)

r is the Euclidean distance over the numeric inputs, each divided by its length scale, and f is a radial function. h is
the Hamming distance over the categorical inputs, where a mismatch counts 1 / length scale. Without numeric inputs,
every kernel is exp(-h).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from surrolab.core import Bools, Floats, Ints, make_unknown_name_error

_MAX_EXPONENT = 200.0  # prevents subnormal correlations, which slow the linear algebra tenfold


def _compute_decay(distance: Floats) -> Floats:
    """Return exp(-distance), overwriting `distance`."""
    np.minimum(distance, _MAX_EXPONENT, out=distance)
    return np.exp(np.negative(distance, out=distance), out=distance)


def _compute_hamming_distances(a: Floats, b: Floats, weights: Floats) -> Floats:
    """Return the weighted Hamming distances (m, n) between `a` (m, d) and `b` (n, d).

    A product of one-hot matrices is ten times as fast as `cdist`.
    """
    columns, levels = find_distinct_levels(a)
    return np.asarray(((a[:, columns] == levels) * weights[columns]) @ (b[:, columns] != levels).astype(float).T)


def find_distinct_levels(x: Floats) -> tuple[Ints, Floats]:
    """Return the column index and the value of each distinct (column, level) pair in `x` (n, d)."""
    sorted_x = np.sort(x, axis=0)
    is_first = np.diff(sorted_x, axis=0, prepend=-np.inf) > 0
    return np.nonzero(is_first)[1], sorted_x[is_first]


def _evaluate_gaussian(squared_distance: Floats) -> tuple[Floats, Floats]:
    correlation = _compute_decay(np.multiply(squared_distance, 0.5, out=squared_distance))
    return correlation, correlation


def _evaluate_matern52(squared_distance: Floats) -> tuple[Floats, Floats]:
    squared_distance *= 5
    scaled_distance = np.sqrt(squared_distance)
    slope = scaled_distance + 1
    decay = _compute_decay(scaled_distance)
    slope *= decay
    squared_distance *= decay
    squared_distance *= 1 / 3
    squared_distance += slope
    slope *= 5 / 3
    return squared_distance, slope


def _evaluate_matern32(squared_distance: Floats) -> tuple[Floats, Floats]:
    scaled_distance = np.sqrt(3 * squared_distance)
    decay = _compute_decay(scaled_distance.copy())
    return (1 + scaled_distance) * decay, 3 * decay


def _evaluate_exponential(squared_distance: Floats) -> tuple[Floats, Floats]:
    distance = np.sqrt(squared_distance)
    correlation = _compute_decay(distance.copy())
    # The kernel is not differentiable at r = 0, where the slope is set to 0.
    return correlation, correlation / np.where(distance > 1e-9, distance, np.inf)


# Each radial function takes r^2, which it may overwrite, and returns the correlation k and the slope -(dk/dr) / r.
RADIAL_FUNCTIONS: dict[str, Callable[[Floats], tuple[Floats, Floats]]] = {
    "gaussian": _evaluate_gaussian,
    "matern52": _evaluate_matern52,
    "matern32": _evaluate_matern32,
    "exponential": _evaluate_exponential,
}


@dataclass(frozen=True)
class Kernel:
    """A radial function from `RADIAL_FUNCTIONS`, with one length scale per input, in that input's units."""

    family: str
    lengths: Floats  # (d,)
    categorical: Bools  # (d,)

    def __post_init__(self) -> None:
        if self.family not in RADIAL_FUNCTIONS:
            raise make_unknown_name_error("kernel", self.family, RADIAL_FUNCTIONS)

    def __call__(self, a: Floats, b: Floats) -> Floats:
        """Return the correlations (m, n) between the points `a` (m, d) and `b` (n, d)."""
        return self.evaluate_with_slopes(a, b)[0]

    def evaluate_with_slopes(self, a: Floats, b: Floats) -> tuple[Floats, Floats]:
        """Return the correlations k and the slopes s, each (m, n), where dk/da_j = -s (a_j - b_j) / lengths_j^2.

        The two results may be the same array.
        """
        if (columns := self.categorical).any():
            hamming_factor = _compute_decay(
                _compute_hamming_distances(a[:, columns], b[:, columns], 1 / self.lengths[columns])
            )
            if columns.all():
                return hamming_factor, hamming_factor
        correlation, slope = RADIAL_FUNCTIONS[self.family](
            cdist(a * self.inverse_lengths, b * self.inverse_lengths, "sqeuclidean")
        )
        return (correlation * hamming_factor, slope * hamming_factor) if columns.any() else (correlation, slope)

    @cached_property
    def inverse_lengths(self) -> Floats:
        """1 / length scale for the numeric inputs, and 0 for the categorical inputs."""
        return np.where(self.categorical, 0, 1 / self.lengths)
