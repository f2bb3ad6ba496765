"""Acquisition functions. Each maps designs (m, d) to logarithmic values (m,), to be maximized."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx, log_ndtr

from surrolab.core import Floats
from surrolab.optimizers.engine.hypervolume import ExpectedHypervolumeImprovement
from surrolab.optimizers.engine.observations import compute_distances
from surrolab.optimizers.engine.output_models import OutputModelList
from surrolab.surrogates.output_model import OutputModel

type AcquisitionFunction = Callable[[Floats], Floats]
type Moments = tuple[Floats, Floats]  # means and standard deviations

# Scales a negative constraint margin under noise. The posterior variance of a noisy model stays large, so an improbable
# but large improvement would otherwise always rank first.
_INFEASIBILITY_PENALTY = 1e3
_FAILURE_EXPONENT = 6  # steepness of the success probability between a successful and a failed design
_FAILURE_WINDOW = 6  # failures among this many latest results shift that transition toward the successful designs


class LogProbabilityOfFeasibility:
    """The log probability that an evaluation succeeds and satisfies every output constraint.

    `boundary` models failure as one more constraint. Without it, the distances to the failed designs decide.
    """

    def __init__(self, models: OutputModelList, boundary: Callable[[Floats], Moments] | None = None) -> None:
        self._models, self._boundary, observations = models, boundary, models.observations
        self.constraint_count = observations.task.constraints + bool(boundary)
        is_finished = ~observations.is_pending
        unit, is_failed = observations.unit[is_finished], observations.is_failed[is_finished]
        self._failures, self._successes = unit[is_failed], unit[~is_failed]
        self._failure_weight = 1 + 0.5 * int(is_failed[-_FAILURE_WINDOW:].sum())

    def __call__(self, x: Floats) -> Floats:
        log_probability = np.zeros(len(x)) if self._boundary else self._compute_log_success(x)
        for means, stds in self.predict_margins(x):
            z = -means / stds
            log_probability += log_ndtr(np.minimum(z, _INFEASIBILITY_PENALTY * z) if self._models.noisy else z)
        return log_probability

    def predict_margins(self, x: Floats) -> Iterator[Moments]:
        """Yield the means and standard deviations (m,) of each warped constraint, which holds when at most 0."""
        task = self._models.observations.task
        for column in range(task.objectives, task.objectives + task.constraints):
            means, stds = self._models.predict_moments(x, column)
            yield means - self._models.get_warp(column)(0.0), stds
        if self._boundary:
            yield self._boundary(x)

    def _compute_log_success(self, x: Floats) -> Floats:
        """Return the log probability (m,) that the evaluations of `x` (m, d) do not fail.

        It depends on the ratio of the distances to the nearest success and the nearest failure. Having no length scale,
        it resolves both the boundary of a failure region and an isolated failure.
        """
        if not (len(self._failures) and len(self._successes)):
            return np.zeros(len(x))
        space = self._models.observations.task.space
        unit = space.to_unit(x)
        success_distance, failure_distance = (
            compute_distances(space, unit, points).min(axis=1) + 1e-12 for points in (self._successes, self._failures)
        )
        return np.asarray(-((self._failure_weight * success_distance / failure_distance) ** _FAILURE_EXPONENT))


@dataclass(frozen=True)
class LogExpectedImprovement:
    """LogEI of a single objective, weighted by the probability of feasibility.

    A positive `min_std` smooths an analytic objective. Conditioning on pending designs has no effect on such an
    objective, so their neighborhoods are penalized explicitly.
    """

    models: OutputModelList
    log_feasibility: LogProbabilityOfFeasibility
    incumbent_value: float  # on the warped scale; infinite while no design is feasible, when only feasibility counts
    std_scale: float = 1.0  # multiplies the posterior standard deviations
    min_std: float = 0.0

    def __call__(self, x: Floats) -> Floats:
        if self.incumbent_value == np.inf:
            return self.log_feasibility(x)
        means, stds = self.models.predict_moments(x, 0)
        values = compute_log_ei(
            self.incumbent_value - means, np.maximum(self.std_scale * stds, self.min_std)
        ) + self.log_feasibility(x)
        return values + self._compute_log_pending_penalty(x) if self.min_std else values

    def _compute_log_pending_penalty(self, x: Floats) -> Floats:
        """Return log(1 - correlation) (m,) between `x` (m, d) and the pending designs (Zhan et al. 2017)."""
        observations, models = self.models.observations, self.models.by_column.values()
        pending = observations.x[observations.is_pending]
        if not (len(pending) and models):
            return np.zeros(len(x))
        correlations = [
            model.processes[0].covariance.evaluate_kernel(*map(model.prior.encode_designs, (x, pending)))[0].max(axis=1)
            for model in models
            if isinstance(model, OutputModel)
        ]
        return np.asarray(np.log(1 + 1e-12 - np.min(correlations, axis=0)))


@dataclass(frozen=True)
class LogExpectedHypervolumeImprovement:
    """Log EHVI of the normalized objectives (f - ideal) / span, weighted by the probability of feasibility."""

    models: OutputModelList
    log_feasibility: LogProbabilityOfFeasibility
    ehvi: ExpectedHypervolumeImprovement
    ideal: Floats  # (k,)
    span: Floats  # (k,)
    std_scale: float  # multiplies the posterior standard deviations

    def __call__(self, x: Floats) -> Floats:
        moments = [self._approximate_normal(x, column) for column in range(len(self.ideal))]
        means, stds = np.array(moments).transpose(1, 2, 0)
        improvements = self.ehvi((means - self.ideal) / self.span, np.maximum(self.std_scale * stds / self.span, 1e-12))
        return np.log(np.maximum(improvements, 1e-300)) + self.log_feasibility(x)

    def _approximate_normal(self, x: Floats, column: int) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation (m,) of a normal approximation in the objective's original units.

        It matches the median of the warped posterior and its quantile one standard deviation below.
        """
        means, stds = self.models.predict_moments(x, column)
        medians, lower = self.models.get_warp(column).invert_values(np.array([means, means - stds]))
        return medians, medians - lower


def compute_log_ei(mean_improvements: Floats, stds: Floats) -> Floats:
    """Return log E[max(0, I)] for normal improvements I, accurately where EI underflows (Ament et al. 2023)."""
    z = mean_improvements / stds
    t = np.minimum(np.abs(z), 1e100)
    # EI = std h(z), with h(-t) = pdf(t) (1 - t Mills(t)), which tends to pdf(t) / t^2, and h(t) = t + h(-t).
    tail_factor = np.where(t < 1e4, 1 - t * np.sqrt(np.pi / 2) * erfcx(t / np.sqrt(2)), 1 / (1 + t**2))
    log_tail = np.log(tail_factor) - t**2 / 2 - np.log(2 * np.pi) / 2
    return np.asarray(np.log(stds) + np.where(z > 0, np.log(t + np.exp(log_tail) + 1e-300), log_tail))
