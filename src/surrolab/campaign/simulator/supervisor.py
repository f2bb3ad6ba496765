"""Runs a user's command in an evaluation directory, and records its exit status there.

The supervisor is a session leader, so it survives a kill of the parent: the timeout still applies, and a later process
can collect the result. It runs as a script once per evaluation, and therefore imports nothing from surrolab.
"""

import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import psutil

RESULT_FILE, STDOUT_FILE, STDERR_FILE = "result.json", "stdout.log", "stderr.log"
STOPPED_MARKER, TIMEOUT_MARKER = ".stopped", ".timed-out"  # files that record a forced termination
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_GRACE_PERIOD = 5.0  # seconds to wait for processes to exit
_MAX_POLL_GAP = 2.0  # seconds; a longer gap between two polls means that the job was suspended


def write_state(descriptor: int, **state: object) -> None:
    """Overwrite the first 512 bytes of the file `descriptor` with `state`, which also works on a full disk."""
    os.pwrite(descriptor, json.dumps(state).encode().ljust(512), 0)
    os.fsync(descriptor)


def read_state(path: Path) -> dict[str, Any]:
    """Return the state in the file `path`, which is empty until the supervisor has started."""
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError, ValueError:
        return {}


def start_supervisor(state_path: Path, arguments: list[str]) -> subprocess.Popen[bytes]:
    """Start this script in the directory of `state_path`, locked first so that a running one is always detectable."""
    with contextlib.ExitStack() as stack:
        paths = (state_path, state_path.with_name(STDOUT_FILE), state_path.with_name(STDERR_FILE))
        state_file, stdout, stderr = (stack.enter_context(path.open("wb")) for path in paths)
        fcntl.flock(state_file, fcntl.LOCK_EX)
        write_state(descriptor := state_file.fileno())
        return subprocess.Popen(
            [sys.executable, "-P", __file__, str(descriptor), *arguments],
            cwd=state_path.parent,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=[descriptor],
            start_new_session=True,
        )


def run_job(state_path: Path, arguments: list[str]) -> None:
    """Run the supervisor as a scheduler's job, and forward stop signals to it. A requeued job does nothing."""
    if "session" in read_state(state_path):
        return
    process = start_supervisor(state_path, arguments)
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, lambda number, _: process.send_signal(number))
    if process.wait():
        sys.exit(f"The supervisor ended with status {process.returncode}.")


def list_session_processes(directory: Path, session_id: int) -> list[psutil.Process]:
    """Return the live processes of a session and their descendants, without the session leader.

    `session_id` may have been reused, so the list is empty unless a member's working directory is under `directory`.
    """
    members, is_same_session = [], False
    for pid in psutil.pids():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getsid(pid) == session_id and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                members += [process, *process.children(recursive=True)]
                is_same_session = is_same_session or Path(process.cwd()).is_relative_to(directory.resolve())
    return [
        process
        for process in dict.fromkeys(members)
        if is_same_session and process.pid != session_id and _is_alive(process)
    ]


def terminate_session(directory: Path, session_id: int, marker: str | None) -> None:
    """Terminate a command and its descendants with SIGTERM, then SIGKILL.

    The `marker` file is created first, so that a result written during the termination is ignored.
    """
    if not (processes := list_session_processes(directory, session_id)):
        return
    if marker == STOPPED_MARKER and (directory / RESULT_FILE).exists() and _wait_for_exit(processes):
        return
    if marker:
        with contextlib.suppress(OSError):
            (directory / marker).touch()
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal_number)
        _wait_for_exit(processes)
        processes += list_session_processes(directory, session_id)


def supervise_command(state_descriptor: int, timeout: float, output_files: list[str], argv: list[str]) -> None:
    """Run `argv` for at most `timeout` seconds, and record its state in the locked file `state_descriptor`.

    The command inherits the lock, so the file stays locked while either process is alive.
    """
    directory, session_id = Path.cwd(), os.getpid()
    received_signals: list[int] = []
    for signal_number in STOP_SIGNALS:
        signal.signal(signal_number, lambda number, _: received_signals.append(number))
    write_state(state_descriptor, session=session_id, started=time.time())
    try:
        child = subprocess.Popen(argv, process_group=0, pass_fds=[state_descriptor])
    except OSError as error:
        write_state(state_descriptor, session=session_id, ended=True, unstarted=error.strerror)
        return
    (waiter := threading.Thread(target=child.wait)).start()  # unlike `wait(timeout)`, it notices the exit at once
    seconds = 0.0
    while waiter.is_alive():
        poll_time = time.monotonic()
        if received_signals or seconds > timeout:
            terminate_session(directory, session_id, STOPPED_MARKER if received_signals else TIMEOUT_MARKER)
        waiter.join(0.1)
        seconds += min(time.monotonic() - poll_time, _MAX_POLL_GAP)
    is_signaled = bool(received_signals) or _is_job_cancelled(directory)
    state = {"status": child.returncode, "seconds": seconds, "signaled": is_signaled}
    for name in output_files:
        with contextlib.suppress(OSError), (directory / name).open("rb") as output_file:
            os.fsync(output_file.fileno())
    state["full"] = _is_disk_full(directory)
    write_state(state_descriptor, session=session_id, **state)
    terminate_session(directory, session_id, None)
    write_state(state_descriptor, session=session_id, ended=True, **state)


def _is_job_cancelled(directory: Path) -> bool:
    """Return whether SLURM has logged the job's termination, which it does before it signals any process.

    The command can receive its SIGTERM, write a partial result and exit with 0 before this process receives its own.
    """
    return any(b" CANCELLED AT " in path.read_bytes() for path in directory.glob("surrolab-*/*_log.out"))


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _wait_for_exit(processes: list[psutil.Process]) -> bool:
    """Return whether all `processes` exit within the grace period.

    `psutil.wait_procs` would reap the child, and `Popen` would lose its exit status.
    """
    deadline = time.monotonic() + _GRACE_PERIOD
    while (is_any_alive := any(map(_is_alive, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not is_any_alive


def _is_disk_full(directory: Path) -> bool:
    """Return whether a test write in `directory` fails. Unlike the free space, this also detects a quota."""
    try:
        with tempfile.TemporaryFile(dir=directory) as probe:
            probe.write(os.urandom(2**16))
    except OSError:
        return True
    return False


if __name__ == "__main__":
    supervise_command(int(sys.argv[1]), float(sys.argv[2]), json.loads(sys.argv[3]), sys.argv[4:])
