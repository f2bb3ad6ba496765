"""The ask/tell protocol of optimizers, and its adapter for algorithms that are written as generators."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from surrolab.core import Floats
from surrolab.optimizers.history import Evaluation


@dataclass(frozen=True)
class Trial:
    """A design to evaluate. Its id is unique within a run."""

    id: int
    x: Floats


@runtime_checkable
class Optimizer(Protocol):
    """Built as `Optimizer(task, rng, **options)`, and deterministic given `rng` and the calls that it receives."""

    def ask(self, n: int) -> list[Trial]:
        """Return up to `n` new trials. An empty list means waiting for results or, with none pending, termination."""

    def tell(self, trial: Trial, values: Floats) -> None:
        """Receive a trial's objectives and constraints, in any order of trials. A failure is all NaN."""


@runtime_checkable
class Receptive(Optimizer, Protocol):
    """An optimizer that also accepts external trials: a warm start, or pending experiments.

    Their designs may lie outside the bounds, and their values are NaN for outputs that were not measured.
    """

    def adopt(self, x: Floats) -> Trial:
        """Return a pending trial for the design `x`, as if `ask` had proposed it."""


# Yields designs (m, d) and is sent their outputs (m, objectives + constraints), with a row of NaN for a failure.
type Steps = Generator[Floats, Floats]
type Method = Callable[..., Optimizer | Steps]


class GeneratorAdapter:
    """The ask/tell interface of a generator, which advances once every design of its current step has a result."""

    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._designs: Floats = next(steps, np.empty((0, 0)))
        self._results: dict[int, Floats] = {}
        self._first_id = 0  # the id of the current step's first design
        self._next_id = 0

    def ask(self, n: int) -> list[Trial]:
        if self._results and len(self._results) == len(self._designs):
            self._advance_step()
        ids = range(self._next_id, min(self._next_id + n, self._first_id + len(self._designs)))
        self._next_id += len(ids)
        return [Trial(i, self._designs[i - self._first_id].copy()) for i in ids]

    def tell(self, trial: Trial, values: Floats) -> None:
        self._results[trial.id] = values

    def _advance_step(self) -> None:
        values = np.array([self._results.pop(i) for i in range(self._first_id, self._next_id)])
        self._first_id = self._next_id
        try:
            self._designs = self._steps.send(values)
        except StopIteration:
            self._designs = self._designs[:0]


def tell_evaluation(optimizer: Optimizer, trial: Trial, evaluation: Evaluation) -> None:
    """Pass on a result, with its `Measurement` if the optimizer has `tell_measurement(trial, values, measurement)`."""
    if evaluation.measurement and hasattr(optimizer, "tell_measurement"):
        optimizer.tell_measurement(trial, evaluation.values, evaluation.measurement)
    else:
        optimizer.tell(trial, evaluation.values)


def as_optimizer(algorithm: Optimizer | Steps) -> Optimizer:
    """Return the result of calling a method, wrapped in the ask/tell interface if it is a generator."""
    return GeneratorAdapter(algorithm) if isinstance(algorithm, Generator) else algorithm
