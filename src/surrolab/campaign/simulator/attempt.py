"""One attempt to evaluate a design. All its state is in its directory, so a later process can reattach to it."""

import hashlib
import itertools
import json
import re
import signal
import subprocess
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from surrolab.campaign.simulator import supervisor
from surrolab.campaign.simulator.command import SBATCH_LOG_GLOB, Command, read_last_lines
from surrolab.campaign.simulator.outputs import NoResultError, read_outputs
from surrolab.optimizers.journal.file import is_locked
from surrolab.optimizers.journal.state import TrialRecord

# Exit codes after an external stop signal, as from a scheduler or a shutdown. A shell reports signal n as 128 + n.
_STOP_EXIT_CODES = {code for number in supervisor.STOP_SIGNALS for code in (-number, 128 + number)}
_SIGKILL_EXIT_CODES = {-signal.SIGKILL, 128 + signal.SIGKILL}
LIMIT_ERRORS = {"TIMEOUT": "the job reached its time limit", "OUT_OF_MEMORY": "the job ran out of memory"}
_LIMIT_PATTERNS = {  # SLURM's messages for those states
    "TIMEOUT": "CANCELLED .*DUE TO TIME LIMIT",
    "OUT_OF_MEMORY": r"Detected \d+ oom.kill event|[Ee]xceeded (job |step )?memory limit",
}


@dataclass(frozen=True)
class AttemptResult:
    """Either the outputs or an error. An error is transient if it does not depend on the design."""

    outputs: dict[str, float] | None
    error: str | None
    is_transient: bool
    seconds: float


class Attempt:
    """One run of `command` for a trial. The attempts of trial 7 have the directories 0007, 0007.2 and so on."""

    job_id: str | None = None  # of a scheduler's job

    def __init__(self, command: Command, root: Path, record: TrialRecord, number: int) -> None:
        self._command, self._record = command, record
        self.directory = get_attempt_directory(root, record.id, number)
        self._state_path = get_state_path(self.directory, record)
        self._process: subprocess.Popen[bytes] | None = None
        self._start_time = time.monotonic()

    @property
    def timeout(self) -> float:
        return self._command.timeout

    @property
    def is_launched(self) -> bool:
        return self._state_path.exists()

    @property
    def is_queued(self) -> bool:
        return False

    def launch(self) -> None:
        self._command.prepare_directory(self.directory, self._record.x)
        self._process = supervisor.start_supervisor(self._state_path, self._build_supervisor_argv())
        self._start_time = time.monotonic()

    def is_running(self) -> bool:
        """Return whether the supervisor or the command is alive. Terminate an orphaned command after its timeout."""
        if self._process and self._process.poll() is None:
            return True
        has_lock, state = self.is_launched and is_locked(self._state_path), self._read_state()
        if state.get("ended"):  # a daemon started by the command may still hold the lock
            return False
        if time.monotonic() - self._start_time > self.timeout + 15:  # the supervisor has died
            self._stop_session(supervisor.TIMEOUT_MARKER)
            return False
        return has_lock or (
            "session" in state and bool(supervisor.list_session_processes(self.directory, state["session"]))
        )

    @classmethod
    def stop_attempts(cls, attempts: Sequence[Self]) -> None:
        """Terminate `attempts` concurrently. One that is still starting may survive, so callers check and repeat."""
        with ThreadPoolExecutor(len(attempts)) as executor:
            list(executor.map(cls._stop_session, attempts))

    def read_result(self, output_names: Sequence[str], *, is_last: bool = False) -> AttemptResult:
        """Return the result. SIGKILL is transient except on the last retry, where it is taken as out of memory."""
        state = self._read_state()
        exit_code, seconds = state.get("status"), state.get("seconds", 0.0)
        if self._has_timed_out():
            error, is_transient = f"timed out after {self.timeout:g} s", False
        elif (self.directory / supervisor.STOPPED_MARKER).exists():
            error, is_transient = "the command was interrupted", True
        elif "unstarted" in state:
            error, is_transient = f"the command could not be started: {state['unstarted']}", True
        elif exit_code is None and self._command.output_sources:  # nothing shows whether a log or table is complete
            error, is_transient = "the command was interrupted", True
        elif exit_code and (cause := find_limit_error(itertools.chain(*self._read_logs()))):
            return AttemptResult(None, cause, False, seconds)
        elif exit_code:
            error = (
                f"exit status {exit_code}" if exit_code > 0 else f"signal {-exit_code} ({signal.strsignal(-exit_code)})"
            )
            is_transient = exit_code in _STOP_EXIT_CODES or (exit_code in _SIGKILL_EXIT_CODES and not is_last)
        else:
            try:  # Without an exit code the supervisor was killed, and a valid result file shows completion.
                outputs = read_outputs(self.directory, output_names, self._command.output_sources)
                return AttemptResult(outputs, None, False, seconds)
            except ValueError as result_error:
                is_transient = exit_code is None and isinstance(result_error, NoResultError)
                error = "the command was interrupted" if is_transient else str(result_error)
        if state.get("full"):
            error, is_transient = f"the disk is full, and {error}", True
        logs = self._read_logs()
        error += f": {' | '.join(logs[0][-3:])[-400:]}" if logs else ""
        is_transient = is_transient or self._command.is_transient_failure(exit_code, list(itertools.chain(*logs)))
        return AttemptResult(None, error, is_transient, seconds)

    def _build_supervisor_argv(self) -> list[str]:
        return [str(self.timeout), json.dumps(self._command.output_files), *self._command.build_argv(self._record.x)]

    def _stop_session(self, marker: str = supervisor.STOPPED_MARKER) -> None:
        """Terminate the command's session, and create the `marker` file unless the command has already exited."""
        if "session" in (state := self._read_state()):
            supervisor.terminate_session(self.directory, state["session"], None if "status" in state else marker)

    def _has_timed_out(self) -> bool:
        return (self.directory / supervisor.TIMEOUT_MARKER).exists()

    def _read_logs(self) -> list[list[str]]:
        """Return the last lines of each log that has any. `sbatch --wait` sends a job's output to slurm-ID.out."""
        sbatch_logs = sorted(path.name for path in self.directory.glob(SBATCH_LOG_GLOB))
        names = [supervisor.STDERR_FILE, *sbatch_logs, supervisor.STDOUT_FILE]
        return [lines for name in names if (lines := read_last_lines(self.directory / name, 10))]

    def _read_state(self) -> dict[str, Any]:
        return supervisor.read_state(self._state_path)


def get_attempt_directory(root: Path, trial_id: int, number: int) -> Path:
    return root / (f"{trial_id:04}" + (f".{number}" if number > 1 else ""))


def get_state_path(directory: Path, record: TrialRecord) -> Path:
    """Return a path with a hash of the design, so that the directory of another design is never mistaken for it."""
    return directory / f".state-{hashlib.sha256(json.dumps(record.x).encode()).hexdigest()[:12]}"


def list_latest_attempts(root: Path) -> dict[int, int]:
    """Return, by trial id, the number of the last attempt that has a directory under `root`."""
    matches = (re.fullmatch(r"([0-9]{4,})(?:\.([0-9]+))?", path.name) for path in root.glob("*"))
    return dict(sorted((int(match[1]), int(match[2] or 1)) for match in matches if match))


def find_limit_error(log_lines: Iterable[str]) -> str | None:
    """Return the failure if one of `log_lines` says that a SLURM job exceeded its time or memory."""
    text = "\n".join(log_lines)
    return next((LIMIT_ERRORS[state] for state, pattern in _LIMIT_PATTERNS.items() if re.search(pattern, text)), None)
