"""An attempt that runs as a scheduler's job. The supervisor runs inside the job, so queue time is never counted."""

import contextlib
import functools
import json
import math
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from surrolab.campaign.simulator import supervisor
from surrolab.campaign.simulator.attempt import LIMIT_ERRORS, Attempt, AttemptResult, find_limit_error
from surrolab.campaign.simulator.command import Command, read_last_lines
from surrolab.campaign.simulator.schedulers import QueueEntry, Scheduler, SubmissionError
from surrolab.optimizers.journal.state import TrialRecord

JOB_FILE = ".job"  # the scheduler and the job's name, written before the submission
_FILE_LATENCY = 90  # seconds; NFS caches attributes for up to 60


class ClusterAttempt(Attempt):
    """An attempt whose job logs to a subdirectory of its own name.

    A job runs the command only after submitit has renamed its pickle to the job's id. That commits the submission: a
    job that a kill or a lost reply leaves without one evaluates nothing, and is cancelled.
    """

    def __init__(
        self, command: Command, root: Path, record: TrialRecord, number: int, schedulers: Mapping[str, Scheduler]
    ) -> None:
        super().__init__(command, root, record, number)
        job = read_job_file(self.directory)
        if not job and command.slurm:
            job = command.slurm.executor, f"surrolab-{self.directory.name}-{secrets.token_hex(4)}"
        assert job
        self._scheduler, self._job_name = schedulers[job[0]], job[1]
        self._log_directory = self.directory.absolute() / self._job_name
        self.job_id = next((path.name.split("_")[0] for path in self._log_directory.glob("*_submitted.pkl")), None)
        self._submission_time, self._end_time = -math.inf, math.inf

    @property
    def timeout(self) -> float:
        config = self._command.slurm
        return min(super().timeout, config.time) if config and config.time and self._is_local else super().timeout

    @property
    def is_queued(self) -> bool:
        return "session" not in self._read_state()

    def launch(self) -> None:
        config = self._command.slurm
        assert config
        self._command.prepare_directory(self.directory, self._record.x)
        self._log_directory.mkdir()
        (self.directory / JOB_FILE).write_text(json.dumps([self._scheduler.name, self._job_name]))
        self._state_path.touch()
        function = functools.partial(supervisor.run_job, self._state_path.absolute(), self._build_supervisor_argv())
        try:
            with contextlib.chdir(self._command.job_directory):  # for relative paths in `setup`
                self.job_id = self._scheduler.submit_job(function, self._log_directory, config, self.timeout)
        except SubmissionError as error:
            self._state_path.write_text(json.dumps({"refused": str(error)[-400:]}))
        finally:
            self._submission_time = self._start_time = time.monotonic()

    def is_running(self) -> bool:
        """Return whether the job is queued or running. A failed one is until the scheduler has given the cause."""
        state = self._read_state()
        if state.get("ended") and state.get("status") == 0 and not state.get("signaled"):
            return False
        if not self.job_id:
            if self._end_time == math.inf:
                self._end_time = time.monotonic()
                self.stop_attempts([self])
            return False
        self._scheduler.refresh_entries(min(2.0 if state.get("ended") else math.inf, self._scheduler.poll_interval))
        is_snapshot_stale = self._scheduler.snapshot_time <= self._submission_time + 1  # or there is none yet
        if is_snapshot_stale or ((entry := self._entry) and entry.is_active):
            return True
        if self._is_local:  # the command may have outlived submitit's processes
            return super().is_running()
        self._end_time = min(self._end_time, time.monotonic())
        is_delayed = entry and entry.state == "COMPLETED" and not self._read_state().get("ended")
        return bool(is_delayed) and time.monotonic() < self._end_time + _FILE_LATENCY

    @classmethod
    def stop_attempts(cls, attempts: Sequence[Self]) -> None:
        for scheduler in {attempt._scheduler for attempt in attempts}:
            scheduler.refresh_entries(0)
            entries = [scheduler.entries.get(attempt._job_name) for attempt in attempts]
            if job_ids := [entry.id for entry in entries if entry and entry.is_active]:
                scheduler.cancel_jobs(job_ids)
                time.sleep(0.5)
                scheduler.refresh_entries(0)
        if orphans := [attempt for attempt in attempts if attempt._is_local and not attempt._entry]:
            super().stop_attempts(orphans)
        time.sleep(0.2)

    def read_result(self, output_names: Sequence[str], *, is_last: bool = False) -> AttemptResult:
        """Return the result. A result file is ignored after a signal, since a scheduler signals the command too."""
        with contextlib.suppress(OSError):  # makes an NFS client drop its cached listing of the directory
            self.directory.chmod(self.directory.stat().st_mode)
        state, job_state = self._read_state(), self._entry and self._entry.state
        if not self.job_id:
            return AttemptResult(
                None, f"the job could not be submitted: {state.get('refused', 'interrupted')}", True, 0
            )
        has_exited = "status" in state and not state.get("signaled")
        result = super().read_result(output_names, is_last=is_last)
        if "unstarted" in state or self._has_timed_out() or (has_exited and not result.error):
            return result
        if cause := LIMIT_ERRORS.get(job_state or "") or find_limit_error(self._read_scheduler_log()):
            return AttemptResult(None, f"{cause} (job {self.job_id})", False, result.seconds)
        if has_exited and job_state not in ("PREEMPTED", "NODE_FAIL", "CANCELLED"):
            return result
        error = f"job {self.job_id} ended as {job_state}" if job_state else f"job {self.job_id} was interrupted"
        return AttemptResult(None, ": ".join([error, *self._read_scheduler_log()[-1:]]), True, result.seconds)

    @property
    def _is_local(self) -> bool:
        return self._scheduler.name == "local"

    @property
    def _entry(self) -> QueueEntry | None:
        return self._scheduler.entries.get(self._job_name)

    def _read_scheduler_log(self) -> list[str]:
        """Return the last lines of the job's own log, which name the cause after the queue has forgotten the job."""
        lines = [line for path in sorted(self._log_directory.glob("*_log.*")) for line in read_last_lines(path, 20)]
        return [line for line in lines if not line.startswith("submitit ")]


def read_job_file(directory: Path) -> tuple[str, str] | None:
    """Return the scheduler's name and the job's name, or None if `directory` is not that of a cluster attempt."""
    try:
        scheduler_name, job_name = json.loads((directory / JOB_FILE).read_bytes())
    except FileNotFoundError, ValueError:
        return None
    return scheduler_name, job_name
