"""Write a table as CSV or .xlsx, so that a spreadsheet program evaluates none of its text."""

import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from surrolab.core import InputError
from surrolab.formatting import format_number
from surrolab.report.escape import escape_spreadsheet_text

_MAX_WORKBOOK_CELL_COUNT = 1_000_000  # openpyxl writes about 100,000 cells a second
_MAX_UNQUOTED_ROW_COUNT = 10_000


def save_spreadsheet(table: pd.DataFrame, path: Path, percent_columns: Collection[str] = ()) -> None:
    """Write `table` in the format of the suffix of `path`. In the `percent_columns`, 50 is written as 50%."""
    (_save_workbook if path.suffix.lower() == ".xlsx" else _save_csv)(table, path, percent_columns)


def _save_csv(table: pd.DataFrame, path: Path, percent_columns: Collection[str]) -> None:
    import pyarrow as pa
    from pyarrow import csv

    is_small, columns = len(table) <= _MAX_UNQUOTED_ROW_COUNT, {}
    for name, column in table.items():
        if is_small or name in percent_columns or column.dtype.kind not in "if":
            codes, values = column.factorize()
            texts = [
                escape_spreadsheet_text(format_number(value)) + "%" * (name in percent_columns) for value in values
            ]
            column = pd.array([*texts, ""], dtype="str").take(codes)
        columns[escape_spreadsheet_text(str(name))] = pa.array(column)
    with path.open("xb") as file:
        file.write("\ufeff".encode())  # Excel needs the byte-order mark
        if is_small:
            pa.table(columns).to_pandas().to_csv(file, index=False)
        else:  # ten times faster, but quotes all text
            csv.write_csv(pa.table(columns), file)


def _save_workbook(table: pd.DataFrame, path: Path, percent_columns: Collection[str]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.utils import get_column_letter

    if table.size > _MAX_WORKBOOK_CELL_COUNT:
        raise InputError(f"{path}: {table.size:,} cells exceed the limit of {_MAX_WORKBOOK_CELL_COUNT:,}. Use .csv.")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet(re.sub(r"[^\w -]", "_", path.stem)[:31])

    def create_cell(value: object, *, is_percent: bool) -> object:
        if pd.isna(value) or value == "":
            return None
        if isinstance(value, str):
            cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("", value))
            cell.data_type, cell.number_format = "s", "@"  # neither a formula now, nor a number after an edit
        elif is_percent and isinstance(value, int | float):
            cell = WriteOnlyCell(sheet, value / 100)
            cell.number_format = "0.0###%"
        else:
            return value
        return cell

    for number, name in enumerate(table.columns, 1):
        sheet.column_dimensions[get_column_letter(number)].width = min(max(len(name) + 2, 12), 40)
    for row in [table.columns, *table.astype(object).itertuples(index=False)]:
        sheet.append([create_cell(v, is_percent=name in percent_columns) for name, v in zip(table, row, strict=True)])
    workbook.save(path)
