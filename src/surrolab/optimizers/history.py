"""The evaluations of a run, in the form that optimizers and scores use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from surrolab.core import Floats
from surrolab.problems.outputs import Measurement, OutputSpec
from surrolab.problems.problem import Task

FAILURE_SENTINEL = 1e300  # an output of this magnitude is an error code, not a measurement


@dataclass(frozen=True)
class Evaluation:
    """One evaluation of a design. After a failure, `values` is all NaN and `error` gives the cause."""

    x: Floats
    values: Floats
    error: str | None = None
    seconds: float = 0.0
    outputs: Mapping[str, float | None] | None = None  # as reported, before signs and thresholds are applied
    stds: Mapping[str, float] = field(default_factory=dict)  # of the outputs whose noise is known
    censoring: Mapping[str, float] = field(default_factory=dict)  # -1 or 1 where the true output is below or above
    measurement: Measurement | None = None  # None if `values` says it all
    design: Mapping[str, Any] | None = None  # of an external row, which may have a level that the space cannot decode

    @classmethod
    def from_outputs(
        cls,
        x: Floats,
        output_spec: OutputSpec,
        outputs: Mapping[str, float | None] | None,
        stds: Mapping[str, float] | None = None,
        censoring: Mapping[str, float] | None = None,
        *,
        error: str | None = None,
        seconds: float = 0.0,
    ) -> Self:
        """Return the evaluation with `outputs` by name. None or NaN marks a missing output, and in all a failure."""
        outputs = {name: None if y is None or np.isnan(y) else float(y) for name, y in (outputs or {}).items()}
        if all(y is None for name, y in outputs.items() if name not in output_spec.formulas):
            return cls(x, output_spec.encode_outputs(None), error or "every output is missing", seconds)
        stds = {name: float(std) for name, std in (stds or {}).items() if not np.isnan(std)}
        censoring = {name: int(direction) for name, direction in (censoring or {}).items() if direction}
        has_details = stds or censoring or output_spec.targets
        measurement = output_spec.encode_measurement(outputs, stds, censoring) if has_details else None
        return cls(
            x, output_spec.encode_outputs(outputs, censoring), None, seconds, outputs, stds, censoring, measurement
        )


class History:
    """A run's evaluations, in order of completion."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.evaluations: list[Evaluation] = []

    def __len__(self) -> int:
        return len(self.evaluations)

    @property
    def x(self) -> Floats:
        """The designs, (n, d)."""
        return np.array([evaluation.x for evaluation in self.evaluations]).reshape(-1, len(self.task.space))

    @property
    def values(self) -> Floats:
        """The objectives and constraints, (n, objectives + constraints)."""
        output_count = self.task.objectives + self.task.constraints
        return np.array([evaluation.values for evaluation in self.evaluations]).reshape(-1, output_count)
