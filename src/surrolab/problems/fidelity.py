"""The fidelity levels of an evaluation, and their costs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.problems.space import Space
from surrolab.problems.variables import Level


@dataclass(frozen=True)
class Fidelity:
    """The variable at index `column` selects the fidelity. Its `levels` are in ascending order of `costs`.

    The last level is the target. `codes` are the levels' values in a design array.
    """

    column: int
    levels: tuple[Level, ...]
    codes: tuple[float, ...]
    costs: tuple[float, ...]

    @classmethod
    def from_spec(cls, spec: Any, space: Space) -> Self:
        """Return the fidelity that `{"variable": name, "target": level, "costs": {level: cost}}` describes."""
        match spec:
            case {"variable": str(name), "target": target, "costs": Mapping() as costs, **rest} if not rest:
                column = space.index(name)
            case _:
                raise InputError(f"fidelity: expected the keys `variable`, `target` and `costs`, got {spec!r}.")
        variable = space.variables[column]
        if not (levels := list(getattr(variable, "choices", None) or getattr(variable, "levels", ()))):
            raise InputError(f"fidelity: expected {name} to be categorical or ordinal, got {variable}.")
        if variable.active_if or variable.shared or space.candidates is not None:
            raise InputError(f"fidelity: {name} cannot be conditional or shared, nor part of a candidate set.")
        if any(name in limit.names for limit in space.limits):
            raise InputError(f"fidelity: {name} cannot occur in `limits`, since a design must be valid at every level.")
        cost_by_text = {_format_level(level): cost for level, cost in costs.items()}  # JSON keys are text
        level_costs = [cost_by_text.get(_format_level(level)) for level in levels]
        if len(costs) != len(levels) or not all(isinstance(c, Real) and 0 < float(c) < math.inf for c in level_costs):
            raise InputError(f"fidelity: expected a positive cost for each of the levels {levels}, got {dict(costs)}.")
        codes = range(len(levels)) if space.categorical[column] else levels
        rows = sorted(zip(levels, codes, level_costs, strict=True), key=lambda row: (row[2], row[0] == target))
        if _format_level(rows[-1][0]) != _format_level(target):
            raise InputError(
                f"fidelity: expected the most expensive level, {rows[-1][0]!r}, as target, got {target!r}."
            )
        return cls(column, *map(tuple, zip(*rows, strict=True)))

    def to_spec(self, space: Space) -> dict[str, Any]:
        costs = dict(zip(map(_format_level, self.levels), self.costs, strict=True))
        return {"variable": space.names[self.column], "target": self.levels[-1], "costs": costs}

    def get_cost(self, x: Floats) -> float:
        """Return the cost of evaluating the design `x` (d,)."""
        return self.costs[self.get_rank(x)]

    def get_rank(self, x: Floats) -> int:
        """Return the index in `levels` of the fidelity of the design `x` (d,)."""
        if x[self.column] not in self.codes:
            raise InputError(f"fidelity: expected every earlier result at one of the levels {list(self.levels)}.")
        return self.codes.index(x[self.column])

    def is_target(self, x: Floats) -> Bools:
        return np.asarray(x[..., self.column] == self.codes[-1])

    def fix_target(self, space: Space) -> Space:
        """Return `space` with the fidelity variable fixed at the target."""
        return space.fix({space.names[self.column]: self.levels[-1]})


def _format_level(level: object) -> str:
    """Return one text for a level, whether it is a number or that number's JSON key."""
    return str(level).removesuffix(".0")
