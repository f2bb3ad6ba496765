"""The Gaussian process posterior for fixed hyperparameters: the immutable core of `Kriging`, without input validation.

    K  correlations among the n training points          R = K + nugget I = L L'          W = L^-1
    k  correlations of a query point with them
    y = mean + process + noise, where the process has variance `variance` and the noise `variance * nugget`

The mean and the variance are their maximum-likelihood estimates given R (Jones, Schonlau and Welch 1998).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from surrolab.core import Floats
from surrolab.surrogates.kernels import Kernel

JITTER = 1e-10  # the nugget of a noise-free model
_BLOCK_SIZE = 1 << 17  # correlations per block, so that a block fits in the CPU cache


@dataclass(frozen=True)
class Posterior:
    """A Gaussian process conditioned on data, as returned by `build_posterior` and `likelihood.fit_kriging`."""

    x: Floats  # (n, d)
    y: Floats  # (n,)
    kernel: Kernel
    nugget: float
    inverse_cholesky: Floats  # W, lower triangular
    mean: float
    variance: float
    weights: Floats  # R^-1 (y - mean)

    @property
    def noise(self) -> float:
        """The observation noise variance."""
        return self.variance * self.nugget

    @property
    def log_likelihood(self) -> float:
        return float(
            np.log(self.inverse_cholesky.diagonal()).sum()
            - len(self.y) / 2 * math.log(math.tau * math.e * self.variance)
        )

    def predict(self, x: Floats) -> Floats:
        """Return the posterior means (m,) at the points `x` (m, d)."""
        return np.concatenate([self.mean + self.kernel(block, self.x) @ self.weights for block in self._split_rows(x)])

    def predict_moments(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the means and the positive latent variances (m,) at `x` (m, d). Add `noise` for new observations."""
        means, variances = [], []
        for block in self._split_rows(x):
            k = self.kernel(block, self.x)
            means.append(self.mean + k @ self.weights)
            variances.append(
                self._compute_latent_variance(blas.dtrmm(1.0, self.inverse_cholesky, k.T, lower=1, overwrite_b=1))
            )
        return np.concatenate(means), np.concatenate(variances)

    def predict_with_gradients(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the means and latent variances (m,), then their gradients (m, d): 0 in categorical inputs."""
        k, slope = self.kernel.evaluate_with_slopes(x, self.x)
        whitened = self.inverse_cholesky @ k.T
        queries, training_points, inverse_squared_lengths = (
            x - self.x[0],
            self.x - self.x[0],
            self.kernel.inverse_lengths**2,
        )

        def compute_gradient(coefficients: Floats) -> Floats:
            return np.asarray(
                (coefficients @ training_points - coefficients.sum(axis=1, keepdims=True) * queries)
                * inverse_squared_lengths
            )

        return (
            self.mean + k @ self.weights,
            self._compute_latent_variance(whitened),
            compute_gradient(slope * self.weights),
            -2 * self.variance * compute_gradient(slope * (whitened.T @ self.inverse_cholesky)),
        )

    def predict_covariance(self, x: Floats) -> Floats:
        """Return the latent posterior covariance (m, m) of the points `x` (m, d)."""
        whitened = self.inverse_cholesky @ self.kernel(self.x, x)
        return self.variance * (self.kernel(x, x) - whitened.T @ whitened)

    def solve(self, b: Floats) -> Floats:
        """Return R^-1 b, for `b` of shape (n,) or (n, m)."""
        return self.inverse_cholesky.T @ (self.inverse_cholesky @ b)

    def leave_one_out(self) -> tuple[Floats, Floats]:
        """Return the leave-one-out means and variances (n,), with the kernel and nugget fixed (Dubrule 1983)."""
        if len(self.y) == 1:
            return self.y.copy(), np.array([self.variance])
        solved_ones = self.solve(np.ones(len(self.y)))
        precision = (
            np.einsum("ij,ij->j", self.inverse_cholesky, self.inverse_cholesky) - solved_ones**2 / solved_ones.sum()
        )
        return self.y - self.weights / precision, self.variance / precision

    def add_observations(self, x: Floats, y: Floats) -> Posterior:
        """Return the posterior also conditioned on `x` (m, d) and `y` (m,), with kernel and nugget fixed: O(m n^2)."""
        all_x, all_y = np.vstack([self.x, x]), np.append(self.y, y)
        whitened = self.inverse_cholesky @ self.kernel(self.x, x)
        schur_factor = compute_inverse_cholesky(self.kernel(x, x) - whitened.T @ whitened, self.nugget)
        if schur_factor is None:
            return build_posterior(all_x, all_y, self.kernel, self.nugget)
        inverse_cholesky = extend_inverse_cholesky(self.inverse_cholesky, whitened, schur_factor)
        return build_posterior_from_factor(all_x, all_y, self.kernel, self.nugget, inverse_cholesky)

    def _compute_latent_variance(self, whitened: Floats) -> Floats:
        return np.asarray(self.variance * np.maximum(1 - np.einsum("ij,ij->j", whitened, whitened), 1e-16))

    def _split_rows(self, x: Floats) -> list[Floats]:
        row_count = max(256, _BLOCK_SIZE // len(self.y))
        return [x[start : start + row_count] for start in range(0, max(len(x), 1), row_count)]


def build_posterior(
    x: Floats, y: Floats, kernel: Kernel, nugget: float = JITTER, correlations: Floats | None = None
) -> Posterior:
    """Return the posterior for `kernel` and `nugget`, increasing the nugget until R is numerically positive definite.

    `correlations` is K, if the caller has already computed it.
    """
    correlations = kernel(x, x) if correlations is None else correlations
    while (inverse_cholesky := compute_inverse_cholesky(correlations, nugget)) is None:
        nugget = max(10 * nugget, JITTER)
    return build_posterior_from_factor(x, y, kernel, nugget, inverse_cholesky)


def compute_inverse_cholesky(correlations: Floats, nugget: float | Floats) -> Floats | None:
    """Return W, or None if R is not positive definite. `nugget` is a scalar, or has one value per point."""
    matrix = correlations.copy()
    matrix.flat[:: len(matrix) + 1] += nugget
    factor, lapack_status = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
    return None if lapack_status else np.asarray(lapack.dtrtri(factor, lower=1, overwrite_c=1)[0])


def extend_inverse_cholesky(inverse_cholesky: Floats, whitened: Floats, schur_factor: Floats) -> Floats:
    """Return W for m more points, given W k (n, m) and the inverse Cholesky factor of their conditional covariance."""
    n, m = whitened.shape
    extended = np.zeros((n + m, n + m), order="F")
    extended[:n, :n], extended[n:, n:] = inverse_cholesky, schur_factor
    extended[n:, :n] = -schur_factor @ whitened.T @ inverse_cholesky
    return extended


def build_posterior_from_factor(
    x: Floats, y: Floats, kernel: Kernel, nugget: float, inverse_cholesky: Floats
) -> Posterior:
    """Return the posterior with the maximum-likelihood mean and variance, given the inverse Cholesky factor W."""
    # Subtracting y[0] prevents cancellation when the targets have a large offset.
    whitened_ones, whitened = inverse_cholesky.sum(axis=1), inverse_cholesky @ (y - y[0])
    mean_offset = whitened_ones @ whitened / (whitened_ones @ whitened_ones)
    whitened -= mean_offset * whitened_ones
    variance = float(whitened @ whitened) / len(y) or (1e-16 * (abs(y[0]) or 1)) ** 2  # positive even if y is constant
    return Posterior(
        x, y, kernel, nugget, inverse_cholesky, float(y[0] + mean_offset), variance, whitened @ inverse_cholesky
    )
