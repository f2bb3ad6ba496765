"""The adapter between a Snakemake job and its script's `main`."""

import contextlib
import os
import resource
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from surrolab.core import InputError, get_signature
from surrolab.pipeline.records import get_record_path, write_record
from surrolab.pipeline.tracing import FileTracer


@contextlib.contextmanager
def exit_on_input_error() -> Iterator[None]:
    """Exit with the message of an InputError, without a traceback."""
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")


def run_job(main: Callable[..., Collection[str] | None], job: Any) -> None:
    """Call `main` with those of the rule's named inputs, outputs, params and wildcards that it accepts.

    `main` runs on one thread, so that results do not depend on the core count, and prints to the rule's log. It writes
    to temporary paths that are renamed after it returns, so a killed job leaves no partial output. It may return
    the names of params that did not affect its outputs, which the job's record then omits.
    """
    log = Path(job.log[0])
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"))
    threadpool_limits(1)
    record_path, tracer = get_record_path(log), FileTracer()
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=log.parent) as directory:
        temporary_paths = {name: Path(directory, name) for name in job.output}
        for temporary_path in temporary_paths.values():
            temporary_path.parent.mkdir(parents=True, exist_ok=True)
        arguments = {
            **dict(job.wildcards.items()),
            **dict(job.params.items()),
            **{name: _convert_paths(value, Path) for name, value in job.input.items()},
            **{name: _convert_paths(value, temporary_paths.__getitem__) for name, value in job.output.items()},
        }
        with exit_on_input_error():
            unused_params = main(**{key: arguments[key] for key in get_signature(main).parameters if key in arguments})
        dependencies = tracer.list_dependencies()
        for name, temporary_path in temporary_paths.items():
            shutil.move(temporary_path, name)
    write_record(record_path, job.params.job_spec, list(temporary_paths), *dependencies, unused_params or ())
    print(_format_resource_usage())


def _format_resource_usage() -> str:
    """Return the CPU time and peak memory of this process and its children, for sizing cluster jobs."""
    usages = [resource.getrusage(scope) for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    megabytes = max(usage.ru_maxrss for usage in usages) / 2 ** (20 if sys.platform == "darwin" else 10)
    return f"Used {sum(usage.ru_utime + usage.ru_stime for usage in usages):.1f} s of CPU and {megabytes:.0f} MB."


def _convert_paths(value: Any, to_path: Callable[[str], Path]) -> Path | list[Path]:
    return to_path(value) if isinstance(value, str) else [to_path(name) for name in value]
