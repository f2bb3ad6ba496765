"""The history of one run, which the anytime measures and the log formats share."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from surrolab.core import Floats, InputError, Ints

FINAL_TARGET = 1e-8  # COCO's: a run with a smaller regret has solved its problem


@dataclass(frozen=True, kw_only=True, eq=False)
class RunHistory:
    """The results of one run. Runs with equal `problem` are repetitions, even on different instances.

    `values` has shape (n,) or (n, objectives), with NaN for a failed or infeasible evaluation. `evaluations` (n,)
    numbers them, by default from 1; evaluations that improve nothing may be omitted. `evaluation_count` is what the
    run used, by default its last evaluation, and `budget` what it was allowed. `function` names the problem without
    its dimension. With `suite="bbob"`, `function_id` determines the function group. `seconds` is the CPU time.
    """

    algorithm: str
    problem: str
    values: Floats
    evaluations: Ints = field(default_factory=lambda: np.empty(0, int))
    evaluation_count: int = 0
    budget: int | None = None
    maximize: bool = False
    optimum: float | None = None
    function: str | None = None
    function_id: int | None = None
    suite: str = ""
    dimension: int | None = None
    instance: int = 1
    seconds: float = math.nan

    def __post_init__(self) -> None:
        values = np.asarray(self.values, float)
        evaluations = np.asarray(self.evaluations if len(self.evaluations) else range(1, len(values) + 1), int)
        is_sorted = evaluations.shape == values.shape[:1] and (evaluations[1:] >= evaluations[:-1]).all()
        if values.ndim > 2 or not is_sorted or (evaluations[:1] < 1).any():
            raise InputError(
                f"{self.algorithm} on {self.problem}: expected an ascending, positive evaluation number for each "
                f"result, got the evaluations {evaluations} for values of shape {values.shape}."
            )
        vars(self).update(
            values=values[:, 0] if values.shape[1:] == (1,) else values,
            evaluations=evaluations,
            evaluation_count=int(max([self.evaluation_count, *evaluations[-1:]])),
        )

    @property
    def sign(self) -> int:
        """The factor that converts `values` to minimization form."""
        return -1 if self.maximize else 1

    @property
    def is_solved(self) -> bool:
        """Whether the run came within `FINAL_TARGET` of a known optimum."""
        return self.optimum is not None and bool((self.sign * (self.values - self.optimum) <= FINAL_TARGET).any())

    def truncate(self, budget: int) -> RunHistory:
        """Return the run as if it had been stopped after `budget` evaluations."""
        row_count = self.evaluations.searchsorted(budget, "right")
        return replace(
            self,
            values=self.values[:row_count],
            evaluations=self.evaluations[:row_count],
            evaluation_count=min(self.evaluation_count, budget),
            budget=budget,
        )

    def find_improvements(self) -> tuple[Ints, Floats]:
        """Return the evaluations that improved a single objective, and their values in minimization form."""
        best_values = np.fmin.accumulate(np.concatenate([[np.inf], self.sign * self.values]))
        is_improvement = best_values[1:] < best_values[:-1]
        return self.evaluations[is_improvement], best_values[1:][is_improvement]


def group_histories[Key: Hashable](
    histories: Iterable[RunHistory], get_key: Callable[[RunHistory], Key]
) -> dict[Key, list[RunHistory]]:
    groups = defaultdict(list)
    for history in histories:
        groups[get_key(history)].append(history)
    return groups


def find_common_budget(histories: Sequence[RunHistory]) -> int:
    """Return the largest evaluation count that every algorithm was allowed or reached on one problem.

    An algorithm whose runs all stopped at the optimum would not have improved, so it sets no limit.
    """
    limits = [
        max(run.budget or run.evaluation_count for run in runs)
        for runs in group_histories(histories, lambda run: run.algorithm).values()
        if not all(run.budget is None and run.is_solved for run in runs)
    ]
    return max(1, min(limits or [max(run.evaluation_count for run in histories)]))
