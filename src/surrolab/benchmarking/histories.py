"""A benchmark's runs as the histories that the anytime measures and the log writers take."""

from collections.abc import Sequence

import numpy as np

from surrolab.benchmarking.runs import Run
from surrolab.benchmarking.scores import correct_optima
from surrolab.problems.dominance import compute_violation
from surrolab.stats.histories import RunHistory


def build_histories(runs: Sequence[Run]) -> list[RunHistory]:
    """Return the history of each run, in the user's direction and with NaN for an infeasible evaluation."""
    return [_build_history(run) for run in correct_optima(runs)]


def _build_history(run: Run) -> RunHistory:
    is_feasible, sign = compute_violation(run.values, run.objectives) == 0, -1 if run.negated else 1
    return RunHistory(
        algorithm=run.algorithm,
        problem=run.problem,
        values=sign * np.where(is_feasible[:, None], run.values[:, : run.objectives], np.nan),
        evaluations=run.spent,
        budget=run.budget,
        maximize=run.negated,
        optimum=None if run.optimum is None else sign * run.optimum,
        function=run.function,
        function_id=run.bbob_id,
        suite="bbob" if run.bbob_id else "",
        dimension=run.dimension,
        instance=run.instance,
        seconds=run.seconds,
    )
