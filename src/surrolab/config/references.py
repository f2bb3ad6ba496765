"""Locating and importing code that a config references as `module:name` or `file.py:name`."""

import functools
import importlib
import importlib.util
import re
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from surrolab.core import InputError, make_unknown_name_error


def find_source_file(reference: str) -> Path:
    """Return the source file of `reference` without executing it."""
    source, _, name = reference.rpartition(":")
    path = Path(source) if source.endswith(".py") else find_module(source, Path.cwd())
    if path is None or not path.is_file():
        raise InputError(f"Cannot find {source!r}, named in {reference!r}, from {Path.cwd()}.")
    if source.endswith(".py") and name not in (identifiers := re.findall(r"\w+", path.read_text(errors="replace"))):
        raise make_unknown_name_error(f"name in {source}:", name, set(identifiers))
    return path.resolve()


def find_module(name: str, directory: Path) -> Path | None:
    """Return the file of the module `name`, in `directory` or installed. Unlike `find_spec`, import no parent."""
    package, *submodules = name.split(".")
    if not package.isidentifier():
        return None
    roots = [directory / package]
    if package != "__main__" and (spec := importlib.util.find_spec(package)):
        roots += [Path(location) for location in spec.submodule_search_locations or []]
        roots += [Path(spec.origin).with_suffix("")] if spec.origin and not spec.submodule_search_locations else []
    stems = [root.joinpath(*submodules) for root in roots]
    return next(
        (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None
    )


def import_reference(reference: str) -> Any:
    """Import and return the object that `reference` names.

    The working directory and the directory of a referenced file are appended to `sys.path`.
    """
    source, _, name = reference.rpartition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module = _import_file(find_source_file(reference)) if source.endswith(".py") else importlib.import_module(source)
    if not hasattr(module, name):
        raise make_unknown_name_error(f"name in {source}:", name, (key for key in vars(module) if key[0] != "_"))
    return getattr(module, name)


@functools.cache
def _import_file(path: Path) -> ModuleType:
    sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(f"_user_{path.stem}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # Bypass the bytecode cache: it is validated by size and by mtime in seconds, so it can miss a quick edit.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
