"""The reader of all user-supplied tables. Cells stay text until a column is parsed as numbers."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.core import Bools, Floats, InputError, make_unknown_name_error
from surrolab.data.csv_files import MAX_CELL_COUNT, open_csv
from surrolab.data.grid import HEADER_SEARCH_ROW_COUNT, build_cells
from surrolab.data.numbers import NUMBER_PATTERN, convert_numbers, find_decimal_marks, is_missing, match_numbers
from surrolab.data.workbooks import UNCALCULATED_FORMULA, WORKBOOK_SUFFIXES, Sheet, open_workbook
from surrolab.formatting import normalize_column_name

_SUMMARY_LABELS = ["average", "avg", "mean", "median", "sum", "total", "totals", "grand total"]
_SPREAD_LABELS = ["sd", "std", "stdev", "std dev", "standard deviation", "sem", "min", "max", "count", "n"]
_BOOLEAN_VALUES = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0}


@dataclass(frozen=True)
class Table:
    """Text `cells` with named columns, indexed by spreadsheet row number. `source` names the file in messages.

    hides_percent: The file format does not tell whether a cell that holds 0.5 is displayed as 50%.
    """

    source: str
    cells: pd.DataFrame
    hides_percent: bool = False

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def has_column(self, name: str) -> bool:
        """Return whether a column matches `name`, ignoring case and treating underscores as spaces."""
        return normalize_column_name(name) in map(normalize_column_name, self.columns)

    def has_header(self, name: str) -> bool:
        """Return whether `find_column` finds `name`."""
        return name in self.cells or len(match_headers(name, self.columns)) == 1

    def find_column(self, name: str) -> str:
        """Return the header that matches `name` as in `has_column` or, failing that, without its unit in brackets."""
        matches = [name] if name in self.cells else match_headers(name, self.columns)
        if len(matches) != 1:
            raise make_unknown_name_error(f"column of {self.source}:", name, matches or self.columns)
        return matches[0]

    def get_text(self, name: str) -> list[str]:
        """Return the cells of the column `name`."""
        return list(self.cells[self.find_column(name)].tolist())

    def is_numeric(self, name: str) -> bool:
        """Return whether most non-missing cells of the column `name` are numbers, with or without a unit."""
        cells = self.cells[self.find_column(name)]
        return bool(
            cells[~is_missing(cells)].str.fullmatch(rf"{NUMBER_PATTERN}(?:[.,]?\s.*|[.,][\d.,]*)?").mean() > 0.5
        )

    def is_percent(self, name: str) -> bool:
        """Return whether the column `name` has numbers with a percent sign."""
        return bool(self.cells[self.find_column(name)].str.endswith("%").any()) and self.is_numeric(name)

    def is_boolean(self, name: str) -> bool:
        """Return whether the column `name` has `true` or `false`, and otherwise only 0, 1 and missing cells."""
        cells = self.cells[self.find_column(name)].drop_duplicates().head(20)
        labels = set(cells[~is_missing(cells)].str.lower())
        return labels <= _BOOLEAN_VALUES.keys() and not labels.isdisjoint({"true", "false"})

    def numbers(self, name: str, *, missing: bool = False, infinite: bool = False) -> Floats:
        """Parse the column `name`. With `missing`, a blank or NA cell is NaN; with `infinite`, inf is accepted.

        `85%` is 85, and a boolean column gives 1 and 0.
        """
        column = self.cells[self.find_column(name)]
        cells = column.drop_duplicates()  # each text is parsed once, and reported at its first row
        if self.is_boolean(name):
            values = cells.str.lower().map(_BOOLEAN_VALUES).to_numpy(float)
        else:
            values = self._parse_distinct_numbers(cells)
        self.reject_cells(cells, np.isnan(values) & ~(is_missing(cells) & missing), "a number")
        self.reject_cells(cells, np.isinf(values) & (not infinite), "a finite number")
        return np.asarray(values[column.factorize()[0]])

    def reject_cells(self, cells: pd.Series, is_invalid: Bools, expected: str) -> None:
        """Raise an InputError for the first of `cells` that `is_invalid` marks, if any, and list the next few."""
        if is_invalid.any():
            (row_number, text), *others = cells[is_invalid].head(5).items()
            actual = repr(text[:60]) if text else "an empty cell"
            if text == UNCALCULATED_FORMULA:
                actual = "a formula without a value. Open the workbook in a spreadsheet program and save it"
            also = "".join(f"; likewise {other[:20]!r} in row {number}" for number, other in others)
            raise InputError(
                f"{self.source}, row {row_number}, column {cells.name!r}: expected {expected}, got {actual}{also}."
            )

    def _parse_distinct_numbers(self, cells: pd.Series) -> Floats:
        """Return the value of each of `cells`, NaN if it is no number. Reject the numbers that are ambiguous."""
        is_number_by_mark = {mark: match_numbers(cells, mark) for mark in ".,"}
        is_number = is_number_by_mark["."] | is_number_by_mark[","]
        marks = {mark for mark, other in (".,", ",.") if (is_number_by_mark[mark] > is_number_by_mark[other]).any()}
        has_mark = np.asarray(cells.str.contains("[.,]")) & is_number
        if not marks and has_mark.any():
            marks = self._decimal_marks
        expected = "numbers with one kind of decimal mark, and no thousands separators that could be taken for one"
        self.reject_cells(cells, has_mark & (len(marks) > 1), expected)
        mark, group_mark = ",." if marks == {","} else ".,"
        values = np.full(len(cells), np.nan)
        values[is_number] = convert_numbers(cells[is_number], mark)
        # `1,500` could be a mistyped 1.5, unless the decimal mark is known and other cells have its magnitude.
        is_doubtful = is_number_by_mark[group_mark] & np.asarray(cells.str.contains(group_mark, regex=False))
        if not marks or not (np.abs(values[~is_doubtful]) >= 100).any():
            self.reject_cells(cells, is_doubtful, expected)
        is_percent = np.asarray(cells.str.endswith("%")) & is_number
        is_fraction = (values != 0) & (np.abs(values) <= 1) & ~is_percent
        self.reject_cells(cells, is_fraction & is_percent.any(), "a percent sign, as in the column's other cells")
        if self.hides_percent and "%" in str(cells.name) and not (np.abs(values) > 1).any():
            self.reject_cells(cells, is_fraction, "a file that tells percent formats apart (save it as .xlsx or CSV)")
        return values

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The decimal marks that the table's numbers prove."""
        cells = pd.concat([column.drop_duplicates() for _, column in self.cells.items()])
        return find_decimal_marks(cells) if cells.str.contains(",", regex=False).any() else {"."}


def read_table(
    path: str | Path,
    *,
    sheet: str | None = None,
    holding: Sequence[str] = (),
    max_shape: tuple[int, int] = (MAX_CELL_COUNT, 50_000),
    allows_summary_row: bool = False,
) -> Table:
    """Read a CSV file, gzipped or not, or a workbook. Blank rows, and a title above the header, are skipped.

    Without `sheet`, exactly one visible sheet must have a table, or a table with most of the columns `holding`.
    Reading stops with an InputError as soon as the table exceeds `max_shape` (rows, columns).
    """
    path, score_header = Path(path), partial(_count_matches, holding)
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}.")
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        table = Table(str(path), build_cells(str(path), open_csv(path)(), max_shape, score_header, is_delimited=True))
    else:
        with open_workbook(path) as sheets:
            if sheet is not None and sheet not in sheets:
                raise make_unknown_name_error(f"sheet of {path}:", sheet, sheets)
            sheet = _select_sheet(path, sheets, holding) if sheet is None else sheet
            source = f"{path}, sheet {sheet!r}"
            cells = build_cells(source, sheets[sheet].read_rows(), max_shape, score_header, is_delimited=False)
        table = Table(source, cells, sheets[sheet].hides_percent)
    if not allows_summary_row:
        _reject_summary_row(table)
    return table


def normalize_header(header: str) -> str:
    """Return the normalized `header` without a final unit in brackets: "yield" for `Yield (%)`."""
    return re.sub(r" ?[(\[][^(\[]*[)\]]$", "", normalize_column_name(header))


def match_headers(name: str, headers: Sequence[str]) -> list[str]:
    """Return the `headers` that equal `name` after normalization or, if none does, after removing a unit as well."""
    key, keys = normalize_column_name(name), {header: normalize_column_name(header) for header in headers}
    return [header for header in keys if keys[header] == key] or [
        header for header in keys if normalize_header(header) == key
    ]


def find_similar_header(name: str, headers: Sequence[str]) -> str | None:
    """Return the one of `headers` that `name` probably misspells, if there is one."""
    by_key = {normalize_header(header): header for header in headers}
    return next((by_key[key] for key in difflib.get_close_matches(normalize_header(name), by_key, 1, 0.7)), None)


def _count_matches(names: Sequence[str], headers: Sequence[str]) -> int:
    keys = {key for header in headers for key in (normalize_column_name(header), normalize_header(header))}
    return sum(normalize_column_name(name) in keys for name in names)


def _reject_summary_row(table: Table) -> None:
    """Reject a last row such as Mean or Total, which only rows such as SD or Max may follow."""
    labels = table.cells.iloc[:, 0].str.lower().str.rstrip(":.")
    last = labels[~labels.isin(_SPREAD_LABELS)].tail(1)
    if len(table) > 2 and last.isin(_SUMMARY_LABELS).any() and (labels == last.item()).sum() == 1:
        table.reject_cells(table.cells.loc[last.index].iloc[:, 0], np.array([True]), "data and no summary row")


def _select_sheet(path: Path, sheets: dict[str, Sheet], required_columns: Sequence[str]) -> str:
    visible_names = [name for name, sheet in sheets.items() if sheet.is_visible]
    if len(visible_names) == 1:
        return visible_names[0]
    scores, headers = {}, {}
    for name in visible_names:
        head = [list(filter(str.strip, row)) for row in islice(sheets[name].read_rows(), HEADER_SEARCH_ROW_COUNT)]
        if wide_rows := [row for row in head if len(row) > 1]:
            match_counts = [_count_matches(required_columns, row) for row in wide_rows]
            headers[name] = max(wide_rows, key=len)
            misspelled_count = sum(bool(find_similar_header(column, headers[name])) for column in required_columns)
            scores[name] = max(match_counts), misspelled_count, len(wide_rows) > 1
    if len(best_names := [name for name in scores if scores[name] == max(scores.values())]) != 1:
        listing = "".join(f"\n  {name!r} has {', '.join(headers[name][:20])}" for name in best_names)
        names = ", ".join(map(repr, best_names or sheets))
        raise InputError(f"{path} has the sheets {names}. Name the one to read.{listing}")
    return best_names[0]
