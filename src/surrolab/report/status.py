"""The state of a journal as text."""

import heapq
import itertools
import re
import time
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta
from pathlib import Path
from statistics import fmean, median

import numpy as np

from surrolab.campaign.analysis import CampaignAnalysis
from surrolab.campaign.result import find_eligible_rows, select_best_rows, select_best_trials
from surrolab.campaign.simulator.activity import Activity, list_activities
from surrolab.campaign.simulator.job import get_output_directory
from surrolab.optimizers.journal.file import is_locked
from surrolab.optimizers.journal.state import JournalState, TrialRecord
from surrolab.problems.dominance import compute_violation
from surrolab.problems.outputs import SIGNS
from surrolab.report.analysis import format_value, format_values
from surrolab.report.escape import escape_spreadsheet_text

_MAX_LIST_ROWS, _MAX_FRONT_ROWS, _MAX_ACTIVE_ROWS = 5, 15, 20
_RECENT_RESULT_COUNT = 100  # from which the remaining time is estimated


def format_summary(journal: JournalState, path: Path) -> str:
    """Return the progress of the run whose journal is `path`, its best designs, and its other trials by state."""
    is_running, ask_times = is_locked(path), _get_event_times(journal, "ask")
    if "simulator" in journal.settings:
        activities = list_activities(journal, get_output_directory(path))
    else:
        start_times = {t.id: ask_times[t.id] for t in journal.get_trials("pending") if is_running and t.id in ask_times}
        activities = {i: Activity("running", time.time() - start_time) for i, start_time in start_times.items()}
    lines = [f"{'Running' if is_running else 'Not running'}: {format_counts(journal)}."]
    if durations := [trial.seconds for trial in journal.get_trials("done", "failed") if trial.seconds]:
        median_time, total_time = map(format_duration, (median(durations), sum(durations)))
        lines += [f"An evaluation takes {median_time} (median), and all took {total_time}."]
    if is_running and (seconds := estimate_remaining_seconds(journal, activities)) is not None:
        lines += [f"Time remaining: about {format_duration(seconds)} until the budget is spent."]
    lines += [f"The last event was at {journal.events[-1].get('time')}.", "", format_best_designs(journal)]
    for state in ("failed", "excluded"):
        lines += _list_trials(state.capitalize(), journal.get_trials(state), {})
    for state in ("running", "queued"):
        ids = sorted((i for i in activities if activities[i].state == state), key=lambda i: -activities[i].seconds)
        lines += _list_trials(state.capitalize(), [journal.trials[i] for i in ids], activities)
    title = "Waiting to start or to be retried" if is_running else "Pending, to be collected or run on resuming"
    lines += _list_trials(title, [trial for trial in journal.get_trials("pending") if trial.id not in activities], {})
    return strip_control_characters("\n".join(lines))


def estimate_remaining_seconds(journal: JournalState, activities: Mapping[int, Activity]) -> float | None:
    """Return the time until the budget is spent, at the recent run and queue times. None without a basis.

    The pending trials give the number of workers.
    """
    finished, worker_count = journal.get_trials("done", "failed"), len(journal.get_trials("pending"))
    cost = journal.compute_cost("done", "failed")  # the levels of a multi-fidelity run are assumed to keep their mix
    remaining_count = round(((journal.settings["budget"] or 0) - cost) * len(finished) / (cost or 1))
    ask_times, result_times = _get_event_times(journal, "ask"), _get_event_times(journal, "result")
    recent = [trial for trial in finished[-_RECENT_RESULT_COUNT:] if trial.id in ask_times]
    if not recent or not worker_count or remaining_count <= 0:
        return None
    run_time = fmean(trial.seconds or 0 for trial in recent)
    # A median, because the trials that spanned an interruption waited far longer than the next ones will.
    wait_time = max(median(result_times[t.id] - ask_times[t.id] - (t.seconds or 0) for t in recent), 0)
    free_times = [0.0] * worker_count
    for index, (state, seconds) in enumerate(activities.values()):
        free_times[index] = max(run_time - seconds, 0) if state == "running" else run_time + max(wait_time - seconds, 0)
    heapq.heapify(free_times)
    for _ in range(remaining_count - len(activities)):
        heapq.heapreplace(free_times, free_times[0] + wait_time + run_time)
    return max(free_times)


def format_best_designs(journal: JournalState) -> str:
    """Return a table of the best few designs or, with several objectives, of the Pareto front."""
    trials, history = journal.get_results(), journal.build_history()
    is_external = journal.settings["budget"] is None  # the journal of a `Campaign`
    rows, values, is_feasible = select_best_trials(history, journal.settings, is_external=is_external)
    if not rows:
        return "No evaluation within the bounds has succeeded."
    title = "Best designs" if history.task.objectives == 1 else f"Pareto front ({len(rows)} designs)"
    if not is_feasible:
        title = "No design is feasible. The smallest constraint violation"
    elif journal.settings["options"].get("noisy") or not np.array_equal(values, history.values[rows]):
        title += ", selected by a model of the noisy results"
    elif history.task.objectives == 1:
        is_eligible = (compute_violation(history.values, 1) == 0) & find_eligible_rows(history, is_external=is_external)
        rows = [int(row) for row in history.values[:, 0].argsort(kind="stable") if is_eligible[row]][:_MAX_LIST_ROWS]
    if len(rows) > _MAX_FRONT_ROWS:
        title += f", of which {_MAX_FRONT_ROWS} are shown"
        rows = [rows[round(index)] for index in np.linspace(0, len(rows) - 1, _MAX_FRONT_ROWS)]
    table = journal.build_table([trials[row] for row in rows], journal.output_spec.names).reset_index()
    lines = [f"{title}:", table.to_string(index=False, na_rep="", float_format=format_value)]
    if history.task.objectives == 1 or not is_feasible:
        lines += _describe_margins(journal, trials[rows[0]])
    return strip_control_characters("\n".join(lines))


def save_status_files(journal: JournalState, analysis: CampaignAnalysis, directory: Path, *, title: str) -> None:
    """Write the HTML report, the progress figure, and a CSV file of every trial at full precision."""
    from surrolab.report.campaign_figures import plot_progress
    from surrolab.report.html import save_report
    from surrolab.report.style import save_figure

    def escape_cell(cell: object) -> object:
        return escape_spreadsheet_text(cell) if isinstance(cell, str) else cell

    directory.mkdir(parents=True, exist_ok=True)
    journal.table().map(escape_cell).rename(columns=escape_cell).to_csv(directory / "evaluations.csv")
    save_figure(plot_progress(analysis), directory / "progress.pdf")
    save_report(analysis, directory / "report.html", title=title)


def format_best_value(journal: JournalState) -> str:
    """Return the best measured objective value, or the size of the Pareto front."""
    space, output_spec, trials = journal.space, journal.output_spec, [t for t in journal.get_results() if t.y]
    outputs = {name: np.array([(t.y or {}).get(name) for t in trials], dtype=float) for name in output_spec.names}
    values = output_spec.encode_outputs(outputs)
    while True:  # only the best rows are checked against the space: encoding all designs would delay the next proposal
        rows, is_feasible = select_best_rows(values, len(output_spec.objectives))
        if not is_feasible:
            return "no feasible design yet"
        if (is_inside := space.contains(np.array([space.encode(trials[row].x) for row in rows]))).all():
            break
        values[np.array(rows)[~is_inside]] = np.nan
    if len(output_spec.objectives) > 1:
        return f"{len(rows)} on the Pareto front"
    (name,) = output_spec.objectives
    return f"best {name} {outputs[name][rows[0]]:.6g}"


def format_counts(journal: JournalState) -> str:
    counts, budget = Counter(trial.state for trial in journal.trials.values()), journal.settings["budget"]
    parts = [f"{counts['done'] + counts['failed']}{f' of {budget}' if budget else ''} evaluations"]
    if journal.fidelity:
        cost = journal.compute_cost("done", "failed")
        parts = [f"cost {cost:g} of {budget} in {counts['done'] + counts['failed']} evaluations"]
    labels = {"failed": "of them failed", "pending": "pending", "excluded": "excluded"}
    return ", ".join(parts + [f"{counts[state]} {label}" for state, label in labels.items() if counts[state]])


def format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def strip_control_characters(text: str) -> str:
    """Remove the color codes and control characters of a simulator's log, which a terminal would interpret."""
    return re.sub(r"\x1b\[[0-9;]*m|[\x00-\x09\x0b-\x1f\x7f-\x9f]", "", text)


def _list_trials(title: str, trials: list[TrialRecord], activities: Mapping[int, Activity]) -> list[str]:
    """Return the lines of a section: the first `trials` if they have `activities`, and otherwise the last."""
    shown = trials[:_MAX_ACTIVE_ROWS] if activities else trials[-_MAX_LIST_ROWS:]
    truncation = f", the {'oldest' if activities else 'last'} {len(shown)} shown" * (len(shown) < len(trials))
    lines = ["", f"{title} ({len(trials)}{truncation}):"] if trials else []
    for trial in shown:
        label = f"#{trial.id}"
        if activity := activities.get(trial.id):
            label += f"  for {format_duration(activity.seconds)}" + (f"  job {trial.job_id}" if trial.job_id else "")
        cause = trial.error or trial.exclusion_reason or trial.transient_error
        lines += [f"  {label}  {format_values(trial.x)}"]
        lines += [f"      {'An earlier attempt: ' if activity else ''}{cause}"] if cause else []
    return lines


def _describe_margins(journal: JournalState, trial: TrialRecord) -> list[str]:
    """Return lines on how far `trial` is from each output constraint, and on the bounds that it reaches."""
    lines, space = [], journal.space
    for name, operator, rhs in journal.output_spec.constraints:
        if (value := (trial.y or {}).get(name)) is not None:
            margin = SIGNS[operator] * (rhs - value)
            amount = f"{abs(margin):.3g}" + (f" ({abs(margin / rhs):.1%})" if rhs else "")
            lines += [f"  {name} {operator} {rhs:g}: {'margin' if margin >= 0 else 'violated by'} {amount}"]
    unit = space.to_unit(x := space.encode(trial.x))
    is_free = ~space.categorical & (space.lower < space.upper) & space.is_active(x[None])[0]
    for side, bounds in ("lower", space.lower), ("upper", space.upper):
        if names := list(itertools.compress(space.names, is_free & (np.abs(unit - space.to_unit(bounds)) < 1e-3))):
            lines += [f"  at the {side} bound: {', '.join(names)}"]
    return [f"Margins of #{trial.id}:", *lines] if lines else []


def _get_event_times(journal: JournalState, kind: str) -> dict[int, float]:
    """Return the POSIX time of each trial's event `kind`, which is "ask" or "result", by trial id."""
    return {
        row["id"]: datetime.fromisoformat(event["time"]).timestamp()
        for event in journal.events
        if event["event"] == kind and "time" in event  # a journal that began in memory has no times
        for row in event.get("designs", [event])
    }
