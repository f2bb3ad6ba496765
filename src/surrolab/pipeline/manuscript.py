"""The files of a user's manuscript."""

import os
import re
from pathlib import Path

from surrolab.core import InputError


def list_manuscript_files(manuscript: str) -> list[Path]:
    """Return the relative paths of `manuscript` and of the files that its string literals name, recursively."""
    paths = [Path(os.path.relpath(manuscript))]
    if paths[0].suffix != ".typ" or not paths[0].is_file() or ".." in paths[0].parts:
        raise InputError(f"manuscript: expected a .typ file inside {Path.cwd()}, got {manuscript!r}.")
    for path in paths:
        text = path.read_text(encoding="utf-8", errors="replace") if path.suffix == ".typ" else ""
        for name in re.findall(r'"(?=([^"\n\0]+)")', text):
            candidate = Path(os.path.normpath(name[1:] if name[0] == "/" else path.parent / name))
            if candidate.parts[:1] != ("..",) and not candidate.is_absolute() and os.path.isfile(candidate):  # noqa: PTH113
                paths += [candidate] if candidate not in paths else []
    return paths
