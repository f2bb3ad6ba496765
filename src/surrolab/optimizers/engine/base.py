"""The ask/tell logic that the model-based optimizers share."""

from abc import ABC, abstractmethod

import numpy as np

from surrolab.core import Floats, Ints
from surrolab.optimizers.engine.acquisition import AcquisitionFunction
from surrolab.optimizers.engine.candidates import SearchDomain, is_continuous
from surrolab.optimizers.engine.observations import Observations, compute_distances
from surrolab.optimizers.engine.output_models import MIN_OBSERVATION_COUNT, ModelFitter, list_modeled_columns
from surrolab.optimizers.protocol import Trial
from surrolab.problems.dominance import compute_violation
from surrolab.problems.outputs import Measurement
from surrolab.problems.problem import Task

_INITIAL_COUNT_RANGE = (5, 12)
_MAX_INITIAL_COUNT = 20  # in many variables, the initial design grows to one row for each, up to this
_MIN_PENDING_DISTANCE = 0.1  # in the unit cube; under noise, closer designs are effectively replicates
_REPLICATE_STEP = 1e-6  # the fraction of the distance to a random design by which a near replicate differs


class ModelBasedOptimizer(ABC):
    """A `Receptive` optimizer that fills the space until a model can be fitted, then calls `propose_design`.

    It never repeats a design, and terminates when it finds no new one. A batch is built sequentially, with the earlier
    designs treated as pending. `noisy=None` detects noise from a near replicate.
    """

    # In more variables, random designs are all far from the optimum, so the initial design shrinks toward the center.
    max_unscaled_dimension: float = 8

    def __init__(self, task: Task, rng: np.random.Generator, *, noisy: bool | None = None) -> None:
        self.task, self.rng = task, rng
        self.observations = Observations(task)
        self.model_fitter = ModelFitter(self.observations, rng, noisy=noisy)
        self.domain = SearchDomain(self.observations, rng)
        self.initial_design_count = self.count_initial_designs()
        self._initial_designs: list[Floats] | None = None
        self._count_at_replicate = 0  # the row count at the last near replicate

    def ask(self, n: int) -> list[Trial]:
        if self._initial_designs is None:
            self._initial_designs = self._sample_initial_designs(n)
        self.domain = SearchDomain(self.observations, self.rng)
        trials: list[Trial] = []
        while len(trials) < n and (x := self._select_next_design()) is not None:
            trials.append(self.adopt(x))
            if len(trials) < n:
                self.domain.fix_shared_variables(x)
        return trials

    def adopt(self, x: Floats) -> Trial:
        return Trial(self.observations.add_design(x), np.array(x, dtype=float))

    def tell(self, trial: Trial, values: Floats) -> None:
        self.observations.set_result(trial.id, values)

    def tell_measurement(self, trial: Trial, values: Floats, measurement: Measurement) -> None:
        self.observations.set_result(trial.id, values, measurement)

    def count_initial_designs(self) -> int:
        """Return the minimum size of the initial design."""
        count = int(is_continuous(self.task.space).sum())
        return max(int(np.clip(3 * count + 2, *_INITIAL_COUNT_RANGE)), min(count, _MAX_INITIAL_COUNT))

    @abstractmethod
    def propose_design(self) -> Floats | None:
        """Return the next design (d,) of `domain`, or None if it is empty. Each modeled output has enough results."""

    def maximize_acquisition(self, acquisition: AcquisitionFunction, centers: Floats) -> Floats | None:
        """Return the design of `domain` that maximizes `acquisition`, searching globally and near `centers` (k, d).

        Unless outputs are exact, designs within `_MIN_PENDING_DISTANCE` of a pending design rank below all others.
        """
        space, pending = self.task.space, self.observations.unit[self.observations.is_pending]

        def penalize_pending(x: Floats) -> Floats:
            shortfall = _MIN_PENDING_DISTANCE - compute_distances(space, space.to_unit(x), pending).min(axis=1)
            return np.where(shortfall > 0, -1e100 * shortfall, acquisition(x))

        is_penalized = len(pending) and self.model_fitter.is_noisy is not False
        return self.domain.maximize_acquisition(penalize_pending if is_penalized else acquisition, centers)

    def propose_space_filling(self) -> Floats | None:
        """Return a design far from all observed designs. Distances to failed designs are halved."""
        observations, space = self.observations, self.task.space

        def compute_min_distance(x: Floats) -> Floats:
            distances = compute_distances(space, space.to_unit(x), observations.unit)
            return np.asarray((distances / (1 + observations.is_failed)).min(axis=1, initial=np.inf))

        # A small sample is deliberate: the exact maximizers of the distance all lie in corners.
        x = self.domain.select_best(compute_min_distance, self.domain.sample_designs(30))
        return self.domain.maximize_acquisition(compute_min_distance, observations.x) if x is None else x

    def _sample_initial_designs(self, batch_size: int) -> list[Floats]:
        """Return a Latin hypercube that completes the initial design, and fills at least the first batch."""
        if (missing_count := self.initial_design_count - int((~self.observations.is_failed).sum())) <= 0:
            return []
        self.initial_design_count += max(batch_size - missing_count, 0)
        space = self.task.space
        x = space.latin_hypercube(max(missing_count, batch_size), self.rng)
        if not space.is_constrained and (count := is_continuous(space).sum()) > self.max_unscaled_dimension:
            scales = np.where(is_continuous(space), np.sqrt(self.max_unscaled_dimension / count), 1)
            x = space.from_unit(0.5 + scales * (space.to_unit(x) - 0.5))
        return list(x)

    def _select_next_design(self) -> Floats | None:
        observations = self.observations
        while self._initial_designs and (~observations.is_failed).sum() < self.initial_design_count:
            if len(x := self.domain.filter_designs(self._initial_designs.pop(0)[None])):
                return np.asarray(x[0])
        columns = [column[~np.isnan(column)] for column in observations.values.T[list_modeled_columns(self.task)]]
        has_enough_data = all(len(column) >= MIN_OBSERVATION_COUNT for column in columns)
        if not (has_enough_data and (self.task.known or any(column.min() < column.max() for column in columns))):
            return self.propose_space_filling()
        if self.model_fitter.is_noisy is None and len(x := self._sample_near_replicate()):
            return np.asarray(x[0])
        return self.propose_design()

    def _sample_near_replicate(self) -> Floats:
        """Return at most one design (m, d) that is so close to the best one that only noise changes its outputs.

        In case it fails, another one is due when the row count has doubled. A finite space has none.
        """
        observations, space = self.observations, self.task.space
        if space.size < np.inf or len(observations) < 2 * self._count_at_replicate:
            return observations.x[:0]
        self._count_at_replicate = len(observations)
        best = space.to_unit(observations.repaired_x[rank_rows(observations.values, self.task.objectives)[0]])
        direction = space.to_unit(space.sample(1, self.rng)) - best  # toward a valid design
        return self.domain.filter_designs(space.from_unit(best + _REPLICATE_STEP * direction))


def rank_rows(values: Floats, objective_count: int) -> Ints:
    """Return the row indices of `values` in ascending order of constraint violation, then of the first objective."""
    return np.lexsort((values[:, 0], compute_violation(values, objective_count)))
