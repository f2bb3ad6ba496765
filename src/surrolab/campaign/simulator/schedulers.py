"""Submitting, listing and cancelling jobs on SLURM, or on submitit's local executor.

submitit submits the jobs. It does not track them: its states come from `sacct`, which needs accounting, and it cannot
find a local job that another process submitted. Jobs are identified by a unique name, since ids may be reused.
"""

import contextlib
import io
import itertools
import logging
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from surrolab.config.models import SlurmConfig
from surrolab.core import InputError

JOB_NAME_PATTERN = r"surrolab-[\d.]+-[0-9a-f]{8}"
# From "Job state codes" in squeue's manual. Any other state may still lead to a result.
_FINAL_STATES = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED"),
    "TIMEOUT",
}
_PYTHON = shlex.join([sys.executable, "-P"])  # so that a user's file cannot shadow a module
_TIME_MARGIN = 120  # seconds for a job to start and stop its command


class SubmissionError(Exception):
    """The scheduler refused a job, or could not be reached."""


class QueueEntry(NamedTuple):
    id: str
    state: str

    @property
    def is_active(self) -> bool:
        return self.state not in _FINAL_STATES


class Scheduler(ABC):
    """A scheduler and a snapshot of its queue, which one query refreshes for all jobs."""

    name: str
    poll_interval: float  # seconds

    def __init__(self) -> None:
        self.entries: dict[str, QueueEntry] = {}  # by job name
        self.snapshot_time = self._query_time = -math.inf
        self.is_reachable = True

    def refresh_entries(self, max_age: float) -> None:
        """Query the queue unless that was done within `max_age` seconds. After an error, keep the old snapshot."""
        if (start_time := time.monotonic()) - self._query_time < max_age:
            return
        try:
            self.entries, self.snapshot_time, self.is_reachable = self.list_jobs(), start_time, True
        except (OSError, subprocess.SubprocessError) as error:
            if self.is_reachable:
                reason = getattr(error, "stderr", None) or error
                logging.getLogger(__name__).warning("Cannot list the jobs, which may still be running: %s", reason)
            self.is_reachable = False
        self._query_time = time.monotonic()

    def submit_job(self, function: Callable[[], None], directory: Path, config: SlurmConfig, timeout: float) -> str:
        """Submit `function` as a job that is named after its log `directory`, and return the job's id."""
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        try:
            with _replace_environment(_build_environment(config)):
                executor = self.create_executor(directory, config, timeout)
                with contextlib.redirect_stderr(io.StringIO()):  # submitit prints the error that it also raises
                    return str(executor.submit(function).job_id)
        except (FailedJobError, FailedSubmissionError) as error:
            raise SubmissionError(" ".join(str(error).split())) from None

    @abstractmethod
    def create_executor(self, directory: Path, config: SlurmConfig, timeout: float) -> Any: ...

    @abstractmethod
    def list_jobs(self) -> dict[str, QueueEntry]:
        """Return this user's jobs by name. A job that has ended may be absent."""

    @abstractmethod
    def cancel_jobs(self, job_ids: Collection[str]) -> None: ...


class SlurmScheduler(Scheduler):
    name, poll_interval = "slurm", 10.0

    def create_executor(self, directory: Path, config: SlurmConfig, timeout: float) -> Any:
        import submitit

        time_limit = config.time or timeout + _TIME_MARGIN
        executor = submitit.SlurmExecutor(directory, python=_PYTHON)
        executor.update_parameters(
            job_name=directory.name,
            partition=config.partition,
            account=config.account,
            time=math.ceil(time_limit / 60) if math.isfinite(time_limit) else None,  # None: the partition's default
            cpus_per_task=config.cores,
            mem=config.memory and re.sub(r"\s|i?B$", "", config.memory),
            wckey=None,
            use_srun=False,  # the command may start job steps of its own
            stderr_to_stdout=True,
            # SLURM kills the whole job once the batch shell exits, so the shell must outlive a SIGTERM.
            setup=[*config.setup, "trap : TERM"],
            # submitit's own warning signal would kill the command's job steps before the time limit.
            additional_parameters={"signal": "B:CONT@60", "no-requeue": True}
            | {key: value for key, value in config.options.items() if value is not False},
        )
        return executor

    def list_jobs(self) -> dict[str, QueueEntry]:
        output = _run_client("squeue", "--noheader", "--all", "--states=all", "--me", "--format=%i %T %j")
        rows = re.findall(rf"^(\d+) (\w+) ({JOB_NAME_PATTERN})$", output, re.MULTILINE)
        return {name: QueueEntry(job_id, state) for job_id, state, name in rows}

    def cancel_jobs(self, job_ids: Collection[str]) -> None:
        with contextlib.suppress(OSError, subprocess.SubprocessError):  # callers check the queue, and repeat
            _run_client("scancel", "--quiet", *job_ids)


class LocalScheduler(Scheduler):
    """Each job starts at once as a process on this machine, and its id is the pid."""

    name, poll_interval = "local", 1.0

    def create_executor(self, directory: Path, config: SlurmConfig, timeout: float) -> Any:
        import submitit

        executor = submitit.LocalExecutor(directory, python=_PYTHON)
        executor.update_parameters(timeout_min=10**9, setup=config.setup)  # the supervisor enforces the time limit
        return executor

    def list_jobs(self) -> dict[str, QueueEntry]:
        entries: dict[str, QueueEntry] = {}
        for process in psutil.process_iter(["cmdline"]):
            command_line = " ".join(process.info["cmdline"] or ())
            if match := re.search(rf"-m submitit\.core\._submit .*/({JOB_NAME_PATTERN})$", command_line):
                entries[match[1]] = QueueEntry(str(process.pid), "RUNNING")
            elif match := re.search(rf"-m submitit\.local\._local .*/({JOB_NAME_PATTERN})'?$", command_line):
                entries.setdefault(match[1], QueueEntry(str(process.pid), "PENDING"))
        return entries

    def cancel_jobs(self, job_ids: Collection[str]) -> None:
        for job_id in job_ids:
            with contextlib.suppress(psutil.Error):
                psutil.Process(int(job_id)).terminate()


def create_schedulers() -> dict[str, Scheduler]:
    return {scheduler.name: scheduler for scheduler in (SlurmScheduler(), LocalScheduler())}


def resolve_executor(config: SlurmConfig) -> SlurmConfig:
    """Return `config` with the executor `auto` replaced. SLURM's commands may be installed without a cluster."""
    if config.executor != "auto":
        return config
    try:
        SlurmScheduler().list_jobs()
    except OSError, subprocess.SubprocessError:
        logging.getLogger(__name__).warning("No SLURM cluster answers, so the jobs run on this machine.")
        return config.model_copy(update={"executor": "local"})
    return config.model_copy(update={"executor": "slurm"})


def check_scheduler(config: SlurmConfig, output_directory: Path) -> None:
    """Raise InputError if jobs with their logs under `output_directory` cannot be submitted."""
    if not find_spec("submitit"):
        raise InputError("slurm: submitit is not installed. Install surrolab with the extra `slurm`.")
    if match := re.search(r"[%\\\n]", str(output_directory)):
        raise InputError(f"slurm: {match[0]!r} is special in SLURM's log paths, but occurs in {output_directory}.")
    if config.executor == "slurm":
        for program in itertools.filterfalse(shutil.which, ("sbatch", "squeue", "scancel", "srun")):
            raise InputError(
                f"slurm: {program} was not found. Start the run on a login node, or set `executor: local` under "
                "`slurm` to try it on this machine."
            )


def _run_client(*argv: str) -> str:
    """Return the output of a SLURM command, which runs in its own session so that a second Ctrl-C cannot stop it."""
    environment = _build_environment()
    return subprocess.run(
        argv, env=environment, capture_output=True, errors="replace", check=True, timeout=60, start_new_session=True
    ).stdout


def _build_environment(config: SlurmConfig | None = None) -> dict[str, str]:
    """Return the environment without the variables of an enclosing job, and those that override SLURM's options.

    A site's default account, partition and quality of service apply unless `config` sets them.
    """
    settings = {} if config is None else config.model_dump() | config.options
    defaults = [f"SBATCH_{key.upper()}" for key in ("account", "partition", "qos") if key not in settings]
    return {
        name: value
        for name, value in os.environ.items()
        if name in defaults or not re.match(r"(SLURM(?!_CONF)|SBATCH|SQUEUE|SCANCEL|SUBMITIT)_", name)
    }


@contextlib.contextmanager
def _replace_environment(environment: dict[str, str]) -> Iterator[None]:
    removed = {name: os.environ.pop(name) for name in os.environ.keys() - environment.keys()}
    try:
        yield
    finally:
        os.environ.update(removed)
