"""A digest of a job's code and data, so that the job is rerun exactly when they change.

Snakemake tracks a rule's script but not the code that it imports. This module follows imports statically through
surrolab and the user's modules. Comments, docstrings and formatting do not affect the digest.
"""

import ast
import functools
import hashlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from surrolab.config.references import find_module
from surrolab.core import InputError

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
# With one of these names, a module can reach a definition that it never names.
_REFLECTION_NAMES = {"eval", "exec", "globals", "locals", "vars", "modules"}

_find_module_cached = functools.cache(find_module)


def compute_fingerprint(sources: Iterable[Path | tuple[Path, str]]) -> str:
    """Return a digest of `sources`: the syntax trees of Python files and their imports, and the bytes of other files.

    A pair (path, name) stands for the part of a Python file that its top-level object `name` can reach.
    """
    pending = [(source[0], source[1]) if isinstance(source, tuple) else (source, "") for source in sources]
    digests: dict[tuple[Path, str], str] = {}
    while pending:
        path, name = pending.pop()
        if (key := (path.resolve(), name)) not in digests:
            digests[key], imports = _analyze_module(*key) if path.suffix == ".py" else (compute_checksum(path), [])
            pending += [(module, "") for module in imports]
    return hashlib.sha256("".join(digests.values()).encode()).hexdigest()[:16]


def compute_digest(path: Path) -> str:
    """Return the SHA-256 of the syntax tree of a Python file, or else the checksum of `path`."""
    return _analyze_module(path.resolve(), "")[0] if path.suffix == ".py" else compute_checksum(path)


def compute_checksum(path: Path) -> str:
    """Return the SHA-256 of the file `path` or, for a directory, of the names and checksums of its visible files."""
    if path.is_dir():
        files = sorted(file for file in path.rglob("[!.]*") if file.is_file())
        listing = "".join(f"{compute_checksum(file)} {file.relative_to(path)}\n" for file in files)
        return hashlib.sha256(listing.encode()).hexdigest()
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return _hash_file(path.absolute(), path.stat().st_ctime_ns)


@functools.cache
def _hash_file(path: Path, _change_time: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def _analyze_module(path: Path, name: str = "") -> tuple[str, list[Path]]:
    """Return the digest of the module's syntax tree without docstrings, and the tracked files that it imports."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    if name:
        tree.body = _select_reachable_statements(tree.body, name)
    imports: list[Path] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
        elif isinstance(node, ast.Import | ast.ImportFrom):
            candidates = _list_candidate_modules(node, path)
            imports += filter(None, (_find_tracked_module(module, directory, path) for module, directory in candidates))
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest(), imports


def _select_reachable_statements(statements: list[ast.stmt], name: str) -> list[ast.stmt]:
    """Drop the functions and classes that `name` cannot reach, unless a decorator or a base class can register them."""

    def is_reachable(node: ast.stmt) -> bool:
        if isinstance(node, ast.FunctionDef) or (isinstance(node, ast.ClassDef) and not node.bases + node.keywords):
            return node.name in names or node.name.startswith("__") or bool(node.decorator_list)
        return True

    names, name_count = {name}, 0
    while len(names) > name_count:
        name_count = len(names)
        nodes = [node for statement in filter(is_reachable, statements) for node in ast.walk(statement)]
        names |= {getattr(node, "id", None) or getattr(node, "attr", name) for node in nodes}
    return statements if names & _REFLECTION_NAMES else list(filter(is_reachable, statements))


def _list_candidate_modules(node: ast.Import | ast.ImportFrom, importer: Path) -> Iterator[tuple[str, Path]]:
    """Yield each module that `node` may load, parent packages included, with the directory to search first."""
    directory, prefix = importer.parent, []
    if isinstance(node, ast.ImportFrom):
        prefix = node.module.split(".") if node.module else []
        directory = importer.parents[max(node.level - 1, 0)]
    for alias in node.names:
        parts = [*prefix, *alias.name.split(".")]
        for length in range(1, len(parts) + 1):
            yield ".".join(parts[:length]), directory
            yield ".".join(parts[:length]), Path.cwd()
        if prefix[:1] == ["surrolab"]:
            yield from _list_lazy_modules(".".join(prefix), alias.name)
        elif isinstance(node, ast.Import) and parts[0] == "surrolab":
            yield from _list_lazy_modules(alias.name, "*")


def _list_lazy_modules(package: str, name: str) -> Iterator[tuple[str, Path]]:
    """Yield the module from which the stub of `package` lazily exports `name`, or all such modules for "*"."""
    package_file = find_module(package, Path.cwd())
    if package_file and (stub := package_file.with_suffix(".pyi")).is_file():
        for node in ast.parse(stub.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and name in ("*", *(alias.name for alias in node.names)):
                yield f"{package}.{node.module}", Path.cwd()


def _find_tracked_module(name: str, directory: Path, importer: Path) -> Path | None:
    """Return the module's file if it is part of surrolab or of the importer's package, or is not installed."""
    package = name.partition(".")[0]
    path = None if package in sys.stdlib_module_names else _find_module_cached(name, directory)
    if path and (package == "surrolab" or get_installed_package(path) in (None, get_installed_package(importer))):
        return path.resolve()
    return None


def get_installed_package(path: Path) -> str | None:
    """Return the file or directory in site-packages that contains `path`, or None."""
    site_directories = [part for part in ("site-packages", "dist-packages") if part in path.parts[:-1]]
    return path.parts[path.parts.index(site_directories[0]) + 1] if site_directories else None
