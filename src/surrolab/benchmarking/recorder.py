"""The recording of a run's evaluations, in preallocated arrays because a function may take only a microsecond."""

from collections.abc import Callable
from dataclasses import fields

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.problems.external import SuiteProblem
from surrolab.problems.problem import Problem


class BudgetExhausted(BaseException):
    """Stops an optimizer at its budget. It is not an `Exception`, so `except Exception` cannot catch it."""


class Recorder:
    """Evaluates up to `budget` designs of `problem`. The first `count` rows of `x` and `values` are filled.

    A failure, which is an exception or a non-finite output, gives a row of NaN and an entry in `errors`.
    """

    def __init__(self, problem: Problem, budget: int) -> None:
        self.problem, self.budget, self.count = problem, budget, 0
        self.x = np.empty((budget, len(problem.space)))
        self.values = np.empty((budget, problem.objectives + problem.constraints))
        self.errors: list[str] = []
        self._design_shape = self.x.shape[1:]
        self._native_function = problem.native_function if isinstance(problem, SuiteProblem) else None
        if self._native_function:  # Assigning to a memoryview and indexing an array are faster than creating an array.
            self._returned_values = np.empty_like(self.values)
            self._value_view, self._returned_view = self.values.ravel().data, self._returned_values.ravel().data

    def create_problem(self) -> Problem:
        """Return the problem that an optimizer receives: its calls are recorded, and it has no optimum."""
        attributes = {field.name: getattr(self.problem, field.name) for field in fields(Problem)}
        problem_class: Callable[..., Problem] = type("RecordedProblem", (Problem,), {"__call__": self.evaluate})
        return problem_class(**attributes | {"function": self.evaluate, "optimum": None})

    def evaluate(self, x: Floats) -> Floats:
        """Return the outputs of a design (d,) or of designs (n, d). The caller shares no array with the record."""
        if type(x) is not np.ndarray:
            x = np.asarray(x, float)
        if x.shape != self._design_shape:
            return self._evaluate_batch(x)
        if (index := self.count) == self.budget:
            raise BudgetExhausted
        self.x[index] = x
        if self._native_function:
            self._value_view[index] = self._returned_view[index] = self._native_function(x)
            self.count = index + 1
            return self._returned_values[index]  # type: ignore[no-any-return]
        self.values[index] = values = self._call_problem(self.x[index].copy())
        self.count = index + 1
        return values.copy()

    def _evaluate_batch(self, x: Floats) -> Floats:
        if x.ndim != 2 or x.shape[1:] != self._design_shape:
            raise InputError(f"expected designs of {self.x.shape[1]} numbers, got shape {x.shape[x.ndim == 2 :]}")
        start, stop = self.count, self.count + len(x)
        if self._native_function and start < stop <= self.budget:
            self.x[start:stop] = x
            self.values[start:stop, 0], self.count = self._native_function(self.x[start:stop]), stop
        else:
            for design in x:
                self.evaluate(design)
        return self.values[start:stop].copy()

    def _call_problem(self, x: Floats) -> Floats:
        try:
            if np.isfinite(values := self.problem(x)).all():
                return values
            self.errors.append(f"the result was {values.tolist()}")
        except InputError:
            raise
        except Exception as error:
            self.errors.append(f"{type(error).__name__}: {error}")
        return np.full(self.values.shape[1], np.nan)
