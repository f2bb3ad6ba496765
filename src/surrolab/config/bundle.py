"""The directory that contains the workflow's files: `_bundle` in a wheel, or the root of a clone."""

from pathlib import Path

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
BUNDLE = _PACKAGE_DIRECTORY / "_bundle" if (_PACKAGE_DIRECTORY / "_bundle").is_dir() else _PACKAGE_DIRECTORY.parents[1]
