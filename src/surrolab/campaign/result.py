"""The result of `minimize` and `minimize_pareto`, and the selection of a campaign's best trials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from surrolab.core import Bools, Floats
from surrolab.optimizers.history import History
from surrolab.optimizers.journal.state import append_columns
from surrolab.problems.dominance import compute_violation, find_pareto_indices
from surrolab.problems.outputs import OutputSpec

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Result:
    """The best design `x` and its value `fun` or, from `minimize_pareto`, the front sorted by its first objective.

    If no design was feasible, `success` is False and `x` has the smallest constraint violation. `message` gives the
    reason for stopping.
    """

    x: Any
    fun: Any
    success: bool
    message: str
    _history: History = field(repr=False)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each evaluation, in order: the variables, `f` or `f1`, `f2`, ..., `g1`, `g2`, ... and `error`."""
        import pandas as pd

        task, evaluations = self._history.task, self._history.evaluations
        outputs = OutputSpec.from_counts(task.objectives, task.constraints).names
        rows = [
            [*map((row.design or task.space.decode(row.x)).get, task.space.names), *row.values, row.error]
            for row in evaluations
        ]
        return pd.DataFrame(rows, columns=append_columns([*task.space.names, *outputs], "error"))


def select_best_trials(
    history: History, settings: Mapping[str, Any], *, is_external: bool = False
) -> tuple[list[int], Floats, bool]:
    """Return the indices of the best evaluations within the space, their values, and whether they are feasible.

    Without a feasible one, return the one of smallest violation; if all failed, none. `settings` are the journal's.
    Under noise the values are a model's estimates, since the best measurement is biased by selection. If the user's
    evaluations are external, that requires `noisy=True`, and their designs may have reading errors.
    """
    values, detects_noise = history.values, not is_external and settings["method"] in ("kriging", "kriging_pareto")
    noisy = settings["options"].get("noisy", None if detects_noise else False)
    if noisy is not False:
        from surrolab.optimizers.engine.output_models import estimate_outputs

        values = estimate_outputs(history, noisy=noisy)
    values[~find_eligible_rows(history, is_external=is_external)] = np.nan
    rows, is_feasible = select_best_rows(values, history.task.objectives)
    return rows, values[rows], is_feasible


def find_eligible_rows(history: History, *, is_external: bool) -> Bools:
    """Return the mask of the evaluations whose designs can be reported as best."""
    return (history.task.space.contains_measured if is_external else history.task.is_eligible)(history.x)


def select_best_rows(values: Floats, objective_count: int) -> tuple[list[int], bool]:
    """Return the indices of the feasible Pareto front of `values` and True, or of the smallest violation and False."""
    if front := find_pareto_indices(values, objective_count).tolist():
        return front, True
    scales = np.nansum(np.abs(values), axis=0)  # so that the constraints' units do not matter
    violations = compute_violation(values / np.where(scales > 0, scales, 1), objective_count)
    return [int(violations.argmin())] if np.isfinite(violations).any() else [], False
