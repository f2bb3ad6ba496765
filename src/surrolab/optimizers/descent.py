"""Vectorized multistart minimization of a cheap function over the unit cube.

The overhead of a call dominates the cost of a point, so each iteration makes two calls for all starts together: one
for the finite differences of a quadratic model, and one for the Newton steps under a range of damping factors.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from surrolab.core import Floats

_DIFFERENCE_STEP = 1e-3
_RADII = np.array([100, 1, 0.4, 0.15, 0.05, 0.015, 0.004, 0.001])[:, None, None]  # maximum lengths of the damped steps
_STEP_TOLERANCE = 5e-4  # a start has converged after a shorter step
_MAX_ITERATIONS = 12


def find_local_minima(function: Callable[[Floats], Floats], starts: Floats) -> Floats:
    """Return the local minimizers (k, d) of `function`, (m, d) -> (m,), that descent reaches from `starts` (k, d)."""
    dimension = starts.shape[1]
    offsets, difference_operator = _build_stencil(dimension)
    iterates, active_rows = starts.copy(), np.arange(len(starts))
    for _ in range(_MAX_ITERATIONS):
        x = iterates[active_rows]
        stencil_values = function((x[:, None] + offsets).reshape(-1, dimension)).reshape(len(x), -1)
        gradient, hessian = np.hsplit((stencil_values - stencil_values[:, :1]) @ difference_operator, [dimension])
        trials = _compute_trial_points(x, gradient, hessian.reshape(-1, dimension, dimension))
        values = function(trials.reshape(-1, dimension)).reshape(len(_RADII), -1)
        best = values.argmin(axis=0), np.arange(len(x))
        iterates[active_rows] = np.where((values[best] < stencil_values[:, 0])[:, None], trials[best], x)
        if not len(active_rows := active_rows[np.abs(iterates[active_rows] - x).max(axis=1) > _STEP_TOLERANCE]):
            break
    return iterates


def _compute_trial_points(x: Floats, gradient: Floats, hessian: Floats) -> Floats:
    """Return the Levenberg-Marquardt trial points (radii, k, d) from `x` (k, d). Variables at active bounds stay."""
    is_free = x != (gradient < 0)
    curvatures, axes = np.linalg.eigh(hessian * (is_free[:, None] & is_free[:, :, None]))
    slopes = ((gradient * is_free)[:, None] @ axes)[:, 0]
    damping = np.sqrt((slopes * slopes).sum(axis=1, keepdims=True)) / _RADII + 1e-300
    steps = axes @ (slopes / (np.abs(curvatures) + damping))[..., None]
    return np.asarray((x - steps[..., 0] * is_free).clip(0, 1))


@functools.cache
def _build_stencil(d: int) -> tuple[Floats, Floats]:
    """Return offsets (p, d), the first being 0, and the map (p, d + d^2) from differences to gradient and Hessian."""
    axes = np.eye(d)
    offsets = np.array([np.zeros(d), *axes, *-axes, *(a + b for a, b in itertools.combinations(axes, 2))])
    squares = (offsets[:, :, None] * offsets[:, None] / 2).reshape(len(offsets), -1)
    operator = np.linalg.pinv(np.hstack([offsets, squares])).T
    return _DIFFERENCE_STEP * offsets, operator / np.repeat([_DIFFERENCE_STEP, _DIFFERENCE_STEP**2], [d, d * d])
