"""The test functions of Zaefferer et al. (2017): simulate at m points, then interpolate."""

from dataclasses import replace

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.surrogates.posterior import Posterior, build_posterior

MAX_POINT_COUNT = 6000  # a few matrices of this order take 1 GB


def simulate_at(posterior: Posterior, points: Floats, rng: np.random.Generator, *, conditional: bool) -> Posterior:
    """Sample the process at `points` (m, d), and return the kriging interpolant with the same mean and kernel.

    A `conditional` simulation adds the training inputs to `points`, and so interpolates noise-free training data.
    """
    points, inverse_indices = np.unique(
        np.vstack([posterior.x, points]) if conditional else points, axis=0, return_inverse=True
    )
    if len(points) > MAX_POINT_COUNT:
        raise InputError(f"points: expected at most {MAX_POINT_COUNT:,}, training data included, got {len(points):,}.")
    interpolant = build_posterior(points, np.zeros(len(points)), posterior.kernel)
    # With K = L L' and W = L^-1, the sample L z has the weights K^-1 L z = W' z, so no solve is needed.
    weights = np.sqrt(posterior.variance) * rng.standard_normal(len(points)) @ interpolant.inverse_cholesky
    sample = replace(interpolant, mean=posterior.mean, variance=posterior.variance, weights=weights)
    if conditional:  # Matheron's rule
        residuals = posterior.y - rng.normal(sample.predict(posterior.x), np.sqrt(posterior.noise))
        np.add.at(weights, inverse_indices[: len(residuals)], posterior.solve(residuals))
    return replace(sample, y=sample.predict(points))
