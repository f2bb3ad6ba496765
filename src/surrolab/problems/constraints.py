"""The input constraints of a space: their evaluation, and the projection onto those with a known structure."""

from collections.abc import Sequence

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.problems.encoding import TOLERANCE, Encoding
from surrolab.problems.expression import EQUALITY_TOLERANCE, Expression, Predicate
from surrolab.problems.formula import find_linear_form
from surrolab.problems.limits import ConstraintProjector
from surrolab.problems.variables import Limit


class Constraints:
    """The `limits` on the variables of `encoding`.

    In a linear constraint an inactive variable counts as 0. The constraint does not apply if all its variables of
    positive weight, or all of negative weight, are inactive, as in `a <= b` without `b`.
    """

    def __init__(self, encoding: Encoding, limits: Sequence[Limit | Expression]) -> None:
        self.encoding, self.limits = encoding, limits
        self._linear = [limit for limit in limits if isinstance(limit, Limit)]
        self.projector = ConstraintProjector(
            encoding,
            np.array([_build_weight_row(encoding, limit) for limit in self._linear]).reshape(-1, len(encoding)),
            *np.array([(limit.low, limit.high) for limit in self._linear], dtype=float).reshape(-1, 2).T,
        )
        expressions = [limit for limit in limits if isinstance(limit, Expression)]
        self.predicates = [Predicate(expression, encoding.variables, if_inactive=True) for expression in expressions]
        self._written_forms = {
            row: Predicate(Expression(limit.text, encoding.names), encoding.variables, if_inactive=True)
            for row, limit in enumerate(self._linear)
            if limit.text
            and limit.low < limit.high
            and not set(map(encoding.index, limit.names)) & set(encoding.conditions)
        }
        self._cardinalities = [  # (columns, k) for each `count_nonzero(...) <= k`
            (np.array([encoding.index(name) for name in form.nonzero_weights]), int(form.high))
            for expression in expressions
            if (form := find_linear_form(expression.tree, encoding.names))
            and not (form.weights or form.level_weights)
            and set(form.nonzero_weights.values()) == {1}
            and 0 <= form.high < len(form.nonzero_weights)
        ]
        names = {name for limit in limits for name in limit.names}
        for j, condition in reversed(encoding.conditions.items()):
            names |= set(condition.expression.names if encoding.names[j] in names else ())
        self.is_involved: Bools = np.array([name in names for name in encoding.names])

    def is_satisfied(self, x: Floats, tolerance: float = 0.0) -> Bools:
        """Return whether each design of `x` (n, d) satisfies all constraints, within the relative `tolerance`."""
        return np.asarray(self.satisfies_linear(x, tolerance) & (self.compute_violation(x, tolerance) == 0))

    def compute_violation(self, x: Floats, tolerance: float = 0.0, scales: dict[object, float] | None = None) -> Floats:
        """Return the total violation (n,) of the expressions at `x` (n, d), as `Predicate.compute_violation` does."""
        is_inactive = ~self.encoding.is_active(x)
        violations = (p.compute_violation(x, is_inactive, tolerance=tolerance, scales=scales) for p in self.predicates)
        return sum(violations, np.zeros(len(x)))

    def satisfies_linear(self, x: Floats, tolerance: float = 0.0) -> Bools:
        """Return whether each design of `x` (n, d) satisfies the linear constraints.

        Without `tolerance`, an inequality must hold in floating point, as it was written.
        """
        if not self._linear:
            return np.ones(len(x), dtype=bool)
        weights, low, high = self.projector.weights, self.projector.low, self.projector.high
        x, applies = self.mask_inactive(x)
        totals, magnitudes = x @ weights.T, np.abs(x) @ np.abs(weights.T)
        excess = np.maximum(low - totals, totals - high)
        holds = excess <= max(tolerance, EQUALITY_TOLERANCE) * magnitudes
        is_borderline = holds & (excess >= -TOLERANCE * magnitudes) & (low < high) & (tolerance == 0)
        for row in np.flatnonzero(is_borderline.any(axis=0)).tolist():
            holds[is_borderline[:, row], row] = self._holds_as_written(row, x[is_borderline[:, row]])
        return np.asarray((holds | ~applies).all(axis=1))

    def mask_inactive(self, x: Floats) -> tuple[Floats, Bools]:
        """Return `x` (n, d) with 0 for inactive variables, and whether each linear constraint applies (n, c)."""
        weights = self.projector.weights
        if not self.encoding.conditions:
            return x, np.ones((len(x), len(weights)), dtype=bool)
        is_active = self.encoding.is_active(x)
        positive, negative = ((is_active @ side.T) | ~side.any(axis=1) for side in (weights > 0, weights < 0))
        return np.where(is_active, x, 0), positive & negative

    def project_designs(self, x: Floats, pinned: Floats | None = None) -> Floats:
        """Move the points `x` (n, d) to designs that satisfy the linear and cardinality constraints, where possible.

        The designs have the values of `pinned` (n, d), except where it is NaN.
        """
        encoding = self.encoding
        pinned = np.full(x.shape, np.nan) if pinned is None else pinned
        designs = np.where(np.isnan(pinned), encoding.round_to_grid(x), pinned)
        if not self._linear and not self._cardinalities:
            return encoding.reset_inactive(designs)
        is_active = encoding.is_active(designs)
        pinned = np.where(is_active, pinned, 0)
        for columns, max_count in self._cardinalities:  # pins all but the largest values to zero
            lower, upper = encoding.lower[columns], encoding.upper[columns]
            sizes = np.where(pinned[:, columns] == 0, -1, np.abs(x[:, columns].clip(lower, upper)))
            sizes = np.where((lower > 0) | (upper < 0), np.inf, sizes / np.maximum(np.maximum(-lower, upper), 1e-300))
            np.put_along_axis(pinned, columns[np.argsort(-sizes, axis=1, kind="stable")[:, max_count:]], 0, axis=1)
        _, applies = self.mask_inactive(designs)
        for mask in np.unique(applies, axis=0) if not applies.all() else applies[:1]:
            rows = (applies == mask).all(axis=1)
            designs[rows] = self.projector.select_constraints(mask).project_designs(x[rows], pinned[rows])
        return encoding.reset_inactive(encoding.round_to_grid(np.where(is_active, designs, x)))

    def polish_equalities(self, x: Floats) -> Floats:
        """Return `x` (n, d) with each equality's rounding error moved into its last adjustable continuous variable."""
        encoding, x = self.encoding, x.copy()
        for limit in self._linear:
            if limit.low == limit.high:
                columns, weights = np.array([*map(encoding.index, limit.names)]), np.array([*limit.weights.values()])
                values = self.mask_inactive(x)[0][:, columns]
                margin = TOLERANCE * (encoding.upper - encoding.lower)[columns]
                is_adjustable = (values > encoding.nonzero_lower[columns] + margin) & (
                    values < encoding.upper[columns] - margin
                )
                is_adjustable &= (encoding.step[columns] == 0) & (values * weights != 0)
                rows = np.flatnonzero(
                    is_adjustable.any(axis=1) & ((values * weights).cumsum(axis=1)[:, -1] != limit.low)
                )
                last = len(columns) - 1 - is_adjustable[rows, ::-1].argmax(axis=1)
                values[rows, last] = 0
                x[rows, columns[last]] = (limit.low - (values[rows] * weights).cumsum(axis=1)[:, -1]) / weights[last]
        return x

    def _holds_as_written(self, row: int, x: Floats) -> Bools:
        if predicate := self._written_forms.get(row):
            return np.asarray(predicate.compute_violation(x, np.zeros(x.shape, dtype=bool)) == 0)
        limit = self._linear[row]
        total = sum(weight * x[:, self.encoding.index(name)] for name, weight in limit.weights.items())
        return np.asarray((limit.low <= total) & (total <= limit.high))


def _build_weight_row(encoding: Encoding, limit: Limit) -> Floats:
    row = np.zeros(len(encoding))
    for name, weight in limit.weights.items():
        if encoding.categorical[encoding.index(name)]:
            raise InputError(
                f"The linear constraint `{limit}` uses {name}, which is categorical, not a number. "
                "Declare its numeric levels as an ordinal variable."
            )
        row[encoding.index(name)] = weight
    if not row.any() or not np.isfinite(row).all() or not limit.low <= limit.high:
        raise InputError(f"Constraint `{limit}`: expected finite weights, not all zero, and low <= high.")
    return row
