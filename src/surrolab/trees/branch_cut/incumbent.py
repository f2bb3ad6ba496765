"""The best solution of a search, and the cutoff for pruning that follows from it."""

import math
from dataclasses import dataclass

import numpy as np

from surrolab.core import Ints
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.cell_problem import update_incumbent
from surrolab.trees.options import SolverOptions, SolverResult


@dataclass
class Incumbent:
    """`min_value` is the caller's cutoff: only solutions above it are of interest."""

    problem: BinnedProblem
    options: SolverOptions
    min_value: float
    result: SolverResult

    @property
    def value(self) -> float:
        return max(self.result.value, self.min_value)

    def compute_cutoff(self) -> float:
        """Return the value that a dual bound must exceed for its node to stay open."""
        if self.value > -math.inf:
            return self.value + self.options.compute_tolerance(self.problem, self.value)
        # A bound below the objective's minimum proves infeasibility.
        minimum = self.problem.row_limits[0, 0]
        return float(np.nextafter(minimum - (self.problem.value_range or abs(minimum) + 1) / 1000, -np.inf))

    def offer_cell(self, bins: Ints) -> None:
        """Take the best point of the cell `bins` if it is feasible and an improvement."""
        self.result = update_incumbent(self.result, self.problem, bins, self.options.deadline)
