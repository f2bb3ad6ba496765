"""The options and the result type that all tree ensemble solvers share."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from surrolab.core import Floats, Ints
from surrolab.trees.binned import BinnedEnsemble
from surrolab.trees.binned_problem import BinnedProblem


@dataclass(frozen=True, kw_only=True)
class SolverOptions:
    solver: str = "auto"  # "auto", "branch_cut", "cvxpy", or a solver of cvxpy
    generate_rows: bool = False
    gap: float = 1e-4
    absolute_gap: float = 0.0
    value_limit: float = math.inf  # an incumbent of at least this value counts as optimal
    deadline: float = math.inf  # in time.monotonic() seconds
    threads: int = 1
    on_progress: Callable[[float, float], None] | None = None  # called with the incumbent value and the bound

    def compute_early_deadline(self, fraction: float) -> float:
        """Return the deadline moved forward by `fraction` of the remaining time, and by at most 1.5 s."""
        return self.deadline - min(fraction * max(self.deadline - time.monotonic(), 0), 1.5)

    def compute_tolerance(self, model: BinnedEnsemble | BinnedProblem, value: float) -> float:
        """Return the amount by which a bound may exceed a `value` that counts as optimal.

        `gap` is relative to the smaller of |value| and the objective's range, so that a large constant offset cannot
        make the tolerance exceed that range. The tolerance is never below the rounding error.
        """
        if value >= self.value_limit:
            return math.inf
        rounding_error = 1e-12 * model.value_range + 4e-15 * abs(value)
        return max(self.gap * min(abs(value), model.value_range), self.absolute_gap, rounding_error)

    def is_gap_closed(self, model: BinnedEnsemble | BinnedProblem, value: float, bound: float) -> bool:
        """Return whether `bound` is within the optimality tolerance of `value`."""
        return value > -math.inf and bound <= value + self.compute_tolerance(model, value)


@dataclass(frozen=True, eq=False)
class SolverResult:
    """The incumbent `x`, its objective value, an upper bound, and the bins of `x`.

    `is_optimal` means that the search completed. Without an `x`, no feasible point then exceeds the cutoff.
    """

    x: Floats | None = None
    value: float = -math.inf
    bound: float = -math.inf
    is_optimal: bool = True
    bins: Ints | None = None
