"""Gaussian pseudo-observations in place of outliers and censored values, from leave-one-out predictions."""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import blas
from scipy.spatial.distance import cdist
from scipy.special import erfcx

from surrolab.core import Bools, Floats
from surrolab.surrogates.process import HyperparameterPosterior

_OUTLIER_THRESHOLD = 5.0  # of a studentized residual
_CLIPPED_RESIDUAL = 3.0
_ROWS_PER_OUTLIER = 10
# Only its neighbors can refute a value: an isolated extreme may be the one hit of a screen.
_MIN_NEIGHBOR_COUNT, _NEIGHBOR_DISTANCE = 2, 0.38  # in prior median length scales
_SWEEP_COUNT = 3  # of expectation propagation


def replace_observations(
    posterior: HyperparameterPosterior, parameters: Floats, censoring: Floats
) -> HyperparameterPosterior:
    """Return `posterior` with pseudo-observations for the hyperparameters `parameters` and `censoring` (n,)."""
    whitener, prior_mean = posterior(parameters).process.inverse_cholesky, posterior.features.prior_mean
    y = residuals = posterior.y - prior_mean
    if not posterior.prior.exact:
        points = posterior.features.inputs * np.exp(posterior.prior.input_map @ posterior.prior.mean / 2)
        neighbor_counts = (cdist(points, points) < _NEIGHBOR_DISTANCE).sum(axis=1) - 1
        y = _clip_outliers(whitener, y, (censoring == 0) & (neighbor_counts >= _MIN_NEIGHBOR_COUNT))
    y, variances = _propagate_expectations(whitener, y, censoring) if censoring.any() else (y, 0.0)
    return replace(posterior, y=posterior.y + (y - residuals), known_variances=posterior.known_variances + variances)


def _clip_outliers(whitener: Floats, y: Floats, is_eligible: Bools) -> Floats:
    """Return `y` (n,) with the outliers moved toward their leave-one-out means, worst first.

    Unlike a deleted row, a clipped one still attracts a search, so that its neighbors can confirm a narrow optimum.
    """
    y, inverse_stds = y.copy(), np.linalg.norm(whitener, axis=0)
    for _ in range(len(y) // _ROWS_PER_OUTLIER):
        whitened = whitener @ y
        residuals = whitened @ whitener / inverse_stds * is_eligible
        i = np.abs(residuals).argmax()
        scale = math.sqrt(max(whitened @ whitened - residuals[i] ** 2, 0) / (len(y) - 1))  # without row i
        if scale < 1e-7 or abs(residuals[i]) <= _OUTLIER_THRESHOLD * scale:  # the other rows may be constant
            break
        y[i] -= (residuals[i] - math.copysign(_CLIPPED_RESIDUAL * scale, residuals[i])) / inverse_stds[i]
    return y


def _propagate_expectations(whitener: Floats, limits: Floats, censoring: Floats) -> tuple[Floats, Floats]:
    """Return the values and additional noise variances (n,) that match the censored rows' moments (Minka 2001)."""
    rows, y, variances = np.flatnonzero(censoring), limits.copy(), np.zeros(len(limits))
    # The censored rows of C^-1 and of C^-1 y, which rank-one updates keep current.
    precision, weights = np.asfortranarray(whitener[:, rows].T @ whitener[:, rows]), (whitener @ y @ whitener)[rows]
    for j, i in list(enumerate(rows)) * _SWEEP_COUNT:
        column = precision[j].copy()
        mean, std = y[i] - weights[j] / column[j], math.sqrt(max(1 / column[j] - variances[i], 1e-12))
        bound = min(max(censoring[i] * (limits[i] - mean) / std, -30), 1000)
        hazard = math.sqrt(2 / math.pi) / erfcx(bound / math.sqrt(2))  # the mean of a normal truncated at `bound`
        value = mean + censoring[i] * std / (hazard - bound)
        variance = std**2 * (1 / min(max(hazard * (hazard - bound), 1e-3), 1) - 1)
        gain = (variance - variances[i]) / (1 + (variance - variances[i]) * column[j])
        weights += column * (value - y[i])
        weights -= gain * weights[j] * column
        precision = blas.dger(-gain, column, column, a=precision, overwrite_a=1)
        y[i], variances[i] = value, variance
    return y, variances
