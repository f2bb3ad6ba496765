"""Formatted tables: CSV, which the paper also reads, and LaTeX booktabs."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.core import Bools
from surrolab.report.escape import escape_latex, escape_spreadsheet_text


def format_significant(value: float, digits: int = 3) -> str:
    """Format `value` to `digits` significant digits, with thousands separators. NaN becomes a dash."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e9 else f"{value:.{digits}g}"


def mark_bold_cells(table: pd.DataFrame, is_bold: Bools) -> pd.DataFrame:
    """Record in `table.attrs["bold"]` the [row, column] positions of `is_bold`, which covers the last columns."""
    table.attrs["bold"] = (np.argwhere(is_bold) + np.array([0, table.shape[1] - is_bold.shape[1]])).tolist()
    return table


def save_table(table: pd.DataFrame, csv_path: Path) -> None:
    """Write `table` to `csv_path` and to a .tex file, without its index and with floats to three significant digits."""
    body = (
        table.map(lambda cell: format_significant(cell) if isinstance(cell, float) else str(cell)).to_numpy().tolist()
    )
    rows = [[str(column) for column in table.columns], *body]
    pd.DataFrame(rows).map(escape_spreadsheet_text).to_csv(csv_path, index=False, header=False)
    cells = [[_format_latex_cell(cell) for cell in row] for row in rows]
    for row_index, column_index in table.attrs.get("bold", ()):
        cells[row_index + 1][column_index] = rf"\textbf{{{cells[row_index + 1][column_index]}}}"
    header, *lines = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if i and _is_mostly_numeric([row[i] for row in body]) else "l" for i in range(len(rows[0])))
    tabular = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *lines, r"\bottomrule"]
    csv_path.with_suffix(".tex").write_text("\n".join([*tabular, r"\end{tabular}", ""]), encoding="utf-8")


def _format_latex_cell(text: str) -> str:
    """Escape `text`, with a minus sign rather than a hyphen in a cell that starts with a number."""
    return escape_latex(re.sub(r"(?:^|(?<=\de))-(?=\d)", "−", text) if re.match(r"-?\d", text) else text)


def _is_mostly_numeric(cells: list[str]) -> bool:
    return 2 * sum(cell[:1].isalpha() for cell in cells) <= len(cells)
