"""The types of input variable, and linear constraints on them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, field
from numbers import Real as Number
from typing import Any

import numpy as np

from surrolab.core import InputError
from surrolab.formatting import format_number
from surrolab.problems.descriptors import compute_molecular_descriptors, select_descriptors

type Level = str | int | float | bool | None


@dataclass(frozen=True)
class _Variable:
    """The options of every type of variable.

    A variable exists only in the designs that satisfy the condition `active_if`, such as "solvent != 'none'". A
    `shared` variable has one value in all designs of a batch.
    """

    name: str
    _: KW_ONLY
    active_if: str | None = field(default=None, repr=False)
    shared: bool = field(default=False, repr=False)


@dataclass(frozen=True)
class Real(_Variable):
    """A real variable in [low, high]. It is fixed if the bounds are equal.

    `log` searches it on a logarithmic scale, and `step` restricts it to the grid low + k * step. `or_zero` makes it
    semicontinuous: exactly 0 is also allowed below a positive `low`, as for an optional ingredient with a minimum dose.
    """

    low: float
    high: float
    _: KW_ONLY
    log: bool = False
    step: float | None = None
    or_zero: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high) and self.low <= self.high):
            raise InputError(f"{self.name}: expected finite bounds with low <= high, got [{self.low}, {self.high}].")
        if (self.log or self.or_zero) and self.low <= 0:
            raise InputError(f"{self.name}: `log` and `or_zero` require low > 0, got low={self.low}.")
        if self.log and self.or_zero:
            raise InputError(f"{self.name}: expected at most one of `log` and `or_zero`: a log scale excludes zero.")
        if self.step is not None and not 0 < self.step < math.inf:
            raise InputError(f"{self.name}: expected a positive, finite step, got step={self.step}.")


@dataclass(frozen=True)
class Integer(Real):
    """An integer variable from `low` to `high`, inclusive."""

    step: int = field(default=1, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1 or self.step % 1:
            raise InputError(
                f"{self.name}: expected integers, got low={self.low}, high={self.high} and step={self.step}."
            )


@dataclass(frozen=True)
class Ordinal(_Variable):
    """A numeric variable that takes only the given `levels`, which are stored in ascending order."""

    levels: Sequence[float]

    def __post_init__(self) -> None:
        levels = list(self.levels)
        is_finite = all(isinstance(level, Number) and math.isfinite(level) for level in levels)
        if not levels or not is_finite or len(set(levels)) < len(levels):
            raise InputError(f"{self.name}: expected one or more distinct finite numbers as levels, got {levels}.")
        object.__setattr__(self, "levels", tuple(sorted(map(_to_builtin, levels))))


@dataclass(frozen=True)
class Categorical(_Variable):
    """A categorical variable with unordered `choices`. Arrays encode it as the index of the choice.

    `descriptors` are numeric properties of the choices, from which models generalize to untried ones: a DataFrame
    indexed by choice, or a mapping {choice: {property: number}}. `smiles` maps each choice to a SMILES string, from
    which RDKit computes further descriptors.
    """

    choices: Sequence[Level]
    _: KW_ONLY
    descriptors: Any = field(default=None, hash=False, repr=False)  # stored as {choice: {property: number}}
    smiles: InitVar[Mapping[Any, str] | None] = None

    def __post_init__(self, smiles: Mapping[Any, str] | None) -> None:
        object.__setattr__(self, "choices", tuple(map(_to_builtin, self.choices)))
        if not self.choices or len(set(self.choices)) < len(self.choices):
            raise InputError(f"{self.name}: expected one or more distinct choices, got {self.choices}.")
        tables = [] if self.descriptors is None else [select_descriptors(self.name, self.choices, self.descriptors)]
        tables += [] if smiles is None else [compute_molecular_descriptors(self.name, self.choices, smiles)]
        merged = {choice: {k: v for table in tables for k, v in table[choice].items()} for choice in self.choices}
        object.__setattr__(self, "descriptors", merged if any(merged.values()) else None)


type Variable = Real | Ordinal | Categorical


@dataclass(frozen=True)
class Limit:
    """A linear constraint: low <= weighted sum of numeric variables <= high. Equal bounds make it an equality."""

    weights: Mapping[str, float]
    low: float = -math.inf
    high: float = math.inf
    text: str | None = field(default=None, kw_only=True, compare=False, repr=False)  # as written, if it was parsed

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.weights)

    def __str__(self) -> str:
        terms = (
            name if weight == 1 else f"{format_number(float(weight))} * {name}" for name, weight in self.weights.items()
        )
        total = " + ".join(terms).replace("+ -", "- ")
        low, high = format_number(float(self.low)), format_number(float(self.high))
        if self.low == self.high:
            return f"{total} = {low}"
        if self.high == math.inf:
            return f"{total} >= {low}"
        return f"{total} <= {high}" if self.low == -math.inf else f"{low} <= {total} <= {high}"


def _to_builtin(level: Any) -> Any:
    return level.item() if isinstance(level, np.generic) else level
