"""The named outputs of a problem: objectives, output constraints and analytic formulas."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np

from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.problems.problem import Known, Task
from surrolab.problems.space import Space

SIGNS = {"minimize": 1.0, "maximize": -1.0, "<=": 1.0, ">=": -1.0}
FAILED_WORDS = ["failed", "fail", "failure"]  # in place of an output's value
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
type Objective = str | Mapping[Any, Any]  # a direction, or {"target": value or [low, high]}


@dataclass(frozen=True)
class Measurement:
    """What a model needs beyond the optimizer's values. Each array is (objectives + constraints,), in their signs."""

    values: Floats  # for a target objective the output itself, not its distance; for a censored one its limit
    stds: Floats  # of the noise; NaN where unknown
    censoring: Floats  # -1 or 1 where the true value is below or above `values`, else 0


@dataclass(frozen=True)
class OutputSpec:
    """Objectives such as {"lift": "maximize", "pH": {"target": 7}}, and constraints such as ("stress", "<=", 200).

    `formulas` holds the outputs that are linear in the design, as (weights, constant). They are computed, not modeled.
    """

    objectives: Mapping[str, Objective]
    constraints: Sequence[tuple[str, str, float]] = ()
    formulas: Mapping[str, tuple[Floats, float]] = field(default_factory=dict)
    targets: Mapping[str, tuple[float, float]] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.objectives, Mapping) or not self.objectives:
            raise InputError(f"objectives: expected a dict such as {{'yield': 'maximize'}}, got {self.objectives!r}.")
        targets = {}
        for name, objective in self.objectives.items():
            if not isinstance(objective, str):
                targets[name] = _parse_target(name, objective)
            elif objective not in ("minimize", "maximize"):
                raise make_unknown_name_error(f"direction of {name}:", objective, ["minimize", "maximize"])
        object.__setattr__(self, "targets", targets)
        for name in self.names:
            if (bounds := self.get_bounds(name))[0] > bounds[1]:
                raise InputError(f"constraints: {name} cannot be both >= {bounds[0]:g} and <= {bounds[1]:g}.")

    @classmethod
    def from_counts(cls, objective_count: int, constraint_count: int) -> Self:
        """Return the outputs of a Python function: minimize f, or f1, f2, ..., subject to g1, g2, ... <= 0."""
        names = ["f"] if objective_count == 1 else [f"f{i + 1}" for i in range(objective_count)]
        return cls(dict.fromkeys(names, "minimize"), [(f"g{i + 1}", "<=", 0.0) for i in range(constraint_count)])

    @property
    def names(self) -> list[str]:
        """Each output once, although it may be an objective and have several constraints."""
        return list(dict.fromkeys([*self.objectives, *(name for name, _, _ in self.constraints)]))

    def get_bounds(self, name: str) -> tuple[float, float]:
        """Return the interval in which the output `name` satisfies its constraints."""
        lows, highs = ([rhs for *key, rhs in self.constraints if key == [name, op]] for op in (">=", "<="))
        return max(lows, default=-math.inf), min(highs, default=math.inf)

    def create_task(self, space: Space, budget: int) -> Task:
        """Return the optimizer's view of the problem, in which objectives with a formula are analytic outputs."""
        names = list(self.objectives)
        columns = tuple(index for index, name in enumerate(names) if name in self.formulas)

        def compute_objectives(x: Floats) -> Floats:
            outputs = self.compute_formulas(x)
            return np.column_stack([self.encode_objective(names[j], outputs[names[j]]) for j in columns])

        return Task(
            space,
            budget=budget,
            objectives=len(names),
            constraints=len(self.constraints),
            known=Known(columns, compute_objectives) if columns else None,
            targets={names.index(name): bounds for name, bounds in self.targets.items() if name not in self.formulas},
        )

    def compute_formulas(self, x: Floats) -> dict[str, Floats]:
        """Return the value (n,) of each formula at the designs `x` (n, d)."""
        return {name: x @ weights + constant for name, (weights, constant) in self.formulas.items()}

    def encode_objective(self, name: str, output: Floats | float) -> Floats:
        """Return the value to minimize for `output`: itself, its negative, or its distance from the target."""
        if name not in self.targets:
            return np.asarray(SIGNS[str(self.objectives[name])] * output)
        return np.asarray(np.abs(output - np.clip(output, *self.targets[name])))

    def encode_outputs(self, outputs: Mapping[str, Any] | None, censoring: Mapping[str, Any] | None = None) -> Floats:
        """Return the objectives to minimize, then the constraints that hold when <= 0, along a new last axis.

        Outputs are numbers or arrays of one shape. None gives NaN, and `outputs=None` is a failure: all NaN. A censored
        output counts as its limit, except that a constraint is NaN if the true value may violate it.
        """
        arrays = {name: np.asarray(outputs and outputs[name], dtype=float) for name in self.names}
        columns = [self.encode_objective(name, arrays[name]) for name in self.objectives]
        for name, operator, rhs in self.constraints:
            excess, direction = SIGNS[operator] * (arrays[name] - rhs), (censoring or {}).get(name, 0)
            columns.append(np.where((SIGNS[operator] * direction > 0) & (excess <= 0), np.nan, excess))
        return np.stack(columns, axis=-1)

    def encode_measurement(
        self, outputs: Mapping[str, Any], stds: Mapping[str, float], censoring: Mapping[str, float]
    ) -> Measurement:
        """Return one row of `outputs`, with the `stds` and `censoring` of those outputs that have them."""
        terms = [(name, SIGNS.get(str(objective), 1.0), 0.0) for name, objective in self.objectives.items()]
        terms += [(name, SIGNS[operator], rhs) for name, operator, rhs in self.constraints]
        names, signs, offsets = [term[0] for term in terms], *np.array([term[1:] for term in terms]).T
        return Measurement(
            signs * (np.array([outputs[name] for name in names], dtype=float) - offsets),
            np.array([stds.get(name, np.nan) for name in names], dtype=float),
            signs * np.array([censoring.get(name, 0) for name in names], dtype=float),
        )


def parse_output_constraints(texts: Iterable[str]) -> list[tuple[str, str, float]]:
    """Return (output, operator, right-hand side) for each side of constraints such as `6.5 <= pH <= 7.5`."""
    constraints = []
    for text in [texts] if isinstance(texts, str) else texts:
        parts = re.split(r"\s*(<=|>=)\s*", str(text).replace("≤", "<=").replace("≥", ">=").strip())
        kinds = "".join("n" if re.fullmatch(_NUMBER, part) else "x" if part else "?" for part in parts[::2])
        if kinds not in ("xn", "nx", "nxn") or len(set(parts[1::2])) > 1:
            raise InputError(
                "constraints: expected an output, <= or >=, and a number, as in `stress <= 200` or "
                f"`6.5 <= pH <= 7.5`, got {text!r}."
            )
        name, operator = parts[2 * kinds.index("x")], parts[1]
        if kinds[0] == "n":
            constraints.append((name, "<=" if operator == ">=" else ">=", float(parts[0])))
        if kinds[-1] == "n":
            constraints.append((name, operator, float(parts[-1])))
    return constraints


def split_censored_cell(cell: object) -> tuple[object, int]:
    """Return a cell without its prefix `<` or `>`, and -1 or 1 for that prefix, or 0 without one."""
    if match := re.fullmatch(r"\s*([<>]=?|[≤≥])\s*(.+)", cell) if isinstance(cell, str) else None:
        return match[2], -1 if match[1][0] in "<≤" else 1
    return cell, 0


def _parse_target(name: str, objective: object) -> tuple[float, float]:
    match objective:
        case {"target": Real() as value, **rest} if not rest and math.isfinite(value):
            return float(value), float(value)
        case {"target": [Real() as low, Real() as high], **rest} if not rest and float(low) <= float(high):
            return float(low), float(high)
    raise InputError(
        f"objectives: expected minimize, maximize, or a target such as {{'target': 7}} or {{'target': [6.5, 7.5]}} for "
        f"{name}, got {objective!r}."
    )
