"""Write the files of a new study."""

from pathlib import Path

from surrolab.config.bundle import BUNDLE
from surrolab.core import InputError


def write_study(directory: Path, config: str | None) -> list[str]:
    """Write `config` as study.yaml or, if it is None, copy the example and its manuscript. Return the file names."""
    example = [path for path in sorted((BUNDLE / "examples" / "race").iterdir()) if path.is_file()]
    files = {path.name: path.read_bytes() for path in example} if config is None else {"study.yaml": config.encode()}
    if existing := [name for name in files if (directory / name).exists()]:
        raise InputError(f"{directory} already holds {', '.join(existing)}. Choose another directory.")
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (directory / name).write_bytes(content)
    return list(files)
