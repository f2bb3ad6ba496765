"""Complete the user's partial variable specs from the values in a table."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from surrolab.core import Floats, InputError
from surrolab.experiments.descriptors import DependentColumn, is_smiles_column
from surrolab.experiments.inputs import Spec, match_labels, normalize_label
from surrolab.experiments.sums import infer_sum_constraints
from surrolab.formatting import format_number
from surrolab.problems.descriptors import read_descriptors
from surrolab.problems.formula import parse_limits
from surrolab.problems.spec import deserialize_variable
from surrolab.problems.variables import Limit, Variable

_MAX_LEVEL_COUNT, _MAX_CANDIDATE_LEVEL_COUNT = 30, 10_000  # of an input whose choices are not declared


def infer_numeric_variable(source: str, name: str, spec: Spec, column: pd.Series) -> Variable:
    """Return the variable of `spec`, by default with the range of `column`.

    It is an integer if all its values are, unless a bound or the step is written with a decimal point.
    """
    values = column.dropna().to_numpy()
    if "levels" in spec:
        return deserialize_variable(name, spec)
    if "fixed" in spec:
        try:
            value = float(str(spec["fixed"]).removesuffix("%"))
            spec = {"low": value, "high": value, "active_if": spec.get("active_if")}
        except ValueError:
            raise InputError(f"{name}: expected a number, got {spec['fixed']!r}.") from None
    if spec.get("log") and (values <= 0).any():
        raise InputError(
            f"{source}, row {(column <= 0).idxmax()}, column {name!r}: "
            f"expected a positive number for `log: true`, got {values[values <= 0][0]:g}."
        )
    range_values = values[values > 0] if spec.get("or_zero") else values
    if not len(range_values) and not {"low", "high"} <= set(spec):
        raise InputError(f"{source} has no values to infer the bounds of {name} from. Set its `low` and `high`.")
    low, high = float(range_values.min(initial=np.inf)), float(range_values.max(initial=-np.inf))
    if "step" in spec and "low" not in spec:
        low = min(high, round(math.ceil(low / spec["step"] - 1e-9) * spec["step"], 12))
    numbers = [spec[key] for key in ("low", "high", "step") if key in spec]
    is_fixed = "low" in spec and spec["low"] == spec.get("high")
    is_integer = len(values) > 0 and not (np.r_[values, numbers] % 1).any()
    is_integer &= is_fixed or not any(isinstance(number, float) for number in numbers)
    return deserialize_variable(name, {"integer": is_integer, "low": low, "high": high, **spec})


def infer_categorical_variable(
    source: str, name: str, spec: Spec, column: pd.Series, dependents: Mapping[str, DependentColumn], *, is_pool: bool
) -> Variable:
    """Return the variable of `spec`, by default with the levels in `column`, which `is_pool` of candidates or not.

    The `dependents` of this input that have a number or a SMILES string for every choice become descriptors.
    """
    observed, options = sorted(column.dropna().unique()), dict(spec)
    if isinstance(options.get("descriptors"), str):
        options["descriptors"] = read_descriptors(options["descriptors"], options.get("choices", observed))
    if "fixed" in options:
        label, known = format_number(fixed := options.pop("fixed")), options.get("choices", observed)
        choice_by_level = {format_number(choice): choice for choice in known}
        level = match_labels([label], known)[label]
        options["choices"] = [choice_by_level.get(level, level)]
        if known and level not in choice_by_level:
            raise InputError(
                f"{name} is fixed at {fixed!r}, but its levels are {', '.join(list(choice_by_level)[:20])}. "
                f"For a new level, write `{name}: {{choices: [{fixed}]}}` under `variables` in a plan."
            )
    elif "choices" not in options:
        described = options.get("smiles") or options.get("descriptors")
        options["choices"] = list(described or _check_observed_levels(source, name, column, is_pool=is_pool))
    level_by_label = match_labels(observed, options["choices"])
    choice_by_level = {format_number(choice): choice for choice in options["choices"]}
    if is_smiles_column(name):
        options.setdefault("smiles", {choice: choice for choice in options["choices"]})
    for column_name, dependent in dependents.items():
        values = {level_by_label.get(label): value for label, value in dependent.values.items()}
        if dependent.parent == name and values.keys() >= choice_by_level.keys():
            _add_descriptor(options, column_name, {choice: values[level] for level, choice in choice_by_level.items()})
    return deserialize_variable(name, options)


def infer_limits(columns: Mapping[str, Floats], declared: Iterable[str | Limit], names: Sequence[str]) -> list[Limit]:
    """Return the constant sums of `columns`, except those that one of the `declared` constraints already bounds."""
    parsed = (
        part for limit in declared for part in (parse_limits(limit, names) if isinstance(limit, str) else [limit])
    )
    weights = [limit.weights for limit in parsed if isinstance(limit, Limit)]
    return [
        total
        for total in infer_sum_constraints(columns)
        if not any(all(row.get(name, 0) == row.get(total.names[0]) for name in total.names) for row in weights)
    ]


def expand_descriptors(
    limit: str, dependents: Mapping[str, DependentColumn], levels: Mapping[str, Sequence[str]]
) -> str:
    """Return `limit` with each numeric dependent column replaced by a sum over the levels of its parent."""
    for name, (parent, values) in dependents.items():
        pattern = rf"(?i)(?<![\w'\"]){re.escape(name)}(?![\w'\"])"
        if re.search(pattern, limit) and not isinstance(next(iter(values.values())), str):
            if missing := [level for level in levels[parent] if level not in values]:
                raise InputError(f"limits: `{limit}` needs the {name} of {missing[0]}, which no row gives.")
            terms = (f"{format_number(values[level])} * ({parent} == {level!r})" for level in levels[parent])
            limit = f"({' + '.join(terms)})".join(re.split(pattern, limit))
    return limit


def _add_descriptor(options: dict[str, Any], name: str, values: Mapping[Any, Any]) -> None:
    if not isinstance(next(iter(values.values())), str):
        rows = options.get("descriptors", {})
        options["descriptors"] = {choice: {name: value, **rows.get(choice, {})} for choice, value in values.items()}
    elif is_smiles_column(name):
        options.setdefault("smiles", values)


def _check_observed_levels(source: str, name: str, column: pd.Series, *, is_pool: bool) -> list[str]:
    """Return the sorted levels of `column`. Reject two spellings of a level, and a column of IDs."""
    levels, location = sorted(column.dropna().unique()), f"{source}, column {name!r}"
    if len(levels) > (_MAX_CANDIDATE_LEVEL_COUNT if is_pool else min(_MAX_LEVEL_COUNT, max(4, 0.8 * len(column)))):
        raise InputError(
            f"{location} has {len(levels):,} distinct values in {len(column):,} rows. --ignore it if it is not an "
            "input, or else list its `choices` under `variables` in a plan."
        )
    level_by_key = dict[str, str]()
    for level in () if is_smiles_column(name) else levels:
        if (duplicate := level_by_key.setdefault(normalize_label(level), level)) != level:
            raise InputError(
                f"{location}: {duplicate!r} and {level!r} look like one level. Use one spelling or, if they differ, "
                "list both as `choices` in a plan."
            )
    return levels
