"""Recognize the columns that are a function of a categorical input, such as a solvent's permittivity."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr

from surrolab.core import Ints
from surrolab.experiments.errors import ErrorCollector

_SIGNIFICANCE_LEVEL = 0.02  # the largest probability that an independent column agrees with the levels by chance
_MAX_EVIDENCE_ROW_COUNT = 5000
_MAX_TYPO_COUNT = 2


class DependentColumn(NamedTuple):
    """A column that is determined by the categorical input `parent`, with its number or text for each level."""

    parent: str
    values: dict[str, Any]


def find_dependent_columns(
    inputs: pd.DataFrame, declared: Collection[str], errors: ErrorCollector | None
) -> dict[str, DependentColumn]:
    """Return the columns of `inputs`, except those `declared`, that have one value for each level of a text column.

    A column is recorded in `errors` if too few rows repeat a level to rule out a coincidence, or if it would be
    dependent but for a typo.
    """
    if not (parents := [name for name in inputs if inputs[name].dtype.kind != "f"]):
        return {}
    factorized = {name: inputs[name].factorize() for name in inputs}
    codes = pd.DataFrame({name: column_codes for name, (column_codes, _) in factorized.items()}, copy=False)
    evidence = codes.iloc[:: 1 + len(codes) // _MAX_EVIDENCE_ROW_COUNT].drop_duplicates()  # replicates prove nothing
    dependents, uncertain_dependencies, visited = dict[str, DependentColumn](), dict[str, str](), set(declared)
    for parent in sorted(
        parents, key=lambda name: (is_smiles_column(name), -len(factorized[name][1]), name not in declared)
    ):
        if parent in dependents:
            continue
        visited.add(parent)
        for name in (name for name in inputs if name not in visited and name not in dependents):
            levels, values = factorized[parent][1], factorized[name][1]
            if not 2 <= len(values) <= len(levels) + _MAX_TYPO_COUNT:
                continue
            repeat_count, exception_count, p_value = _test_dependence(evidence[parent], evidence[name])
            function = None if exception_count else _tabulate_function(codes[parent], codes[name])
            if function is not None and (p_value < _SIGNIFICANCE_LEVEL or is_smiles_column(name)):
                pairs = zip(levels[function >= 0].tolist(), values[function[function >= 0]].tolist(), strict=True)
                dependents[name] = DependentColumn(parent, dict(pairs))
            elif function is not None and repeat_count >= 2 and inputs[name].dtype.kind == "f":
                uncertain_dependencies[name] = (
                    f"{parent}, but too few rows to tell whether it must. If it is a property, --ignore it"
                )
            elif 0 < exception_count <= _MAX_TYPO_COUNT and p_value < _SIGNIFICANCE_LEVEL**2:
                uncertain_dependencies[name] = (
                    f"{parent}, except in {exception_count} row(s). If it is a property, correct them"
                )
    for name, dependency in uncertain_dependencies.items():
        if errors and name not in dependents:
            errors.messages.append(
                f"The column {name!r} has one value for each {dependency}; if you set it, declare it under `variables`."
            )
    return dependents


def is_smiles_column(name: str) -> bool:
    return "smiles" in name.casefold()


def _test_dependence(arguments: pd.Series, values: pd.Series) -> tuple[int, int, float]:
    """Return how many rows repeat an argument, how many lack its usual value, and the p-value of so few exceptions."""
    is_known = (arguments.to_numpy() >= 0) & (values.to_numpy() >= 0)
    x, y = arguments.to_numpy()[is_known], values.to_numpy()[is_known]
    _, first_rows, pair_counts = np.unique(x * (y.max(initial=0) + 1) + y, return_index=True, return_counts=True)
    mode_counts = np.zeros(x.max(initial=0) + 1, int)
    np.maximum.at(mode_counts, x[first_rows], pair_counts)
    repeat_count, exception_count = len(x) - int(np.count_nonzero(mode_counts)), len(x) - int(mode_counts.sum())
    collision_probability = ((np.bincount(y) / len(y)) ** 2).sum()
    return repeat_count, exception_count, float(bdtr(exception_count, repeat_count, 1 - collision_probability))


def _tabulate_function(arguments: pd.Series, values: pd.Series) -> Ints | None:
    """Return the code of `values` for each code of `arguments`, or None if one has two. The code -1 is a blank."""
    x, y = arguments.to_numpy(), values.to_numpy()
    if ((x < 0) & (y >= 0)).any():
        return None
    function = np.full(x.max() + 1, -1)
    function[x[y >= 0]] = y[y >= 0]
    return function if (function[x[y >= 0]] == y[y >= 0]).all() else None
