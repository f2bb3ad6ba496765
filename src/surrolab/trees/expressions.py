"""The statement of a problem over cells, and its conversion to the solvers' `BinnedProblem`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.trees.binned import BinnedEnsemble, concatenate_ensembles
from surrolab.trees.binned_problem import ROW_TOLERANCE, BinnedProblem
from surrolab.trees.cells import Cells

# A constraint's tolerance cannot distinguish x > a from x >= a, so x must exceed a threshold by this fraction of it.
_STRICT_MARGIN = 1e-8
_ZERO_THRESHOLD = 1e-30  # LightGBM separates zero from other values by thresholds of 1e-35.
_MAX_TERM = 1e100


@dataclass(frozen=True, eq=False)
class Expression:
    """The sum of the trees of `model` and, for each input x in its flat bin b, of constants[b] + slopes[b] * x."""

    model: BinnedEnsemble | None = None
    constants: Floats | float = 0.0
    slopes: Floats | float = 0.0

    def __neg__(self) -> Expression:
        return Expression(self.model and replace(self.model, value=-self.model.value), -self.constants, -self.slopes)


@dataclass(frozen=True, eq=False)
class Constraint:
    """The requirement low <= expression <= high."""

    expression: Expression
    low: float = -math.inf
    high: float = math.inf


def build_problem(cells: Cells, objective: Expression, constraints: Sequence[Constraint]) -> BinnedProblem:
    """Return the problem of maximizing `objective` subject to `constraints` and the linear constraints of `cells`."""
    domain, rows = cells.domain, [(objective, -math.inf, False)]
    for weights, rhs, is_equality in zip(domain.weights, domain.rhs, domain.is_equality, strict=True):
        rows.append((Expression(slopes=-weights[cells.bin_feature]), -rhs, is_equality))
    for constraint in constraints:
        for expression, limit in (constraint.expression, constraint.low), (-constraint.expression, -constraint.high):
            if limit > -math.inf:
                rows.append((expression, _round_limit(expression, limit), constraint.low == constraint.high))
    expressions, lower, is_equality = zip(*rows, strict=True)
    constants, slopes = np.zeros((2, len(cells.low), len(rows)))
    for row, expression in enumerate(expressions):
        constants[:, row], slopes[:, row] = expression.constants, expression.slopes
    constants[~cells.allowed] = slopes[~cells.allowed] = 0
    models = [objective.model or _make_zero_model(cells.model), *(expression.model for expression in expressions[1:])]
    low, high = _compute_intervals(cells, slopes[:, 1:].any(axis=1))
    problem = BinnedProblem(
        model=concatenate_ensembles([model for model in models if model]),
        tree_row=np.repeat(np.arange(len(rows)), [len(model.tree_start) - 1 if model else 0 for model in models]),
        constants=constants,
        slopes=slopes,
        lower=np.array(lower),
        is_equality=np.array(is_equality),
        allowed=cells.allowed,
        low=low,
        high=high,
        step=domain.step[cells.bin_feature],
    )
    with np.errstate(over="ignore"):
        if (is_unbounded := ~(np.abs(problem.end_terms) < _MAX_TERM).all(axis=(0, 2))).any():
            column = cells.bin_feature[is_unbounded.argmax()]
            raise InputError(
                f"Input {column + 1} is in a cost or a constraint, so it needs finite bounds; "
                f"got {domain.lower[column]:g} to {domain.upper[column]:g}."
            )
    return problem


def _make_zero_model(model: BinnedEnsemble) -> BinnedEnsemble:
    zero = np.zeros(1, dtype=np.int64)
    return replace(
        model,
        tree_start=np.arange(2),
        feature=zero - 1,
        cut=zero,
        left=zero,
        right=zero,
        value=np.zeros(1),
        goes_left=np.zeros(0, dtype=bool),
    )


def _round_limit(expression: Expression, limit: float) -> float:
    """Raise `limit` to the next value that `expression` can take, if its leaves are on a grid, as a forest's votes are.

    An LP relaxation cannot distinguish a tied vote from a win by a tiny margin.
    """
    model = expression.model
    if model is None or np.any(expression.constants) or np.any(expression.slopes) or model.value_range == 0:
        return limit
    gains = (model.value - np.repeat(model.leaf_limits[0], np.diff(model.tree_start)))[model.feature < 0]
    unit, minimum = gains[gains > 0].min(), model.leaf_limits[0].sum()
    max_error = np.abs(gains - unit * np.rint(gains / unit)).max() * len(model.tree_start)
    max_error += 2 * ROW_TOLERANCE * np.abs(model.leaf_limits).sum()
    return float(max(limit, minimum + unit * np.ceil((limit - minimum - max_error) / unit) - max_error))


def _compute_intervals(cells: Cells, is_constrained: Bools) -> tuple[Floats, Floats]:
    """Return the ends of each bin, with a margin to the strict thresholds of the bins in `is_constrained`."""
    low, high = np.where(cells.allowed, [cells.low, cells.high], 0)
    bins = np.flatnonzero(is_constrained & (cells.domain.step[cells.bin_feature] == 0) & (low < high))
    starts, stops = low[bins], high[bins]
    is_zero_start, is_zero_stop = np.abs([starts, stops]) < _ZERO_THRESHOLD
    zero_margins = _STRICT_MARGIN * np.minimum(stops / 2 - starts / 2, 1)
    is_open = np.where(is_zero_start, starts > 0, starts == np.nextafter(cells.upper_edge[bins - 1], np.inf))
    margins = is_open * np.where(is_zero_start, zero_margins, _STRICT_MARGIN * np.abs(starts))
    is_zero_bin, zero = is_zero_start & is_zero_stop, np.clip(0, starts, stops)
    high[bins] = np.where(is_zero_bin, zero, stops - zero_margins * (is_zero_stop & (stops < 0)))
    low[bins] = np.where(is_zero_bin, zero, np.minimum(starts + margins, high[bins]))
    return low, high
