"""Tracing of the packages, modules and data files that a job and its forked children read."""

import contextlib
import importlib.util
import json
import os
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

from surrolab.config.bundle import BUNDLE
from surrolab.pipeline.fingerprint import PACKAGE_DIRECTORY, get_installed_package

_SYSTEM_DIRECTORIES = ["/dev", "/etc", "/proc", "/sys", "/usr", "/System", sys.prefix, sys.base_prefix]
_SYSTEM_DIRECTORIES += map(os.path.realpath, _SYSTEM_DIRECTORIES.copy())


class FileTracer:
    """Logs the paths that Python code opens, from its creation until the process exits."""

    def __init__(self) -> None:
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115  (forked children append to it)
        self._logged: set[tuple[str, bool]] = set()
        sys.addaudithook(self._handle_event)

    def list_dependencies(self) -> tuple[dict[str, str], list[Path]]:
        """Return the versions of the imported distributions, and the other files that were read and not written."""
        self._log.seek(0)
        events = [json.loads(line) for line in self._log.read().splitlines()]
        paths = {Path(name) for name, _ in events} - {Path(name) for name, is_written in events if is_written}
        # A .py file is opened only to be compiled or quoted. Every import opens, or tries to open, a .pyc file.
        modules = {Path(importlib.util.source_from_cache(path)) for path in paths if path.match("__pycache__/*.pyc")}
        paths = modules | {path for path in paths if path.suffix not in (".py", ".pyc")}
        names = {name.partition(".")[0] for name in sys.modules if name[0] != "_"}
        names |= {package.partition(".")[0] for package in map(get_installed_package, modules) if package}
        return _find_versions(names), sorted(path for path in paths if _is_tracked(path) and path.is_file())

    def _handle_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            with contextlib.suppress(TypeError, ValueError, OSError):  # a file descriptor, or the log is closed
                path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100
                if (entry := (path, bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))) not in self._logged:
                    self._logged.add(entry)
                    self._log.write(json.dumps(entry).encode() + b"\n")


def _find_versions(module_names: set[str]) -> dict[str, str]:
    """Return the versions of the distributions that provide `module_names`, except for surrolab and Snakemake."""
    versions: dict[str, str] = {}
    for distribution in metadata.distributions():  # ten times faster than `packages_distributions`
        lines = (distribution.read_text("RECORD") or "").splitlines()
        if not module_names.isdisjoint(line.partition("/")[0].partition(".")[0] for line in lines):
            versions.setdefault(distribution.name, distribution.version)
    return {name: versions[name] for name in sorted(versions) if not name.startswith(("surrolab", "snakemake"))}


def _is_tracked(path: Path) -> bool:
    """Return False for a file of the system, of an installed package, of a cache or of the paper's template."""
    if "__pycache__" in path.parts or path.is_relative_to(BUNDLE / "reports" / "template"):
        return False
    if path.is_relative_to(PACKAGE_DIRECTORY):
        return True
    if get_installed_package(path) or path.parent.suffix in (".dist-info", ".egg-info"):
        return False
    root = Path.cwd() if path.is_relative_to(Path.cwd()) else Path.home()
    is_hidden = path.is_relative_to(root) and path.relative_to(root).parts[0].startswith(".") and path.parent != root
    system_directories = [name for name in _SYSTEM_DIRECTORIES if not Path.cwd().is_relative_to(name)]
    return not is_hidden and not any(map(path.is_relative_to, system_directories))
