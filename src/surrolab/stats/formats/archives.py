"""Extraction of zip and tar archives to a temporary directory, which no member can escape."""

import contextlib
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from surrolab.core import InputError

ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tbz2", ".tar.bz2", ".txz", ".tar.xz")
MAX_EXTRACTED_BYTES = 2**31
MAX_MEMBER_COUNT = 100_000


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(ARCHIVE_SUFFIXES)


@contextlib.contextmanager
def extract_archives(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield `paths`, with a directory of the same name for each archive. Errors name the archive, not the directory."""
    with tempfile.TemporaryDirectory() as root:
        directories = {
            path: Path(root, str(index), path.name).resolve()
            for index, path in enumerate(paths)
            if is_archive(path) and path.is_file()
        }
        for path, directory in directories.items():
            _extract_archive(path, directory)
        try:
            yield [directories.get(path, path) for path in paths]
        except InputError as error:
            message = str(error)
            for path, directory in directories.items():
                message = message.replace(str(directory), str(path))
            raise InputError(message) from None


def _extract_archive(path: Path, directory: Path) -> None:
    """Extract the regular files, without links and without the hidden files that macOS adds."""
    directory.mkdir(parents=True)
    try:
        for name, source in _open_members(path):
            member_path = Path(name.replace("\\", "/"))
            if member_path.is_absolute() or ".." in member_path.parts:
                raise InputError(f"{path}: the member {name!r} points outside the archive.")
            if not member_path.name.startswith("."):
                (directory / member_path).parent.mkdir(parents=True, exist_ok=True)
                with (directory / member_path).open("wb") as target:
                    shutil.copyfileobj(source, target)
    except InputError:
        raise
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is not a complete zip or tar archive: {' '.join(str(error).split())}.") from None
    except (EOFError, OSError, RuntimeError, ValueError) as error:  # RuntimeError: encryption or an unknown method
        raise InputError(f"{path} cannot be extracted: {error}.") from None


def _open_members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Yield the name and content of each regular file, after checking the sizes that the headers declare."""
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zip_file:
            _check_limits(path, len(zip_file.filelist), sum(entry.file_size for entry in zip_file.filelist))
            yield from ((entry.filename, zip_file.open(entry)) for entry in zip_file.filelist if not entry.is_dir())
        return
    with tarfile.open(path) as tar_file:
        byte_count = 0
        for member_count, member in enumerate(tar_file, 1):
            _check_limits(path, member_count, byte_count := byte_count + member.size)
            if member.isfile() and (source := tar_file.extractfile(member)):
                yield member.name, source


def _check_limits(path: Path, member_count: int, byte_count: int) -> None:
    if member_count > MAX_MEMBER_COUNT or byte_count > MAX_EXTRACTED_BYTES:
        raise InputError(
            f"{path} exceeds the limit of {MAX_MEMBER_COUNT:,} members or {MAX_EXTRACTED_BYTES // 2**30} GB when "
            "extracted. Extract it yourself, and pass the directory."
        )
