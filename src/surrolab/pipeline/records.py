"""Job records: everything that determined a job's outputs, stored with them under results/STUDY/records.

Snakemake's own metadata stays behind in .snakemake/, ignores the names of params, and knows no imports.
"""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from surrolab.core import InputError
from surrolab.pipeline.fingerprint import PACKAGE_DIRECTORY, compute_checksum, compute_digest

type JobSpec = dict[str, Any]  # what the rule declares: `params` by name, and the list `inputs`
type Record = dict[str, Any]

PACKAGE_PREFIX = "surrolab:"  # of a path inside the package, whose location differs between installations
_PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


def get_record_path(log: Path) -> Path:
    """Return the record's path for the job with the log results/STUDY/logs/NAME.log."""
    return Path(*log.parts[:2], "records", *log.parts[3:]).with_suffix(".json")


def build_job_spec(params: Mapping[str, object], inputs: Iterable[str | Path]) -> JobSpec:
    """Return a rule's values for one job, as they read back from JSON."""
    serialized = {name: json.dumps(value, default=str, ensure_ascii=False) for name, value in params.items()}
    return {"params": serialized, "inputs": [_serialize_path(Path(path)) for path in inputs]}


def write_record(
    path: Path,
    spec: JobSpec,
    outputs: Sequence[str],
    packages: Mapping[str, str],
    opened_files: Iterable[Path],
    unused_params: Collection[str],
) -> None:
    """Record a finished job. `packages` has the versions of the distributions that it imported."""
    file_names = dict.fromkeys([*spec["inputs"], *map(_serialize_path, opened_files)])
    record = spec | {
        "unused_params": sorted(unused_params),
        "python": _PYTHON_VERSION,
        "packages": packages,
        "files": {name: _find_digest(name) for name in file_names},
        "outputs": {str(name): compute_checksum(Path(name)) for name in outputs},
        "modified_ns": max(Path(name).stat().st_mtime_ns for name in outputs),
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".tmp").write_text(json.dumps(record, indent=1, ensure_ascii=False), encoding="utf-8")
    path.with_suffix(".tmp").replace(path)


def read_record(path: Path) -> Record | None:
    """Return the record at `path`, or None if it is missing or damaged."""
    with contextlib.suppress(OSError, ValueError):
        return dict(json.loads(path.read_bytes()))
    return None


def find_change(record: Record | None, spec: JobSpec, outputs: Iterable[Path], *, checks_packages: bool) -> str | None:
    """Return the part of `record` that is outdated, or None if the existing `outputs` are current."""
    if record is None:
        return "record"
    for name in sorted({*spec["params"], *record["params"]} - set(record["unused_params"])):
        if spec["params"].get(name) != record["params"].get(name):
            return str(name)
    if spec["inputs"] != record["inputs"]:
        return "inputs"
    if checks_packages and record["python"] != _PYTHON_VERSION:
        return "python"
    if checks_packages and any(_find_version(name) != version for name, version in record["packages"].items()):
        return "packages"
    if any(_find_digest(name) != digest for name, digest in record["files"].items()):
        return "files"
    return "outputs" if any(compute_checksum(path) != record["outputs"].get(str(path)) for path in outputs) else None


def select_triggers(log: Path, spec: JobSpec, outputs: Iterable[Path], *, checks_packages: bool) -> list[Path]:
    """Return the extra input that makes Snakemake rerun a job with outdated outputs, or [] if there are none.

    The input is a directory that is newer than the outputs, and is named after the change. Current outputs get their
    recorded modification time back, since copying a study puts the times in arbitrary order.
    """
    if not (existing := [path for path in outputs if path.exists()]):
        return []
    record = read_record(get_record_path(log))
    if change := find_change(record, spec, existing, checks_packages=checks_packages):
        trigger = _touch_directory(Path(*log.parts[:2], ".changed", change))
        if min(path.stat().st_mtime for path in existing) >= trigger.stat().st_mtime:  # written under another clock
            os.utime(existing[0], (trigger.stat().st_mtime - 10,) * 2)
        return [trigger]
    assert record is not None
    for path in existing:
        if path.stat().st_mtime_ns != record["modified_ns"]:
            with contextlib.suppress(OSError):  # another user's file
                os.utime(path, ns=(record["modified_ns"],) * 2)
    return []


def list_upstream_records(directory: Path, paths: Iterable[Path]) -> list[Record]:
    """Return the records in `directory` of the jobs that wrote `paths`, and of the jobs that those depend on."""
    records = filter(None, map(read_record, sorted(directory.rglob("*.json"), key=os.path.getmtime)))
    record_by_output = {name: record for record in records for name in record["outputs"]}
    pending, selected = list(map(str, paths)), {}
    while pending:
        if (record := record_by_output.get(pending.pop())) and id(record) not in selected:
            selected[id(record)] = record
            pending += record["inputs"]
    return list(selected.values())


def reuse_directories(directory: Path, param: str, values: Mapping[str, object]) -> dict[str, str]:
    """Map each key of `values` to a subdirectory of the records in `directory`, so that renaming a key reruns nothing.

    It is the key itself, unless only a subdirectory that is no longer named has records with that value of `param`.
    """
    orphans = {}
    for subdirectory in sorted(directory.glob("*/")):
        paths = subdirectory.rglob("*.json") if subdirectory.name not in values else ()
        if record := next(filter(None, map(read_record, paths)), None):
            orphans[record["params"].get(param)] = subdirectory.name
    serialized = build_job_spec(values, [])["params"]
    return {key: key if (directory / key).exists() else orphans.pop(serialized[key], key) for key in values}


@functools.cache
def _touch_directory(path: Path) -> Path:
    """Touch `path` once per process. A directory has no checksum, by which Snakemake could find it unchanged."""
    path.mkdir(parents=True, exist_ok=True)
    os.utime(path)
    return path


def _serialize_path(path: Path) -> str:
    if path.is_relative_to(PACKAGE_DIRECTORY):
        return PACKAGE_PREFIX + str(path.relative_to(PACKAGE_DIRECTORY))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _find_digest(name: str) -> str | None:
    path = PACKAGE_DIRECTORY / name.removeprefix(PACKAGE_PREFIX) if name.startswith(PACKAGE_PREFIX) else Path(name)
    with contextlib.suppress(InputError, OSError):
        return compute_digest(path)
    return None


@functools.cache
def _find_version(distribution: str) -> str | None:
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(distribution)
    return None
