"""The local model: a Gaussian process with a quadratic trend, in a learned Mahalanobis metric.

    z = (u - origin) A        y = a + b'z + c z'z + process(z)

The process has unit length scales in z. The metric M = A A' therefore defines both the Hessian of the trend and the
correlations, and a rotated, ill-conditioned valley is isotropic in z. Each fit takes Newton steps in M, warm-started
from the previous fit, on the restricted likelihood with the average information matrix as its Hessian, as
`surrogates.likelihood` does for length scales. A step S maps M to A exp(S) A', which is positive definite at any
condition number.
"""

from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Floats
from surrolab.surrogates.kernels import Kernel
from surrolab.surrogates.posterior import JITTER, Posterior, build_posterior, build_posterior_from_factor
from surrolab.surrogates.warping import Warp, fit_max_likelihood_warp

_NUGGET = 1e-12  # fixed: an estimated nugget would absorb the small differences on which final convergence depends
_ANISOTROPY_PRIOR_STD = 2.0  # of each log M_ii about their mean
_SCALE_PRIOR_STD = 6.0  # of the overall log scale of M
_DAMPING = 0.5
_MAX_STEP_EIGENVALUE = 2.0


@dataclass(frozen=True)
class QuadraticTrendGP:
    """A quadratic trend plus a Gaussian process model of its residuals, for one warped output over the unit cube."""

    warp: Warp
    posterior: Posterior
    origin: Floats  # (d,)
    metric_factor: Floats  # A, with a zero row for each fixed or categorical variable
    coefficients: Floats  # a, b, c

    def predict_moments(self, unit: Floats) -> tuple[Floats, Floats]:
        """Return the posterior means and variances (m,) at `unit` (m, d), on the warped scale."""
        means, variances = self.posterior.predict_moments(z := (unit - self.origin) @ self.metric_factor)
        return means + build_trend_matrix(z) @ self.coefficients, variances

    def condition_on_pending(self, unit: Floats) -> QuadraticTrendGP:
        """Return the model conditioned on its posterior mean at `unit` (m, d) (kriging believer)."""
        if not len(unit):
            return self
        posterior, z = self.posterior, (unit - self.origin) @ self.metric_factor
        conditioned = replace(posterior, nugget=JITTER).add_observations(z, posterior.predict(z))
        return replace(self, posterior=replace(conditioned, variance=posterior.variance))


def fit_quadratic_trend_gp(unit: Floats, y: Floats, metric_factor: Floats, *, step_count: int) -> QuadraticTrendGP:
    """Fit the model to n > k + 2 noise-free values `y`, by `step_count` Newton steps from `metric_factor` (d, k)."""
    origin, is_free = unit.mean(axis=0), metric_factor.any(axis=1)
    fit = _MetricFit((unit - origin)[:, is_free], metric_factor[is_free])
    warp = fit_max_likelihood_warp(y, fit.contrasts)
    y = warp(y)
    for _ in range(step_count):
        fit = fit.take_newton_step(y)
    coefficients, process = fit.regression @ y, fit.process
    residuals = y - build_trend_matrix(fit.z) @ coefficients
    posterior = build_posterior_from_factor(fit.z, residuals, process.kernel, process.nugget, process.inverse_cholesky)
    metric_factor = metric_factor.copy()
    metric_factor[is_free] = fit.metric_factor
    return QuadraticTrendGP(
        warp, replace(posterior, variance=fit.estimate_variance(y)), origin, metric_factor, coefficients
    )


def build_trend_matrix(z: Floats) -> Floats:
    """Return the regressors 1, z and z'z (n, k + 2) of the points `z` (n, k)."""
    regressors = np.ones((len(z), z.shape[1] + 2))
    regressors[:, 1:-1], regressors[:, -1] = z, np.einsum("ij,ij->i", z, z)
    return regressors


class _MetricFit:
    """The factorizations for the points `centered` (n, k) under one metric. They do not depend on the outputs."""

    def __init__(self, centered: Floats, metric_factor: Floats) -> None:
        self.centered, self.metric_factor, self.z = centered, metric_factor, centered @ metric_factor
        n, k = self.z.shape
        kernel = Kernel("matern52", np.ones(k), np.zeros(k, dtype=bool))
        correlations, self.slopes = kernel.evaluate_with_slopes(self.z, self.z)
        self.process: Posterior = build_posterior(self.z, np.zeros(n), kernel, _NUGGET, correlations)
        whitener, regressors = self.process.inverse_cholesky, build_trend_matrix(self.z)
        # Linear constraints and discrete levels can make the regressors collinear, so use a basis of their span.
        scales = np.abs(regressors).max(axis=0) + 1e-300
        basis, singular_values, rotation = np.linalg.svd(regressors / scales, full_matrices=False)
        is_retained = singular_values > 1e-7 * singular_values[0]
        q, r = np.linalg.qr(whitener @ basis[:, is_retained])
        projection = q.T @ whitener
        self.contrasts = whitener - q @ projection
        to_coefficients = rotation[is_retained].T / singular_values[is_retained] / scales[:, None]
        self.regression = to_coefficients @ np.linalg.solve(r, projection)
        self.degrees_of_freedom: int = n - int(is_retained.sum())
        # The LKJ prior on the correlations of M (Lewandowski, Kurowicka and Joe 2009) is strong while they outnumber n.
        self.concentration = 1 + 3 * (k * (k - 1) / 2 / n) ** 2
        log_diagonal = np.log((metric_factor**2).sum(axis=1))
        self.anisotropy, self.log_scale = log_diagonal - log_diagonal.mean(), np.log((self.z**2).sum() / n)
        prior_loss = self.concentration * (log_diagonal.sum() - 2 * np.linalg.slogdet(metric_factor)[1])
        prior_loss += (
            self.anisotropy @ self.anisotropy / _ANISOTROPY_PRIOR_STD**2 + self.log_scale**2 / _SCALE_PRIOR_STD**2
        ) / 2
        self._constant_loss = prior_loss + np.log(np.abs(r.diagonal())).sum() - np.log(whitener.diagonal()).sum()

    def estimate_variance(self, y: Floats) -> float:
        """Return the restricted maximum-likelihood estimate of the process variance for `y` (n,)."""
        residuals = self.contrasts @ y
        return float(residuals @ residuals) / self.degrees_of_freedom + 1e-40

    def compute_loss(self, y: Floats) -> float:
        """Return the negative log posterior of the metric for `y` (n,), up to a constant."""
        return float(self._constant_loss + self.degrees_of_freedom / 2 * np.log(self.estimate_variance(y)))

    def take_newton_step(self, y: Floats) -> _MetricFit:
        """Return the fit after a full Newton step or a third of one, whichever first lowers the loss; else `self`."""
        basis = _SymmetricBasis(len(self.metric_factor))
        gradient, hessian = map(
            np.add, self._differentiate_likelihood(y, basis), self._differentiate_prior(basis), strict=True
        )
        hessian.flat[:: len(hessian) + 1] += _DAMPING + 1e-12 * hessian.diagonal().max()
        eigenvalues, eigenvectors = np.linalg.eigh(basis.to_matrix(-np.linalg.solve(hessian, gradient)))
        eigenvalues /= max(1, np.abs(eigenvalues).max() / _MAX_STEP_EIGENVALUE)
        for fraction in (1, 1 / 3):
            fit = _MetricFit(self.centered, self.metric_factor @ eigenvectors * np.exp(fraction * eigenvalues / 2))
            if fit.compute_loss(y) < self.compute_loss(y):
                return fit
        return self

    def _differentiate_likelihood(self, y: Floats, basis: _SymmetricBasis) -> tuple[Floats, Floats]:
        """Return the gradient and the average information in S, which acts on the correlations and on the trend."""
        z, sigma = self.z, np.sqrt(self.estimate_variance(y))
        precision = self.contrasts.T @ self.contrasts
        alpha = self.contrasts.T @ (self.contrasts @ y) / sigma
        pair_weights = (precision - np.outer(alpha, alpha)) * self.slopes
        gradient = basis.to_vector(z.T @ (pair_weights @ z - pair_weights.sum(axis=1)[:, None] * z)) / 2
        squares, weighted = basis.compute_outer_products(z, z), self.slopes * alpha
        kernel_term = (
            basis.compute_outer_products(z, weighted @ z)
            - (squares * weighted.sum(axis=1)[:, None] + weighted @ squares) / 2
        )
        trend_term = self.regression[-1] @ y / sigma * squares
        whitened_kernel, whitened_trend = self.contrasts @ kernel_term, self.contrasts @ trend_term
        variance_term = alpha @ kernel_term
        variance_correction = np.outer(variance_term, variance_term / self.degrees_of_freedom)
        information = (
            whitened_kernel.T @ whitened_kernel - variance_correction
        ) / 2 + whitened_trend.T @ whitened_trend
        return gradient - alpha @ trend_term, information

    def _differentiate_prior(self, basis: _SymmetricBasis) -> tuple[Floats, Floats]:
        """Return the gradient of the negative log prior in S, and a positive semidefinite Hessian approximation."""
        axes = self.metric_factor / np.linalg.norm(self.metric_factor, axis=1, keepdims=True)
        jacobian = basis.compute_outer_products(axes, axes)  # of log M_ii
        scatter = self.z.T @ self.z
        scale_term = self.log_scale / _SCALE_PRIOR_STD**2 * scatter / scatter.trace() - self.concentration * np.eye(
            len(axes)
        )
        gradient = (self.concentration + self.anisotropy / _ANISOTROPY_PRIOR_STD**2) @ jacobian + basis.to_vector(
            scale_term
        )
        max_eigenvalue, centered = np.linalg.eigvalsh(axes @ axes.T)[-1], jacobian - jacobian.mean(axis=0)
        correlation_term = np.eye(len(gradient)) - jacobian.T @ jacobian / max_eigenvalue
        return gradient, self.concentration * correlation_term + centered.T @ centered / _ANISOTROPY_PRIOR_STD**2


class _SymmetricBasis:
    """Orthonormal coordinates of the symmetric matrices of shape (`dimension`, `dimension`)."""

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension
        self.rows, self.columns = np.nonzero(np.tri(dimension))
        self.weights = np.where(self.rows == self.columns, 1, np.sqrt(2))

    def to_vector(self, matrix: Floats) -> Floats:
        return np.asarray(matrix[self.rows, self.columns] * self.weights)

    def to_matrix(self, vector: Floats) -> Floats:
        matrix = np.empty((self.dimension, self.dimension))
        matrix[self.rows, self.columns] = matrix[self.columns, self.rows] = vector / self.weights
        return matrix

    def compute_outer_products(self, a: Floats, b: Floats) -> Floats:
        """Return the coordinates of (a_i b_i' + b_i a_i') / 2 for each row i of `a` and `b`."""
        products = a[:, self.rows] * b[:, self.columns] + a[:, self.columns] * b[:, self.rows]
        return np.asarray(products * (self.weights / 2))
