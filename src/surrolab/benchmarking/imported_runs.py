"""Import of external runs into a benchmark, from a table or from IOHprofiler or COCO logs."""

import tarfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.benchmarking.runs import Run, pool_runs, read_runs
from surrolab.benchmarking.specs import resolve_budget
from surrolab.core import InputError, make_unknown_name_error
from surrolab.data.table import read_table
from surrolab.stats.formats.read import read_histories


def read_all_runs(
    paths: Iterable[Path], imported: Iterable[Path], repetitions: int, budget: int | str, labels: Mapping[str, str]
) -> list[Run]:
    """Return a benchmark's own runs, pooled and under their current `labels`, and then the `imported` ones."""
    runs = pool_runs(read_runs(paths, repetitions, labels))
    for path in imported:
        runs += read_imported_runs(path, runs, budget)
    return runs


def read_imported_runs(path: Path, other_runs: Sequence[Run], budget: int | str) -> list[Run]:
    """Read the table, log directory or archive of logs at `path`, which must cover the problems of `other_runs`.

    `other_runs` supply each problem's objective count, optimum and direction.
    """
    templates = {run.problem: run for run in other_runs}
    if path.is_dir() or path.suffix.lower() == ".zip" or (path.is_file() and tarfile.is_tarfile(path)):
        runs = _read_logs(path, templates, budget)
    elif pooled := [
        run.problem for run in other_runs if run.instance != templates[run.problem].instance and run.bbob_id
    ]:
        raise InputError(
            f"{path}: {pooled[0]!r} pools instances with different optima, so import logs and not a table."
        )
    else:
        runs = _read_point_table(path, templates, budget)
    algorithms = {run.algorithm for run in runs}
    if duplicates := algorithms & {run.algorithm for run in other_runs}:
        raise InputError(f"{path}: algorithm {min(duplicates)!r} is already in this benchmark. Rename one of them.")
    for algorithm in sorted(algorithms):
        if missing_problems := templates.keys() - {run.problem for run in runs if run.algorithm == algorithm}:
            raise InputError(f"{path}: {algorithm!r} has no run on {min(missing_problems)!r}.")
    return runs


def _read_logs(path: Path, templates: Mapping[str, Run], budget: int | str) -> list[Run]:
    """Read the runs on the problems of `templates`, up to the budget. An archive may cover more problems."""
    runs, counts, histories = [], Counter[tuple[str, str]](), read_histories([path])
    for history in histories:
        key = history.function_id if history.suite == "bbob" else history.function
        for template in templates.values():
            if (key, history.dimension) != (
                template.bbob_id or template.function or template.problem,
                template.dimension,
            ):
                continue
            run = history.truncate(resolve_budget(budget, template.dimension or 1))
            values = np.c_[run.values]
            if (values.shape[1], run.maximize) != (template.objectives, template.negated):
                raise InputError(f"{path}: the runs on {run.problem} differ in direction or number of objectives.")
            counts[run.algorithm, template.problem] += 1
            imported_run = replace(
                template,
                algorithm=run.algorithm,
                repetition=counts[run.algorithm, template.problem] - 1,
                instance=run.instance if template.bbob_id else template.instance,
                optimum=run.optimum if template.bbob_id else template.optimum,
                # A last row without a result keeps the number of evaluations that the run used.
                spent=np.append(run.evaluations, run.evaluation_count),
                x=np.empty((len(values) + 1, 0)),
                values=np.vstack([run.sign * values, np.full(values.shape[1], np.nan)]),
            )
            runs.append(replace(imported_run, seconds=run.seconds, status="finished", reason=""))
    if not runs:
        raise InputError(f"{path} has no run on {min(templates)!r}. Its first problem is {histories[0].problem!r}.")
    return runs


def _read_point_table(path: Path, run_by_problem: Mapping[str, Run], budget_setting: int | str) -> list[Run]:
    """Read a table with one feasible point per row: `algorithm`, `problem`, and `value` or `f1`, `f2`, ...

    The optional column `run` groups rows into runs, and `evaluations` gives the evaluation count of each point.
    """
    table = read_table(path)
    if not len(table):
        raise InputError(f"{path} has a header but no runs.")
    keys = pd.DataFrame({"algorithm": table.get_text("algorithm"), "problem": table.get_text("problem")})
    keys["run"] = table.get_text("run") if table.has_column("run") else range(len(table))
    if (is_blank := (keys == "").any(axis=1)).any():
        raise InputError(f"{path}, row {table.cells.index[is_blank.argmax()]}: algorithm, problem or run is blank.")
    if table.has_column("evaluations") and not table.has_column("run") and len(set(table.numbers("evaluations"))) > 1:
        raise InputError(f"{path}: expected a column `run`, because `evaluations` differs between rows.")
    given_counts = table.numbers("evaluations").astype(int) if table.has_column("evaluations") else None
    runs = []
    for (algorithm, problem), rows in keys.groupby(["algorithm", "problem"], sort=False):
        if problem not in run_by_problem:
            raise make_unknown_name_error(f"problem in {path}:", problem, run_by_problem)
        template = run_by_problem[problem]
        budget = resolve_budget(budget_setting, template.dimension or 1)
        evaluation_counts = np.full(len(table), budget) if given_counts is None else given_counts
        if template.objectives > 1 and not table.has_column("run"):
            raise InputError(f"{path}: expected a column `run`, because {problem!r} has several objectives.")
        columns = ["value"] if template.objectives == 1 else [f"f{i + 1}" for i in range(template.objectives)]
        values = np.column_stack([table.numbers(name, missing=True) for name in columns]) * (
            -1 if template.negated else 1
        )
        for repetition, (_, points) in enumerate(rows.groupby("run", sort=False)):
            order = points.index[np.argsort(evaluation_counts[points.index], kind="stable")]
            in_budget = order[evaluation_counts[order] <= budget]
            over_budget_reason = f"{len(order) - len(in_budget)} points found after {budget} evaluations are ignored"
            status, reason = ("finished", "") if len(in_budget) == len(order) else ("over budget", over_budget_reason)
            imported_run = replace(
                template,
                spent=evaluation_counts[in_budget],
                x=np.empty((len(in_budget), 0)),
                values=values[in_budget],
                seconds=np.nan,
            )
            runs.append(replace(imported_run, algorithm=algorithm, repetition=repetition, status=status, reason=reason))
    return runs
