"""Interpret a table of experiments, with optional tables of candidates and of related campaigns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from surrolab.core import Floats
from surrolab.data.table import Table
from surrolab.experiments.columns import resolve_column
from surrolab.experiments.descriptors import DependentColumn, find_dependent_columns
from surrolab.experiments.errors import ErrorCollector
from surrolab.experiments.inference import (
    expand_descriptors,
    infer_categorical_variable,
    infer_limits,
    infer_numeric_variable,
)
from surrolab.experiments.inputs import (
    Spec,
    encode_labels,
    is_numeric_input,
    normalize_spec,
    parse_input,
    reject_blanks,
    snap_readings,
)
from surrolab.experiments.outputs import parse_output
from surrolab.experiments.sums import infer_sum_constraints
from surrolab.experiments.table import ExperimentTable
from surrolab.formatting import format_number
from surrolab.problems.encoding import Encoding
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Integer, Limit, Real

_MAX_SNAPPED_LEVEL_COUNT = 20  # on a finer grid, a value between two steps is a setting and not a reading


def parse_experiments(
    table: Table,
    inputs: Sequence[str],
    output_spec: OutputSpec,
    variables: Mapping[str, Any],
    limits: Iterable[str | Limit] = (),
    *,
    candidates: Table | None = None,
    related: Sequence[Table] = (),
    errors: ErrorCollector | None = None,
) -> ExperimentTable:
    """Parse the columns `inputs` and the measured outputs of `output_spec`, both named as in the header of `table`.

    `variables` holds partial specs by input name, which are completed from `table` and `candidates`. One InputError
    reports all problems, including those already in `errors`.
    """
    errors, tables = errors or ErrorCollector(), [table, *([] if candidates is None else [candidates])]
    measured_names = [name for name in output_spec.names if name not in output_spec.formulas]
    specs = _resolve_specs(table, inputs, measured_names, variables, errors)
    outputs = {}
    for name in filter(table.has_header, measured_names):
        with errors.collect():
            outputs[name] = parse_output(table, name)
    frames, dependents = _parse_inputs(tables, related, specs, errors)
    encoding = _infer_encoding(table.source, frames[: len(tables)], specs, dependents, errors)
    levels, (designs, *other_designs) = _encode_designs(encoding, [*tables, *related], frames, specs)
    limits = [expand_descriptors(c, dependents, _list_choices(encoding)) if isinstance(c, str) else c for c in limits]
    is_measured = ~np.isnan([column.values for column in outputs.values()]).all(axis=0)
    if candidates is None:
        sum_limits = infer_limits(_select_summands(encoding, designs), limits, encoding.names)
        space = Space(encoding.variables, [*limits, *sum_limits])
    else:  # measured rows join the candidates, so that they can be the best design
        sum_limits, candidate_designs = [], other_designs.pop(0)
        space = Space(encoding.variables, limits, np.vstack([candidate_designs, designs[is_measured]]))
    experiments = ExperimentTable(
        space=space,
        output_spec=output_spec,
        designs=designs,
        outputs={name: column.values for name, column in outputs.items()},
        is_failed=np.any([column.is_failed for column in outputs.values()], axis=0),
        row_numbers=table.cells.index.tolist(),
        levels=levels,
        stds={name: column.stds for name, column in outputs.items() if not np.isnan(column.stds).all()},
        censoring={name: column.censoring for name, column in outputs.items() if column.censoring.any()},
        related=[(x, _parse_related_outputs(t, measured_names)) for x, t in zip(other_designs, related, strict=True)],
        dependents=dependents,
        candidates=None if candidates is None else candidate_designs,
    )
    return replace(experiments, notes=_describe_inference(table, experiments, specs, sum_limits))


def _resolve_specs(
    table: Table, inputs: Sequence[str], outputs: Sequence[str], variables: Mapping[str, Any], errors: ErrorCollector
) -> dict[str, Spec | None]:
    """Return the spec of each input, or None if `variables` has none."""
    specs = {resolve_column(table, name, errors): normalize_spec(spec) for name, spec in variables.items()}
    for name in set(inputs) & set(outputs):
        errors.messages.append(
            f"{name!r} cannot be both an input and an output. Constraints on inputs belong under `limits`."
        )
    for name in filter(table.has_header, specs.keys() - set(inputs)):
        errors.messages.append(f"{table.source}: {name!r} is not one of the inputs {', '.join(inputs)}.")
    if not inputs:
        errors.messages.append(f"{table.source}: expected at least one input column, got none.")
        errors.raise_if_any()
    return {name: specs.get(name) for name in inputs}


def _parse_inputs(
    tables: Sequence[Table], related: Sequence[Table], specs: Mapping[str, Spec | None], errors: ErrorCollector
) -> tuple[list[pd.DataFrame], dict[str, DependentColumn]]:
    """Return the independent inputs of each of `tables` and `related`, and the columns that depend on a category."""
    all_tables, failures = [*tables, *related], dict[str, list[str]]()
    columns: list[dict[str, pd.Series]] = [{} for _ in all_tables]
    flags = [name for name, spec in specs.items() if spec is None and tables[0].is_boolean(name)]
    groups = infer_sum_constraints({name: tables[0].numbers(name, missing=True) for name in flags})
    one_hot = {name for group in groups for name in group.names}  # any other boolean column is categorical
    for name, spec in specs.items():
        is_numeric, column_errors = name in one_hot or is_numeric_input(all_tables, name, spec or {}), ErrorCollector()
        for table, parsed in zip(all_tables, columns, strict=True):
            parsed[name] = pd.Series(np.nan, table.cells.index, dtype=float if is_numeric else "str")
            with column_errors.collect():
                parsed[name] = parse_input(table, name, spec or {}, is_numeric=is_numeric)
        failures[name] = column_errors.messages
    frames = [pd.DataFrame(parsed, copy=False) for parsed in columns]
    declared = [name for name, spec in specs.items() if spec is not None]
    # Candidates keep their columns consistent anyway, so a doubtful dependence is no error with them.
    dependents = find_dependent_columns(pd.concat(frames[: len(tables)]), declared, None if tables[1:] else errors)
    remedy = "Fill it in, --ignore the column, or declare when it applies with `active_if`."
    for name, spec in specs.items():
        errors.messages += [] if name in dependents and not frames[0][name].isna().all() else failures[name]
        if name not in dependents and not failures[name] and "active_if" not in (spec or {}):
            for table, frame in zip(all_tables, frames, strict=True):
                with errors.collect():
                    reject_blanks(table, name, frame[name].isna().to_numpy(), remedy)
    excluded = [name for name in specs if name in dependents or failures[name]]
    return [frame.drop(columns=excluded) for frame in frames], dependents


def _infer_encoding(
    source: str,
    frames: Sequence[pd.DataFrame],
    specs: Mapping[str, Spec | None],
    dependents: Mapping[str, DependentColumn],
    errors: ErrorCollector,
) -> Encoding:
    """Return a variable for each column of the table and the candidates `frames`, or raise all `errors`."""

    def build_encoding(columns: pd.DataFrame) -> Encoding:
        variables = []
        for name in columns:
            column, spec = columns[name], specs[name] or {}
            with errors.collect():
                variables.append(
                    infer_numeric_variable(source, name, spec, column)
                    if column.dtype.kind == "f"
                    else infer_categorical_variable(source, name, spec, column, dependents, is_pool=len(frames) > 1)
                )
        errors.raise_if_any()
        return Encoding(variables)

    encoding = build_encoding(pooled := pd.concat(frames))
    if not encoding.conditions:
        return encoding
    # A placeholder in an inactive cell, such as 0 or `none`, must not widen the variable.
    is_active = encoding.is_active(_encode_frames(encoding, [pooled])[1][0])
    return build_encoding(pooled.where(is_active | ~is_active.any(axis=0)))


def _encode_frames(encoding: Encoding, frames: Sequence[pd.DataFrame]) -> tuple[dict[str, Sequence[str]], list[Floats]]:
    """Return the levels of the categorical inputs, and the values (n, d) of each of `frames`, NaN where blank."""
    levels, arrays = dict[str, Sequence[str]](), [np.empty((len(frame), len(encoding))) for frame in frames]
    for index, variable in enumerate(encoding.variables):
        columns = [frame[variable.name] for frame in frames]
        if isinstance(variable, Categorical):
            levels[variable.name], columns = encode_labels(variable, columns)
        for array, column in zip(arrays, columns, strict=True):
            array[:, index] = column
    return levels, arrays


def _encode_designs(
    encoding: Encoding, tables: Sequence[Table], frames: Sequence[pd.DataFrame], specs: Mapping[str, Spec | None]
) -> tuple[dict[str, Sequence[str]], list[Floats]]:
    """Return the levels, and the canonical designs of each table: readings on their levels, inactive inputs reset."""
    levels, arrays = _encode_frames(encoding, frames)
    for index, (variable, count) in enumerate(zip(encoding.variables, encoding.count_levels(), strict=True)):
        if isinstance(variable, Real) and "step" in (specs[variable.name] or {}) and count <= _MAX_SNAPPED_LEVEL_COUNT:
            grid = Encoding([replace(variable, active_if=None)]).enumerate_grid()[:, 0]
            arrays[0][:, index] = snap_readings(arrays[0][:, index], grid)
    arrays = list(map(encoding.canonicalize, arrays))
    for table, x in zip(tables, arrays, strict=True):
        for index in encoding.conditions:
            remedy = f"It applies where `{encoding.variables[index].active_if}`."
            reject_blanks(table, encoding.names[index], np.isnan(x[:, index]), remedy)
    return levels, arrays


def _list_choices(encoding: Encoding) -> dict[str, list[str]]:
    return {v.name: list(map(format_number, v.choices)) for v in encoding.variables if isinstance(v, Categorical)}


def _select_summands(encoding: Encoding, designs: Floats) -> dict[str, Floats]:
    """Return the numeric inputs, with 0 where one is inactive."""
    columns = zip(encoding.names, np.where(encoding.is_active(designs), designs, 0).T, strict=True)
    return {name: column for name, column in columns if not encoding.categorical[encoding.index(name)]}


def _parse_related_outputs(table: Table, names: Sequence[str]) -> dict[str, Floats]:
    """Return the outputs `names` of a related campaign, which may lack all but one of them."""
    present = list(filter(table.has_header, names)) or names
    outputs = {name: parse_output(table, table.find_column(name)).values for name in present}
    return {name: outputs.get(name, np.full(len(table), np.nan)) for name in names}


def _describe_inference(
    table: Table, experiments: ExperimentTable, specs: Mapping[str, Spec | None], sum_limits: Sequence[Limit]
) -> list[str]:
    """Return a sentence on each inference that the printed search space does not show, with the way to override it."""
    space, notes = experiments.space, []
    for parent in dict.fromkeys(dependent.parent for dependent in experiments.dependents.values()):
        names = _join_names([name for name, column in experiments.dependents.items() if column.parent == parent])
        notes.append(f"{names}: determined by {parent}, as in every row, unless declared under `variables`.")
    notes += [f"`{limit}` is a constraint, as in every row, unless `limits` bounds that sum." for limit in sum_limits]
    integers = [v.name for v in space.variables if isinstance(v, Integer) and v.low < v.high]
    if experiments.candidates is None and (
        names := _join_names([n for n in integers if not {"integer", "step"} & set(specs[n] or ())])
    ):
        notes.append(f"{names}: integers, as in every row, unless the bounds are written like [1.0, 3.0].")
    if names := _join_names([n for n in (*space.names, *experiments.outputs) if table.is_percent(n)]):
        notes.append(f"{names}: in percent, so 50% is 50 in bounds and constraints.")
    first_input, last_output = table.columns.index(space.names[0]), max(map(table.columns.index, experiments.outputs))
    trailing = [name for name in table.columns[last_output:] if name in space.names and specs[name] is None]
    if first_input < last_output and (names := _join_names([n for n in trailing if n not in experiments.levels])):
        notes.append(f"{names}: taken as input, although placed after the results. --ignore what you do not set.")
    return notes


def _join_names(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)
