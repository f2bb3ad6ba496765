"""Maximization of an acquisition function over the designs that a batch may still contain."""

import numpy as np
from scipy.optimize import minimize

from surrolab.core import Bools, Floats
from surrolab.optimizers.engine.acquisition import AcquisitionFunction
from surrolab.optimizers.engine.observations import Observations
from surrolab.problems.space import Space

_MAX_EXHAUSTIVE_SIZE = 10_000  # a space up to this size is always enumerated
_MAX_FALLBACK_SIZE = 200_000  # a space up to this size is enumerated when no sampled candidate is new
_SHORTLIST_SIZE = 500
_SAMPLE_COUNT, _ELITE_COUNT = 100, 5
_REFINEMENT_STEPS = (0.1, 0.03, 0.01)  # in unit-cube coordinates
_GRADIENT_STEP, _DIFFERENCE_STEP = 0.1, 1e-3  # the first in unit-cube coordinates, the second relative to it
_MAX_GRADIENT_ITERATIONS = 6  # fewer in few variables, where sampling is precise


class SearchDomain:
    """The valid, new designs of one batch. Once it has a design, they also have that design's shared values."""

    def __init__(self, observations: Observations, rng: np.random.Generator) -> None:
        self.observations, self.rng = observations, rng
        self._space = observations.task.space  # with the shared variables fixed
        self._is_fixed = np.zeros(len(self._space), dtype=bool)
        self._fixed_values = np.zeros(len(self._space))
        self._shortlist: Floats | None = None

    def fix_shared_variables(self, x: Floats) -> None:
        """Restrict the domain to the values that the design `x` (d,) has for its active shared variables."""
        space = self.observations.task.space
        if (is_added := space.shared & space.is_active(x) & ~self._is_fixed).any():
            values = space.decode(x)
            self._space = self._space.fix({name: values[name] for name in np.compress(is_added, space.names).tolist()})
            self._is_fixed, self._fixed_values = self._is_fixed | is_added, np.where(is_added, x, self._fixed_values)
            self._shortlist = None

    def filter_designs(self, x: Floats) -> Floats:
        """Return the rows of `x` (m, d), valid designs of the task's space, that belong to the domain."""
        if self._is_fixed.any():
            is_different = (x != self._fixed_values) & self._is_fixed & self.observations.task.space.is_active(x)
            x = x[~is_different.any(axis=1)]
        return x[self.observations.is_new(x)]

    def sample_designs(self, count: int) -> Floats:
        """Return at most `count` random designs (m, d)."""
        return self.filter_designs(self._restore_shared(self._space.sample(count, self.rng)))

    def select_best(self, acquisition: AcquisitionFunction, candidates: Floats) -> Floats | None:
        """Return the row of `candidates` (m, d) in the domain that maximizes `acquisition`, or None without one."""
        candidates = self.filter_designs(candidates)
        return np.asarray(candidates[acquisition(candidates).argmax()]) if len(candidates) else None

    def maximize_acquisition(self, acquisition: AcquisitionFunction, centers: Floats) -> Floats | None:
        """Return the design (d,) that maximizes `acquisition`, or None if the domain is empty.

        Unless the space is enumerated, the candidates are random designs and perturbations of `centers` (k, d). The
        best are then refined by local sampling with decreasing step sizes, and the best of those by L-BFGS-B.
        """
        if self._space.size <= _MAX_EXHAUSTIVE_SIZE or self._space.candidates is not None:
            return self._search_exhaustively(acquisition)
        candidates = np.vstack([self.sample_designs(_SAMPLE_COUNT), self._sample_near(centers, 3 * _SAMPLE_COUNT, 1)])
        if not len(candidates):
            if self._space.size <= _MAX_FALLBACK_SIZE:
                return self._search_exhaustively(acquisition)
            return self.select_best(acquisition, self.sample_designs(100 * _SAMPLE_COUNT))
        values = acquisition(candidates)
        for step in _REFINEMENT_STEPS:
            elite = np.argsort(-values, kind="stable")[:_ELITE_COUNT]
            if len(neighbors := self._sample_near(candidates[elite], _SAMPLE_COUNT, step)):
                candidates = np.vstack([candidates[elite], neighbors])
                values = np.append(values[elite], acquisition(neighbors))
        return self._ascend_gradient(acquisition, candidates[values.argmax()])

    def _ascend_gradient(self, acquisition: AcquisitionFunction, x: Floats) -> Floats:
        """Return the design `x` (d,) with its continuous variables improved, by finite differences of valid designs."""
        space, start = self._space, self._space.to_unit(x)
        if not len(axes := np.eye(len(x))[is_continuous(space)]):
            return x

        def map_to_designs(steps: Floats) -> Floats:
            return self._restore_shared(space.from_unit(start + _GRADIENT_STEP * steps @ axes))

        def compute_loss_and_gradient(step: Floats) -> tuple[float, Floats]:
            offsets = np.where(step > bounds.mean(axis=1), -_DIFFERENCE_STEP, _DIFFERENCE_STEP)  # away from the bound
            losses = -acquisition(map_to_designs(np.vstack([step, step + np.diag(offsets)])))
            return losses[0], (losses[1:] - losses[0]) / offsets

        bounds = (np.array([0, 1]) - (axes @ start)[:, None]) / _GRADIENT_STEP
        options = {"maxiter": min(1 + len(axes) // 3, _MAX_GRADIENT_ITERATIONS), "maxls": 4}
        step = minimize(compute_loss_and_gradient, np.zeros(len(axes)), jac=True, bounds=bounds, options=options).x
        return next(iter(self.filter_designs(map_to_designs(np.nan_to_num(step[None])))), x)

    def _search_exhaustively(self, acquisition: AcquisitionFunction) -> Floats | None:
        """Score every design once, and only a shortlist for the rest of the batch.

        Pending designs lower the acquisition values near them, so the shortlist has random designs beside the best.
        """
        if self._shortlist is None or (x := self.select_best(acquisition, self._shortlist)) is None:
            designs = self._restore_shared(self._space.enumerate_designs())
            best = designs[np.argsort(-acquisition(designs), kind="stable")[: _SHORTLIST_SIZE + len(self.observations)]]
            self._shortlist = best if len(best) == len(designs) else np.vstack([best, self.sample_designs(len(best))])
            return next(iter(self.filter_designs(best)), None)
        return x

    def _sample_near(self, centers: Floats, count: int, step: float) -> Floats:
        """Return at most `count` perturbations of `centers` (k, d), by up to about `step` in the unit cube."""
        if not len(centers):
            return centers
        unit = _perturb_points(self._space, self._space.to_unit(centers), count, step, self.rng)
        return self.filter_designs(self._restore_shared(self._space.from_unit(unit)))

    def _restore_shared(self, x: Floats) -> Floats:
        """Convert the designs `x` (m, d) to the task's space, because a fixed category has the index 0."""
        if not self._is_fixed.any():
            return x
        return self.observations.task.space.reset_inactive(np.where(self._is_fixed, self._fixed_values, x))


def is_continuous(space: Space) -> Bools:
    """Return whether each variable (d,) is real, without a step, and not fixed."""
    return np.asarray((space.upper > space.lower) & (space.step == 0))


def _perturb_points(space: Space, centers: Floats, count: int, step: float, rng: np.random.Generator) -> Floats:
    """Return `count` perturbations of the unit-cube points `centers` (k, d), each in a random subset of the variables.

    A categorical variable is resampled. A numeric one gets normal noise with a scale of 3% to 100% of `step`.
    """
    dimension = len(space)
    unit = centers[rng.integers(len(centers), size=count)]
    # The perturbation probability ranges from 1 / d to 1: sparse moves suit high dimensions, dense moves suit valleys.
    is_perturbed = rng.random((count, dimension)) < dimension ** -rng.random((count, 1))
    is_perturbed[np.arange(count), rng.integers(dimension, size=count)] = True
    # The distance between adjacent levels in the unit cube: 0 if continuous, and the mean distance on a log scale.
    level_spacing = space.step / np.where(space.step > 0, space.upper - space.lower + space.step, 1)
    scales = np.maximum(step * 30 ** -rng.random((count, 1)), level_spacing / 2)
    perturbed = unit + scales * rng.standard_normal((count, dimension))
    if categorical_count := int(space.categorical.sum()):
        probability = max(2 / categorical_count, space.categorical.mean() / 2, 0.3)
        perturbed[:, space.categorical] = rng.random((count, categorical_count))
        is_perturbed[:, space.categorical] &= rng.random((count, categorical_count)) < probability
    return np.where(is_perturbed, perturbed, unit)
