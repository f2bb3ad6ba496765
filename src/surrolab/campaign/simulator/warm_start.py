"""The table of earlier results that a job file names under `warm_start`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.data.table import Table, read_table
from surrolab.experiments.inputs import encode_labels, normalize_spec, parse_input, reject_blanks
from surrolab.experiments.outputs import parse_output
from surrolab.optimizers.history import Evaluation
from surrolab.optimizers.journal.state import append_columns
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical


def read_warm_start(
    path: Path, space: Space, variables: Mapping[str, Any], output_spec: OutputSpec
) -> list[Evaluation]:
    """Return the results and failures in the table `path`, whose cells are read as `suggest` reads them.

    Rows without outputs are skipped. A column `state`, as `status` writes it, marks failed and excluded rows.
    """
    try:
        table = read_table(path, holding=[*space.names, *output_spec.names])
        states = table.cells.get(append_columns([*space.names, *output_spec.names], "state")[-1])
        if states is not None:
            table = replace(table, cells=table.cells[states != "excluded"])
        columns = {name: parse_output(table, table.find_column(name)) for name in output_spec.names}
        designs = _parse_designs(table, space, variables)
    except InputError as error:
        raise InputError(f"warm_start: {error}") from None
    is_failed = np.any([column.is_failed for column in columns.values()], axis=0)
    is_failed |= False if states is None else (states[table.cells.index] == "failed").to_numpy(bool)
    is_measured = ~np.isnan([column.values for column in columns.values()]).all(axis=0)
    return [
        Evaluation.from_outputs(
            designs[row],
            output_spec,
            None if is_failed[row] else {name: column.values[row] for name, column in columns.items()},
            {name: column.stds[row] for name, column in columns.items()},
            {name: column.censoring[row] for name, column in columns.items()},
        )
        for row in np.flatnonzero(is_failed | is_measured)
    ]


def _parse_designs(table: Table, space: Space, variables: Mapping[str, Any]) -> Floats:
    """Return the designs (n, d). A level that `space` does not offer is coded after the choices."""
    columns = []
    for variable in space.variables:
        spec = normalize_spec(variables[variable.name])
        name = variable.name if "fixed" in spec else table.find_column(variable.name)
        column = parse_input(table, name, spec, is_numeric=not isinstance(variable, Categorical))
        columns.append(encode_labels(variable, [column])[1][0] if isinstance(variable, Categorical) else column)
    designs = space.canonicalize(np.column_stack(columns))
    for name, is_blank in zip(space.names, np.isnan(designs).T, strict=True):
        reject_blanks(table, name, is_blank, "Fill it in, or delete the row.")
    return designs
