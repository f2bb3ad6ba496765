"""Detect groups of input columns with a constant sum: the components of a mixture, and one-hot columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from surrolab.core import Floats
from surrolab.problems.variables import Limit

_MIN_MIXTURE_COUNT = 4  # fewer distinct rows could have equal sums by coincidence
_MIN_ONE_HOT_ROW_COUNT = 6
_MAX_LEAST_SQUARES_COLUMN_COUNT = 200


def infer_sum_constraints(columns: Mapping[str, Floats]) -> list[Limit]:
    """Return an equality for each disjoint group of `columns` with a constant sum, exactly or up to weighing errors.

    Binary columns with a common prefix, of which no row has two, sum to at most 1: one-hot without the first level.
    """
    columns = {name: column for name, column in columns.items() if len(column) and np.ptp(column) > 0}
    limits, assigned = [], set[str]()
    for group in _list_candidate_groups(columns):
        if assigned.isdisjoint(group) and (total := _find_total(group, np.column_stack([columns[n] for n in group]))):
            assigned.update(group)
            limits.append(Limit({name: 1.0 for name in columns if name in group}, total, total))
    flags = sorted(name for name in columns.keys() - assigned if np.isin(columns[name], (0, 1)).all())
    for group in (list(names) for _, names in groupby(flags, key=_get_prefix)):
        sums = np.sum([columns[name] for name in group], axis=0)
        # Require that independent columns would have coincided in about three rows or more.
        if sums.max() == 1 and sums.sum() ** 2 - sum(columns[name].sum() ** 2 for name in group) >= 6 * len(sums):
            limits.append(Limit(dict.fromkeys(group, 1.0), high=1))
    return limits


def _get_prefix(name: str) -> str:
    """Return the variable in a one-hot column's name, such as `catalyst_a` or `catalyst=a`."""
    return re.sub(r"[_=: ][^_=: ]*$", "", name)


def _list_candidate_groups(columns: Mapping[str, Floats]) -> list[Sequence[str]]:
    """Return the groups whose sum varies little, and that are contiguous by position, name or least-squares weight."""
    if len(names := list(columns)) < 2:
        return []
    matrix = np.column_stack(list(columns.values()))
    is_binary = np.isin(matrix, (0, 1)).all(axis=0)  # one-hot columns may stand between a mixture's components
    orders = [np.arange(len(names)), np.argsort(names), np.argsort(is_binary, kind="stable")]
    if len(names) < min(len(matrix), _MAX_LEAST_SQUARES_COLUMN_COUNT):
        orders.append(np.linalg.lstsq(matrix, np.ones(len(matrix)))[0].argsort())
    matrix = matrix[:: 1 + len(matrix) // 200]  # `_find_total` checks all rows
    candidates = {
        (spread, stop - start, tuple(names[index] for index in sorted(order[start:stop])))
        for order in orders
        for spread, start, stop in _find_steady_ranges(matrix[:, order])
    }
    # Least variable sum first, to include trace components; then the shortest group, to keep two mixtures separate.
    return [group for *_, group in sorted(candidates)]


def _find_steady_ranges(matrix: Floats) -> Iterator[tuple[float, int, int]]:
    """Yield (spread of the sum, start, stop) for the ranges of columns whose sum varies less than their values."""
    cumulative_sums, spreads = np.cumulative_sum(matrix.T, axis=0, include_initial=True), np.ptp(matrix, axis=0)
    for start in range(matrix.shape[1] - 1):
        sum_spreads = np.ptp(cumulative_sums[start + 1 :] - cumulative_sums[start], axis=1).round(9)
        is_steady = sum_spreads < 0.2 * np.maximum.accumulate(spreads[start:])
        for offset in np.flatnonzero(is_steady)[:10].tolist():  # longer ranges are unions of shorter ones
            yield sum_spreads[offset], start, start + offset + 1


def _find_total(names: Sequence[str], components: Floats) -> float | None:
    """Return the total of `components` (n, k), or None if their sums are unequal, or may be equal by coincidence."""
    sums, distinct_count = components.sum(axis=1), len(np.unique(components, axis=0))
    total = float(f"{np.quantile(sums, 0.5, method='lower'):.10g}")
    if np.ptp(sums) > 0.04 * total:
        return None
    exact_rows = components[np.isclose(sums, total, rtol=1e-9, atol=0)]
    if 3 * len(exact_rows) >= len(components) and np.ptp(exact_rows, axis=0).all():
        is_binary = np.isin(components, (0, 1)).all()
        is_one_hot = is_binary and (len(sums) >= _MIN_ONE_HOT_ROW_COUNT or len(set(map(_get_prefix, names))) == 1)
        if is_one_hot or len(np.unique(exact_rows, axis=0)) >= _MIN_MIXTURE_COUNT - (total in (1, 100)):
            return total
    # A weighed mixture: the sum is far steadier than that of independent columns, and needs every component.
    is_steady = sums.var() < 0.01 * components.var(axis=0).sum() and distinct_count >= _MIN_MIXTURE_COUNT + 2
    if not is_steady or ((sums[:, None] - components).var(axis=0) < 1.5 * sums.var()).any():
        return None
    rounded_means = (float(f"{sums.mean():.{digit_count}g}") for digit_count in range(1, 18))
    return next(mean for mean in rounded_means if abs(mean - sums.mean()) <= sums.std())
