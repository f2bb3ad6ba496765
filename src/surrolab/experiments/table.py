"""A table of experiments, parsed into designs and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from surrolab.core import Bools, Floats
from surrolab.experiments.descriptors import DependentColumn
from surrolab.formatting import format_number
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.space import Space

MAX_ROW_COUNT, MAX_INPUT_COUNT = 3000, 50  # for kriging


@dataclass(frozen=True, kw_only=True, eq=False)
class ExperimentTable:
    """The `designs` (n, d) of past experiments, and their measured `outputs` (n,) by name, NaN where missing.

    Designs may lie outside `space`. `levels` lists the levels of each categorical input by code: first the choices of
    its variable, then the other observed levels.
    """

    space: Space
    output_spec: OutputSpec
    designs: Floats
    outputs: Mapping[str, Floats]
    is_failed: Bools
    row_numbers: Sequence[int]  # in the source file
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    stds: Mapping[str, Floats] = field(default_factory=dict)  # of the outputs with known noise; NaN where unknown
    censoring: Mapping[str, Floats] = field(default_factory=dict)  # -1 or 1 where the true output is below or above
    related: Sequence[tuple[Floats, Mapping[str, Floats]]] = ()  # the designs and outputs of each related campaign
    skipped_row_numbers: Sequence[int] = ()  # of the rows that were dropped for having no output
    dependents: Mapping[str, DependentColumn] = field(default_factory=dict)  # the columns that a category determines
    candidates: Floats | None = None  # every row of the table of candidates, even if `space` excludes it
    notes: Sequence[str] = ()  # on what was inferred

    @property
    def is_measured(self) -> Bools:
        """The mask of the rows with at least one output."""
        return np.asarray(~np.isnan(list(self.outputs.values())).all(axis=0))

    @property
    def is_pending(self) -> Bools:
        return ~self.is_measured & ~self.is_failed

    @cached_property
    def is_in_space(self) -> Bools:
        """The mask of the rows that are in `space`, apart from its steps and from weighing or reading errors."""
        return self.space.contains_measured(self.designs)

    @cached_property
    def is_allowed_candidate(self) -> Bools:
        """The mask of the `candidates` that satisfy the bounds and constraints of `space`."""
        assert self.candidates is not None
        return self.space.contains(self.candidates)

    @property
    def is_free(self) -> Bools:
        """The mask of the inputs that `space` does not fix."""
        return self.space.upper > self.space.lower

    @property
    def is_covariate(self) -> Bools:
        """The mask of the inputs that `space` fixes, but that take other values in the table."""
        return np.asarray(~self.is_free & (self.designs != self.space.lower).any(axis=0))

    @property
    def target(self) -> str:
        """The name of the objective of a single-objective table."""
        return next(iter(self.output_spec.objectives))

    @property
    def target_values(self) -> Floats:
        return self.outputs[self.target]

    @property
    def is_maximized(self) -> bool:
        return self.output_spec.objectives[self.target] == "maximize"

    def decode_designs(self, x: Floats) -> pd.DataFrame:
        """Return `space.decode_table(x)`, also for designs with a level that `space` does not allow."""
        is_other_level = self.space.categorical & (x > self.space.upper)
        table = self.space.decode_table(np.where(is_other_level, 0, x))
        for index in np.flatnonzero(is_other_level.any(axis=0)):
            labels = np.take(self.levels[name := self.space.names[index]], x[:, index].astype(int))
            table[name] = table[name].astype(object).mask(is_other_level[:, index], labels)
        return table

    def format_design(self, x: Floats) -> list[str]:
        """Return the inputs of the design `x` (d,) as text, at full precision."""
        cells = zip(self.space.names, x.tolist(), strict=True)
        return [self.levels[name][int(value)] if name in self.levels else format_number(value) for name, value in cells]
