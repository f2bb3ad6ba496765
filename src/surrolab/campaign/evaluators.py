"""The protocol of evaluators, and the evaluator for Python functions."""

import functools
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, as_completed, wait
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.optimizers.history import FAILURE_SENTINEL, Evaluation
from surrolab.optimizers.protocol import Trial
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space


class Evaluator(Protocol):
    """A backend that evaluates trials."""

    def __len__(self) -> int:
        """Return the number of trials that were submitted and not yet collected."""

    def count_free_slots(self) -> int:
        """Return how many more trials it accepts now."""

    def submit_trial(self, trial: Trial) -> None:
        """Start or queue the evaluation of `trial`."""

    def reattach_trial(self, trial: Trial) -> bool:
        """Take over `trial` if an earlier process left it running or finished, and return whether it did."""

    def collect_results(self) -> Iterator[tuple[Trial, Evaluation]]:
        """Wait until at least one trial has finished, and yield the finished ones."""

    def cancel_queued(self) -> None:
        """Drop the trials whose evaluation has not started."""


class FunctionEvaluator:
    """Keeps `batch_size` evaluations running on `executor` or, without one, evaluates each batch serially."""

    def __init__(self, problem: Problem, batch_size: int = 1, executor: Executor | None = None) -> None:
        self._problem, self._batch_size, self._executor = problem, batch_size, executor
        self._queue: deque[Trial] = deque()
        self._futures: dict[Future[Evaluation], Trial] = {}
        self._is_dask = type(executor).__module__.startswith("distributed.")
        if self._is_dask and hasattr(executor, "get_executor"):  # a client, whose own futures are of another type
            self._executor = executor.get_executor()  # type: ignore[union-attr]

    def __len__(self) -> int:
        return len(self._queue) + len(self._futures)

    def count_free_slots(self) -> int:
        return 0 if self._queue else self._batch_size - len(self._futures)

    def submit_trial(self, trial: Trial) -> None:
        if self._executor is None:
            self._queue.append(trial)
        else:
            function: Callable[..., Evaluation] = functools.partial(evaluate_design, self._problem, trial.x)
            options = {"pure": False} if self._is_dask else {}  # or Dask would evaluate equal designs only once
            self._futures[self._executor.submit(function, **options)] = trial

    def reattach_trial(self, trial: Trial) -> bool:
        return False

    def collect_results(self) -> Iterator[tuple[Trial, Evaluation]]:
        if self._queue:
            trial = self._queue.popleft()
            yield trial, evaluate_design(self._problem, trial.x)
            return
        for future in wait(self._futures, return_when=FIRST_COMPLETED).done:
            trial = self._futures.pop(future)
            if type(error := future.exception()).__name__ == "KilledWorker":  # Dask has already retried it
                values = np.full(self._problem.objectives + self._problem.constraints, np.nan)
                yield trial, Evaluation(trial.x, values, f"KilledWorker: {error}")
            else:
                yield trial, future.result()

    def cancel_queued(self) -> None:
        self._queue.clear()
        if not self._is_dask:  # its futures never count as running, so cancelling would discard running evaluations
            self._futures = {future: trial for future, trial in self._futures.items() if not future.cancel()}

    def drain_results(self) -> Iterator[tuple[Trial, Evaluation]]:
        """Yield the results of the running evaluations, which an executor cannot abort, after an exception."""
        self.cancel_queued()
        for future in as_completed(self._futures):
            if not future.cancelled() and future.exception() is None:
                yield self._futures[future], future.result()


def evaluate_design(problem: Problem, x: Floats) -> Evaluation:
    """Evaluate one design. An exception or a non-finite value gives a failed evaluation; `InputError` propagates."""
    start_time = time.perf_counter()
    try:
        values = problem(x.copy())
        if np.isfinite(values).all():
            return Evaluation(x, values, None, time.perf_counter() - start_time)
        error = f"the result was {values.tolist()}"
    except InputError:
        raise
    except Exception as exception:
        error = f"{type(exception).__name__}: {exception}"
    values = np.full(problem.objectives + problem.constraints, np.nan)
    return Evaluation(x, values, error, time.perf_counter() - start_time)


@dataclass
class ObjectiveWrapper:
    """A user's function of one design as a `Problem.function`. With a `space`, `fun` gets a dict by name."""

    fun: Callable[[Any], Any]
    space: Space | None
    output_spec: OutputSpec
    has_succeeded: bool = False

    def __call__(self, designs: Floats) -> Floats:
        result = self.fun(designs[0] if self.space is None else self.space.decode(designs[0]))
        names, values = self.output_spec.names, _flatten_result(result)
        if values is not None and not (np.abs(values) < FAILURE_SENTINEL).all():
            raise ValueError(f"the function returned {result}")
        if values is None or len(values) != len(names):
            # Before the first success the call itself is wrong. Afterwards it is one failure, and the run continues.
            raise (ValueError if self.has_succeeded else InputError)(
                f"Expected the function to return {len(names)} number(s), {', '.join(names)}, got {result!r}. "
                "It returns the objectives, then the constraints, as many as `objectives` and `constraints` say."
            )
        self.has_succeeded = True
        return values[None]


def _flatten_result(result: Any) -> Floats | None:
    """Return a number, a sequence, or a pair such as (f, [g1, g2]) as one row. None and complex numbers give NaN."""
    try:
        row = np.concatenate([np.ravel(part) for part in (result if isinstance(result, tuple | list) else [result])])
        return np.where(row.imag == 0, row.real, np.nan) if np.iscomplexobj(row) else row.astype(float)
    except TypeError, ValueError:
        return None
