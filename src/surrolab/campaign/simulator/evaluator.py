"""The evaluator for an external command, with retries after transient failures."""

import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from surrolab.campaign.simulator.attempt import Attempt, get_attempt_directory, list_latest_attempts
from surrolab.campaign.simulator.cluster_attempt import ClusterAttempt, read_job_file
from surrolab.campaign.simulator.command import Command
from surrolab.campaign.simulator.schedulers import create_schedulers
from surrolab.optimizers.history import Evaluation
from surrolab.optimizers.journal.state import JournalState
from surrolab.optimizers.protocol import Trial


@dataclass
class _Slot:
    trial: Trial
    attempt: Attempt | None = None  # None during the backoff before a retry
    attempt_count: int = 0  # in this process
    retry_time: float = 0.0


class CommandEvaluator:
    """Keeps up to `worker_count` commands running. `outage` is a transient failure that exhausted its retries."""

    def __init__(self, command: Command, journal: JournalState, directory: Path, worker_count: int) -> None:
        self._command, self._journal, self._directory, self._worker_count = command, journal, directory, worker_count
        self._slots: dict[int, _Slot] = {}
        self._attempt_numbers, self._schedulers = list_latest_attempts(directory), create_schedulers()
        self._is_cancelled = False
        self.outage: str | None = None

    def __len__(self) -> int:
        return len(self._slots)

    def count_free_slots(self) -> int:
        return 0 if self.outage else self._worker_count - len(self)

    def submit_trial(self, trial: Trial) -> None:
        if not self.reattach_trial(trial):  # a journal restored from a backup proposes finished designs again
            self._slots[trial.id] = slot = _Slot(trial)
            self._launch_attempt(slot)

    def reattach_trial(self, trial: Trial) -> bool:
        attempt = self._find_attempt(trial.id)
        if attempt and (attempt.is_running() or not attempt.read_result(self._journal.output_spec.names).is_transient):
            self._slots[trial.id] = _Slot(trial, attempt)
            self._record_job(trial.id, attempt)
        return trial.id in self._slots

    def collect_results(self) -> Iterator[tuple[Trial, Evaluation]]:
        poll_interval, initial_count = 0.005, len(self)
        while self._slots and len(self) == initial_count:
            time.sleep(poll_interval := min(1.2 * poll_interval, 0.5))
            for slot in list(self._slots.values()):
                if slot.attempt is None:
                    if slot.trial.id in self._slots and time.monotonic() >= slot.retry_time:
                        self._launch_attempt(slot)
                elif not slot.attempt.is_running() and (evaluation := self._finish_attempt(slot, slot.attempt)):
                    yield slot.trial, evaluation

    def cancel_queued(self) -> None:
        self._cancel_retries()
        _stop_attempts([slot.attempt for slot in self._slots.values() if slot.attempt and slot.attempt.is_queued])

    def get_running_attempts(self) -> list[Attempt]:
        return [slot.attempt for slot in self._slots.values() if slot.attempt and slot.attempt.is_running()]

    def terminate_attempts(self) -> None:
        """Terminate every command and cancel every job, including those that are still starting."""
        _stop_attempts([slot.attempt for slot in self._slots.values() if slot.attempt])

    def terminate_trials(self, trial_ids: Iterable[int]) -> None:
        """Terminate what an earlier process left running for `trial_ids`."""
        _stop_attempts(list(filter(None, map(self._find_attempt, trial_ids))))

    def _find_attempt(self, trial_id: int) -> Attempt | None:
        """Return the last attempt of a trial, which may have been launched under another `slurm` setting."""
        if not (number := self._attempt_numbers.get(trial_id)):
            return None
        has_job = read_job_file(get_attempt_directory(self._directory, trial_id, number))
        attempt = self._create_attempt(trial_id, has_job=bool(has_job))
        return attempt if attempt.is_launched else None

    def _create_attempt(self, trial_id: int, *, has_job: bool) -> Attempt:
        arguments = self._command, self._directory, self._journal.trials[trial_id], self._attempt_numbers[trial_id]
        return ClusterAttempt(*arguments, self._schedulers) if has_job else Attempt(*arguments)

    def _launch_attempt(self, slot: _Slot) -> None:
        self._attempt_numbers[slot.trial.id] = self._attempt_numbers.get(slot.trial.id, 0) + 1
        slot.attempt_count += 1
        slot.attempt = self._create_attempt(slot.trial.id, has_job=self._command.slurm is not None)
        slot.attempt.launch()
        self._record_job(slot.trial.id, slot.attempt)

    def _record_job(self, trial_id: int, attempt: Attempt) -> None:
        if attempt.job_id and attempt.job_id != self._journal.trials[trial_id].job_id:
            self._journal.add_event("submit", id=trial_id, job=attempt.job_id)

    def _cancel_retries(self) -> None:
        self._is_cancelled = True
        self._slots = {trial_id: slot for trial_id, slot in self._slots.items() if slot.attempt}

    def _finish_attempt(self, slot: _Slot, attempt: Attempt) -> Evaluation | None:
        """Return the evaluation, or None after a transient failure, which leaves the trial pending."""
        output_spec, is_last = self._journal.output_spec, slot.attempt_count > self._command.retries
        result = attempt.read_result(output_spec.names, is_last=is_last)
        error = result.error and f"{result.error} (see {attempt.directory})"
        if not result.is_transient:
            del self._slots[slot.trial.id]
            values = output_spec.encode_outputs(result.outputs)
            return Evaluation(slot.trial.x, values, error, result.seconds, result.outputs)
        backoff = None if is_last or self._is_cancelled else self._command.wait * (2**slot.attempt_count // 2)
        self._journal.add_event("fault", id=slot.trial.id, error=error, wait=backoff)
        slot.attempt, slot.retry_time = None, time.monotonic() + (backoff or 0)
        if is_last:
            self.outage = error
        if backoff is None:
            self._cancel_retries()
        return None


def _stop_attempts(attempts: list[Attempt]) -> None:
    deadline = time.monotonic() + 60  # longer than SLURM's default KillWait
    while attempts := [attempt for attempt in attempts if attempt.is_running()]:
        if time.monotonic() > deadline:  # the scheduler is unreachable, or the command is on another host
            names = [f"job {attempt.job_id}" if attempt.job_id else str(attempt.directory) for attempt in attempts]
            logging.getLogger(__name__).warning("Could not terminate %s.", ", ".join(names))
            return
        for attempt_type in {type(attempt) for attempt in attempts}:
            attempt_type.stop_attempts([attempt for attempt in attempts if type(attempt) is attempt_type])
        time.sleep(0.02)
