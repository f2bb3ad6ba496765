"""`minimize` and `minimize_pareto`: campaigns that evaluate a Python function."""

from __future__ import annotations  # so that `inspect.signature` needs no lazily imported name

import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from copy import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from surrolab.campaign.arguments import Bounds, parse_designs, parse_results, parse_space
from surrolab.campaign.campaign import Campaign
from surrolab.campaign.evaluators import FunctionEvaluator, ObjectiveWrapper
from surrolab.campaign.result import Result, select_best_trials
from surrolab.campaign.runner import CampaignRunner
from surrolab.campaign.settings import CampaignSettings, check_count
from surrolab.core import InputError
from surrolab.optimizers.journal.file import Journal, write_journal
from surrolab.optimizers.journal.state import JournalState
from surrolab.optimizers.protocol import Method
from surrolab.problems.fidelity import Fidelity
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space

if TYPE_CHECKING:
    import pandas as pd


def minimize(
    fun: Callable[[Any], Any],
    bounds: Bounds,
    *,
    constraints: int = 0,
    budget: int = 100,
    target: float | None = None,
    time_limit: float | None = None,
    patience: int | None = None,
    seed: int = 0,
    method: str | Method | None = None,
    options: Mapping[str, object] | None = None,
    noisy: bool | None = None,
    x0: Any = None,
    warm_start: pd.DataFrame | tuple[Any, Any] | None = None,
    batch: int = 1,
    executor: Executor | None = None,
    journal: str | Path | None = None,
    exclude: Iterable[int] = (),
    fidelity: Mapping[str, Any] | None = None,
) -> Result:
    """Minimize an expensive function in few evaluations.

    Args:
        fun: Takes a design, and returns the objective, followed by any constraints. An exception, None, NaN or
            infinity is a failed evaluation, which is recorded and whose neighborhood is avoided.
        bounds: A (low, high) pair for each variable, and a design is an array; or a `Space`, and it is a dict.
        constraints: The number of constraints that `fun` returns. A design is feasible when all are at most 0.
        budget: The maximum number of calls of `fun`, including those in the journal.
        target: Stop once a feasible design is at least this good.
        time_limit: Start no evaluation after this many seconds.
        patience: Stop after this many consecutive failures. By default a fifth of the budget, from 10 to 30.
        seed: The same seed gives the same run.
        method: The name of a built-in optimizer, or your own, which is created with `options`.
        noisy: Whether `fun` varies between calls; by default the noise is estimated. Under noise, the best design and
            its value are a model's estimates.
        x0: A design, or several, to evaluate first.
        warm_start: Earlier results, which cost no budget: a table like `Result.history`, or (designs, outputs).
        batch: The number of designs to propose at once or, with an `executor`, to keep running.
        journal: A file that records each evaluation as it finishes. The same call resumes from it.
        exclude: The ids of wrong results in the journal.
        fidelity: `{"variable": name, "target": level, "costs": {level: cost}}`. The optimizer chooses each evaluation's
            level, `budget` counts cost, and the result is a design evaluated at the target level.
    """
    space = parse_space(bounds, has_journal=journal is not None)
    levels = None if fidelity is None else Fidelity.from_spec(fidelity, space)
    settings = _build_settings(space, 1, constraints, budget, patience, method, options, noisy, x0, warm_start, levels)
    settings = replace(settings, seed=seed, time_limit=time_limit, target=target)
    return _run_function(fun, isinstance(bounds, Space), settings, batch, executor, journal, exclude, is_front=False)


def minimize_pareto(
    fun: Callable[[Any], Any],
    bounds: Bounds,
    *,
    objectives: int = 2,
    constraints: int = 0,
    budget: int = 100,
    time_limit: float | None = None,
    patience: int | None = None,
    seed: int = 0,
    method: str | Method | None = None,
    options: Mapping[str, object] | None = None,
    noisy: bool | None = None,
    x0: Any = None,
    warm_start: pd.DataFrame | tuple[Any, Any] | None = None,
    batch: int = 1,
    executor: Executor | None = None,
    journal: str | Path | None = None,
    exclude: Iterable[int] = (),
) -> Result:
    """Approximate the Pareto front of several expensive objectives.

    `fun` returns the `objectives`, all to be minimized, and then the constraints. The rest is as for `minimize`.
    """
    space = parse_space(bounds, has_journal=journal is not None)
    settings = _build_settings(space, objectives, constraints, budget, patience, method, options, noisy, x0, warm_start)
    settings = replace(settings, seed=seed, time_limit=time_limit)
    return _run_function(fun, isinstance(bounds, Space), settings, batch, executor, journal, exclude, is_front=True)


def _build_settings(
    space: Space,
    objective_count: int,
    constraint_count: int,
    budget: int,
    patience: int | None,
    method: str | Method | None,
    options: Mapping[str, object] | None,
    noisy: bool | None,
    x0: Any,
    warm_start: Any,
    fidelity: Fidelity | None = None,
) -> CampaignSettings:
    check_count("objectives", objective_count, minimum=1)
    check_count("constraints", constraint_count, minimum=0)
    if not (fidelity and isinstance(budget, float)):
        check_count("budget", budget, minimum=1)
    output_spec = OutputSpec.from_counts(objective_count, constraint_count)
    warm_rows = []
    if warm_start is not None:
        warm_rows = parse_results(warm_start, space, output_spec, "warm_start", allow_other_choices=True)
    return CampaignSettings(
        space=space,
        output_spec=output_spec,
        budget=budget,
        max_consecutive_failures=min(max(int(budget) // 5, 10), 30) if patience is None else patience,
        method=method,
        options=options or {},
        noisy=noisy,
        initial_designs=[] if x0 is None else list(parse_designs(x0, space, "x0")),
        warm_start=warm_rows,
        fidelity=fidelity,
    )


def _run_function(
    fun: Callable[[Any], Any],
    is_named: bool,
    settings: CampaignSettings,
    batch_size: int,
    executor: Executor | None,
    journal_path: str | Path | None,
    exclude: Iterable[int],
    *,
    is_front: bool,
) -> Result:
    """Run a campaign on `fun`, which takes a dict if `is_named`, and return its best design or front."""
    if not callable(fun):
        raise InputError(f"fun: expected a function, got {fun!r}.")
    if not (executor is None or hasattr(executor, "submit")):
        raise InputError(f"executor: expected a `concurrent.futures` executor, got {executor!r}.")
    check_count("batch", batch_size, minimum=1)
    space, output_spec = settings.space, settings.output_spec
    function = ObjectiveWrapper(fun, space if is_named else None, output_spec)
    objective_count, constraint_count = len(output_spec.objectives), len(output_spec.constraints)
    problem = Problem("fun", space, function, objectives=objective_count, constraints=constraint_count)
    evaluator = FunctionEvaluator(problem, batch_size, executor)
    with JournalState() if journal_path is None else Journal(journal_path, reserve_space=True) as journal:
        runner = CampaignRunner(Campaign.from_settings(settings, journal), exclude=exclude)
        try:
            runner.run_campaign(evaluator)
        except BaseException as exception:
            try:
                for trial, evaluation in evaluator.drain_results():
                    runner.tell_result(trial, evaluation)
            finally:
                runner.stop_reason = f"of {type(exception).__name__}"
                exception.result = _build_result(runner, is_named, is_front)  # type: ignore[attr-defined]
                if journal_path is None and journal.get_trials("done"):
                    with tempfile.NamedTemporaryFile("w", prefix="surrolab-", suffix=".jsonl", delete=False) as file:
                        write_journal(journal, file)
                    exception.add_note(
                        f"To resume, pass journal={file.name!r}. This exception's `result` is the run so far."
                    )
            raise
    if runner.fatal_failures:
        warnings.warn(f"The run stopped because {runner.stop_reason}", RuntimeWarning, stacklevel=3)
    return _build_result(runner, is_named, is_front)


def _build_result(runner: CampaignRunner, is_named: bool, is_front: bool) -> Result:
    history = runner.history
    rows, values, is_feasible = select_best_trials(history, runner.journal.settings)
    designs = [history.task.space.decode(x) for x in history.x[rows]] if is_named else history.x[rows]
    message = f"Stopped because {runner.stop_reason}." + ("" if is_feasible or not rows else " No design was feasible.")
    if is_front:
        return Result(designs, values[:, : history.task.objectives], is_feasible, message, history)
    return Result(designs[0] if rows else None, float(values[0, 0]) if rows else np.nan, is_feasible, message, history)
