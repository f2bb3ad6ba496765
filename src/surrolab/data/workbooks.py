"""Stream the sheets of a workbook as rows of text.

openpyxl reads .xlsx, because it exposes number formats and formulas and never allocates a sheet's whole area. Calamine
reads the other formats, and the .xlsx files that openpyxl cannot, such as Strict Open XML.
"""

import contextlib
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

from surrolab.core import InputError
from surrolab.data.csv_files import MAX_BYTES, MAX_CELL_COUNT, RowReader
from surrolab.formatting import format_number

_XLSX_SUFFIXES = (".xlsx", ".xlsm")
WORKBOOK_SUFFIXES = (*_XLSX_SUFFIXES, ".xls", ".xlsb", ".ods")
UNCALCULATED_FORMULA = "#UNCALCULATED!"  # the text of a formula cell without a cached value
_UNCACHED_FORMULA_PATTERN = re.compile(rb"(?:[/:]f>|<f [^>]*/>)(?!\s*<(?:\w+:)?v[^>]*>[^<])")


class Sheet(NamedTuple):
    read_rows: RowReader
    is_visible: bool
    hides_percent: bool = False


@contextlib.contextmanager
def open_workbook(path: Path) -> Iterator[dict[str, Sheet]]:
    """Yield the sheets of the workbook `path` by name. A sheet is parsed only when its rows are read."""
    from python_calamine import CalamineError

    if path.stat().st_size > MAX_BYTES // 8:
        raise InputError(f"{path} exceeds the limit of {MAX_BYTES // 2**23} MB for a workbook. Save it as CSV.")
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise InputError(f"{path} exceeds the limit of {MAX_BYTES // 2**20} MB unzipped. Save it as CSV.")
        # openpyxl warns about features that it would lose on saving.
        with contextlib.ExitStack() as stack, warnings.catch_warnings(action="ignore", category=UserWarning):
            sheets = {}
            with contextlib.suppress(ValueError, TypeError, OSError):
                sheets = _open_xlsx(path, stack) if path.suffix.lower() in _XLSX_SUFFIXES else {}
            yield sheets or _open_with_calamine(path)
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError) as error:
        raise InputError(f"{path} cannot be read as a workbook: {error}.") from None


def _open_xlsx(path: Path, stack: contextlib.ExitStack) -> dict[str, Sheet]:
    import openpyxl

    def load_worksheets(*, data_only: bool) -> dict[str, Any]:
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=data_only, keep_links=False)
        stack.callback(workbook.close)
        for worksheet in workbook.worksheets:
            worksheet.reset_dimensions()  # the stored dimensions may be wrong, and would pad every row
        return {worksheet.title: worksheet for worksheet in workbook.worksheets}

    values = load_worksheets(data_only=True)
    with zipfile.ZipFile(path) as archive:  # a second pass over the formulas doubles the time, and is rarely needed
        members = (archive.read(name) for name in archive.namelist() if "worksheets/" in name)
        formulas = load_worksheets(data_only=False) if any(map(_UNCACHED_FORMULA_PATTERN.search, members)) else None

    def read_rows(name: str) -> Iterator[Sequence[str]]:
        if formulas is None:
            return ([_format_xlsx_cell(cell, cell) for cell in row] for row in values[name].rows)
        row_pairs = zip(values[name].rows, formulas[name].rows, strict=True)
        return (list(map(_format_xlsx_cell, *row_pair, strict=True)) for row_pair in row_pairs)

    return {name: Sheet(partial(read_rows, name), sheet.sheet_state == "visible") for name, sheet in values.items()}


def _format_xlsx_cell(cell: Any, formula_cell: Any) -> str:
    """Return the value of `cell` as text, at full precision. A percentage is in the displayed unit, as in `0.5%`."""
    if cell.value is None:  # a formula whose cached value is the empty string has the type "str"
        return UNCALCULATED_FORMULA if formula_cell.data_type == "f" and cell.data_type == "n" else ""
    if cell.data_type == "n" and _is_percent_format(cell.number_format):
        return f"{100 * cell.value:.15g}%"
    return _format_value(cell.value)


@cache
def _is_percent_format(number_format: str) -> bool:
    """Return whether `number_format` multiplies by 100, which a quoted or escaped percent sign does not."""
    return "%" in re.sub(r'"[^"]*"|\[[^]]*]|[\\_*].', "", number_format)


def _open_with_calamine(path: Path) -> dict[str, Sheet]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    workbook = CalamineWorkbook.from_path(path)

    def read_rows(name: str) -> Iterator[Sequence[str]]:
        worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        if worksheet.total_height * worksheet.total_width > MAX_CELL_COUNT:
            raise InputError(f"{path}, sheet {name!r} exceeds the limit of {MAX_CELL_COUNT:,} cells.")
        for row in worksheet.to_python(skip_empty_area=False, preserve_errors=True):
            yield list(map(_format_value, row))

    return {
        sheet.name: Sheet(partial(read_rows, sheet.name), sheet.visible == SheetVisibleEnum.Visible, hides_percent=True)
        for sheet in workbook.sheets_metadata
    }


def _format_value(value: object) -> str:
    return unicodedata.normalize("NFC", format_number(value))
