"""Scoring of runs, on a common scale per problem.

Benchmarks are ranked by `loss`, where smaller is better: the regret if the optimum is known, otherwise the best value,
and for a Pareto front the missing fraction of the best known hypervolume. It is infinite without a feasible point.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.csv as arrow

from surrolab.benchmarking.runs import Run, pool_runs
from surrolab.benchmarking.specs import resolve_budget
from surrolab.core import Floats, InputError, Ints, make_unknown_name_error
from surrolab.problems.dominance import compute_violation, find_pareto_indices
from surrolab.stats.histories import FINAL_TARGET
from surrolab.stats.indicators import REFERENCE_POINT, build_best_reference_set, build_reference_set

_REFERENCE_SET_SIZE = 500  # points of the best known front that IGD+ and epsilon use
_CHECKPOINT_COUNT = 25
_KEY_COLUMNS = ["algorithm", "problem", "repetition"]


@dataclass(frozen=True)
class Scores:
    """The tidy result tables of a benchmark."""

    final: pd.DataFrame  # one row per run: evaluations, status, reason, negated, loss, and the indicators that apply
    curves: pd.DataFrame  # the same indicators at each checkpoint
    fronts: pd.DataFrame  # each run's final front: f1, f2, ..., in minimization form
    scales: pd.DataFrame  # problem, objective, ideal, nadir and reference


class _FrontScorer:
    """Quality indicators on one problem, normalized by the ideal and nadir of the best front over all runs."""

    def __init__(self, fronts: Sequence[Floats], overrides: Mapping[str, Sequence[float]]) -> None:
        best_front = (default := build_best_reference_set(fronts)).front
        reference = build_reference_set(
            [best_front], ideal=overrides.get("ideal"), nadir=overrides.get("nadir", default.nadir.tolist())
        )
        self._best_hypervolume = reference.compute_indicator(best_front, "hypervolume") or 1.0
        sample_indices = np.unique(np.linspace(0, len(best_front) - 1, _REFERENCE_SET_SIZE).round().astype(int))
        self.reference = replace(reference, front=best_front[sample_indices])

    def compute_indicators(self, front: Floats) -> dict[str, float]:
        fraction = self.reference.compute_indicator(front, "hypervolume") / self._best_hypervolume
        distances = {name: self.reference.compute_indicator(front, name) for name in ("igd_plus", "epsilon")}
        return {"loss": max(1 - fraction, 0), "hypervolume": fraction, **distances}


def score_runs(
    runs: Sequence[Run],
    budget: int | str,
    scales: Mapping[str, Mapping[str, Sequence[float]]],
    precision: float | None = None,
) -> Scores:
    """Score `runs`; one that ended early on the points it had found. `scales` overrides ideal or nadir by problem.

    Losses within `precision` tie in the ranking. By default it is COCO's final target on BBOB, and otherwise 0.
    """
    runs, runs_by_problem = correct_optima(pool_runs(runs)), defaultdict(list)
    for run in runs:
        runs_by_problem[run.problem].append(run)
    for name in scales.keys() - runs_by_problem.keys():
        raise make_unknown_name_error("problem under `scales`:", name, runs_by_problem)
    curves, fronts, scale_rows = [], [], []
    for problem, problem_runs in runs_by_problem.items():
        first = problem_runs[0]
        checkpoints = _select_checkpoints(resolve_budget(budget, first.dimension or 1))
        default_precision = FINAL_TARGET if first.bbob_id else 0.0
        attributes = {"dimension": first.dimension, "precision": default_precision if precision is None else precision}
        if all(np.isnan(run.values).all() for run in problem_runs):
            reasons = dict.fromkeys(f"{run.algorithm}: {run.reason}" for run in problem_runs if run.repetition == 0)
            raise InputError("\n  ".join([f"No run on {problem!r} has a result.", *reasons]))
        scorer = None
        if first.objectives > 1:
            final_fronts = [_extract_front(run, checkpoints[-1]) for run in problem_runs]
            scorer = _FrontScorer(final_fronts, scales.get(problem, {}))
            fronts += [_build_front_table(run, front) for run, front in zip(problem_runs, final_fronts, strict=True)]
            for i, (ideal, nadir) in enumerate(zip(scorer.reference.ideal, scorer.reference.nadir, strict=True), 1):
                scale_rows.append((problem, f"f{i}", ideal, nadir, ideal + REFERENCE_POINT * (nadir - ideal)))
        for run in problem_runs:
            indicators = (
                _score_single_objective(run, checkpoints)
                if scorer is None
                else [scorer.compute_indicators(_extract_front(run, n)) for n in checkpoints]
            )
            curves += [
                _get_run_key(run) | {"evaluations": n} | row | attributes
                for n, row in zip(checkpoints, indicators, strict=True)
            ]
    progress = pd.DataFrame(curves)
    outcomes = pd.DataFrame(
        _get_run_key(run)
        | {"evaluations": run.spent.max(initial=0), "status": run.status, "reason": run.reason, "negated": run.negated}
        | {"instance": run.instance, "objectives": run.objectives}
        for run in runs
    )
    last_rows = progress.drop_duplicates(_KEY_COLUMNS, keep="last").drop(columns="evaluations")
    return Scores(
        final=outcomes.merge(last_rows, on=_KEY_COLUMNS),
        curves=progress,
        fronts=pd.concat(fronts) if fronts else pd.DataFrame(columns=_KEY_COLUMNS),
        scales=pd.DataFrame(scale_rows, columns=["problem", "objective", "ideal", "nadir", "reference"]),
    )


def select_measure(scores: pd.DataFrame) -> str:
    """Return the column to report: "regret" or "best" if every row of `scores` has it, and otherwise "loss"."""
    return next((name for name in ("regret", "best") if name in scores and scores[name].notna().all()), "loss")


def read_result_table(path: Path) -> pd.DataFrame:
    """Read a result table of the workflow, keeping names such as `NA` or `007` as strings."""
    text_columns = dict.fromkeys(["algorithm", "problem", "status", "reason"], "string")
    table: pd.DataFrame = arrow.read_csv(
        path,
        parse_options=arrow.ParseOptions(newlines_in_values=True),
        convert_options=arrow.ConvertOptions(column_types=text_columns),
    ).to_pandas()
    return table.astype({name: float for name in table if table[name].dtype == object and name not in text_columns})


def _get_run_key(run: Run) -> dict[str, object]:
    return {key: getattr(run, key) for key in _KEY_COLUMNS}


def _extract_front(run: Run, evaluation_count: int) -> Floats:
    values = run.values[: np.searchsorted(run.spent, evaluation_count, side="right")]
    return values[find_pareto_indices(values, run.objectives), : run.objectives]


def _build_front_table(run: Run, front: Floats) -> pd.DataFrame:
    return pd.DataFrame(_get_run_key(run) | {f"f{i}": column for i, column in enumerate(front.T, 1)})


def _select_checkpoints(budget: int) -> Ints:
    fractions = np.linspace(0, 1, _CHECKPOINT_COUNT + 1)[1:]
    return np.unique(np.ceil(budget * (fractions if budget <= 1000 else fractions**2) - 1e-9).astype(int))


def correct_optima(runs: Sequence[Run]) -> list[Run]:
    """Replace a stated optimum by the best value found if that is lower, since negative regrets would tie at 0."""
    keys = [(run.problem, run.instance, run.optimum) for run in runs]
    optima: dict[Hashable, Any] = {key: key[-1] for key in keys}
    for key, run in zip(keys, runs, strict=True):
        if run.optimum is not None and run.objectives == 1:
            best_value = run.values[compute_violation(run.values, 1) == 0, 0].min(initial=np.inf)
            if best_value < run.optimum - 1e-9 * abs(run.optimum):
                optima[key] = min(optima[key], best_value)
    return [replace(run, optimum=optima[key]) for key, run in zip(keys, runs, strict=True)]


def _score_single_objective(run: Run, checkpoints: Ints) -> list[dict[str, float]]:
    feasible_values = np.where(compute_violation(run.values, 1) == 0, run.values[:, 0], np.inf)
    best = np.minimum.accumulate(np.append(np.inf, feasible_values))[run.spent.searchsorted(checkpoints, "right")]
    regret = np.full(len(best), np.nan) if run.optimum is None else np.maximum(best - run.optimum, 0)
    loss, reported_best = best if run.optimum is None else regret, -best if run.negated else best
    return [{"loss": a, "best": b, "regret": c} for a, b, c in zip(loss, reported_best, regret, strict=True)]
