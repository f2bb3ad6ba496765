"""Reader of long and wide result tables, including those of jMetal, Nevergrad and surrolab's own benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.core import Floats, InputError
from surrolab.data.table import Table, read_table
from surrolab.stats.formats.curves import collect_curves
from surrolab.stats.formats.directions import infer_direction, is_indicator
from surrolab.stats.formats.layout import Layout, infer_layout
from surrolab.stats.formats.results import DEFAULT_PROBLEM_NAME, ReadOptions, ResultTable
from surrolab.stats.formats.summaries import find_summary_algorithms
from surrolab.stats.samples import format_names

NEVERGRAD_OUTPUTS = {"elapsed_budget", "elapsed_time", "error", "pseudotime", "seed", "session", "num_objectives"}
BENCHMARK_COLUMNS = {"algorithm", "problem", "repetition", "evaluations", "loss"}  # of scores.csv and curves.csv


def read_results_table(path: Path, options: ReadOptions, *, is_only_file: bool) -> ResultTable:
    """Read one table. Without an algorithm column, it is wide if `is_only_file`, and otherwise one algorithm's runs."""
    explicit_headers = [header for headers in options.columns.values() for header in headers]
    table = read_table(path, sheet=options.sheet, holding=explicit_headers or ["algorithm"], allows_summary_row=True)
    if not len(table):
        raise InputError(f"{table.source} has a header but no rows.")
    notes: list[str] = []
    layout = infer_layout(table, options, notes, may_be_wide=is_only_file)
    runs = _to_long_table(layout, path.name.removesuffix(".gz").rpartition(".")[0], options, notes)
    if layout.header_role != "objective" and "algorithm" not in options.where:
        summaries = find_summary_algorithms(runs)
        runs = runs[~runs["algorithm"].isin(summaries)]
        notes += [f"{name} summarizes the other algorithms, and was excluded." for name in summaries]
    metadata, setting_columns = _extract_metadata(layout)
    named_columns = {name.casefold() for name in (*options.by, *options.where)}
    key_columns = [name for name in metadata if name in setting_columns | named_columns]
    is_benchmark = set(table.columns) >= BENCHMARK_COLUMNS and bool({"best", "hypervolume"} & set(table.columns))
    if is_benchmark and table.has_column("precision"):
        runs["precision"] = _parse_column(table, "precision", runs)
    if is_benchmark or layout.is_nevergrad:
        metadata = metadata[key_columns]
    headers = [header for header in layout.roles["evaluations"][:1] if header.casefold() not in named_columns]
    if headers and (curves := _collect_curves(layout, runs, metadata.loc[runs.index, key_columns])) is not None:
        notes.append(f"In {path.name}, the rows are convergence curves over {headers[0]!r}.")
        runs, metadata = curves, metadata[_find_run_constants(metadata, runs, key_columns)]
    return ResultTable(runs, metadata.loc[runs.index], frozenset(setting_columns), (*notes,), layout.is_nevergrad)


def _to_long_table(layout: Layout, stem: str, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """Return one row per result or point. The file name's `stem` is the default algorithm and indicator name."""
    table, roles, header_role = layout.table, layout.roles, layout.header_role
    runs = pd.DataFrame({"source": table.source, "row": table.cells.index}, table.cells.index)
    defaults = {
        "algorithm": stem,
        "problem": DEFAULT_PROBLEM_NAME,
        "indicator": stem if is_indicator(stem) else "value",
    }
    for role in ("algorithm", "problem", "run", "indicator"):
        runs[role] = _join_label_columns(table, roles[role]) if roles[role] else defaults.get(role, np.nan)
    values = {header: table.numbers(header, missing=True, infinite=True) for header in layout.value_headers}
    if header_role == "objective":
        maximized = [h for h in values if (infer_direction(h) if options.maximize is None else options.maximize)]
        notes.append(f"Maximized objectives: {format_names(maximized) or 'none'}.")
        points = [-column if header in maximized else column for header, column in values.items()]
        return runs.drop(columns="indicator").join(pd.DataFrame(dict(enumerate(points)), runs.index))
    runs = pd.concat(runs.assign(value=values[h], **{header_role: h} if header_role else {}) for h in values)
    codes, names = pd.factorize(runs["indicator"])
    runs["maximize"] = np.array(list(map(infer_direction, names)), float)[codes]
    return runs.assign(indicator=names.str.casefold()[codes]) if header_role == "indicator" else runs


def _extract_metadata(layout: Layout) -> tuple[pd.DataFrame, set[str]]:
    """Return the metadata with lower-case column names, and the columns that are part of a problem's identity."""
    table, roles = layout.table, layout.roles
    renamed = {header: role for role in ("dimension", "budget") for header in roles[role]}
    metadata = table.cells[layout.metadata_headers].rename(columns=renamed).rename(columns=str.casefold)
    if metadata.columns.has_duplicates:
        raise InputError(f"{table.source} has two columns for {metadata.columns[metadata.columns.duplicated()][0]!r}.")
    setting_columns = set(renamed.values()) & set(metadata)
    if layout.is_nevergrad:
        unique_counts = metadata.groupby(table.cells[roles["algorithm"][0]]).nunique().max()  # options are constant
        setting_columns |= set(unique_counts.index[unique_counts > 1]) - NEVERGRAD_OUTPUTS
    return metadata, setting_columns


def _parse_column(table: Table, header: str, runs: pd.DataFrame) -> Floats:
    """Return the number in the column `header` for each row of `runs`."""
    numbers = table.numbers(header, missing=True, infinite=True)
    return np.asarray(numbers[table.cells.index.get_indexer(runs.index)])


def _collect_curves(layout: Layout, runs: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame | None:
    """Return one row per run if `runs` are convergence curves. The optimum of a regret is 0."""
    table, header, optimum_headers = layout.table, layout.roles["evaluations"][0], layout.roles["optimum"]
    if layout.header_role == "objective" or not table.is_numeric(header):
        return None
    if not (np.abs(evaluations := _parse_column(table, header, runs)) < 2**53).all():
        return None
    is_regret = runs["indicator"].str.contains("regret", case=False).to_numpy()
    if table.has_column("regret") and table.is_numeric("regret"):
        is_regret = is_regret | (_parse_column(table, "regret", runs) == runs["value"].to_numpy())
    optima = np.where(is_regret, 0, _parse_column(table, optimum_headers[0], runs) if optimum_headers else np.nan)
    return collect_curves(runs.assign(evaluations=evaluations, optimum=optima), settings)


def _find_run_constants(metadata: pd.DataFrame, runs: pd.DataFrame, key_columns: list[str]) -> list[str]:
    """Return the columns of `metadata` that are constant within each run. The others are further outputs."""
    cells = metadata.loc[runs.index].reset_index(drop=True)
    keys = [
        *(runs[name].to_numpy() for name in ("algorithm", "problem", "run")),
        *(cells[n].to_numpy() for n in key_columns),
    ]
    return [name for name in cells if cells[name].groupby(keys, dropna=False).nunique().max() == 1]


def _join_label_columns(table: Table, headers: list[str]) -> pd.Series:
    for header in headers:
        if (is_blank := table.cells[header] == "").any():
            raise InputError(f"{table.source}, row {is_blank.idxmax()}: the column {header!r} is empty.")
    first, *others = (table.cells[header] for header in headers)
    return first.str.cat(others, sep=" ") if others else first
