"""A journal on disk: one line of JSON for each event, appended and synced before the event takes effect."""

import contextlib
import fcntl
import json
import os
import time
import weakref
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, BinaryIO, Self

from surrolab.core import InputError
from surrolab.optimizers.journal.state import FORMAT_VERSION, Event, JournalState, to_json_value

_FIRST_BYTES = b'{"event": "start"'
_RESERVED_BYTES = 2**14
_open_journals: weakref.WeakSet[Journal] = weakref.WeakSet()


class Journal(JournalState):
    """A journal file. Each `with` block takes its exclusive lock, and loads what other processes have written.

    `reserve_space` preallocates a spare file for a result that exists only in memory, so that a full disk cannot lose
    it. `on_event` is called after each new event. The default `lock_timeout` (seconds) outlasts an `is_locked` probe.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        reserve_space: bool = False,
        lock_timeout: float = 0.5,
        on_event: Callable[[JournalState, Event], None] | None = None,
    ) -> None:
        super().__init__()
        self.path = Path(path).absolute()
        self._spare_path = self.path.with_name(f"{self.path.name}.spare")
        self._reserve_space, self._lock_timeout, self._on_event = reserve_space, lock_timeout, on_event

    def __enter__(self) -> Self:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("a+b", buffering=0)
        try:
            self._acquire_lock()
            self._load_file()
            if self._reserve_space:
                self._spare_path.write_bytes(b" " * _RESERVED_BYTES)
        except BaseException:
            self._file.close()
            raise
        _open_journals.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self._reserve_space:
            self._spare_path.unlink(missing_ok=True)
        self._file.close()

    def add_event(self, kind: str, **fields: object) -> None:
        event = {"event": kind, **fields, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        line = json.dumps(event, default=to_json_value).encode()
        try:
            self._append_line(line)
        except OSError as error:
            if kind == "result" and self._reserve_space:
                self._reserve_space = False
                with self._spare_path.open("r+b") as spare_file:
                    spare_file.write(line)
            error.add_note(f"Once {self.path} is writable, repeat the call to resume.")
            raise
        self.apply_event(event)
        if self._on_event:
            self._on_event(self, event)

    def _append_line(self, line: bytes) -> None:
        size, unwritten = self._file.seek(0, os.SEEK_END), line + b"\n"
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
            os.fsync(self._file.fileno())
        except OSError:
            self._file.truncate(size)
            raise
        if not size:
            _sync_directory(self.path.parent)

    def _acquire_lock(self) -> None:
        """Take the file's `flock`, which is never stale: the kernel releases it when its process exits."""
        deadline = time.monotonic() + self._lock_timeout
        while not _try_lock(self._file, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                raise InputError(f"{self.path} is in use by another run. `surrolab status` shows its progress.")
            time.sleep(0.05)

    def _load_file(self) -> None:
        """Load the events, remove a truncated last line, and recover a result from the spare file."""
        self._file.seek(0)
        content = self._file.read()
        self.events, self.settings, self.trials = [], {}, {}
        end_offset = _load_events(self, content, self.path)
        if content[end_offset:] != (terminator := b"\n" if end_offset else b""):
            self._file.truncate(end_offset)
            self._file.write(terminator)
        if self._spare_path.exists() and (event := _parse_event(self._spare_path.read_bytes())):
            if (event["id"], event["x"]) in [(trial.id, trial.x) for trial in self.get_trials("pending")]:
                self._append_line(json.dumps(event).encode())
                self.apply_event(event)
            self._spare_path.unlink()


def read_journal(path: str | Path) -> JournalState:
    """Return the current state of a journal, also during its run. Its `table()` has a row for each trial."""
    state = JournalState()
    _load_events(state, Path(path).read_bytes(), Path(path))
    if not state.settings:
        raise InputError(f"{path} contains no run yet.")
    return state


def write_journal(state: JournalState, file: IO[str]) -> None:
    """Write the events of an in-memory journal to `file`."""
    file.writelines(json.dumps(event, default=to_json_value) + "\n" for event in state.events)


def is_locked(path: Path) -> bool:
    """Return whether a running process holds an exclusive lock on `path`."""
    with path.open("rb") as file:
        return not _try_lock(file, fcntl.LOCK_SH)


def _try_lock(file: BinaryIO, operation: int) -> bool:
    try:
        fcntl.flock(file, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise InputError(f"Cannot lock {file.name}: {error.strerror}. Use a file system that supports flock.") from None
    return True


def _load_events(state: JournalState, content: bytes, path: Path) -> int:
    """Apply the events in `content` to `state`, and return the offset at which the last complete event ends."""
    offset = end_offset = 0
    for line_number, line in enumerate(content.splitlines(keepends=True), 1):
        offset, event, is_first = offset + len(line), _parse_event(line), not end_offset
        if not line.strip() or (event is None and _is_truncated(line, is_first) and not content[offset:].strip()):
            continue
        if is_first and (event is None or event["event"] != "start"):
            raise InputError(f"{path} is not a surrolab journal: expected the .jsonl file that a run writes.")
        if event and event.get("format", FORMAT_VERSION) != FORMAT_VERSION:
            raise InputError(f"{path} has format {event['format']!r}, which needs a newer surrolab than this one.")
        try:
            state.apply_event(event or {})
        except KeyError, TypeError:
            excerpt = line[:60].decode(errors="replace")
            raise InputError(f"{path}, line {line_number} is damaged: {excerpt!r}.") from None
        end_offset = offset - len(line) + len(line.rstrip())
    return end_offset


def _is_truncated(line: bytes, is_first: bool) -> bool:
    """Return whether a crash can have left this invalid line, as opposed to an editing error or a foreign file."""
    if is_first and not _FIRST_BYTES.startswith(line[: len(_FIRST_BYTES)]):
        return False
    return b"\0" in line or not line.endswith((b"}\n", b"}\r\n"))


def _parse_event(line: bytes) -> Event | None:
    with contextlib.suppress(ValueError):
        if isinstance(event := json.loads(line), dict) and "event" in event:
            return event
    return None


def _sync_directory(directory: Path) -> None:
    """Make a new file's directory entry durable, on file systems that support it."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        descriptor = os.open(directory, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        os.fsync(descriptor)


def _close_after_fork() -> None:
    """Close the journals in a forked child, which would otherwise hold their locks after the run has exited."""
    for journal in _open_journals:
        journal._file.close()


os.register_at_fork(after_in_child=_close_after_fork)
