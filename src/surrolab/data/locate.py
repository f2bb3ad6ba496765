"""Resolve the name of a bundled data set to its path."""

from pathlib import Path

_BUNDLED_DIRECTORY = Path(__file__).parent / "bundled"


def data_path(name: str) -> Path:
    """Return the path of the bundled data set `name`, such as `concrete`; any other `name` is taken as a path."""
    bundled_paths = {path.name.partition(".")[0]: path for path in _BUNDLED_DIRECTORY.iterdir() if path.is_file()}
    return bundled_paths.get(name, Path(name))
