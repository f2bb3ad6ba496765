"""The observation model that maps a smooth latent value f to a fitness.

    score = location(f) + scale(f) sinh(asinh(e) + skew(f))     e is standard normal, independent for each sequence
    fitness = the empirical quantile of that normal score

Measured landscapes are not Gaussian: noise dominates near the detection limit, the peaks are nearly smooth, and the
noise is left-skewed. The number of local optima depends on all three. The skew, the log scale and the log slope of the
location are piecewise linear in f. The noise has the sinh-arcsinh distribution of Jones and Pewsey.
"""

import math
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from surrolab.core import Floats
from surrolab.landscapes.field import BLOCK_SIZE, Floats32, sample_normals

_GRID_STEP = 1 / 32
_GRID = np.arange(-6, 6 + _GRID_STEP, _GRID_STEP)  # quadrature nodes for the latent value
_LOOKUP_GRID = np.arange(-9, 9 + 1 / 1024, 1 / 1024)  # uniform, so that a table lookup needs no search
_KNOTS = np.arange(-2.5, 3)
_HAT_FUNCTIONS = np.column_stack([np.interp(_GRID, _KNOTS, heights) for heights in np.eye(len(_KNOTS))])
_SPLINE_BASIS = np.column_stack([np.ones(len(_GRID)), _HAT_FUNCTIONS])  # an intercept, then an offset for each knot
_MIN_SCALE = 0.03  # about one grid step, the resolution of the quadrature

# The parameters are the location at f = 0, then the spline coefficients of the log slope, the log scale and the skew.
_ZEROS = np.zeros(len(_KNOTS))
PRIOR_MEAN = np.r_[0, -0.2, _ZEROS, -0.8, _ZEROS, 0, _ZEROS]  # Gaussian, with noise as one fifth of the variance
STEP_SCALES = np.r_[0.2, 0.4, _ZEROS + 0.6, 1, _ZEROS + 0.6, 0.4, _ZEROS + 0.3]  # per-parameter step sizes for Adam


def _build_spline_precision(intercept_std: float, increment_std: float) -> Floats:
    """Return the precision matrix of a random-walk prior on the coefficients of one spline."""
    differences = np.diff(np.eye(len(_KNOTS)), axis=0)
    knot_precision = differences.T @ differences / increment_std**2 + 1 / (len(_KNOTS) * intercept_std**2)
    return np.asarray(block_diag(1 / intercept_std**2, knot_precision))


PRIOR_PRECISION = block_diag(1, *(_build_spline_precision(*stds) for stds in [(1, 0.5), (1, 0.5), (0.5, 0.15)]))


class Link:
    """The conditional distribution of a normal score given its latent value, tabulated on the quadrature grid."""

    def __init__(self, parameters: Floats) -> None:
        log_slope, log_scale, self.skew = parameters[1:].reshape(3, -1) @ _SPLINE_BASIS.T
        self.increments = np.exp(log_slope) * _GRID_STEP
        self.location = parameters[0] + self.increments.cumsum() - self.increments[_GRID <= 0].sum()
        self.scale = np.hypot(np.exp(log_scale), _MIN_SCALE)

    def compute_scores(self, latent: Floats32, noise: Floats32) -> Floats32:
        """Return the normal scores for `latent` values and standard normal `noise`."""
        indices = _compute_lookup_positions(latent).astype(np.intp)
        location, cosh_term, sinh_term = (table.take(indices, mode="wrap") for table in self._lookup_tables)
        return np.asarray(location + cosh_term * noise + sinh_term * np.sqrt(1 + noise * noise))

    def compute_tilted_moments(self, scores: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the tilted means and variances (n,), and the log likelihood's gradient in the link's parameters.

        `means` and `variances` (n,) define the normal cavity distribution of the latent value of each of the `scores`.
        """
        grid, location, scale, skew = np.array([_GRID, self.location, self.scale, self.skew], np.float32)
        score, mean, variance = np.array([scores, means, variances.clip(_GRID_STEP**2)], np.float32)[:, :, None]
        z = (score - location) / scale
        root_z = np.sqrt(1 + z * z)
        e = z * np.cosh(skew) - root_z * np.sinh(skew)
        root_e = np.sqrt(1 + e * e)
        weights = ((grid - mean) ** 2 / variance + e * e) / -2
        weights = np.exp(np.maximum(weights - weights.max(axis=1, keepdims=True), -50)) * root_e / (root_z * scale)
        weights /= weights.sum(axis=1, keepdims=True)

        d_skew = weights * e * e * e / root_e
        d_z = -(d_skew + weights * z / root_z) / root_z
        d_location = -d_z.sum(axis=0) / self.scale
        d_log_scale = -(d_z * z + weights).sum(axis=0) * (1 - (_MIN_SCALE / self.scale) ** 2)
        d_log_slope = (d_location[::-1].cumsum()[::-1] - d_location.sum() * (_GRID <= 0)) * self.increments
        gradient = np.append(d_location.sum(), np.array([d_log_slope, d_log_scale, d_skew.sum(axis=0)]) @ _SPLINE_BASIS)
        tilted_means = weights @ _GRID
        return tilted_means, np.maximum(weights @ _GRID**2 - tilted_means**2, _GRID_STEP**2 / 4), gradient

    @cached_property
    def _lookup_tables(self) -> Floats32:
        """The location, and the coefficients in sinh(asinh(e) + skew) = e cosh(skew) + sqrt(1 + e^2) sinh(skew)."""
        curves = self.location, self.scale * np.cosh(self.skew), self.scale * np.sinh(self.skew)
        return np.array([np.interp(_LOOKUP_GRID, _GRID, curve) for curve in curves], np.float32)


class NormalScoreTransform:
    """The quantile transform between measured `values` and normal scores. Its inverse preserves ties."""

    def __init__(self, values: Floats) -> None:
        sorted_values, quantiles = np.sort(values), ndtri((np.arange(len(values)) + 0.5) / len(values))
        # Random tie-breaking makes ties look like noise rather than a trend in the sequence index.
        order = np.lexsort((np.random.default_rng(0).random(len(values)), values))
        self.scores: Floats = quantiles[order.argsort()]
        # Each tail is extrapolated linearly, with the slope over the outermost unit of score.
        low, high = np.interp([quantiles[0] + 1, quantiles[-1] - 1], quantiles, sorted_values)
        minimum, maximum = sorted_values[[0, -1]]
        self._values = np.interp(
            _LOOKUP_GRID,
            np.r_[quantiles[0] - 9, quantiles, quantiles[-1] + 9],
            np.r_[minimum - 9 * (low - minimum), sorted_values, maximum + 9 * (maximum - high)],
        )
        self._increments = np.diff(self._values, append=self._values[-1])

    def invert_scores(self, scores: Floats32) -> Floats:
        """Return the fitness values of normal `scores`, by linear interpolation in the lookup table."""
        positions = _compute_lookup_positions(scores)
        indices = (floors := np.floor(positions)).astype(np.intp)
        offsets = self._increments.take(indices, mode="wrap")  # all indices are in range, but "wrap" is fastest
        offsets *= positions - floors
        return np.asarray(self._values.take(indices, mode="wrap") + offsets)


def sample_fitness(latent: Floats32, link: Link, transform: NormalScoreTransform, rng: np.random.Generator) -> Floats:
    """Sample a fitness, with independent noise, for each of the `latent` values."""
    fitness = np.empty(len(latent))
    for start in range(0, len(latent), BLOCK_SIZE):
        block = latent[start : start + BLOCK_SIZE]
        fitness[start : start + BLOCK_SIZE] = transform.invert_scores(
            link.compute_scores(block, sample_normals(len(block), rng))
        )
    return fitness


def compute_expected_fitness(means: Floats32, variance: float, link: Link, transform: NormalScoreTransform) -> Floats:
    """Return the expected fitness of normally distributed latent values with `means` and a common `variance`."""
    quantiles = ndtri((np.arange(40) + 0.5) / 40).astype(np.float32)
    latent = _GRID.astype(np.float32)[:, None, None] + math.sqrt(variance) * quantiles[:, None]
    fitness = transform.invert_scores(link.compute_scores(latent, quantiles))
    return np.asarray(np.interp(means, _GRID, fitness.mean(axis=(1, 2))))


def _compute_lookup_positions(values: Floats32) -> Floats32:
    """Return the fractional indices of `values` in `_LOOKUP_GRID`."""
    return np.asarray((values.clip(-9, 9) + 9) * 1024)
