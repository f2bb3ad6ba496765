"""What the pending trials of a command are doing, as seen from another process."""

import time
from pathlib import Path
from typing import Literal, NamedTuple

from surrolab.campaign.simulator.attempt import get_attempt_directory, get_state_path, list_latest_attempts
from surrolab.campaign.simulator.cluster_attempt import JOB_FILE, read_job_file
from surrolab.campaign.simulator.schedulers import create_schedulers
from surrolab.campaign.simulator.supervisor import read_state
from surrolab.optimizers.journal.file import is_locked
from surrolab.optimizers.journal.state import JournalState


class Activity(NamedTuple):
    state: Literal["running", "queued"]
    seconds: float  # in this state


def list_activities(journal: JournalState, root: Path) -> dict[int, Activity]:
    """Return the activity of each pending trial that has a live attempt under `root`, by trial id."""
    attempt_numbers, schedulers, activities = list_latest_attempts(root), create_schedulers(), {}
    for trial in journal.get_trials("pending"):
        directory = get_attempt_directory(root, trial.id, attempt_numbers.get(trial.id, 1))
        if not (state_path := get_state_path(directory, trial)).exists():
            continue
        if job := read_job_file(directory):
            (scheduler := schedulers[job[0]]).refresh_entries(max_age=600)
            is_alive = bool((entry := scheduler.entries.get(job[1])) and entry.is_active) or not scheduler.is_reachable
        else:
            is_alive = is_locked(state_path)
        if is_alive and not (state := read_state(state_path)).get("ended"):
            is_queued = job and "session" not in state
            start_time = state.get("started") or (directory / JOB_FILE if job else state_path).stat().st_mtime
            activities[trial.id] = Activity("queued" if is_queued else "running", max(time.time() - start_time, 0))
    return activities
