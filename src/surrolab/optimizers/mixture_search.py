"""Müller's optimizer: select a mixture of surrogates by evidence theory, evaluate its minimizer, and repeat."""

from collections.abc import Callable, Sequence

import numpy as np

from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.evidence.rules import RULES
from surrolab.optimizers.descent import find_local_minima
from surrolab.optimizers.engine.base import ModelBasedOptimizer
from surrolab.optimizers.engine.observations import compute_distances
from surrolab.problems.problem import Task
from surrolab.surrogates.likelihood import fit_kriging
from surrolab.surrogates.mixture import MODELS, Blend, check_models, fit_members, select_mixture
from surrolab.surrogates.posterior import Posterior

FORMS = ("mixture", "single", "hybrid")
MAX_VARIABLE_COUNT = 50
MAX_STALLED_STEPS = 30  # after this many consecutive evaluations without progress, "hybrid" switches to single models
_PROGRESS_TOLERANCE = 1e-3  # relative to the magnitude of the best value
_MIN_DISTANCE = 1e-3  # in the unit cube: a minimizer this close to an observed design is a duplicate
_RANDOM_START_COUNT = 3
_REFIT_GROWTH = 1.15  # kriging's length scales are estimated again when the data have grown by this factor


class MixtureSearch(ModelBasedOptimizer):
    """The algorithm of Müller's poster, for one objective without output constraints.

    `form` sets the candidates: any "mixture" of `models`, a "single" model, or mixtures until the search stalls and
    single models afterward ("hybrid"). `cap` clips the values at their median before fitting. `watch` is called with
    each step's `Blend`, whose inputs are unit-cube coordinates.
    """

    max_unscaled_dimension = np.inf

    def __init__(
        self,
        task: Task,
        rng: np.random.Generator,
        *,
        rule: str = "dempster",
        form: str = "mixture",
        models: Sequence[str] = MODELS,
        cap: bool = False,
        watch: Callable[[Blend], object] | None = None,
    ) -> None:
        if (task.objectives, task.constraints) != (1, 0) or len(task.space) > MAX_VARIABLE_COUNT:
            raise InputError(
                f"Method 'mixture' expects one objective, no constraints and at most {MAX_VARIABLE_COUNT} variables, "
                f"got objectives={task.objectives}, constraints={task.constraints} and {len(task.space)} variables."
            )
        if rule not in RULES:
            raise make_unknown_name_error("rule", rule, RULES)
        if form not in FORMS:
            raise make_unknown_name_error("form", form, FORMS)
        super().__init__(task, rng, noisy=False)
        self.rule, self.form, self.models, self.cap, self.watch = rule, form, check_models(models), cap, watch
        self._surrogate: Blend | None = None
        self._posterior: Posterior | None = None
        self._count_at_estimate = 0  # the row count at the last estimate of kriging's length scales

    def count_initial_designs(self) -> int:
        return int((self.task.space.upper > self.task.space.lower).sum()) + 2

    def propose_design(self) -> Floats | None:
        """Return the first new local minimizer of the surrogate, or a space-filling design if all are duplicates."""
        observations, space = self.observations, self.task.space
        if self._surrogate is None or len(self._surrogate.cv_predictions) != observations.result_count:
            self._surrogate = self._select_surrogate()
        predict = self._surrogate.predict
        random_points = self.rng.random((20 * len(space) + _RANDOM_START_COUNT, len(space)))
        candidates = np.vstack([random_points, observations.unit.clip(0, 1)])
        starts = candidates[[predict(candidates).argmin(), *range(_RANDOM_START_COUNT)]]
        minima = space.from_unit(find_local_minima(predict, starts))
        if space.is_constrained or space.step.any():  # the nearest valid design need not be the best valid one
            best = self.domain.maximize_acquisition(lambda x: -predict(space.to_unit(x)), minima)
            minima = minima if best is None else np.vstack([best, minima])
        is_distinct = compute_distances(space, space.to_unit(minima), observations.unit).min(axis=1) > _MIN_DISTANCE
        minima = self.domain.filter_designs(minima[is_distinct])
        return np.asarray(minima[0]) if len(minima) else self.propose_space_filling()

    def _select_surrogate(self) -> Blend:
        """Fit and cross-validate the models, with failures imputed by the worst value, and select a blend."""
        is_finished = ~self.observations.is_pending
        x, y = self.observations.unit[is_finished], self.observations.values[is_finished, 0]
        y = np.fmin(y, np.fmax.reduce(y))
        mix = self.form == "mixture" or (self.form == "hybrid" and not _has_stalled(y))
        if self.cap and (median := np.median(y)) > y.min():
            y = np.minimum(y, median)
        surrogate = select_mixture(fit_members(x, y, self.models, self._fit_kriging), y, rule=self.rule, mix=mix)
        if self.watch:
            self.watch(surrogate)
        return surrogate

    def _fit_kriging(self, x: Floats, y: Floats) -> Posterior:
        """Fit an interpolator with a Gaussian kernel, as in Müller's toolbox."""
        if self._posterior and len(y) < _REFIT_GROWTH * self._count_at_estimate:
            return fit_kriging(x, y, start=self._posterior, iterations=0)
        self._posterior, self._count_at_estimate = fit_kriging(x, y, kernel="gaussian", noise=False), len(y)
        return self._posterior


def _has_stalled(y: Floats) -> bool:
    """Return whether `y` (n,) contains `MAX_STALLED_STEPS` consecutive values without progress."""
    best = np.minimum.accumulate(y)
    improving_steps = np.flatnonzero(y[1:] < best[:-1] - _PROGRESS_TOLERANCE * np.abs(best[:-1]))
    return bool(np.diff([-1, *improving_steps, len(y) - 1]).max() > MAX_STALLED_STEPS)
