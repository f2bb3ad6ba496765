"""Parse an output column: numbers, censored values such as `<0.05`, the words `failed` and `pending`, and its noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.data.table import Table, match_headers, normalize_header
from surrolab.problems.outputs import FAILED_WORDS, split_censored_cell

_PENDING_WORDS = ["pending", "running", "planned", "queued", "in progress", "tbd", "todo"]


class OutputColumn(NamedTuple):
    """Arrays (n,) for one output."""

    values: Floats  # NaN where missing; the limit where censored
    censoring: Floats  # -1 or 1 where the true value is below or above `values`, else 0
    stds: Floats  # NaN where unknown
    is_failed: Bools


def parse_output(table: Table, name: str) -> OutputColumn:
    """Parse the output whose header is `name`, with its standard deviations if `table` has a column for them."""
    words = table.cells[name].str.lower()
    cells = table.cells[name].mask(words.isin(FAILED_WORDS + _PENDING_WORDS), "")
    texts, censoring = np.array(list(map(split_censored_cell, cells)), dtype=object).reshape(-1, 2).T
    numbers = replace(table, cells=table.cells.assign(**{name: texts}).astype({name: "str"}))
    try:
        values = numbers.numbers(name, missing=True)
    except InputError as error:
        hint = " A result is a number, a limit such as <0.05, `failed`, or blank if it is pending."
        raise InputError(f"{error}{hint * ('expected a number' in str(error))}") from None
    stds = np.full(len(table), np.nan)
    if std_column := find_std_column(table, name):
        stds = table.numbers(std_column, missing=True)
        table.reject_cells(table.cells[std_column], stds < 0, "a standard deviation of at least 0")
    return OutputColumn(values, censoring.astype(float), stds, words.isin(FAILED_WORDS).to_numpy(bool))


def find_std_column(table: Table, name: str) -> str | None:
    """Return the header `NAME std` or `NAME sd` for the output `name`, with or without its unit, if there is one."""
    keys = (f"{stem} {suffix}" for stem in (name, normalize_header(name)) for suffix in ("std", "sd"))
    return next((header for key in keys for header in match_headers(key, table.columns)), None)
