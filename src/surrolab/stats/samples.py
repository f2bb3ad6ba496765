"""Validation of a long table of runs, and its grouping into one sample per (problem, algorithm) cell."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from surrolab.core import Floats, InputError, Ints

SETTING_COLUMNS = ("indicator", "dimension", "budget")  # runs that differ in these columns must not be pooled
MAX_ALGORITHM_COUNT = 500
MAX_PAIR_COUNT = 50_000_000  # problems x algorithms²: the pairwise p-values then take 400 MB


@dataclass(frozen=True)
class Samples:
    """`values` concatenates the samples by problem, then by algorithm. `counts` has shape (problems, algorithms)."""

    problems: pd.Index
    algorithms: pd.Index
    values: Floats
    counts: Ints

    @property
    def offsets(self) -> Ints:
        """The start index of each sample in `values`, shape (problems, algorithms)."""
        return np.asarray(self.counts.cumsum().reshape(self.counts.shape) - self.counts)

    def compute_means(self) -> Floats:
        """Return the sample means that order the algorithms, shape (problems, algorithms).

        On a problem with infinite values, return sort keys instead: by failure rate, then by the mean finite value.
        """
        is_finite = np.isfinite(self.values)
        values, counts = np.where(is_finite, self.values, 0), self.counts.ravel()
        finite_counts = np.repeat(np.maximum(self._sum_by_cell(is_finite.astype(float)), 1), counts)
        means = self._sum_by_cell(values / finite_counts)
        # A second pass corrects the rounding error; halving prevents overflow.
        means += self._sum_by_cell(is_finite * (values / 2 - np.repeat(means, counts) / 2) / finite_counts) * 2
        failure_rates = self._sum_by_cell(np.sign(self.values) * ~is_finite) / self.counts
        if (has_failures := failure_rates.any(axis=1)).any():
            failure_keys = compute_fractional_ranks(failure_rates[has_failures]) * 2 * len(self.algorithms)
            means[has_failures] = failure_keys + compute_fractional_ranks(means[has_failures])
        return means

    def tie_values(self, precisions: Floats) -> Samples:
        """Return samples in which nearly equal values on a problem are equal. `precisions` has shape (problems,).

        From the best value upwards, the values within the precision of a value are replaced by it. This ignores the
        algorithms, so a rank test keeps its level.
        """
        values = self.values.copy()
        for problem_values, precision in zip(np.split(values, self.offsets[1:, 0]), precisions.tolist(), strict=True):
            if precision:
                unique_values, inverse = np.unique(problem_values, return_inverse=True)
                low = -np.inf
                tied_values = [low := low if value <= low + precision else value for value in unique_values.tolist()]
                problem_values[:] = np.array(tied_values)[inverse]
        return replace(self, values=values)

    def _sum_by_cell(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.offsets.ravel()).reshape(self.counts.shape)


def compute_fractional_ranks(scores: Floats) -> Floats:
    """Return the ranks within each row, from 1 for the smallest score. Ties receive their average rank."""
    return np.array(pd.DataFrame(scores).rank(axis=1), float)


def to_float_array(table: pd.DataFrame) -> Floats:
    try:
        return np.array(table, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected only numbers in the columns {format_names(table.columns)}: {error}.") from None


def get_natural_sort_key(name: Hashable) -> tuple[list[str | int], str]:
    """Return a sort key that compares digit sequences numerically, so that f2 precedes f10."""
    parts = re.split(r"(\d{1,18})", str(name).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(name)


def format_names(names: Iterable[object], max_count: int = 5) -> str:
    """Join `names` as "a, b and c". Abbreviate those after the first `max_count` to "N more" if N > 1."""
    items = [str(name) for name in names]
    if len(items) > max_count + 1:
        items[max_count:] = [f"{len(items) - max_count} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def group_samples(runs: pd.DataFrame, *, maximize: bool = False, by_run: bool = False) -> Samples:
    """Group `runs` into samples to be minimized, independently of the row order.

    Each sample is sorted by value or, with `by_run`, by the column `run`.
    """
    problems, algorithms, cell_indices, counts = index_cells(runs, ["value"])
    values = pd.to_numeric(runs["value"], errors="coerce").to_numpy(float, na_value=np.nan) * (-1 if maximize else 1)
    if (is_nan := np.isnan(values)).any():
        run = runs[is_nan].head(1).to_dict("records")[0]
        raise InputError(
            f"{run['algorithm']} on {run['problem']} has the value {run['value']!s}, which is not a number "
            f"({is_nan.sum()} of {len(is_nan)} runs). Encode a failed run as {'-' * maximize}inf, which ranks last."
        )
    order = values.argsort()
    if by_run:
        order = order[_factorize_labels(runs, "run")[1][order].argsort(kind="stable")]
    order = order[cell_indices.astype(np.min_scalar_type(counts.size))[order].argsort(kind="stable")]
    return Samples(problems, algorithms, values[order], counts)


def index_cells(
    runs: pd.DataFrame, required_columns: Iterable[str], *, min_algorithm_count: int = 2
) -> tuple[pd.Index, pd.Index, Ints, Ints]:
    """Return the problems, the algorithms, each row's flat cell index, and the row count of each cell."""
    if missing_columns := [name for name in ("algorithm", "problem", *required_columns) if name not in runs]:
        raise InputError(
            f"runs lacks the required columns {format_names(missing_columns)}; its columns are "
            f"{format_names(runs.columns, 12)}."
        )
    (problems, problem_indices), (algorithms, algorithm_indices) = (
        _factorize_labels(runs, "problem"),
        _factorize_labels(runs, "algorithm"),
    )
    if len(algorithms) < min_algorithm_count:
        raise InputError(f"A comparison needs at least two algorithms, got {format_names(algorithms) or 'no runs'}.")
    check_table_size(len(problems), len(algorithms))
    for setting in SETTING_COLUMNS:
        if setting in runs and (is_mixed := runs[setting].groupby(problem_indices).nunique(dropna=False) > 1).any():
            setting_values = runs[setting][problem_indices == is_mixed.argmax()].unique()
            raise InputError(
                f"Runs on {problems[is_mixed.argmax()]} differ in {setting} ({format_names(setting_values)}). "
                f"Select one value, or make the {setting} part of the problem's name."
            )
    cell_indices = problem_indices * len(algorithms) + algorithm_indices
    counts = np.bincount(cell_indices, minlength=len(problems) * len(algorithms)).reshape(-1, len(algorithms))
    if not counts.all():
        empty_cells = format_names(f"{algorithms[a]} on {problems[p]}" for p, a in np.argwhere(counts == 0))
        raise InputError(f"Expected runs of every algorithm on every problem, got none of {empty_cells}.")
    return problems, algorithms, cell_indices, counts


def check_table_size(problem_count: int, algorithm_count: int) -> None:
    if problem_count * algorithm_count**2 > MAX_PAIR_COUNT or algorithm_count > MAX_ALGORITHM_COUNT:
        raise InputError(
            f"Got {algorithm_count:,} algorithms and {problem_count:,} problems. The limits are {MAX_ALGORITHM_COUNT} "
            f"algorithms, and {MAX_PAIR_COUNT:,} for problems x algorithms²."
        )


def _factorize_labels(runs: pd.DataFrame, column: str) -> tuple[pd.Index, Ints]:
    """Return the unique labels of `column` in natural order, and each row's index into them."""
    codes, unique_labels = pd.factorize(runs[column])
    if (codes < 0).any():
        raise InputError(f"Row {runs.index[codes.argmin()]} of runs has no value in the column {column!r}.")
    names = unique_labels.tolist()
    order = sorted(range(len(names)), key=lambda index: get_natural_sort_key(names[index]))
    return pd.Index([names[index] for index in order], name=column, tupleize_cols=False), np.argsort(order)[codes]
