"""The checks that find a benchmark's configuration errors before its first run."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from surrolab.benchmarking.adapters import load_problems, run_optimizer
from surrolab.benchmarking.imported_runs import read_imported_runs
from surrolab.benchmarking.recorder import BudgetExhausted, Recorder
from surrolab.benchmarking.runner import build_run
from surrolab.benchmarking.runs import pool_runs
from surrolab.benchmarking.specs import ComponentSpec, list_input_files, resolve_budget
from surrolab.config.references import import_reference
from surrolab.core import InputError, create_rng, make_unknown_name_error
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space

# They stand in for the problems that earlier rules write.
_PLACEHOLDERS = [Problem("", Space.box([(0, 1)] * 2), lambda x: x, objectives=count) for count in (1, 2)]


class _FirstEvaluationStop(Recorder):
    """Stops an optimizer at its first evaluation."""

    def evaluate(self, x: Any) -> Any:
        raise BudgetExhausted


def check_benchmarks(benchmarks: Mapping[str, Mapping[str, Any]]) -> None:
    """Raise an `InputError` that lists the errors of `benchmarks`, whose components are specs by slug.

    It loads each problem and starts each optimizer, but evaluates nothing.
    """
    errors = [f"{settings['key']}: {error}" for settings in benchmarks.values() for error in _list_errors(settings)]
    if errors:
        raise InputError("\n".join(dict.fromkeys(errors)))


def _list_errors(settings: Mapping[str, Any]) -> Iterable[str]:
    problems: list[tuple[ComponentSpec, Problem]] = []
    is_complete = True
    for spec in settings["problems"].values():
        try:
            if all(Path(path).exists() and Path(path).parts[0] != "results" for path in list_input_files(spec)):
                suite = load_problems(spec)
                resolve_budget(settings["budget"], max(len(problem.space) for problem in suite))
                problems += [(spec, problem) for problem in suite]
                continue
        except Exception as error:
            yield _format_error(spec, error)
        is_complete = False
    candidates = [problem for _, problem in problems] + _PLACEHOLDERS * (not is_complete)
    for spec in settings["optimizers"].values():
        if optimizer_error := _find_optimizer_error(spec, candidates, settings["budget"]):
            yield _format_error(spec, optimizer_error)
    if is_complete:
        try:
            _check_names(settings, problems)
        except InputError as error:
            yield str(error)


def _find_optimizer_error(spec: ComponentSpec, problems: Sequence[Problem], budget: int | str) -> Exception | None:
    """Return why the optimizer cannot be imported, or rejects its options or the problem on all `problems`."""
    try:
        import_reference(spec["code"])
    except Exception as error:
        return error
    errors: list[Exception] = []
    for problem in problems:
        try:
            with contextlib.suppress(BudgetExhausted):
                recorder = _FirstEvaluationStop(problem, resolve_budget(budget, len(problem.space)))
                run_optimizer(spec, recorder, create_rng(0))
        except Exception as error:
            # Without options, another exception is a fault of the code, which becomes the status of its runs.
            if spec["options"] or isinstance(error, InputError):
                errors.append(error)
                continue
        return None
    return min(errors, key=lambda error: "objective" in str(error))


def _check_names(settings: Mapping[str, Any], problems: Sequence[tuple[ComponentSpec, Problem]]) -> None:
    """Check the imported runs, `control` and `scales` against the names of the optimizers and problems."""
    runs = pool_runs(
        [
            build_run(optimizer, spec, 0, Recorder(problem, 0))
            for optimizer in settings["optimizers"].values()
            for spec, problem in problems
        ]
    )
    for path in settings["imported"]:
        runs += read_imported_runs(Path(path), runs, settings["budget"])
    if "control" in settings and settings["control"] not in (algorithms := {run.algorithm for run in runs}):
        raise make_unknown_name_error("control", settings["control"], algorithms)
    objective_counts = {run.problem: run.objectives for run in runs}
    for name, points in settings["scales"].items():
        if name not in objective_counts:
            raise make_unknown_name_error("problem under `scales`:", name, objective_counts)
        if any(len(point) != objective_counts[name] for point in points.values()):
            raise InputError(f"scales.{name}: expected points of {objective_counts[name]} numbers, got {points}.")


def _format_error(spec: ComponentSpec, error: Exception) -> str:
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return f"{spec['label']}: {text.removeprefix(spec['label'] + ': ')}"
