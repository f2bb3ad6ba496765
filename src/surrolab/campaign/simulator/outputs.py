"""Reading a command's outputs from its result file, from a column of a table, or from a log by a pattern."""

import itertools
import json
import math
import mmap
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from surrolab.campaign.simulator.supervisor import RESULT_FILE, STDOUT_FILE
from surrolab.config.models import OutputConfig
from surrolab.optimizers.history import FAILURE_SENTINEL

_MAX_RESULT_BYTES = 2**24
_NUMBER = re.compile(rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?")  # Fortran writes 1.5D+03
_NEXT_TOKEN = re.compile(rb"[\s:=]{0,200}(\S{0,100})")
_NUMBER_REMAINDER = re.compile(rb"\.?\d|\.?[eEdD][-+]?\d|[-+]\d{3}")  # and 1.5-100 for 1.5E-100


class NoResultError(ValueError):
    """The result file is missing or truncated, as after an interrupted command."""


def read_outputs(directory: Path, names: Sequence[str], sources: Mapping[str, OutputConfig]) -> dict[str, float]:
    """Return the outputs `names` from their `sources` or the result file. Raise ValueError if one is invalid."""
    json_names = [name for name in names if name not in sources]
    outputs = _read_result_file(directory / RESULT_FILE, json_names) if json_names else {}
    return {name: _read_source(directory, name, sources[name]) if name in sources else outputs[name] for name in names}


def get_file_name(source: OutputConfig) -> str:
    return source.file or STDOUT_FILE


def _read_result_file(path: Path, names: Sequence[str]) -> dict[str, float]:
    example = json.dumps(dict.fromkeys(names, 1.5), ensure_ascii=False)
    if not path.is_file():
        raise NoResultError(f"the command left no {RESULT_FILE} in its working directory: expected the form {example}")
    if path.stat().st_size > _MAX_RESULT_BYTES:
        raise ValueError(f"{RESULT_FILE} is larger than {_MAX_RESULT_BYTES // 2**20} MB")
    try:
        result = json.loads(path.read_bytes())
    except ValueError as error:
        raise NoResultError(f"{RESULT_FILE} is not JSON of the form {example}: {error}") from None
    for name in names:
        if not isinstance(result, dict) or name not in result:
            raise ValueError(f"{RESULT_FILE} has no {name!r}: expected the form {example}, got {str(result)[:100]}")
    return {name: _parse_output(result[name], name, RESULT_FILE) for name in names}


def _read_source(directory: Path, name: str, source: OutputConfig) -> float:
    path = directory / (file_name := get_file_name(source))
    if not path.is_file() or not path.stat().st_size:
        raise ValueError(f"{file_name}, which should contain {name!r}, is missing or empty")
    if source.pattern is None:
        values = _read_column(path, source.column or name, source.take)
    else:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            matches = re.finditer(source.pattern.encode(), content, re.MULTILINE)
            try:
                values = [_parse_match(content, match, name, file_name) for match in _select(matches, source.take)]
            finally:
                del matches  # it holds a buffer, which prevents closing `content`
    if not values:
        reason = "no rows" if source.pattern is None else f"no match of the pattern '{source.pattern}'"
        raise ValueError(f"{file_name} has {reason} for {name!r}")
    return float({"min": np.min, "max": np.max}.get(source.take, np.mean)(values))


def _select[T](items: Iterable[T], take: str) -> list[T]:
    """Return the items that `take` needs. The others may be invalid, as in a solver's first iterations."""
    if take == "last":
        return list(deque(items, maxlen=1))
    return list(itertools.islice(items, 1 if take == "first" else None))


def _read_column(path: Path, column: str, take: str) -> list[float]:
    from surrolab.data.table import read_table

    values = read_table(path).numbers(column, missing=True, infinite=True)
    return [_parse_output(value, column, path.name) for value in _select(values.tolist(), take)]


def _parse_match(content: mmap.mmap, match: re.Match[bytes], name: str, file_name: str) -> float:
    """Return the number in the group of `match` or, without a group, after it. Reject a part of a longer number."""
    token = match if match.re.groups else _NEXT_TOKEN.match(content, match.end()) or match
    text = (token[1] or b"").strip()
    if not (number := _NUMBER.match(text)):
        return _parse_output(text[:60].decode(errors="replace"), name, file_name)
    start = token.start(1) + token[1].index(text)
    end = start + number.end()
    prefix, suffix = content[max(start - 4, 0) : start], content[end : end + 12]
    has_decimal_comma = b"." not in number[0] and re.match(rb",\d", suffix)
    if has_decimal_comma or _NUMBER_REMAINDER.match(suffix) or re.search(rb"(?<!-)-\Z|\d(\.|[eEdD]\+?)?\Z", prefix):
        excerpt = (prefix + number[0] + suffix).decode(errors="replace")
        raise ValueError(f"{file_name}: {number[0].decode()} for {name!r} is only a part of a number, in {excerpt!r}")
    return _parse_output(number[0].decode().lower().replace("d", "e"), name, file_name)


def _parse_output(value: object, name: str, file_name: str) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not abs(number) < FAILURE_SENTINEL:
        raise ValueError(
            f"{file_name} gives {value!r} for {name!r}: expected a number of magnitude below {FAILURE_SENTINEL:g}"
        )
    return number
