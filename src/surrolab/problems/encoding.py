"""The variables of a space as array columns: their allowed values, their activity and the unit cube.

A *design* is a row of floats in the variables' original units, with a categorical variable as the index of its choice.
Its *unit-cube coordinates* lie in [0, 1]^d, where log-scale variables are log-transformed and the levels of any other
discrete variable occupy intervals of equal width. Problems and users see designs; models and searches work in the unit
cube. An inactive variable holds its `inactive_values` entry, so equal designs are equal rows.
"""

import graphlib
import math
from collections.abc import Iterable
from decimal import Decimal

import numpy as np

from surrolab.core import Bools, Floats, InputError, Ints, make_unknown_name_error
from surrolab.problems.expression import Expression, Predicate
from surrolab.problems.variables import Categorical, Integer, Ordinal, Real, Variable

TOLERANCE = 1e-9  # the relative rounding error accepted in a measured design's steps and constraints
_READING_TOLERANCE = 0.01  # of a variable's range


class Encoding:
    """Named variables, without the constraints between them. Each array attribute has one item for each variable."""

    def __init__(self, variables: Iterable[Variable]) -> None:
        self.variables = tuple(variables)
        self.names = tuple(variable.name for variable in self.variables)
        if not self.names or len(set(self.names)) < len(self.names):
            raise InputError(f"Expected one or more variables with distinct names, got {list(self.names)}.")
        numeric = [_convert_to_real(variable) for variable in self.variables]
        self.categorical: Bools = np.array([isinstance(variable, Categorical) for variable in self.variables])
        self.shared: Bools = np.array([variable.shared for variable in self.variables], dtype=bool)
        self.log: Bools = np.array([real.log for real in numeric])
        self.or_zero: Bools = np.array([real.or_zero for real in numeric])
        self.step: Floats = np.array([real.step or 0 for real in numeric], dtype=float)  # 0 when continuous
        self.nonzero_lower: Floats = np.array([real.low for real in numeric], dtype=float)  # ignores `or_zero`
        self.lower: Floats = np.where(self.or_zero, 0.0, self.nonzero_lower)
        self.upper: Floats = np.array([_compute_upper_bound(real) for real in numeric], dtype=float)
        self.decimal_scale = 10.0 ** np.array([_count_decimals(real) for real in numeric])  # makes levels integers
        self._grid_columns = np.flatnonzero(self.step)
        # By index, the levels of each ordinal variable. Its `step` is their mean spacing.
        self.levels = {
            j: np.array(v.levels, dtype=float) for j, v in enumerate(self.variables) if isinstance(v, Ordinal)
        }
        for j, levels in self.levels.items():
            self.step[j] = np.ptp(levels) / (len(levels) - 1) if len(levels) > 1 else 1
        lower_margin = np.where(self.log, np.minimum(self.step, self.lower), self.step) / 2
        self._unit_origin = self._apply_log_scale(self.lower - lower_margin)
        self._unit_width = self._apply_log_scale(self.upper + self.step / 2) - self._unit_origin
        # The weighing or reading error that is accepted in a measured design.
        self.reading_tolerances: Floats = np.where(self.categorical, 0, _READING_TOLERANCE * (self.upper - self.lower))
        self.conditions = self._compile_conditions()
        self.inactive_values = self.round_to_grid(self.scale_from_unit(np.where(self.categorical, 0, 0.5)))

    def __len__(self) -> int:
        return len(self.variables)

    def index(self, name: str) -> int:
        """Return the column index of the variable `name`."""
        if name not in self.names:
            raise make_unknown_name_error("variable", name, self.names)
        return self.names.index(name)

    def is_active(self, x: Floats) -> Bools:
        """Return whether each variable of the designs `x` (n, d) satisfies its `active_if`."""
        designs = np.atleast_2d(x)
        is_inactive = np.zeros(designs.shape, dtype=bool)
        for j, condition in self.conditions.items():
            is_inactive[:, j] = condition.compute_violation(designs, is_inactive) > 0
        return ~is_inactive.reshape(x.shape)

    def reset_inactive(self, x: Floats) -> Floats:
        """Return the designs `x` (n, d) with `inactive_values` for their inactive variables."""
        return np.where(self.is_active(x), x, self.inactive_values) if self.conditions else x

    def canonicalize(self, x: Floats) -> Floats:
        """Return measured designs `x` (n, d) with inactive variables reset, and ordinal readings set to their levels.

        A reading belongs to a level within 5% of the level or of the gap to the next one, and a quarter of that gap.
        """
        x = np.array(x, dtype=float)
        for j, levels in self.levels.items():
            gaps, nearest = np.diff(levels, prepend=-np.inf, append=np.inf), _find_nearest_level(levels, x[..., j])
            gaps = np.minimum(gaps[:-1], gaps[1:]) if len(levels) > 1 else np.abs(levels)
            tolerances = np.minimum(gaps / 4, 0.05 * np.maximum(np.abs(levels), gaps))
            x[..., j] = np.where(np.abs(x[..., j] - levels[nearest]) <= tolerances[nearest], levels[nearest], x[..., j])
        return self.reset_inactive(x)

    def to_unit(self, x: Floats) -> Floats:
        """Return the unit-cube coordinates of `x` (n, d). Values beyond the bounds map outside [0, 1]."""
        unit = (self._apply_log_scale(x) - self._unit_origin) / np.where(self._unit_width > 0, self._unit_width, 1)
        for j, levels in self.levels.items():
            if len(levels) > 2:
                unit[..., j] = _interpolate(x[..., j], levels, (np.arange(len(levels)) + 0.5) / len(levels))
        return unit

    def scale_from_unit(self, unit: Floats) -> Floats:
        """Invert `to_unit` for points `unit` (n, d) in the unit cube, without rounding them to allowed values."""
        x = self._unit_origin + unit * self._unit_width
        if self.log.any():
            x[..., self.log] = np.exp(x[..., self.log])
        for j, levels in self.levels.items():
            x[..., j] = np.interp(unit[..., j], (np.arange(len(levels)) + 0.5) / len(levels), levels)
        return x

    def round_to_grid(self, x: Floats) -> Floats:
        """Round each variable of `x` (n, d) to its nearest allowed value."""
        rounded = np.clip(x, self.nonzero_lower, self.upper)
        if len(columns := self._grid_columns):
            low, step, scale = self.nonzero_lower[columns], self.step[columns], self.decimal_scale[columns]
            on_grid = low + np.rint((rounded[..., columns] - low) / step) * step
            rounded[..., columns] = np.rint(on_grid * scale) / scale  # 0.3, not 0.30000000000000004
        for j, levels in self.levels.items():
            rounded[..., j] = levels[_find_nearest_level(levels, x[..., j])]
        return np.where(self.or_zero & (x < self.nonzero_lower / 2), 0.0, rounded) if self.or_zero.any() else rounded

    def is_on_grid(self, x: Floats) -> Bools:
        """Return whether each value of `x` (n, d) is allowed for its variable, up to rounding error."""
        return np.abs(self.round_to_grid(x) - x) <= TOLERANCE * (self.upper - self.lower)

    def count_levels(self) -> list[float]:
        """Return each variable's number of allowed values, which is infinite if it is continuous."""
        return [
            float(or_zero) + (round((high - low) / step) + 1 if step else 1 if high == low else math.inf)
            for low, high, step, or_zero in zip(self.nonzero_lower, self.upper, self.step, self.or_zero, strict=True)
        ]

    def enumerate_grid(self) -> Floats:
        """Return every distinct combination of the values of discrete variables, with the last varying fastest."""
        counts = np.array(self.count_levels(), dtype=int)
        ranks = np.arange(counts.prod())[:, None] // (counts.prod() // counts.cumprod()) % counts - self.or_zero
        x = np.where(ranks < 0, 0, self.nonzero_lower + ranks * self.step)
        for j, levels in self.levels.items():
            x[:, j] = levels[ranks[:, j]]
        x = self.round_to_grid(x)
        return np.asarray(x[(self.reset_inactive(x) == x).all(axis=1)])

    def _compile_conditions(self) -> dict[int, Predicate]:
        """Return the `active_if` conditions by variable index, each after those of the variables that it uses."""
        expressions = {v.name: Expression(v.active_if, self.names) for v in self.variables if v.active_if is not None}
        try:
            order = list(graphlib.TopologicalSorter({name: e.names for name, e in expressions.items()}).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"active_if: expected no cycle, got {' -> '.join(error.args[1])}.") from None
        return {
            self.index(name): Predicate(expressions[name], self.variables, if_inactive=False)
            for name in order
            if name in expressions
        }

    def _apply_log_scale(self, x: Floats) -> Floats:
        return np.where(self.log, np.log(np.maximum(x, np.finfo(float).tiny)), x) if self.log.any() else x


def _convert_to_real(variable: Variable) -> Real:
    """Return a variable with the bounds of the array column of `variable`."""
    if isinstance(variable, Categorical):
        return Integer(variable.name, 0, len(variable.choices) - 1)
    return Real(variable.name, variable.levels[0], variable.levels[-1]) if isinstance(variable, Ordinal) else variable


def _count_decimals(real: Real) -> int:
    """Return the number of decimal places that represents every level of `real`, or 0 if it is continuous."""
    exponents = [
        int(Decimal(str(float(number))).normalize().as_tuple().exponent) for number in (real.low, real.step or 1)
    ]
    return max(0, -min(exponents)) if real.step else 0


def _compute_upper_bound(real: Real) -> float:
    """Return the largest allowed value of `real`, which is below `high` if `high` is not on the grid."""
    if real.step is None:
        return real.high
    return round(
        real.low + math.floor((real.high - real.low) / real.step + TOLERANCE) * real.step, _count_decimals(real)
    )


def _find_nearest_level(levels: Floats, values: Floats) -> Ints:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, values)


def _interpolate(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Return the piecewise linear function through (`knots`, `values`) at `x`, extrapolating its end segments."""
    segment = np.searchsorted(knots[1:-1], x, side="right")
    return np.asarray(values[segment] + (x - knots[segment]) * (np.diff(values) / np.diff(knots))[segment])
