"""The feasible region of a search: cells, constraints on predictions and on levels, and the trust region."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Floats
from surrolab.trees.cells import Cells
from surrolab.trees.expressions import Constraint, Expression
from surrolab.trees.options import SolverOptions, SolverResult
from surrolab.trees.prediction_limits import Requirement
from surrolab.trees.separable import SeparableSum
from surrolab.trees.solvers import maximize_cells
from surrolab.trees.trust_region import TrustRegion, maximize_near_rows

type SearchResult = tuple[SolverResult, int | None]  # with the index of the observed row that the point is near


@dataclass(frozen=True, eq=False)
class Region:
    """`constraints` starts with the rows of the `requirements`, and grows by the cuts that `maximize` separates."""

    cells: Cells
    requirements: Sequence[Requirement]
    constraints: list[Constraint]
    trust_region: TrustRegion | None

    def maximize(
        self, objective: Expression, options: SolverOptions, cutoff: float = -math.inf, cuts: Sequence[Constraint] = ()
    ) -> SearchResult:
        """Return the best point that satisfies `cuts`, and every requirement under its model's own `predict`."""
        while True:
            constraints, row = [*self.constraints, *cuts], None
            if self.trust_region is None:
                result = maximize_cells(self.cells, options, cutoff, objective=objective, constraints=constraints)
            else:
                result, row = maximize_near_rows(self.cells, self.trust_region, objective, constraints, options, cutoff)
            if (x := result.x) is None:
                return result, None
            if not (violated := [cut for item in self.requirements for cut in item.separate_point(self.cells, x)]):
                return result, row
            if time.monotonic() > options.deadline:
                return replace(result, x=None, value=-math.inf, is_optimal=False), None
            self.constraints.extend(violated)


def build_expression(terms: SeparableSum, cells: Cells) -> Expression:
    """Return `terms` over `cells`, whose bins must end at the breakpoints of `terms`."""
    constants = np.where(cells.bin_feature == 0, float(terms.constant), 0)
    for (column, value), weight in terms.indicator_weights.items():
        constants += weight * ((cells.bin_feature == column) & (cells.upper_edge == value))
    return Expression(constants=constants, slopes=terms.slopes[cells.bin_feature])


def group_breakpoints(breakpoints: Sequence[tuple[int, float]], excluded_columns: Sequence[int]) -> dict[int, Floats]:
    edges: dict[int, list[float]] = {}
    for column, edge in breakpoints:
        if column not in excluded_columns and math.isfinite(edge):
            edges.setdefault(column, []).append(edge)
    return {column: np.array(values) for column, values in edges.items()}
