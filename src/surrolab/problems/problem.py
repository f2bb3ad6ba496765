"""An optimization problem, and the metadata about it that an optimizer receives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.problems.fidelity import Fidelity
from surrolab.problems.space import Space


@dataclass(frozen=True)
class Known:
    """Analytic outputs: a cheap function of the design, which optimizers compute instead of modeling."""

    columns: tuple[int, ...]
    function: Callable[[Floats], Floats]  # (n, d) -> (n, len(columns))


@dataclass(frozen=True)
class Task:
    """The problem metadata that an optimizer receives. It excludes the function, its optimum and the scoring."""

    space: Space
    _: KW_ONLY
    budget: int
    objectives: int = 1
    constraints: int = 0
    known: Known | None = None
    # By objective index: that objective is the distance of a measured output from the interval (low, high).
    targets: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    # The designs (n, d) and the `Measurement.values` (n, objectives + constraints) of each related campaign.
    related: Sequence[tuple[Floats, Floats]] = ()
    fidelity: Fidelity | None = None  # with it, `budget` counts cost instead of evaluations

    def is_eligible(self, x: Floats) -> Bools:
        """Return whether each design of `x` (..., d) can be reported as best: in the space, at the target fidelity."""
        return self.space.contains(x) & (self.fidelity.is_target(x) if self.fidelity else True)


@dataclass(frozen=True)
class Problem:
    """A function to minimize. Its outputs are the objectives, then the constraints, which are satisfied when <= 0."""

    name: str
    space: Space
    function: Callable[[Floats], Floats]  # (n, d) -> (n, objectives + constraints), or (n,) for one output
    _: KW_ONLY
    objectives: int = 1
    constraints: int = 0
    optimum: float | None = None  # the proven minimum of a single objective
    known: Known | None = None
    negated: bool = False  # the user maximizes the negatives of these objectives; reports restore the sign

    def __call__(self, x: Floats) -> Floats:
        """Return the outputs (n, objectives + constraints) of `x` (n, d), or one row for a single design (d,)."""
        x = np.asarray(x, dtype=float)
        designs, output_count = np.atleast_2d(x), self.objectives + self.constraints
        values = np.asarray(self.function(designs), dtype=float)
        if values.size != len(designs) * output_count or (values.ndim == 2 and len(values) != len(designs)):
            raise InputError(
                f"{self.name}: expected {self.objectives} objective(s) and {self.constraints} constraint(s) for "
                f"each of {len(designs)} design(s), got an array of shape {values.shape}."
            )
        return values.reshape(*x.shape[:-1], output_count)

    def create_task(self, budget: int) -> Task:
        """Return the metadata for a run of `budget` evaluations."""
        return Task(
            self.space, budget=budget, objectives=self.objectives, constraints=self.constraints, known=self.known
        )
