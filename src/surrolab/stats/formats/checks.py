"""Validation of parsed results. Pooling, duplicating or dropping runs always produces a note or an error."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from surrolab.core import InputError, make_unknown_name_error
from surrolab.stats.samples import check_table_size, format_names


def normalize_numeric_text(cells: pd.Series) -> pd.Series:
    """Return `cells` as text in which equal numbers, such as 1000, 1000.0 and 1e3, have one representation."""
    codes, unique_texts = pd.factorize(cells.astype(str))
    numbers = pd.to_numeric(unique_texts, errors="coerce")
    names = [text if np.isnan(number) else f"{number:.15g}" for text, number in zip(unique_texts, numbers, strict=True)]
    return pd.Series(pd.Index(names)[codes], cells.index)


def split_problems_by_setting(
    runs: pd.DataFrame, metadata: pd.DataFrame, setting_columns: set[str], by: Sequence[str], notes: list[str]
) -> pd.DataFrame:
    """Append the varying `setting_columns` and `by` columns to the problem names; note any other varying column.

    The added column `function` is the problem's name without its `dimension`.
    """
    if unknown_columns := [name for name in by if name.casefold() not in metadata]:
        raise make_unknown_name_error("column", unknown_columns[0], metadata.columns)
    setting_columns = setting_columns | {name.casefold() for name in by}
    dimensions = pd.to_numeric(metadata["dimension"], errors="coerce") if "dimension" in metadata else np.nan
    runs = runs.assign(function=runs["problem"], dimension=dimensions)
    if varying_settings := {
        name: cells
        for name in sorted(setting_columns)
        if (cells := normalize_numeric_text(metadata[name])).groupby(runs["problem"]).nunique().max() > 1
    }:
        labels = {name: f"{name} " + cells.replace("", "not given") for name, cells in varying_settings.items()}
        runs = runs.assign(
            problem=_append_labels(runs["problem"], list(labels.values())),
            function=_append_labels(runs["problem"], [cells for name, cells in labels.items() if name != "dimension"]),
        )
        notes.append(
            f"Runs that differ in {format_names(varying_settings)} count as different problems; --where selects a "
            "subset."
        )
    if "budget" in varying_settings:
        notes.append("The omnibus and post-hoc tests assume independent runs per budget, not checkpoints of one run.")
    if pooled_ranges := [
        _format_column_range(cells)
        for _, cells in metadata.drop(columns=list(setting_columns)).items()
        if cells.groupby(runs["problem"]).nunique().max() > 1
    ]:
        notes.append(
            f"Runs on one problem differ in {format_names(pooled_ranges)}. "
            "They were pooled; --by COLUMN separates them."
        )
    return runs


def _append_labels(names: pd.Series, labels: list[pd.Series]) -> pd.Series:
    if not labels:
        return names
    return names + " (" + (labels[0].str.cat(labels[1:], sep=", ") if labels[1:] else labels[0]) + ")"


def _format_column_range(cells: pd.Series) -> str:
    unique_values = pd.Series(cells.unique())
    numbers = pd.to_numeric(unique_values, errors="coerce")
    if numbers.notna().all():
        return f"{cells.name} ({numbers.min():g} to {numbers.max():g})"
    return f"{cells.name} ({format_names(sorted(unique_values.replace('', 'blank')), 3)})"


def _format_source_location(run: pd.Series) -> str:
    return f"{run['source']}, row {run['row']:.0f}" if pd.notna(run.get("row")) else str(run["source"])


def check_similar_names(problems: Iterable[str]) -> None:
    """Raise if two names in `problems` differ only in case, Unicode form, or outer periods and spaces."""
    names_by_key: dict[str, str] = {}
    for name in problems:
        if (
            similar_name := names_by_key.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(". "), name)
        ) != name:
            raise InputError(
                f"The problem names {similar_name!r} and {name!r} differ only in case, Unicode form or punctuation. "
                "Use one spelling if they are one problem, or clearly distinct names."
            )


def check_duplicate_runs(runs: pd.DataFrame, metadata: pd.DataFrame) -> None:
    keys = [key for key in ("algorithm", "problem", "indicator", "run") if key in runs]
    numbered_runs = runs.dropna(subset="run")
    if (is_duplicate := numbered_runs.duplicated(keys)).any():
        duplicates = numbered_runs[(numbered_runs[keys] == numbered_runs.loc[is_duplicate.idxmax(), keys]).all(axis=1)]
        first, second = duplicates.iloc[0], duplicates.iloc[1]
        differing_columns = metadata.columns[metadata.loc[duplicates.index].nunique() > 1]
        hint = (
            f" They differ in {format_names(differing_columns)}: use --by or --where." if len(differing_columns) else ""
        )
        raise InputError(
            f"Run {first['run']} of {first['algorithm']} on {first['problem']} has several results "
            f"({_format_source_location(first)} and {_format_source_location(second)}).{hint}"
        )


def handle_failed_runs(runs: pd.DataFrame, policy: str | None, notes: list[str]) -> pd.DataFrame:
    """Apply `policy` ("worst", "drop", or None to raise) to runs whose value is NaN, or +inf when maximized."""
    maximize = runs["maximize"].astype(bool)
    is_failed = runs["value"].isna() | (maximize & (runs["value"] == np.inf))
    if not is_failed.any():
        return runs
    counts = format_names(f"{count} of {name}" for name, count in runs["algorithm"][is_failed].value_counts().items())
    if policy == "worst":
        notes.append(f"Runs without a result rank worst: {counts}.")
        return runs.assign(value=runs["value"].mask(is_failed, np.where(maximize, -np.inf, np.inf)))
    if policy == "drop":
        for key in ("algorithm", "problem", "indicator"):
            if emptied := set(runs[key].unique()) - set(runs[key][~is_failed].unique()):
                raise InputError(
                    f"--failed drop would remove every result of the {key} {format_names(sorted(emptied))}. "
                    "Use --failed worst."
                )
        notes.append(f"Runs without a result were excluded: {counts}.")
        return runs[~is_failed]
    first_failure = runs[is_failed].iloc[0]
    raise InputError(
        f"{_format_source_location(first_failure)}: {first_failure['algorithm']} has no usable result on "
        f"{first_failure['problem']} (in total, {counts}). "
        "Use --failed worst if such runs failed, or --failed drop if they were never executed."
    )


def handle_missing_runs(runs: pd.DataFrame, policy: str | None, notes: list[str]) -> pd.DataFrame:
    """Apply `policy` (drop "problems" or "algorithms", or None to raise) to cells that lack a run or an indicator."""
    check_table_size(runs["problem"].nunique(), runs["algorithm"].nunique())
    indicator_counts = runs.groupby(["problem", "algorithm"])[
        "indicator" if "indicator" in runs else "problem"
    ].nunique()
    is_complete = indicator_counts.unstack(fill_value=0) == (runs["indicator"].nunique() if "indicator" in runs else 1)
    if is_complete.all(axis=None):
        return runs
    incomplete = {
        "algorithms": is_complete.columns[~is_complete.all(axis=0)],
        "problems": is_complete.index[~is_complete.all(axis=1)],
    }
    if policy is None:
        missing_cells = format_names(
            f"{is_complete.columns[a]} on {is_complete.index[p]}" for p, a in np.argwhere(~is_complete.to_numpy())
        )
        raise InputError(
            f"Results are missing for {missing_cells}. "
            f"Add them, or exclude {len(incomplete['problems'])} of {len(is_complete)} "
            f"problems with --missing problems, or {len(incomplete['algorithms'])} of {is_complete.shape[1]} "
            "algorithms with "
            "--missing algorithms."
        )
    complete_runs = runs[~runs[policy.removesuffix("s")].isin(incomplete[policy])]
    if complete_runs.empty:
        raise InputError(f"--missing {policy} would exclude all {policy}: each has missing results.")
    notes.append(f"These {policy} were excluded because results are missing: {format_names(incomplete[policy], 20)}.")
    return complete_runs
