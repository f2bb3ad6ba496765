"""A local model of the boundary of a failure region: a sphere or plane between successful and failed designs."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from surrolab.core import Floats, Ints
from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.engine.quadratic_trend import build_trend_matrix
from surrolab.problems.space import Space

_NEWTON_STEP_COUNT = 25


@dataclass(frozen=True)
class FailureBoundary:
    """A normal distribution of a + b'z + c z'z, which is positive where evaluations fail. z is `unit - origin`."""

    space: Space
    origin: Floats
    coefficients: Floats
    covariance: Floats

    def __call__(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the means and standard deviations (m,) at the designs `x` (m, d)."""
        regressors = build_trend_matrix(self.space.to_unit(x) - self.origin)
        variances = np.einsum("ij,ij->i", regressors @ self.covariance, regressors)
        return regressors @ self.coefficients, np.sqrt(np.maximum(variances, 1e-30))


def fit_failure_boundary(observations: Observations, rows: Ints) -> FailureBoundary | None:
    """Fit a boundary to the finished `rows`, or return None if none separates them or fewer than two have failed.

    The coefficients are the analytic center of all that separate the rows, under a standard normal prior. Aiming at
    that boundary therefore bisects the remaining uncertainty, as in a cutting-plane method.
    """
    if (is_failed := observations.is_failed[rows]).sum() < 2:
        return None
    origin = observations.unit[rows[0]]
    cuts = build_trend_matrix(observations.unit[rows] - origin) * np.where(is_failed, 1, -1)[:, None]
    # The maximum-margin solution, by least-distance programming (Lawson and Hanson 1974), is the starting point.
    matrix = np.vstack([cuts.T, np.ones(len(rows))])
    coefficients = nnls(matrix, np.eye(len(matrix))[-1], maxiter=100 * len(rows))[0] @ cuts
    if (cuts @ coefficients).min() <= 1e-16:
        return None
    coefficients *= np.sqrt(len(rows)) / np.linalg.norm(coefficients)
    for _ in range(_NEWTON_STEP_COUNT):
        scaled_cuts = cuts / (cuts @ coefficients)[:, None]
        covariance = np.linalg.pinv(scaled_cuts.T @ scaled_cuts + np.eye(len(coefficients)), hermitian=True)
        step = covariance @ (scaled_cuts.sum(axis=0) - coefficients)
        coefficients += step / (1 + np.abs(scaled_cuts @ step).max())  # damped, so that every cut stays satisfied
    return FailureBoundary(observations.task.space, origin, coefficients, covariance)
