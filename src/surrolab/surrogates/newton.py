"""Bound-constrained damped Newton method for low-dimensional, expensive objectives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from surrolab.core import Floats


@dataclass(frozen=True)
class Iterate:
    """A point of the search, with its objective value. Subclasses add what the derivatives need."""

    parameters: Floats
    loss: float


def minimize_newton[Point: Iterate](
    iterate: Point,
    evaluate: Callable[[Floats], Point],
    compute_derivatives: Callable[[Point], tuple[Floats, Floats]],
    bounds: tuple[Floats, Floats],
    iterations: int,
    tolerance: float = 2e-3,
) -> Point:
    """Return the best iterate within `bounds` after at most `iterations` accepted steps from `iterate`.

    `compute_derivatives` returns the gradient and a positive semidefinite approximation of the Hessian. The search has
    converged when the predicted reduction of the loss, a negative log likelihood, is below `tolerance`.
    """
    radius, previous = 2.0, None
    for _ in range(iterations):
        gradient, hessian = compute_derivatives(iterate)
        if previous is not None:
            hessian = _apply_bfgs_update(hessian, iterate.parameters - previous[0], gradient - previous[1])
        previous, gain_ratio = (iterate.parameters, gradient), 0.0
        while not gain_ratio > 0:
            step = _compute_step(
                gradient, hessian, radius, bounds[0] - iterate.parameters, bounds[1] - iterate.parameters
            )
            predicted_reduction = -float(step @ (gradient + hessian @ step / 2))
            if not abs(predicted_reduction) > tolerance:
                return iterate
            trial = evaluate((iterate.parameters + step).clip(*bounds))
            gain_ratio = (iterate.loss - trial.loss) / abs(predicted_reduction)
            radius = (
                min(2 * radius, 8)
                if gain_ratio > 0.6
                else radius
                if gain_ratio > 0.2
                else min(radius, abs(step).max()) / 2
            )
        iterate = trial
    return iterate


def _apply_bfgs_update(hessian: Floats, step: Floats, gradient_change: Floats) -> Floats:
    """Return the BFGS update of `hessian`, which satisfies the secant equation for `step` and `gradient_change`."""
    predicted_change = hessian @ step
    if (observed_curvature := step @ gradient_change) <= 0 or (predicted_curvature := step @ predicted_change) <= 0:
        return hessian
    return np.asarray(
        hessian
        + gradient_change[:, None] * (gradient_change / observed_curvature)
        - predicted_change[:, None] * (predicted_change / predicted_curvature)
    )


def _compute_step(gradient: Floats, hessian: Floats, radius: float, low: Floats, high: Floats) -> Floats:
    """Return the Newton step in [`low`, `high`], damped to about `radius` in each parameter (active-set method)."""
    damped = hessian.copy()
    damped.flat[:: len(gradient) + 1] += np.abs(gradient) / radius + 1e-9 * (1 + hessian.diagonal())
    step = lapack.dgesv(damped, -gradient)[2]
    if ((low <= step) & (step <= high)).all():
        return np.asarray(step)
    is_active, step = np.where(gradient > 0, low >= 0, high <= 0), np.zeros(len(gradient))
    while True:
        system = np.where(is_active[:, None], np.eye(len(step)), damped)
        unclipped_step = lapack.dgesv(system, np.where(is_active, step, -gradient))[2]
        step = unclipped_step.clip(low, high)
        if not (is_newly_active := (step != unclipped_step) & ~is_active).any():
            return np.asarray(step)
        is_active |= is_newly_active
