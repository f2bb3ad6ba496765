"""The search space of `surrolab trees`, from its options and the training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.problems.formula import parse_limits
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Integer, Level, Limit, Real, Variable
from surrolab.trees.categories import normalize_label
from surrolab.trees.domain import find_min_amounts
from surrolab.trees.ensemble import Ensemble


@dataclass(frozen=True, kw_only=True)
class SpaceOptions:
    """Each of `bounds` is (low, high) or (low, high, step). The `fixed` values and the `limits` are text, as typed."""

    bounds: Mapping[str, Sequence[float]]
    fixed: Mapping[str, str]
    integers: Sequence[str]
    limits: Sequence[str]


def build_space(
    ensemble: Ensemble,
    rows: Floats | None,
    options: SpaceOptions,
    extra_limits: Sequence[Limit] = (),
    *,
    has_cost: bool = False,
) -> Space | None:
    """Return the space of the restricted inputs, or None if there are none. With complete `rows`, it has all inputs.

    An input that is constrained, or any if the question `has_cost`, is by default 0 or at least its smallest amount.
    """
    names, find_index = ensemble.names, ensemble.find_column
    bounds_by_index = {find_index(name): bounds for name, bounds in options.bounds.items()}
    fixed_by_index = {find_index(name): value for name, value in options.fixed.items()}
    integer_indices = set(map(find_index, options.integers))
    indices = {*bounds_by_index, *fixed_by_index, *integer_indices, *range(0 if rows is None else len(names))}
    limits = [*(part for text in options.limits for part in parse_limits(text, names)), *extra_limits]
    constrained_indices = {names.index(name) for limit in limits for name in limit.names}
    indices |= constrained_indices
    if conflicts := bounds_by_index.keys() & fixed_by_index.keys():
        raise InputError(f"{names[conflicts.pop()]} has both --bound and --fix; expected at most one.")
    variables: list[Variable] = []
    min_amounts = np.zeros(len(names)) if rows is None else find_min_amounts(ensemble, rows)
    for index in sorted(indices):
        observed, fixed_value = None if rows is None else rows[:, index], fixed_by_index.get(index)
        if index not in ensemble.categories:
            bounds, is_integer = bounds_by_index.get(index), index in integer_indices
            variable = _build_numeric_variable(names[index], observed, bounds, fixed_value, is_integer)
            is_penalized = has_cost or index in constrained_indices
            if is_penalized and min_amounts[index] and bounds is None and fixed_value is None and not is_integer:
                variable = replace(variable, low=float(min_amounts[index]), or_zero=True)
            variables.append(variable)
        elif index in bounds_by_index or index in integer_indices:
            raise InputError(f"{names[index]} is categorical, so it takes --fix or --limit, not --bound or --integer.")
        else:
            variables.append(Categorical(names[index], _list_choices(ensemble, index, observed, fixed_value)))
    return Space(variables, [*options.limits, *extra_limits]) if variables else None


def _list_choices(ensemble: Ensemble, index: int, observed: Floats | None, fixed_value: str | None) -> list[Level]:
    """Return the fixed level, or else the levels in the data, or else all that the model knows."""
    levels = ensemble.categories[index]
    codes = levels.codes if observed is None else np.unique(observed)
    label_by_code = dict(zip(levels.codes.tolist(), levels.labels, strict=True))
    return [
        label_by_code.get(code, int(code))
        for code in (codes if fixed_value is None else [levels.encode_label(fixed_value)])
    ]


def _build_numeric_variable(
    name: str, observed: Floats | None, bounds: Sequence[float] | None, fixed_value: str | None, is_integer: bool
) -> Real:
    if fixed_value is not None:
        if isinstance(number := normalize_label(fixed_value), str):
            raise InputError(f"{name}: expected a number, got {fixed_value!r}.")
        bounds = number, number
    if observed is not None:
        bounds = bounds or (float(observed.min()), float(observed.max()))
        is_integer |= bool((np.r_[observed, bounds] % 1 == 0).all())
    if bounds is None:
        raise InputError(f"{name} needs bounds, from --bound or --data, to be used in --integer or --limit.")
    low, high, *step = bounds
    if is_integer and (not step or step[0] % 1 == 0):
        if np.ceil(low) > high >= low:
            raise InputError(f"{name}: no integer lies between {low} and {high}.")
        return Integer(name, float(np.ceil(low)), float(np.floor(high)), step=int(step[0]) if step else 1)
    return Real(name, low, high, step=step[0] if step else None)
