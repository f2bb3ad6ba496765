"""The entry point of the readers: combine result files of any supported format into one validated table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from surrolab.core import InputError, make_unknown_name_error
from surrolab.stats.formats.archives import extract_archives, is_archive
from surrolab.stats.formats.checks import (
    check_duplicate_runs,
    check_similar_names,
    handle_failed_runs,
    handle_missing_runs,
    normalize_numeric_text,
    split_problems_by_setting,
)
from surrolab.stats.formats.curves import evaluate_histories, expand_fronts
from surrolab.stats.formats.dsctool import read_dsctool
from surrolab.stats.formats.iohprofiler import find_index_files, read_logs
from surrolab.stats.formats.results import ReadOptions, ResultTable
from surrolab.stats.formats.sets import is_set_file, read_set_files
from surrolab.stats.formats.tables import read_results_table
from surrolab.stats.histories import RunHistory
from surrolab.stats.samples import format_names, get_natural_sort_key

TABLE_SUFFIXES = {".csv", ".tsv", ".gz", ".xlsx", ".xlsm", ".xls", ".ods"}


def read_histories(paths: Iterable[str | Path]) -> list[RunHistory]:
    """Read every run in IOHprofiler or COCO directories, or in their zip or tar archives.

    A problem's name includes its dimension. On BBOB, `values` are regrets and `optimum` is 0.
    """
    with extract_archives([Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))) as local_paths:
        index_paths = {path: _find_indexes(path) for path in local_paths}
        if empty_paths := [path for path, indexes in index_paths.items() if not indexes]:
            raise InputError(f"Expected IOHprofiler or COCO logs in {format_names(empty_paths)}, but found no index.")
        logs = read_logs(sorted({path for indexes in index_paths.values() for path in indexes}), ReadOptions())
    return list(logs.runs["history"])


def read_results(paths: Sequence[Path], options: ReadOptions | None = None) -> ResultTable:
    """Read tables, logs, set files, DSCTool JSON, and archives of them. `notes` records every transformation."""
    options = options or ReadOptions()
    with extract_archives(list({path.resolve(): path for path in paths}.values())) as local_paths:
        return _combine_parts(list(_read_paths(local_paths, options)), options)


def _find_indexes(path: Path) -> list[Path]:
    """Return the log indexes at or below `path`. A benchmark's COCO export repeats its IOHprofiler export."""
    if (path / "scores.csv").is_file():
        path /= "iohprofiler"
    is_index = path.is_file() and (path.suffix == ".info" or path.match("IOHprofiler_*.json"))
    return [index.resolve() for index in ([path] if is_index else find_index_files(path))]


def _read_paths(paths: Sequence[Path], options: ReadOptions) -> Iterator[ResultTable]:
    index_paths, files, set_paths = set(), [], []
    for path in paths:
        if not path.exists():
            raise InputError(f"The path {path} does not exist.")
        if indexes := _find_indexes(path):
            index_paths.update(indexes)
        elif path.is_dir():
            files += _list_result_files(path)
        else:
            files.append(path)
    for path in files:
        if path.suffix.lower() == ".json":
            yield read_dsctool(path)
        elif path.suffix.lower() not in TABLE_SUFFIXES and is_set_file(path):
            set_paths.append(path)
        else:
            yield read_results_table(path, options, is_only_file=len(files) == 1 and not index_paths)
    if index_paths:
        yield read_logs(sorted(index_paths), options)
    yield from read_set_files(set_paths, options)


def _list_result_files(directory: Path) -> list[Path]:
    """Return the curves of a benchmark's `directory`, or all results in an extracted archive."""
    if len(curves := list(directory.rglob("curves.csv"))) == 1 and curves[0].with_name("scores.csv").is_file():
        return curves
    files = [
        path
        for path in sorted(directory.rglob("*") if is_archive(directory) else ())
        if path.is_file() and (path.suffix.lower() in {*TABLE_SUFFIXES, ".json"} or is_set_file(path))
    ]
    if not files or any(map(is_archive, files)):
        raise InputError(f"{directory} contains no IOHprofiler or COCO index. Pass its files instead.")
    return files


def _combine_parts(parts: Sequence[ResultTable], options: ReadOptions) -> ResultTable:
    runs = pd.concat([part.runs for part in parts], ignore_index=True)
    metadata = pd.concat([part.metadata.reset_index(drop=True).reindex(range(len(part.runs))) for part in parts])
    metadata = metadata.set_axis(runs.index).fillna("")
    has_history = runs["history"].notna() if "history" in runs else pd.Series(False, runs.index)
    kinds = {bool(part.objective_columns) for part in parts if "history" not in part.runs}
    kinds |= {history.values.ndim == 2 for history in runs.get("history", has_history)[has_history]}
    if len(kinds) > 1:
        raise InputError("Some files contain approximation sets and others one value per run. Compare them separately.")
    has_points, notes = kinds.pop(), list(dict.fromkeys(note for part in parts for note in part.notes))
    setting_columns = {name for part in parts for name in part.setting_columns}
    if options.budget and has_history.any():
        metadata.loc[has_history, "budget"] = str(options.budget)
    budget_filter = {"budget": [str(options.budget)]} if options.budget else {}
    runs = _filter_rows(runs, metadata.fillna(""), {**budget_filter, **options.where}, notes)
    if has_points and runs["run"].isna().any():
        raise InputError("A table of points requires a run column. Specify it with --column run=HEADER.")
    runs = runs if has_points else _select_indicators(runs, options)
    runs = split_problems_by_setting(runs, metadata.loc[runs.index], setting_columns, options.by, notes)
    check_similar_names(runs["problem"].unique())
    check_duplicate_runs(
        runs.drop_duplicates(["algorithm", "problem", "run", "source"]) if has_points else runs, metadata
    )
    if has_history[runs.index].any():
        runs = evaluate_histories(runs, options.budget, notes)
    runs = (
        runs.drop(columns="indicator", errors="ignore")
        if has_points
        else handle_failed_runs(runs, options.failed, notes)
    )
    default_policy = "algorithms" if all(part.expects_missing_runs for part in parts) else None
    runs = handle_missing_runs(runs, options.missing or default_policy, notes)
    histories = list(runs["history"]) if has_history[runs.index].all() else []
    if histories and not has_points and runs["indicator"].nunique() > 1:
        notes.append("Anytime measures require a single indicator. Select one with --indicator.")
        histories = []
    runs = expand_fronts(runs) if has_points and has_history[runs.index].any() else runs
    columns: list[str | int] = ["algorithm", "problem", *["run"] * bool(runs["run"].notna().all())]
    columns += ResultTable(runs).objective_columns if has_points else ["indicator", "value", "maximize", "precision"]
    return ResultTable(runs.filter(columns), notes=tuple(notes), histories=histories)


def _filter_rows(
    runs: pd.DataFrame, metadata: pd.DataFrame, where: Mapping[str, Sequence[str]], notes: list[str]
) -> pd.DataFrame:
    columns = {**metadata, **runs[["algorithm", "problem", "run"]]}
    for name, requested_values in where.items():
        if name.casefold() not in columns:
            raise make_unknown_name_error("column", name, columns)
        cells = normalize_numeric_text(columns[name.casefold()].loc[runs.index])
        expected = normalize_numeric_text(pd.Series(requested_values))
        if unmatched := set(expected) - set(cells.unique()):
            raise make_unknown_name_error(name, min(unmatched), cells.unique())
        if blank_count := int((cells == "").sum()):
            notes.append(f"{blank_count} results with an empty {name} were excluded.")
        runs = runs[cells.isin(expected)]
    return runs


def _select_indicators(runs: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
    names_by_key = {name.casefold(): name for name in runs["indicator"].unique()}
    if unknown_names := [name for name in options.indicators if name.casefold() not in names_by_key]:
        raise make_unknown_name_error("indicator", unknown_names[0], names_by_key.values())
    requested = {names_by_key[name.casefold()]: maximize for name, maximize in options.indicators.items()}
    directions = requested or dict.fromkeys(sorted(names_by_key.values(), key=get_natural_sort_key))
    if options.maximize is not None and len(directions) > 1:
        raise InputError(
            f"--maximize and --minimize require a single indicator, got {format_names(directions)}. "
            "Use --indicator NAME:max or NAME:min."
        )
    parts = []
    for name, maximize in directions.items():
        part = runs[
            runs["indicator"].isin([text for text in runs["indicator"].unique() if text.casefold() == name.casefold()])
        ]
        maximize = options.maximize if maximize is None else maximize
        parts.append(part.assign(indicator=name, **{} if maximize is None else {"maximize": maximize}))
    runs = pd.concat(parts)
    if len(unclear := runs["indicator"][runs["maximize"].isna()].unique()):
        advice = (
            "--maximize or --minimize" if len(parts) == 1 else "--indicator NAME:max or NAME:min for each indicator"
        )
        raise InputError(
            f"It is unclear whether larger is better for {format_names(map(repr, unclear), 20)}. Use {advice}."
        )
    return runs.astype({"maximize": bool})
