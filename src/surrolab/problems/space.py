"""The input space: variables, constraints and candidates, and the conversion of designs to named values."""

from __future__ import annotations  # so that `inspect.signature` needs no lazily imported name

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from surrolab.core import Bools, Floats, InputError, make_unknown_name_error
from surrolab.problems.candidates import infer_variable
from surrolab.problems.constraints import Constraints
from surrolab.problems.design_set import DesignSet
from surrolab.problems.encoding import TOLERANCE, Encoding
from surrolab.problems.expression import Expression
from surrolab.problems.formula import parse_limits
from surrolab.problems.region import FeasibleRegion
from surrolab.problems.sampling import BoxDistribution, select_stratified
from surrolab.problems.variables import Categorical, Integer, Level, Limit, Ordinal, Real, Variable

if TYPE_CHECKING:
    import pandas as pd

_MAX_ENUMERATED_SIZE = 10_000_000
_MAX_STRATIFIED_COUNT = 200


class Space(Encoding):
    """Named variables and the constraints between them.

    Each of `limits` is a `Limit` or an expression, such as "solvent != 'THF' or temperature <= 66". `candidates`, a
    table or an array of designs, restricts the space to those of its rows that satisfy the bounds and `limits`.
    """

    def __init__(
        self, variables: Iterable[Variable], limits: Iterable[Limit | Expression | str] = (), candidates: Any = None
    ) -> None:
        super().__init__(variables)
        self.limits = tuple(
            part
            for limit in ([limits] if isinstance(limits, str) else limits)
            for part in ([limit] if isinstance(limit, Limit) else self._parse_limit(limit))
        )
        self.linear_limits = tuple(limit for limit in self.limits if isinstance(limit, Limit))
        self._constraints = Constraints(self, self.limits)
        self.weights: Floats = self._constraints.projector.weights  # one row for each of `linear_limits`
        self._box = BoxDistribution(self)
        self._region = FeasibleRegion(self._constraints) if self.limits and candidates is None else None
        if self._region:
            self._region.check_nonempty()
        self._candidate_set = None if candidates is None else self._build_candidate_set(candidates)
        self.candidates: Floats | None = None if self._candidate_set is None else self._candidate_set.designs
        self.is_constrained = bool(self.limits) or candidates is not None

    @classmethod
    def box(cls, bounds: Iterable[Sequence[float]]) -> Space:
        """Return a space of real variables x1, x2, ... from the (low, high) pairs `bounds`."""
        try:
            pairs = [(float(low), float(high)) for low, high in bounds]
        except TypeError, ValueError:
            raise InputError(f"bounds: expected a (low, high) pair for each variable, got {bounds!r}.") from None
        return cls(Real(f"x{i}", low, high) for i, (low, high) in enumerate(pairs, 1))

    @classmethod
    def sequences(cls, alphabets: Iterable[Sequence[str]]) -> Space:
        """Return a space of sequences, with one categorical variable for each site's alphabet."""
        return cls(Categorical(f"site{i}", alphabet) for i, alphabet in enumerate(alphabets, 1))

    @classmethod
    def from_candidates(
        cls, table: pd.DataFrame, variables: Iterable[Variable] = (), limits: Iterable[Limit | Expression | str] = ()
    ) -> Space:
        """Return the space of the rows of `table`, with a variable for each column. Those not given are inferred."""
        if not hasattr(table, "columns") or table.empty or table.columns.has_duplicates:
            actual = (
                f"{len(table)} rows of {list(table.columns)}" if hasattr(table, "columns") else type(table).__name__
            )
            raise InputError(f"candidates: expected a table with rows and distinct columns, got {actual}.")
        table, declared = table.rename(columns=str), {variable.name: variable for variable in variables}
        for name in declared.keys() - set(table.columns):
            raise make_unknown_name_error("column of the candidates:", name, table.columns)
        return cls([declared.get(name) or infer_variable(name, table[name]) for name in table.columns], limits, table)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Space)
            and (self.variables, self.limits) == (other.variables, other.limits)
            and np.array_equal(np.asarray(self.candidates), np.asarray(other.candidates))
        )

    def __repr__(self) -> str:
        candidates = "" if self.candidates is None else f", candidates=<{len(self.candidates)} rows>"
        return f"Space({list(self.variables)}, limits={list(self.limits)}{candidates})"

    @cached_property
    def descriptors(self) -> dict[int, Floats]:
        """By variable index, the descriptors (choice count, k) of each categorical variable that has some."""
        return {
            j: np.array([list(row.values()) for row in variable.descriptors.values()])
            for j, variable in enumerate(self.variables)
            if isinstance(variable, Categorical) and variable.descriptors
        }

    def fix(self, values: Mapping[str, Any]) -> Space:
        """Return a copy of the space in which the variables named in `values` are fixed."""
        variables, candidates = list(self.variables), self.candidates
        for name, value in values.items():
            variable = variables[j := self.index(name)]
            if isinstance(variable, Categorical):
                variables[j] = replace(variable, choices=[variable.choices[index := _encode_choice(variable, value)]])
                candidates = None if candidates is None else candidates - index * (np.arange(len(self)) == j)
            elif isinstance(variable, Ordinal):
                variables[j] = replace(variable, levels=[value])
            else:
                variables[j] = replace(variable, low=value, high=value, log=False, or_zero=False)
        return Space(variables, self.limits, candidates)

    def decode(self, x: Floats) -> dict[str, Level]:
        """Return the design `x` (d,) as a mapping from the names of its active variables to typed values."""
        columns = zip(self.variables, x, self.is_active(x), strict=True)
        return {variable.name: _decode_value(variable, value) for variable, value, is_active in columns if is_active}

    def encode(self, values: Mapping[str, Any]) -> Floats:
        """Return the design (d,) for `values`, inverting `decode`. Bounds and constraints are not checked."""
        row = [_encode_value(variable, values) for variable in self.variables]
        x = self.canonicalize(np.array(row, dtype=float))
        for variable, value in zip(self.variables, x, strict=True):
            if isinstance(variable, Categorical) and math.isnan(value) and variable.name in values:
                _encode_choice(variable, values[variable.name])
        if missing := [
            name for name, value in zip(self.names, x, strict=True) if math.isnan(value) and name not in values
        ]:
            raise InputError(f"Expected a value for every variable, got none for {', '.join(missing)}.")
        return x

    def decode_table(self, x: Floats) -> pd.DataFrame:
        """Return the designs `x` (n, d) with a column for each variable, which is empty where it is inactive."""
        import pandas as pd

        table = {}
        for variable, values, is_active in zip(self.variables, x.T, self.is_active(x).T, strict=True):
            distinct_values, rows = np.unique(values, return_inverse=True)
            decoded = [_decode_value(variable, value) for value in distinct_values.tolist()]
            column = pd.Series(decoded, dtype=object if None in decoded else None).take(rows).reset_index(drop=True)
            table[variable.name] = column.where(is_active)
        return pd.DataFrame(table)

    def encode_table(self, table: pd.DataFrame) -> Floats:
        """Return the designs (n, d) in the rows of `table`, as `encode` does. Other columns are ignored."""
        import pandas as pd

        x = np.full((len(table), len(self)), np.nan)
        for j, variable in enumerate(self.variables):
            if variable.name in table and isinstance(variable, Categorical):
                codes, labels = pd.factorize(table[variable.name], use_na_sentinel=False)
                x[:, j] = np.array([_encode_value(variable, {variable.name: label}) for label in labels])[codes]
            elif variable.name in table:
                x[:, j] = pd.to_numeric(table[variable.name], errors="coerce").to_numpy(float, na_value=np.nan)
        x = self.canonicalize(x)
        for row, j in np.argwhere(~np.isfinite(x))[:1]:
            if (name := self.names[j]) not in table:
                raise InputError(f"Expected a column for every variable, got none for {name}.")
            expected = (
                f"one of {list(v.choices)[:20]}" if isinstance(v := self.variables[j], Categorical) else "a number"
            )
            raise InputError(
                f"Row {table.index[row]}: expected {expected} for {name}, got {table[name].tolist()[row]!r}."
            )
        return x

    def from_unit(self, unit: Floats) -> Floats:
        """Return valid designs near the unit-cube points `unit` (n, d)."""
        return self.repair(self.scale_from_unit(np.clip(unit, 0, 1)))

    def repair(self, x: Floats) -> Floats:
        """Return valid designs near the points `x` (n, d), which are in the original units."""
        if self._region:
            return self._region.repair(x.reshape(-1, len(self)).astype(float)).reshape(x.shape)
        designs = self.reset_inactive(self.round_to_grid(x))
        if self._candidate_set:
            return self._candidate_set.find_nearest(designs.reshape(-1, len(self))).reshape(x.shape)
        return designs

    def contains(self, x: Floats, *, exact: bool = False) -> Bools:
        """Return whether each design of `x` (n, d) is valid: it satisfies all bounds, steps, limits and candidates.

        Rounding error is tolerated, as measured designs need. With `exact`, the limits hold in floating point.
        """
        designs = self.reset_inactive(x.reshape(-1, len(self)))
        is_valid = self.is_on_grid(designs).all(axis=1)
        if self._candidate_set:
            is_valid &= self._candidate_set.contains(designs)
        elif self._region:
            is_valid &= self._region.is_feasible(designs) | (
                not exact and self._constraints.is_satisfied(designs, TOLERANCE)
            )
        return np.asarray(is_valid).reshape(x.shape[:-1])

    def contains_measured(self, x: Floats) -> Bools:
        """Return whether each design of `x` (n, d) is within the bounds and limits, up to `reading_tolerances`.

        Steps and candidates restrict only the proposals, not the experiments that have been run.
        """
        is_valid, tolerances = np.array(self.contains(x)), self.reading_tolerances
        is_doubtful = ~is_valid & ((x >= self.lower - tolerances) & (x <= self.upper + tolerances)).all(axis=1)
        if len(x := x[is_doubtful]) and self.candidates is not None:
            is_valid[is_doubtful] = not self.limits or self._constraints.is_satisfied(x, TOLERANCE)
        elif len(x):
            tolerances = tolerances + np.abs(self.round_to_grid(x) - x)
            is_valid[is_doubtful] = (np.abs(self.repair(x) - x) <= tolerances).all(axis=1)
        return is_valid

    def check_design(self, x: Floats, label: str) -> None:
        """Raise `InputError`, prefixed with `label`, with the reason if the design `x` (d,) is not valid."""
        if self.contains(x):
            return
        for j in np.flatnonzero(~self.is_on_grid(x) & self.is_active(x)):
            variable = self.variables[j]
            value = _decode_value(variable, x[j])
            raise InputError(f"{label}: {variable.name}={value} violates the bounds or step of {variable}.")
        for limit in self.limits:
            if not Constraints(self, [limit]).is_satisfied(x[None], TOLERANCE):
                raise InputError(f"{label}: {self.decode(x)} violates the input constraint `{limit}`.")
        raise InputError(f"{label}: {self.decode(x)} is not one of the candidates.")

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Return `n` random designs (n, d), uniform over the valid ones."""
        if self.candidates is not None:
            return self.candidates[rng.integers(len(self.candidates), size=n)]
        return self._region.sample(n, rng) if self._region else self.reset_inactive(self._box.sample(n, rng))

    def latin_hypercube(self, n: int, rng: np.random.Generator) -> Floats:
        """Return `n` space-filling designs (n, d): the best of 20 Latin hypercubes by the maximin criterion.

        In a constrained space, they are uniform samples that are selected to fill the strata of each variable.
        """
        from scipy.spatial.distance import pdist

        if self.is_constrained:
            return (
                select_stratified(self.sample(1000, rng), n, rng)
                if 0 < n <= _MAX_STRATIFIED_COUNT
                else self.sample(n, rng)
            )
        strata = np.tile(np.arange(n)[:, None], (20 if 1 < n <= 500 else 1, 1, len(self)))
        strata, offsets = rng.permuted(strata, axis=1), rng.random(strata.shape)
        cubes = (strata + np.where(self.step > 0, offsets[:, :1], offsets)) / n  # a common offset balances the levels
        cube = max(cubes, key=lambda cube: pdist(cube).min()) if len(cubes) > 1 else cubes[0]
        return self.reset_inactive(self._box.transform_quantiles(cube))

    @property
    def size(self) -> float:
        """The number of candidates or else of all combinations of values: infinite if a variable is continuous."""
        return math.prod(self.count_levels()) if self.candidates is None else len(self.candidates)

    def enumerate_designs(self) -> Floats:
        """Return every valid design of a finite space: its candidates, or the last variable varying fastest."""
        if self.candidates is not None:
            return self.candidates
        if self.size > _MAX_ENUMERATED_SIZE:
            raise InputError(f"Expected at most {_MAX_ENUMERATED_SIZE:,} designs to enumerate, got {self.size:.3g}.")
        designs = self.enumerate_grid()
        return designs[self._region.is_feasible(designs)] if self._region else designs

    def _parse_limit(self, limit: Expression | str) -> list[Limit | Expression]:
        parts = parse_limits(str(limit) if isinstance(limit, Expression) else limit, self.names)
        return [  # `depth == 4` compares labels if depth is categorical
            Expression(part.text, self.names)
            if isinstance(part, Limit) and part.text and self.categorical[list(map(self.index, part.names))].any()
            else part
            for part in parts
        ]

    def _build_candidate_set(self, candidates: Any) -> DesignSet:
        try:
            x = self.encode_table(candidates) if hasattr(candidates, "columns") else self.canonicalize(candidates)
        except InputError as error:
            raise InputError(f"candidates: {error}") from None
        is_valid = self.is_on_grid(x).all(axis=1)
        if self.limits:
            is_valid &= self._constraints.is_satisfied(x)
        if not is_valid.any():
            limits = "".join(f" and `{limit}`" for limit in self.limits)
            raise InputError(f"None of the {len(x):,} candidates satisfies the bounds and steps{limits}.")
        return DesignSet(self, x if is_valid.all() else x[is_valid])


def _encode_choice(variable: Categorical, choice: Level) -> int:
    if choice not in variable.choices:
        raise make_unknown_name_error(f"choice for {variable.name}:", choice, map(str, variable.choices))
    return variable.choices.index(choice)


def _encode_value(variable: Variable, values: Mapping[str, Any]) -> Any:
    """Return the array value of `variable`, or NaN if it is absent from `values`, empty or an unknown choice."""
    value = values.get(variable.name)
    if str(value) in ("nan", "<NA>") and not isinstance(value, str):  # how pandas stores None
        value = None
    if not isinstance(variable, Categorical):
        return math.nan if value is None or value == "" else value
    return variable.choices.index(value) if variable.name in values and value in variable.choices else math.nan


def _decode_value(variable: Variable, value: float) -> Level:
    if isinstance(variable, Categorical):
        return variable.choices[int(value)]
    if isinstance(variable, Ordinal) and value in variable.levels:
        return variable.levels[variable.levels.index(value)]
    return int(value) if isinstance(variable, Integer) and value % 1 == 0 else float(value)  # a reading may be off
