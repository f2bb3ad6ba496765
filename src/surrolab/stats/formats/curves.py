"""Conversion between convergence curves and the results at one budget."""

from dataclasses import replace

import numpy as np
import pandas as pd

from surrolab.core import InputError
from surrolab.problems.dominance import is_nondominated
from surrolab.stats.histories import RunHistory, find_common_budget
from surrolab.stats.samples import format_names


def collect_curves(results: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame | None:
    """Return the first row of each run with its `history`, or None unless runs have rows at several evaluation counts.

    `results` has the additional columns evaluations and optimum. `settings` has the same rows, and separates runs.
    """
    keys = pd.concat([results[["algorithm", "problem", "run", "indicator"]], settings], axis=1, ignore_index=True)
    run_indices = keys.groupby(list(keys), dropna=False, sort=False).ngroup().to_numpy()
    evaluations, values = results["evaluations"].to_numpy(), results["value"].to_numpy()
    order = np.lexsort([evaluations, run_indices])
    is_same_run = np.diff(run_indices[order]) == 0
    if not is_same_run.any() or (is_same_run & (np.diff(evaluations[order]) == 0)).any():
        return None
    rows_by_run = np.split(order, np.flatnonzero(~is_same_run) + 1)
    problem_indices = keys.groupby([1, *keys.columns[3:]], dropna=False).ngroup().to_numpy()
    grids = {(problem_indices[rows[0]], evaluations[rows].tobytes()) for rows in rows_by_run}
    has_one_grid = len(grids) == problem_indices.max() + 1  # on each problem
    changes = np.sign(np.nan_to_num(np.diff(values[order])[is_same_run]))
    if results["run"].isna().any() and not (has_one_grid and (np.ptp(changes) < 2 or len(rows_by_run[0]) > 100)):
        return None  # without run numbers, only monotone or long series on one grid are curves rather than repetitions
    runs = results.iloc[[rows[0] for rows in rows_by_run]]
    histories = [
        RunHistory(
            algorithm=algorithm,
            problem=problem,
            evaluations=evaluations[rows].clip(1),
            values=values[rows],
            optimum=None if np.isnan(optimum) else optimum,
        )
        for rows, algorithm, problem, optimum in zip(
            rows_by_run, runs["algorithm"], runs["problem"], runs["optimum"], strict=True
        )
    ]
    has_checkpoints = has_one_grid and any(len(rows) < evaluations[rows[-1]] for rows in rows_by_run)
    return runs.assign(history=histories, has_checkpoints=has_checkpoints)


def evaluate_histories(runs: pd.DataFrame, budget: int | None, notes: list[str]) -> pd.DataFrame:
    """Set each history's `value` at `budget`, or else at the problem's common budget, and its final labels."""
    histories, values, budgets = runs["history"].to_numpy(object, copy=True), np.full(len(runs), np.nan), {}
    optional = runs.reindex(columns=["value", "final_value", "has_checkpoints", "function", "dimension"])
    labels = [*runs[["algorithm", "problem", "maximize"]].join(optional[["function", "dimension"]]).to_numpy(object)]
    has_history, limits = runs["history"].notna().to_numpy(), np.zeros(len(runs), int)
    final_values, truncations, early_stop_count = optional["final_value"].to_numpy(float), [], 0
    for (problem, _), rows in runs.groupby(["problem", "indicator"]).indices.items():
        if not len(rows := rows[has_history[rows]]):
            continue
        for row in rows:
            histories[row] = _relabel_history(histories[row], *labels[row])
        limits[rows] = budgets[problem] = limit = budget or find_common_budget(histories[rows].tolist())
        if is_truncated := any(history.evaluation_count > limit for history in histories[rows]):
            truncations.append(f"{problem} at {limit:,}")
        early_stop_count += sum(run.evaluation_count < limit and not run.is_solved for run in histories[rows])
        # The index has more digits than the log. Mixing the two would break ties.
        uses_index = not is_truncated and not np.isnan(final_values[rows]).any()
        values[rows] = final_values[rows] if uses_index else [_get_best_value(run, limit) for run in histories[rows]]
        if budget:
            histories[rows] = [history.truncate(budget) for history in histories[rows]]
    if truncations:
        notes.insert(0, f"Longer runs were truncated to a common evaluation budget: {format_names(truncations)}.")
    if early_stop_count:
        notes.append(f"{early_stop_count} runs stopped before the budget; their best result so far is used.")
    if optional["has_checkpoints"].eq(True).any():
        notes.append("The table has results at checkpoints only, so each counts from its checkpoint on.")
    return runs.assign(history=histories, limit=limits, value=np.where(has_history, values, optional["value"]))


def _relabel_history(
    history: RunHistory, algorithm: str, problem: str, maximize: bool, function: str, dimension: float
) -> RunHistory:
    optimum = None if maximize and history.optimum == 0 and not history.maximize else history.optimum
    dimension_number = history.dimension or (int(dimension) if 1 <= dimension < 2**31 else None)
    return replace(
        history,
        algorithm=algorithm,
        problem=problem,
        maximize=bool(maximize),
        optimum=optimum,
        function=function,
        dimension=dimension_number,
    )


def _get_best_value(history: RunHistory, budget: int) -> float:
    if history.evaluations[0] > budget:
        raise InputError(
            f"A run of {history.algorithm} on {history.problem} has no result at the budget of {budget:,} evaluations: "
            f"its first known result is at {history.evaluations[0]:,}. Use a larger --budget."
        )
    values = history.sign * history.values[history.evaluations <= budget]
    return float(history.sign * np.fmin.reduce(values, axis=None))


def expand_fronts(runs: pd.DataFrame) -> pd.DataFrame:
    """Replace each row that has a history by its non-dominated points at its `limit`, or by one row of NaN."""
    has_history, fronts = runs["history"].notna(), []
    for history, limit in runs.loc[has_history, ["history", "limit"]].to_numpy():
        points = history.sign * history.values[(history.evaluations <= limit) & np.isfinite(history.values).all(axis=1)]
        fronts.append(pd.DataFrame(points[is_nondominated(points)]).reindex([0] if not len(points) else None))
    labels = runs.loc[runs.index[has_history].repeat(list(map(len, fronts))), ["algorithm", "problem", "run"]]
    points = labels.reset_index(drop=True).join(pd.concat(fronts, ignore_index=True))
    return pd.concat([points, runs[~has_history]], ignore_index=True)
