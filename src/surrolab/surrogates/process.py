"""Inference under a `Prior`: the process conditioned on data, and the posterior of its hyperparameters.

C = cov(y) = L L'          W = L^-1          C_j  the derivative of C with respect to hyperparameter j
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from surrolab.core import Floats
from surrolab.surrogates.likelihood import SquaredDifferences
from surrolab.surrogates.newton import Iterate, minimize_newton
from surrolab.surrogates.posterior import JITTER, compute_inverse_cholesky, extend_inverse_cholesky
from surrolab.surrogates.prior import Covariance, Features, Prior

_MAX_DEVIATION = 14.0  # of a hyperparameter from its prior mean
_TOLERANCE = 0.03  # of Newton's method
_THINNING = 3  # steps of the Markov chain for each sample
_PENDING_NOISE_FRACTION = 0.01  # of the noise variance; with all of it, a batch would fill with replicates


@dataclass(frozen=True)
class Process:
    """The process conditioned on training rows, for fixed hyperparameters."""

    covariance: Covariance
    features: Features
    inverse_cholesky: Floats  # W
    weights: Floats  # C^-1 (y - prior mean)

    def predict_means(self, features: Features) -> Floats:
        return features.prior_mean + self.covariance(features, self.features) @ self.weights

    def predict_moments(self, features: Features) -> tuple[Floats, Floats]:
        """Return the means and the positive latent variances (m,)."""
        covariances, variances = self.covariance(features, self.features), self.covariance.compute_diagonal(features)
        means = features.prior_mean + covariances @ self.weights
        whitened = blas.dtrmm(1.0, self.inverse_cholesky, covariances.T, lower=1, overwrite_b=1)
        return means, np.maximum(variances - np.einsum("ij,ij->j", whitened, whitened), 1e-16 * variances)

    def condition_on_mean(self, features: Features) -> Process:
        """Return the process also conditioned, almost without noise, on its own mean at `features`."""
        whitened = self.inverse_cholesky @ self.covariance(self.features, features)
        covariances, noise_variance = self.covariance(features, features), self.covariance.noise_variance
        factor = _factorize(
            covariances - whitened.T @ whitened, _PENDING_NOISE_FRACTION * noise_variance, covariances[0, 0]
        )
        return Process(
            self.covariance,
            Features(*map(np.concatenate, zip(self.features, features, strict=True))),
            extend_inverse_cholesky(self.inverse_cholesky, whitened, factor),
            np.append(self.weights, np.zeros(len(factor))),
        )


@dataclass(frozen=True)
class Fit(Iterate):
    """The `process` for the hyperparameters `parameters`, whose negative log posterior density is `loss`."""

    process: Process
    correlations: Floats
    slopes: Floats


@dataclass(frozen=True)
class HyperparameterPosterior:
    """The posterior of the hyperparameters, given `y` (n,) whose noise has the additional `known_variances` (n,)."""

    prior: Prior
    features: Features
    y: Floats
    known_variances: Floats

    def __call__(self, parameters: Floats) -> Fit:
        covariance, features = self.prior.build_covariance(parameters), self.features
        correlations, slopes = covariance.evaluate_kernel(features, features)
        latent = covariance.add_trend(correlations, features, features)
        whitener = _factorize(latent, covariance.noise_variance + self.known_variances, latent[0, 0])
        whitened, deviation = whitener @ (self.y - features.prior_mean), parameters - self.prior.mean
        loss = (whitened @ whitened + deviation @ self.prior.precision @ deviation) / 2 - np.log(
            whitener.diagonal()
        ).sum()
        return Fit(
            parameters, float(loss), Process(covariance, features, whitener, whitened @ whitener), correlations, slopes
        )

    def find_mode(self, start: Floats, iterations: int = 15) -> Fit:
        """Return the local mode that Newton's method reaches from the hyperparameters `start`."""
        bounds = self.prior.mean - _MAX_DEVIATION, self.prior.mean + _MAX_DEVIATION
        return minimize_newton(
            self(start.clip(*bounds)), self, self.compute_derivatives, bounds, iterations, _TOLERANCE
        )

    def compute_derivatives(self, fit: Fit) -> tuple[Floats, Floats]:
        """Return the gradient of the loss, and the average information matrix as its Hessian: see `likelihood`."""
        prior, (inputs, regressors, _) = self.prior, self.features
        covariance, whitener, a = fit.process.covariance, fit.process.inverse_cholesky, fit.process.weights
        inverse = whitener.T @ whitener
        differences = SquaredDifferences(
            inputs, -covariance.variance / 2 * covariance.input_weights[:, None] * prior.input_map
        )
        regressor_jacobian = covariance.regressor_variances[:, None] * prior.regressor_map
        traces = differences.compute_weighted_sums(inverse * fit.slopes) @ differences.input_map  # tr(C^-1 C_j)
        traces += ((whitener @ regressors) ** 2).sum(axis=0) @ regressor_jacobian
        traces[-2:] = (
            covariance.variance * np.vdot(inverse, fit.correlations),
            covariance.noise_variance * inverse.trace(),
        )
        products = differences.compute_products(fit.slopes, a) @ differences.input_map  # C_j a
        products += regressors * (a @ regressors) @ regressor_jacobian
        products[:, -2], products[:, -1] = covariance.variance * (fit.correlations @ a), covariance.noise_variance * a
        whitened = whitener @ products
        gradient = (traces - a @ products) / 2 + prior.precision @ (fit.parameters - prior.mean)
        return gradient, whitened.T @ whitened / 2 + prior.precision

    def sample_parameters(self, mode: Fit, count: int, rng: np.random.Generator) -> list[Floats]:
        """Return `count` samples, by elliptical slice sampling about the Laplace approximation at `mode`.

        The chain runs in coordinates where that approximation is standard normal (Nishihara, Murray and Adams 2014).
        """
        transform = _factorize(self.compute_derivatives(mode)[1], 0.0, 1.0)
        point, excess_loss, samples = np.zeros(len(transform)), mode.loss, []
        for _ in range(count * _THINNING):
            start, direction, threshold = point, rng.standard_normal(len(point)), excess_loss + rng.exponential()
            angle = high = rng.uniform(0, math.tau)
            low, excess_loss = high - math.tau, math.inf
            while excess_loss > threshold:
                point = start * math.cos(angle) + direction * math.sin(angle)
                excess_loss = self(mode.parameters + point @ transform).loss - float(point @ point) / 2
                low, high = (angle, high) if angle < 0 else (low, angle)
                angle = rng.uniform(low, high)
            samples.append(mode.parameters + point @ transform)
        return samples[_THINNING - 1 :: _THINNING]


def _factorize(covariances: Floats, noise_variances: Floats | float, scale: float) -> Floats:
    """Return W, with a jitter relative to the prior variance `scale` that grows until C is positive definite."""
    jitter = JITTER * scale
    while (inverse_cholesky := compute_inverse_cholesky(covariances, noise_variances + jitter)) is None:
        jitter *= 100
    return inverse_cholesky
