"""Function calls in a child process that is killed on timeout or interruption."""

import atexit
import contextlib
import math
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from multiprocessing.process import BaseProcess
from typing import Any, Literal


class ChildProcess:
    """Calls `function` in a child process, which starts on the first call and restarts after it dies or is killed.

    start_method: "fork" inherits `function` and the parent's imports, but is unsafe once OpenMP threads have run.
        "spawn" pickles `function` to a new interpreter. Unlike multiprocessing's, it does not rerun the main script.
    """

    def __init__(self, function: Callable[[Any], Any], *, start_method: Literal["fork", "spawn"]) -> None:
        self._function, self._start_method = function, start_method
        self._process: BaseProcess | subprocess.Popen[bytes] | None = None

    def call(self, argument: object, *, timeout: float) -> Any:
        """Return `function(argument)`, or raise its exception. The argument and the result are pickled.

        Raise `TimeoutError` after `timeout` seconds, which may be infinite, and `ChildProcessError` if the child dies.
        """
        try:
            if self._process is None:
                self._start_process()
            self._connection.send(argument)
            if not self._connection.poll(None if timeout == math.inf else max(timeout, 0)):
                raise TimeoutError(f"no result within timeout={timeout:g} s")
            result = self._connection.recv()
        except EOFError, ConnectionError:
            raise ChildProcessError(f"its process ended with code {self.close()}") from None
        except BaseException:
            self.close()
            raise
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> int | None:
        """Kill the child and return its exit code, or None if there is no child."""
        process, self._process = self._process, None
        if process is None:
            return None
        atexit.unregister(self.close)
        process.kill()
        self._connection.close()
        if isinstance(process, subprocess.Popen):
            process.communicate()
            return process.returncode
        process.join()
        return process.exitcode

    def _start_process(self) -> None:
        self._connection, child_connection = Pipe()
        with child_connection:
            if self._start_method == "fork":
                process = multiprocessing.get_context("fork").Process(target=self._serve_fork, args=[child_connection])
                process.start()
                self._process = process
            else:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(child_connection.fileno())],
                    stdin=subprocess.PIPE,
                    pass_fds=[child_connection.fileno()],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    process_group=0,
                )
                self._connection.send(self._function)
        atexit.register(self.close)

    def _serve_fork(self, connection: Connection) -> None:
        self._connection.close()  # so that the child exits after its current call if the parent is killed
        _serve_calls(self._function, connection)


def _serve_calls(function: Callable[[Any], Any], connection: Connection) -> None:
    """Reply to each received argument with the result or the exception of `function`, until the parent exits."""
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            argument = connection.recv()
            try:
                connection.send(function(argument))
            except Exception as error:
                connection.send(error)


def _exit_with_parent() -> None:
    """Kill this process when its standard input, a pipe from the parent, is closed."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    parent_connection = Connection(int(sys.argv[1]))
    _serve_calls(parent_connection.recv(), parent_connection)
