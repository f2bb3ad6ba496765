"""Decide which columns of a table are inputs."""

import re
import shlex
from collections.abc import Iterable, Sequence

import numpy as np

from surrolab.core import InputError
from surrolab.data.numbers import NUMBER_PATTERN
from surrolab.data.table import Table, find_similar_header, normalize_header
from surrolab.experiments.errors import ErrorCollector
from surrolab.experiments.outputs import find_std_column
from surrolab.experiments.table import MAX_INPUT_COUNT, MAX_ROW_COUNT

MAX_SHAPE = MAX_ROW_COUNT, 2000  # of a table with ignored columns and descriptors
PREDICTION_COLUMNS = ("{} predicted", "{} low", "{} high")  # added to the suggestions for each measured output
PROBABILITY_COLUMN, REMARK_COLUMN, RANK_COLUMN = "probability feasible", "remark", "predicted rank"
_DATE_PATTERN = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?(\b|T)|\d\d?([-/.])\d\d?\3(\d\d){1,2}\b")
_RECORD_HEADER_PATTERN = re.compile(
    r"(.* )?(id|page|date|notes?|comments?)|#|no\.|index|eln|(lab )?notebook"
    r"|(round|iteration|run|entry|exp\.?|experiment|trial|replicate|rep|sample|well|batch)( ?(no\.?|nr\.?|number|#))?"
)
_RESULT_HEADER_PATTERN = re.compile(r"(.* )?(yield|purity|impurity|impurities|conversion|selectivity|ee|titer|result)")


def resolve_column(table: Table, name: str, errors: ErrorCollector) -> str:
    """Return the header for `name`. If there is none, record that, and return the closest so that checks go on."""
    with errors.collect():
        return table.find_column(name)
    return find_similar_header(name, table.columns) or name


def list_other_columns(table: Table, excluded: Iterable[str]) -> list[str]:
    """Return the columns of `table` that `excluded` does not name."""
    excluded_columns = set(map(table.find_column, excluded))
    return [column for column in table.columns if column not in excluded_columns]


def select_input_columns(
    table: Table,
    outputs: Sequence[str],
    errors: ErrorCollector,
    *,
    ignored: Sequence[str],
    declared: Iterable[str],
    remedy: str,
) -> list[str]:
    """Return the columns that are not `outputs`, their noise, `ignored`, or pasted from earlier suggestions.

    A column that is not `declared` and does not look like an input is left out, and recorded in `errors` with the
    `remedy` that makes it one.
    """
    declared_columns = {resolve_column(table, name, errors) for name in declared}
    excluded = {*outputs, *(resolve_column(table, name, errors) for name in ignored)}
    excluded |= {
        *(find_std_column(table, name) or name for name in outputs),
        *_list_pasted_columns(table),
    } - declared_columns
    inputs = [column for column in table.columns if column not in excluded]
    if len(inputs) > 4 * MAX_INPUT_COUNT:  # parsing so many takes seconds
        check_table_size(table, _exclude_possible_descriptors(table, inputs, declared_columns))
    reasons = _diagnose_columns(table, inputs, declared_columns)
    for column in inputs if len(inputs) > 1 else ():
        if column not in declared_columns and _RESULT_HEADER_PATTERN.fullmatch(normalize_header(column)):
            reasons[column] = "is named like a result, but has no objective or constraint"
    with errors.collect():
        _reject_columns(table, reasons, remedy)
    return [column for column in inputs if column not in reasons]


def check_input_columns(table: Table, inputs: Sequence[str], declared: Iterable[str], remedy: str) -> None:
    """Reject all `inputs` that are not `declared` and do not look like one. `remedy` says how to declare one."""
    _reject_columns(table, _diagnose_columns(table, inputs, set(map(table.find_column, declared))), remedy)


def check_table_size(table: Table, inputs: Sequence[str]) -> None:
    """Raise an InputError if `table` has too many rows or `inputs` for kriging."""
    if len(table) > MAX_ROW_COUNT or len(inputs) > MAX_INPUT_COUNT:
        raise InputError(
            f"{table.source} has {len(table):,} rows and {len(inputs)} inputs; "
            f"the limits are {MAX_ROW_COUNT:,} and {MAX_INPUT_COUNT}."
        )


def _exclude_possible_descriptors(table: Table, inputs: Sequence[str], declared: set[str]) -> list[str]:
    """Return the `inputs` that have more distinct values than any column that may be categorical."""
    counts, is_text = table.cells[inputs].nunique(), ~table.cells[inputs].head(1).stack().str.fullmatch(NUMBER_PATTERN)
    parents = [*declared.intersection(inputs), *is_text[is_text].index.get_level_values(1)]
    return list(counts.index[counts > max(counts[parents], default=0)])


def _list_pasted_columns(table: Table) -> list[str]:
    """Return the columns that `suggest` adds. `y low` and `y high` are among them only beside `y predicted`."""
    names = [match[1] for column in table.columns if (match := re.fullmatch(r"(?i)(.+)[ _]predicted", column))]
    columns = [template.format(name) for name in names for template in PREDICTION_COLUMNS]
    columns += [REMARK_COLUMN, PROBABILITY_COLUMN, RANK_COLUMN]
    return [table.find_column(column) for column in columns if table.has_column(column)]


def _diagnose_columns(table: Table, inputs: Sequence[str], declared: set[str]) -> dict[str, str]:
    """Return the reason why each doubtful column does not look like an input."""
    reasons = {}
    for column in inputs:
        if len(inputs) == 1 or column in declared:
            continue
        cells = table.get_text(column)
        if cells and all(_DATE_PATTERN.match(cell) for cell in cells if cell):
            reasons[column] = "contains dates" if any(cells) else "is empty"
        elif len(cells) > 4 and all(map(str.isdecimal, cells)) and _is_counter(cells):
            reasons[column] = "is a row index"
        elif _RECORD_HEADER_PATTERN.fullmatch(normalize_header(column)):
            reasons[column] = "is named like an identifier or note"
    return reasons


def _is_counter(cells: list[str]) -> bool:
    increments = np.diff([float(cell) for cell in cells])
    return bool(increments.min() > 0 and np.median(increments) == 1)


def _reject_columns(table: Table, reasons: dict[str, str], remedy: str) -> None:
    if reasons:
        findings = "; ".join(f"the column {column!r} {reason}" for column, reason in reasons.items())
        options = " ".join(f"--ignore {shlex.quote(column)}" for column in reasons)
        raise InputError(f"{table.source}: {findings}. Add {options} or, if a column is an input, {remedy}.")
