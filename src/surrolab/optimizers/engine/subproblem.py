"""The trust-region subproblem: the best design in an ellipsoid, by sampling and sequential quadratic programming."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from surrolab.core import Bools, Floats
from surrolab.optimizers.engine.acquisition import LogExpectedImprovement
from surrolab.optimizers.engine.candidates import SearchDomain

_MAX_ITERATIONS = 10
_TOLERANCE = 1e-3  # the solver has one for both the loss and the constraints
_LOSS_SCALE, _CONSTRAINT_SCALE = 10, 1e3  # their standard deviations over the region, which set the relative tolerances
_DIFFERENCE_STEP = 2e-3  # relative to the length scale of the solver


@dataclass(frozen=True)
class TrustRegion:
    """The unit-cube points u with |(u - center) factor| <= 1 and |u - center| <= max_length."""

    center: Floats  # (d,)
    factor: Floats  # (d, k), with a zero row for each variable that keeps the center's value
    max_length: float

    def compute_norms(self, unit: Floats) -> Floats:
        """Return both norms (m, 2) of the points `unit` (m, d), relative to their limits."""
        offsets = unit - self.center
        return np.sqrt([((offsets @ self.factor) ** 2).sum(axis=1), (offsets**2).sum(axis=1) / self.max_length**2]).T

    def clip_points(self, unit: Floats) -> Floats:
        """Move the points of `unit` (m, d) that lie outside the region toward its center, onto its boundary."""
        return np.asarray(self.center + (unit - self.center) / self.compute_norms(unit).max(axis=1, initial=1)[:, None])

    def sample_points(self, rng: np.random.Generator) -> Floats:
        """Return random points (m, d), at 3% to 100% of the radius."""
        dimension = self.factor.shape[1]
        count = 40 + 10 * dimension
        ball_points = rng.standard_normal((count, dimension)) / np.sqrt(dimension) * 30 ** -rng.random((count, 1))
        return self.clip_points(self.center + ball_points @ np.linalg.pinv(self.factor))

    def minimize_loss(
        self, compute_terms: Callable[[Floats], Floats], start: Floats, is_varied: Bools, scale: float
    ) -> Floats:
        """Return a local minimizer (d,) in the region, which differs from `start` (d,) where `is_varied` (d,).

        `compute_terms` maps points (m, d) to the loss and then constraints that hold when at most 0, as (m, 1 + c).
        Each iterate calls it once, with all central differences. The first step has about `scale` times the radius.
        """
        metric, axes = (self.factor @ self.factor.T / scale**2)[is_varied][:, is_varied], np.eye(len(start))[is_varied]
        to_axes, steps = np.linalg.inv(np.linalg.cholesky(metric)), _DIFFERENCE_STEP / np.sqrt(metric.diagonal())
        stencil, count = np.vstack([0 * start, steps[:, None] * axes, -steps[:, None] * axes]), len(steps)
        bound_jacobian = np.hstack([-to_axes / steps, to_axes / steps])

        @lru_cache(maxsize=1)
        def differentiate_terms(*point: float) -> tuple[Floats, Floats]:
            unit = start + point @ to_axes @ axes
            points = (unit.clip(0, 1) + stencil).clip(0, 1)
            terms = np.hstack([compute_terms(points), self.compute_norms(points) ** 2 - 1])
            spacings = (points[1 : count + 1] - points[count + 1 :]).sum(axis=1, keepdims=True)
            jacobian = to_axes @ ((terms[1 : count + 1] - terms[count + 1 :]) / spacings)
            values = np.concatenate([terms[0], -unit[is_varied] / steps, (unit[is_varied] - 1) / steps])
            return values, np.hstack([jacobian, bound_jacobian]).T

        result = minimize(
            lambda point: differentiate_terms(*point)[0][0],
            np.zeros(count),
            jac=lambda point: differentiate_terms(*point)[1][0].copy(),
            method="SLSQP",
            constraints={
                "type": "ineq",
                "fun": lambda point: -differentiate_terms(*point)[0][1:],
                "jac": lambda point: -differentiate_terms(*point)[1][1:],
            },
            options={"maxiter": _MAX_ITERATIONS, "ftol": _TOLERANCE},
        )
        point = self.clip_points(start + np.nan_to_num(result.x[None]) @ to_axes @ axes)[0]
        return np.asarray(point.round(12))  # an active bound then holds exactly


def solve_subproblem(acquisition: LogExpectedImprovement, region: TrustRegion, domain: SearchDomain) -> Floats | None:
    """Return the design (d,) of `domain` in `region` with the best `acquisition`, or None if no sample is new.

    Sampling sets the discrete variables, and SQP refines the continuous ones. The probability of feasibility is too
    steep for that where several constraints are active. So with constraints, SQP minimizes the objective's lower
    confidence bound, subject to the constraints' upper confidence bounds.
    """
    models, space = acquisition.models, domain.observations.task.space
    samples = space.from_unit(region.sample_points(domain.rng))
    if (best := domain.select_best(acquisition, samples)) is None:
        return None

    def compute_loss(unit: Floats) -> Floats:
        return -acquisition(space.from_unit(unit))[:, None]

    def predict_bounds(x: Floats) -> Floats:
        margins = acquisition.log_feasibility.predict_margins(x)
        return np.transpose([np.subtract(*models.predict_moments(x, 0)), *(means + stds for means, stds in margins)])

    start, is_varied = space.to_unit(best), region.factor.any(axis=1) & (space.step == 0)
    if count := acquisition.log_feasibility.constraint_count:
        scales = np.array([_LOSS_SCALE] + [_CONSTRAINT_SCALE] * count) / (predict_bounds(samples).std(axis=0) + 1e-100)
        point = region.minimize_loss(
            lambda unit: scales * predict_bounds(space.from_unit(unit)) + 2 * _TOLERANCE, start, is_varied, scale=1
        )
    else:
        point = region.minimize_loss(compute_loss, start, is_varied, scale=region.compute_norms(start[None])[0, 0] / 2)
    pending = domain.observations.unit[domain.observations.is_pending]
    if (np.linalg.norm((pending - point) @ region.factor, axis=1) < _DIFFERENCE_STEP).any():
        return best  # the solver has reached a pending design again, up to its precision
    return domain.select_best(acquisition, np.array([space.from_unit(point), best]))
