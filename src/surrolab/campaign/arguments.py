"""Conversion of the spaces, designs and results that users pass in Python."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.optimizers.history import Evaluation
from surrolab.problems.outputs import FAILED_WORDS, OutputSpec, split_censored_cell
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical

type Bounds = Space | Iterable[Sequence[float]]


def parse_space(bounds: Bounds, *, has_journal: bool) -> Space:
    """Return `bounds` as a `Space`. With a journal, every choice must be a JSON scalar."""
    space = bounds if isinstance(bounds, Space) else Space.box(bounds)
    for variable in space.variables:
        for choice in getattr(variable, "choices", ()):
            if has_journal and not (choice is None or np.isscalar(choice)):
                raise InputError(f"{variable.name}: a journal stores only numbers and text, got the choice {choice!r}.")
    return space


def list_named_designs(designs: Any, space: Space, parameter: str) -> list[dict[str, Any]]:
    """Return dicts by name from a table, or from one or several designs, each a sequence, a mapping or a Series."""

    def get_named_values(design: Any) -> Any:
        """Return a Series as a dict, unless it has a default index, which names nothing."""
        is_named_series = hasattr(design, "iloc") and list(design.index) != list(range(len(design)))
        return design.to_dict() if is_named_series else design

    designs = designs.to_dict("records") if hasattr(designs, "columns") else get_named_values(designs)
    try:
        table = np.array([designs] if isinstance(designs, Mapping) else list(map(get_named_values, designs)), object)
        if table.size and not isinstance(table.flat[0], Mapping):
            rows = table.reshape(-1, 1) if len(space) == 1 else np.atleast_2d(table)
            return [dict(zip(space.names, row, strict=True)) for row in rows]
        # A table stores the choice None as NaN.
        return [{name: None if value != value else value for name, value in row.items()} for row in table]
    except TypeError, ValueError, AttributeError:
        if len(space) == 1 and np.ndim(designs) == 0:
            return [{space.names[0]: designs}]
        raise InputError(f"{parameter}: expected designs with values for {', '.join(space.names)}.") from None


def parse_designs(designs: Any, space: Space, parameter: str) -> Floats:
    """Return the array (n, d) of the `designs` that `list_named_designs` accepts."""
    rows = enumerate(list_named_designs(designs, space, parameter))
    return np.array([_encode_design(row, space, f"{parameter}[{i}]") for i, row in rows]).reshape(-1, len(space))


def parse_results(
    results: Any,
    space: Space,
    output_spec: OutputSpec,
    parameter: str,
    *,
    allow_other_choices: bool = False,
    allow_missing_outputs: bool = False,
) -> list[Evaluation]:
    """Return the evaluations in a table, which may have columns "NAME std", or in a pair (designs, outputs).

    With `allow_other_choices`, a level that `space` does not offer is accepted, like a number outside its bounds.
    With `allow_missing_outputs`, a table needs only one of the outputs.
    """
    import pandas as pd

    names = output_spec.names
    expectation = f"{parameter}: expected a table, or (designs, outputs), with numbers for {', '.join(names)}."
    if isinstance(results, pd.DataFrame) and (missing := [name for name in names if name not in results]):
        if not allow_missing_outputs or missing == names:
            raise InputError(f"{expectation} Got no column for {', '.join(missing)}.")
        results = results.assign(**dict.fromkeys(missing, np.nan))
    try:
        designs, table = results if isinstance(results, tuple | list) else (results, results)
        if not (isinstance(table, pd.DataFrame) and (designs is table or set(names) <= set(table))):
            table = pd.DataFrame(np.array(table, dtype=object), columns=names)
        cells = {name: list(map(_split_output_cell, table[name].astype(object).fillna(np.nan))) for name in names}
        outputs = {name: np.array([value for value, _ in column], dtype=float) for name, column in cells.items()}
        stds = {name: table[f"{name} std"].astype(float).to_numpy() for name in names if f"{name} std" in table}
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{expectation} {type(error).__name__}: {error}") from None
    rows, evaluations = list_named_designs(designs, space, parameter), []
    if len(rows) != len(table):
        raise InputError(f"{expectation} Got {len(rows)} designs, and outputs of shape {table.shape}.")
    for name, column in stds.items():
        if (is_invalid := (column < 0) | np.isinf(column)).any():
            raise InputError(f"{parameter}: expected a finite `{name} std` of at least 0, got {column[is_invalid][0]}.")
    other_levels: dict[int, list[Any]] | None = {} if allow_other_choices else None
    for index, row in enumerate(rows):
        evaluation = Evaluation.from_outputs(
            _encode_design(row, space, f"{parameter}[{index}]", other_levels),
            output_spec,
            {name: column[index] if np.isfinite(column[index]) else None for name, column in outputs.items()},
            {name: column[index] for name, column in stds.items()},
            {name: column[index][1] for name, column in cells.items()},
        )
        evaluations.append(replace(evaluation, design={name: row.get(name) for name in space.names}))
    return evaluations


def _split_output_cell(cell: object) -> tuple[object, int]:
    return (np.nan, 0) if str(cell).strip().lower() in FAILED_WORDS else split_censored_cell(cell)


def _encode_design(
    design: dict[str, Any], space: Space, label: str, other_levels: dict[int, list[Any]] | None = None
) -> Floats:
    """Return `design` as an array. An unknown level is added to `other_levels`, and coded after the choices."""
    design, codes = dict(design), {}
    for index, variable in enumerate(space.variables):
        level = design.get(variable.name)
        if other_levels is not None and isinstance(variable, Categorical) and level not in (None, *variable.choices):
            levels = other_levels[index] = list(dict.fromkeys([*other_levels.get(index, variable.choices), level]))
            design[variable.name], codes[index] = variable.choices[0], levels.index(level)
    try:
        x = space.encode(design)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label}: expected values for {', '.join(space.names)}. {error}") from None
    for index in np.flatnonzero(~np.isfinite(x)).tolist():
        raise InputError(f"{label}: expected a finite {space.names[index]}, got {design[space.names[index]]}.")
    x[list(codes)] = list(codes.values())
    return x
