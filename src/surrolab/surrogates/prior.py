"""The Gaussian process prior of `OutputModel`: the features of a design, their covariance, and its hyperparameters.

    y = prior mean + trend + process + noise, for y of mean 0 and variance 1

The process has a Matérn 5/2 kernel over the *inputs*: the numeric variables, the one-hot levels and the descriptors of
the categorical variables, and the predictions of related models. The trend is linear in the *regressors*, with
independent normal coefficients. Each hyperparameter is the logarithm of an inverse squared length scale, for one group
of inputs, or of a variance.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from surrolab.core import Floats
from surrolab.problems.space import Space
from surrolab.surrogates.kernels import RADIAL_FUNCTIONS

# The normal priors (mean, std) of the log variances, which follow the length scales in a hyperparameter vector.
_TREND_PRIORS = {"linear": (-1.5, 1.5), "quadratic": (-1.5, 1.5), "radial": (-2.0, 1.5), "related": (-1.4, 1.0)}
_PROCESS_PRIOR = (-0.5, 1.5)
_NOISE_PRIOR, _EXACT_NOISE_PRIOR = (-4.0, 2.0), (-7.0, 4.0)  # an exact output may be too rugged to interpolate
# The prior medians of the inverse squared length scales, times the number of variables (Hvarfner et al. 2024).
_NUMERIC_WEIGHT, _LEVEL_WEIGHT, _DESCRIPTOR_WEIGHT, _RELATED_WEIGHT = 8.0, 2.5, 1.2, 0.5
_COMMON_STD = 2.0  # of the component that the logarithms of those weights share
_INDEPENDENT_STD = 1.5  # of their independent components with up to 10 variables; with more, sparsity is likelier
_RELATED_COEFFICIENT = 0.7  # the prior mean of the trend's slope in the standardized prediction of the related models


class Features(NamedTuple):
    """The `inputs` (m, p), the `regressors` (m, q) and the `prior_mean` (m,) of m designs."""

    inputs: Floats
    regressors: Floats
    prior_mean: Floats


@dataclass(frozen=True)
class Covariance:
    """The prior covariance for one hyperparameter vector."""

    input_weights: Floats  # (p,), inverse squared length scales
    regressor_variances: Floats  # (q,)
    variance: float  # of the process
    noise_variance: float

    def __call__(self, a: Features, b: Features) -> Floats:
        """Return the latent covariances (m, n)."""
        return self.add_trend(self.evaluate_kernel(a, b)[0], a, b)

    def evaluate_kernel(self, a: Features, b: Features) -> tuple[Floats, Floats]:
        """Return the correlations (m, n) of the process, and their slopes as in `RADIAL_FUNCTIONS`."""
        squared_distances = a.inputs @ (-2 * self.input_weights * b.inputs).T
        squared_distances += (a.inputs**2 @ self.input_weights)[:, None]
        squared_distances += b.inputs**2 @ self.input_weights
        return RADIAL_FUNCTIONS["matern52"](np.abs(squared_distances, out=squared_distances))

    def add_trend(self, correlations: Floats, a: Features, b: Features) -> Floats:
        """Return the latent covariances (m, n), given the `correlations` of the process."""
        covariances: Floats = a.regressors @ (b.regressors * self.regressor_variances).T
        covariances += self.variance * correlations
        return covariances

    def compute_diagonal(self, a: Features) -> Floats:
        return np.asarray(self.variance + a.regressors**2 @ self.regressor_variances)


class Prior:
    """The prior over `space`, extended to training `designs` (n, d) that lie outside it.

    Each of `related` maps designs to a related output, standardized: that of another campaign, or of a lower fidelity.
    The hyperparameters are normal with `mean` and `precision`. `input_map` (p, k) and `regressor_map` (q, k) assign
    each feature to one of them.
    """

    def __init__(
        self, space: Space, designs: Floats, related: Sequence[Callable[[Floats], Floats]] = (), *, exact: bool = False
    ) -> None:
        self.space, self.related, self.exact = space, related, exact
        # Scaling by the range of the bounds and the data makes the unit of a fixed variable irrelevant.
        unit = self._to_unit(np.vstack([space.lower, space.upper, designs]))
        low, high = unit.min(axis=0), unit.max(axis=0)
        is_varied = (high > low) & ((space.upper > space.lower) | (np.ptp(designs, axis=0) > 0))
        self._numeric = np.flatnonzero(is_varied & ~space.categorical)
        self._center, self._width = (low + high)[self._numeric] / 2, (high - low)[self._numeric]
        self._levels = {
            j: np.union1d(np.arange(space.upper[j] + 1), designs[:, j])
            for j in np.flatnonzero(is_varied & space.categorical).tolist()
        }
        self._descriptors = {j: _compress_descriptors(x) for j, x in space.descriptors.items() if j in self._levels}

        numeric_count, d = len(self._numeric), max(len(self._numeric) + len(self._levels), 1)
        groups = [
            *[(1, _NUMERIC_WEIGHT)] * numeric_count,
            *[(len(levels), _LEVEL_WEIGHT) for levels in self._levels.values()],
            *[(table.shape[1], _DESCRIPTOR_WEIGHT) for table in self._descriptors.values()],
            *[(1, _RELATED_WEIGHT)] * len(related),
        ]
        sizes, weights = np.reshape(groups, (-1, 2)).T
        means, stds = np.transpose(
            [*_TREND_PRIORS.values(), _PROCESS_PRIOR, _EXACT_NOISE_PRIOR if exact else _NOISE_PRIOR]
        )
        independent_std = _INDEPENDENT_STD * max(1, d / 10) ** 0.3
        self.mean = np.append(np.log(weights / d), means)
        self.precision = np.linalg.inv(
            block_diag(_COMMON_STD**2 + independent_std**2 * np.eye(len(groups)), np.diag(stds**2))
        )
        selector = np.eye(len(self.mean))
        self.input_map = selector[: len(groups)].repeat(sizes.astype(int), axis=0)
        counts = [len(self.input_map) - len(related), numeric_count, 1, len(related)]
        self.regressor_map = np.vstack([0 * selector[0], selector[len(groups) : -2].repeat(counts, axis=0)])
        # These give the constant a variance of 2, and each other part of the trend 1 over uniformly random designs.
        self._regressor_scales = np.repeat(
            [2, 12 / d, 2 / d, 180 / d, 180 / max(numeric_count, 1), 1],
            [1, numeric_count, counts[0] - numeric_count, *counts[1:]],
        )

    def encode_designs(self, x: Floats) -> Features:
        """Return the features of `x` (m, d). An inactive variable lies at the center of its features."""
        is_active = self.space.is_active(x)
        numeric = (self._to_unit(x)[:, self._numeric] - self._center) / self._width * is_active[:, self._numeric]
        related = [predict(x)[:, None] for predict in self.related]
        design_features = [
            numeric,
            *((x[:, [j]] == levels) * (math.sqrt(0.5) * is_active[:, [j]]) for j, levels in self._levels.items()),
            *(
                table.take(x[:, j].astype(int), axis=0, mode="clip") * is_active[:, [j]]
                for j, table in self._descriptors.items()
            ),
        ]
        squares = numeric**2 - 1 / 12
        return Features(
            np.hstack([*design_features, *related]),
            np.hstack([np.ones((len(x), 1)), *design_features, squares, squares.sum(axis=1, keepdims=True), *related]),
            _RELATED_COEFFICIENT * np.mean(related, axis=0)[:, 0] if related else np.zeros(len(x)),
        )

    def build_covariance(self, parameters: Floats) -> Covariance:
        return Covariance(
            np.exp(self.input_map @ parameters),
            np.exp(self.regressor_map @ parameters) * self._regressor_scales,
            *np.exp(parameters[-2:]).tolist(),
        )

    def compute_lengths(self, parameters: Floats) -> Floats:
        """Return the length scale (d,) of each numeric variable in the unit cube, and 1 for the other variables."""
        lengths = np.ones(len(self.space))
        lengths[self._numeric] = self._width * np.exp(-parameters[: len(self._numeric)] / 2)
        return lengths

    def _to_unit(self, x: Floats) -> Floats:
        """Return unit-cube coordinates, with a control at 0 on a log scale one decade below the lower bound."""
        space = self.space
        return space.to_unit(np.where(space.log & (x <= 0), space.lower / 10, x) if space.log.any() else x)


def _compress_descriptors(table: Floats) -> Floats:
    """Return the principal components of the standardized `table` (levels, k), scaled to a mean squared distance of 1.

    An additional row of zeros serves the levels that occur only in the data.
    """
    varying = table[:, np.ptp(table, axis=0) > 0]
    vectors, values, _ = np.linalg.svd((varying - varying.mean(axis=0)) / varying.std(axis=0), full_matrices=False)
    return np.pad(vectors * values * math.sqrt((len(table) - 1) / 2 / max(varying.size, 1)), [(0, 1), (0, 0)])
