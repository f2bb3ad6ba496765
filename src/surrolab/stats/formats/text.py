"""Reading of text files that hold blocks of whitespace-separated numbers."""

import bisect
import lzma
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.formatting import detect_encoding

MAX_BYTES = 2**28


def read_text(path: Path) -> str:
    """Return the text of `path`, which may be compressed by xz, with Unix line endings."""
    try:
        with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as file:
            content = file.read(1 + (MAX_BYTES if path.suffix == ".xz" else min(MAX_BYTES, path.stat().st_size)))
    except (lzma.LZMAError, EOFError) as error:
        raise InputError(f"{path} cannot be decompressed: {error}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} exceeds the limit of {MAX_BYTES // 2**20} MB of text.")
    encoding = "ascii" if content.isascii() else detect_encoding(content)  # detection would double the time of a log
    return content.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")


def parse_blocks(
    path: Path, kind: str, separator: str, columns: Sequence[int] | None = None, max_block_count: int | None = None
) -> list[Floats]:
    """Return `columns` of each non-empty block of lines of a `kind` of file. `separator` matches from a line ending."""
    blocks = filter(None, map(str.strip, re.split(separator, "\n" + read_text(path))))
    lines_by_block = [list(filter(str.strip, block.splitlines())) for block in blocks][:max_block_count]
    if not (lines := [line for block_lines in lines_by_block for line in block_lines]):
        return []

    def parse_lines(some_lines: list[str]) -> Floats | None:
        try:
            return np.loadtxt(some_lines, usecols=columns, ndmin=2, comments=None)
        except ValueError:
            return None

    if (rows := parse_lines(lines)) is None:
        index = bisect.bisect(range(len(lines)), False, key=lambda last: parse_lines(lines[: last + 1]) is None)
        raise InputError(
            f"{path} is not a {kind}: expected the same number of numbers on each line, got {lines[index][:80]!r}."
        )
    return np.split(rows, np.cumsum(list(map(len, lines_by_block[:-1])), dtype=int))
