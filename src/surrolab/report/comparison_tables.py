"""Tables of a statistical comparison: medians, and effect sizes against the control."""

import math
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from surrolab.report.tables import mark_bold_cells

MAX_ALGORITHM_COLUMN_COUNT = 6
EFFECT_CAPTION = (
    "Against the control: the probability A12 that a run is the better one, its confidence interval, and the p-value "
    "of the problem's two-sample test, in bold if significant. Where the comparison is undecided, +N is the number of "
    "further runs of each algorithm that would probably settle it."
)


def build_median_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Format `Comparison.summary` as "median (IQR) mark", with the best medians bold and mark counts in the last row.

    With more than six algorithms and fewer problems than algorithms, transpose the table to fit a page.
    """
    summary = _sort_by_mean_rank(summary)
    format_number = _select_number_format([*summary["median"], *summary["iqr"]])

    def format_cell(median: float, iqr: float, run_count: int, failure_count: int, mark: str) -> str:
        if run_count == 1:
            return "failed" if failure_count else format_number(median, 4)
        iqr_text = f" ({format_number(iqr, 2)})" if math.isfinite(iqr) else ""
        value = f"{format_number(median, 4)}{iqr_text}" if math.isfinite(median) or not failure_count else ""
        return " ".join(filter(None, [value, f"[{failure_count} failed]" if failure_count else "", mark]))

    texts = [format_cell(*row) for row in summary[["median", "iqr", "runs", "failed", "mark"]].itertuples(index=False)]
    marks = summary.groupby("algorithm", sort=False)["mark"].sum()
    counts = [" / ".join(str(text.count(mark)) for mark in "+−≈") if text else "control" for text in marks]
    return pivot_cells(summary.assign(text=texts, is_bold=summary["best"]), {"+ / − / ≈": counts})


def build_effect_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Format `Comparison.summary` as "A12 [interval], p", and the runs that would settle an undecided comparison."""
    cells = _sort_by_mean_rank(summary[summary["mark"] != ""])
    texts = [
        f"{row.a12:.2f} [{row.a12_low:.2f}, {row.a12_high:.2f}], "
        + (f"p = {row.p_value:.3f}" if row.p_value >= 0.001 else "p < 0.001")
        + (f", +{row.additional_runs}" if row.additional_runs else "")
        for row in cells.itertuples()
    ]
    return pivot_cells(cells.assign(text=texts, is_bold=cells["mark"] != "≈"), {})


def _sort_by_mean_rank(summary: pd.DataFrame) -> pd.DataFrame:
    """Order the algorithms as the figures do."""
    return summary.iloc[summary.groupby("algorithm")["rank"].transform("mean").argsort(kind="stable")]


def pivot_cells(cells: pd.DataFrame, last_rows: dict[str, list[str]], row_name: str = "problem") -> pd.DataFrame:
    """Return the `text` of `cells` by `row_name` and algorithm, in order of appearance, and then `last_rows`."""
    rows, algorithms = cells[row_name].unique(), cells["algorithm"].unique()
    table, is_bold = (
        cells.pivot(index=row_name, columns="algorithm", values=name).reindex(index=rows, columns=algorithms)
        for name in ("text", "is_bold")
    )
    table = pd.concat([table, pd.DataFrame.from_dict(last_rows, "index", columns=algorithms)]).rename_axis(row_name)
    mask = np.vstack([is_bold.eq(True), np.zeros((len(last_rows), len(algorithms)), bool)])
    if len(algorithms) > max(MAX_ALGORITHM_COLUMN_COUNT, len(table)):
        table, mask = table.T.rename_axis("algorithm"), mask.T
    return mark_bold_cells(table.fillna("–").rename_axis(columns=None).reset_index(allow_duplicates=True), mask)


def _select_number_format(values: Iterable[float]) -> Callable[[float, int], str]:
    """Return one format, by significant digits, for all `values`: positional if each has a moderate size."""
    if not all(1e-4 <= abs(value) < 1e7 for value in values if value and math.isfinite(value)):
        return lambda value, digits: f"{value:.{min(digits, 3) - 1}e}" if value else "0"
    return lambda value, digits: (
        f"{value:.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
        if value and math.isfinite(value)
        else f"{value:zg}"
    )
