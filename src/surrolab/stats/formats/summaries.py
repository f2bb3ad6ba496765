"""Detection of the rows and columns of a result table that are not results: summaries and numeric labels."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from surrolab.core import InputError
from surrolab.stats.formats.directions import split_words

_LOCATION_WORDS = {"mean", "avg", "ave", "average", "median", "best", "worst", "min", "max", "minimum", "maximum"}
_SPREAD_WORDS = {"sd", "std", "stdev", "stddev", "deviation", "var", "variance", "sem", "se", "iqr"}
_TALLY_WORDS = {"sum", "total", "totals", "count", "overall", "rank", "ranks", "ranking", "wins", "losses", "ties"}
_SUMMARY_WORDS = _LOCATION_WORDS | _SPREAD_WORDS | _TALLY_WORDS | {"geomean", "mittelwert", "moyenne", "summe"}
_QUALIFIER_WORDS = {"standard", "st", "dev", "error", "geometric", "geo", "grand", "friedman", "of", "all", "value"}
_QUALIFIER_WORDS |= {"number", "no", "score", "result", "results", "problems", "functions", "datasets", "runs"}
_SUMMARY_WORD_SETS = ({"w", "t", "l"}, {"w", "d", "l"}, {"win", "tie", "loss"}, {"p", "value"}, {"st", "dev"})
_DERIVED_NAMES = [{word} for word in ("difference", "diff", "delta", "ratio", "improvement", "speedup", "gain")]
_LABEL_WORDS = {"id", "idx", "index", "no", "nr", "num", "number", "row", "column", "unnamed", "split", "fold", "cv"}
_LABEL_WORDS |= {"run", "rep", "trial", "seed", "case", "experiment", "exp", "instance", "problem", "step", "year"}
_LABEL_WORDS |= {"n", "of", "size", "samples", "features", "classes", "instances", "nodes", "variables", "rows"}
_MIN_UNNAMED_COUNTER_LENGTH = 8  # a shorter arithmetic progression in an inner column may be results


def _is_summary_name(name: str) -> bool:
    """Return whether `name` is like "Mean", "Avg. rank", "W/T/L" or "+/-/=". A name with a digit never is."""
    words = split_words(name)
    is_summary = bool(words & _SUMMARY_WORDS) and words <= _SUMMARY_WORDS | _QUALIFIER_WORDS
    is_tally = words in _SUMMARY_WORD_SETS or (not words and name.count("/") == 2)
    return (is_summary or is_tally) and not any(map(str.isdigit, name))


def find_summary_labels(labels: Collection[str]) -> list[str]:
    """Return those of the problem or run `labels` that name a statistic, including "Mean accuracy (n=5)"."""
    summaries = [
        label for label in labels if _is_summary_name(label) or re.match(r"(?i)(mean|avg|average|median)\W* ", label)
    ]
    return summaries + [label for label in ("25%", "50%", "75%") if summaries and label in list(labels)]


def has_label_name(header: str) -> bool:
    """Return whether `header` is like "No.", "cv_split" or "n_features"."""
    return header == "#" or (bool(words := split_words(header)) and words <= _LABEL_WORDS and header != "N")


def find_label_columns(cells: pd.DataFrame, numeric_headers: list[str]) -> list[str]:
    """Return those of `numeric_headers` that number or describe the rows of `cells`, by name or by pattern."""
    progressions, integer_headers = [], []
    for header in numeric_headers:
        counts = cells[header].value_counts()
        numbers = np.sort(pd.to_numeric(counts.index, errors="coerce").dropna())
        if len(numbers) and np.isfinite(numbers).all() and (numbers % 1 == 0).all():
            integer_headers.append(header)
            min_length = 3 if header == cells.columns[0] else _MIN_UNNAMED_COUNTER_LENGTH
            if len(numbers) >= min_length and counts.nunique() <= 2 and np.ptp(np.diff(numbers)) == 0:
                progressions.append(header)
    return [
        header
        for header in numeric_headers
        if (has_label_name(header) and (header in integer_headers or header == cells.columns[0]))
        or (header in progressions and len(progressions) < len(numeric_headers))
        or (integer_headers == [header] == [cells.columns[0]] and len(numeric_headers) > 2 and cells[header].is_unique)
    ]


@np.errstate(over="ignore", invalid="ignore")
def find_summary_algorithms(runs: pd.DataFrame) -> list[str]:
    """Return the algorithms of `runs` that are statistics of the others. Raise if one may be.

    A name alone does not decide it: "mean" and "median" are also imputation methods, and "SD" is steepest descent.
    """
    algorithms = list(runs["algorithm"].unique())
    candidates = [
        name for name in algorithms if _is_summary_name(name) or split_words(name) - {"rel", "abs"} in _DERIVED_NAMES
    ]
    for name in algorithms:
        if len(words := split_words(name)) > 1 and words & _SPREAD_WORDS and name not in candidates:
            stem = words - _SPREAD_WORDS
            if any(split_words(other) - _LOCATION_WORDS == stem for other in algorithms):
                raise _make_ambiguity_error(runs, name)
    if not candidates or len(algorithms) < 3:
        return []
    table = runs.pivot_table("value", ["indicator", "problem"], "algorithm").reindex(columns=algorithms)
    others = table.drop(columns=candidates)
    statistics = [others.agg(name, axis=1) for name in ("mean", "median", "sum", "std")] + [others.std(axis=1, ddof=0)]
    low, high, summaries = others.min(axis=1), others.max(axis=1), []
    for name in candidates:
        if others.shape[1] > 1 and any(
            np.allclose(table[name], values, 1e-3, 0) for values in [*statistics, low, high]
        ):
            summaries.append(name)
        elif (
            ((words := split_words(name)) & _SPREAD_WORDS and table[name].between(0, high - low).all())
            or (words & _LOCATION_WORDS and table[name].between(low, high).all())
            or not words <= _LOCATION_WORDS | _SPREAD_WORDS
        ):
            raise _make_ambiguity_error(runs, name)
    return summaries


def _make_ambiguity_error(runs: pd.DataFrame, name: str) -> InputError:
    return InputError(
        f"{runs['source'].iloc[0]}: {name!r} looks like a summary rather than an algorithm. Delete or rename it, or "
        "list the algorithms to compare with --where algorithm=NAME, once for each."
    )
