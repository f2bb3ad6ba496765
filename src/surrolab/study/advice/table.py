"""Read and validate the advice's table of experiments, and pass it between jobs as JSON."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surrolab.core import InputError, make_unknown_name_error
from surrolab.data.table import read_table
from surrolab.experiments.columns import MAX_SHAPE, check_table_size, resolve_column
from surrolab.experiments.errors import ErrorCollector
from surrolab.experiments.outputs import parse_output
from surrolab.experiments.parsing import parse_experiments
from surrolab.experiments.table import ExperimentTable
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.spec import deserialize_space, serialize_space

MAX_TABLE_SHAPE = 10 * MAX_SHAPE[0], MAX_SHAPE[1]  # most rows may lack the target
_MIN_DESIGN_COUNT = 10


def read_experiments(path: Path, config: Mapping[str, Any], errors: ErrorCollector | None = None) -> ExperimentTable:
    """Read the rows of `path` that have a target value, as the `advice` section `config` describes them.

    A table that is too small or too large to model is rejected here, together with any earlier `errors`.
    """
    table = read_table(path, sheet=config.get("sheet"), holding=[config["target"]], max_shape=MAX_TABLE_SHAPE)
    errors, is_measured = errors or ErrorCollector(), np.ones(len(table), dtype=bool)
    target, *inputs = (resolve_column(table, name, errors) for name in (config["target"], *config["inputs"]))
    with errors.collect():
        is_measured = ~np.isnan(parse_output(table, table.find_column(target)).values)
    measured = replace(table, cells=table.cells[is_measured])
    check_table_size(measured, ())
    if len(measured) < _MIN_DESIGN_COUNT:  # nothing can be inferred from so few rows
        with errors.collect():
            _check_design_count(table.source, len(measured))
        errors.raise_if_any()
    experiments = parse_experiments(
        measured,
        list(filter(table.has_header, inputs)),
        OutputSpec({target: config["direction"]}),
        config.get("variables", {}),
        config.get("limits", []),
        errors=errors,
    )
    _check_design_count(table.source, len(np.unique(experiments.designs, axis=0)))
    check_table_size(measured, experiments.space.names)
    _check_space_is_observed(table.source, experiments)
    if experiments.censoring:
        is_censored = experiments.censoring[target] != 0
        measured.reject_cells(measured.cells[target], is_censored, "a number; only `suggest` models limits")
    if np.ptp(experiments.target_values) == 0:
        raise InputError(f"{table.source} cannot be modeled: the target {target!r} is constant.")
    if not experiments.is_free.any():
        raise InputError("Every input is fixed, so there is nothing to optimize.")
    return replace(experiments, skipped_row_numbers=table.cells.index[~is_measured].tolist())


def save_experiments(experiments: ExperimentTable, path: Path) -> None:
    """Write a result of `read_experiments` to `path` as JSON."""
    fields = {
        "space": serialize_space(experiments.space),
        "designs": experiments.designs.tolist(),
        "levels": experiments.levels,
        "target": experiments.target,
        "maximize": experiments.is_maximized,
        "values": experiments.target_values.tolist(),
        "lines": experiments.row_numbers,
        "unmeasured": experiments.skipped_row_numbers,
    }
    path.write_text(json.dumps(fields))


def load_experiments(path: Path) -> ExperimentTable:
    """Load a file that `save_experiments` wrote."""
    fields = json.loads(path.read_bytes())
    return ExperimentTable(
        space=deserialize_space(**fields["space"]),
        output_spec=OutputSpec({fields["target"]: "maximize" if fields["maximize"] else "minimize"}),
        designs=np.array(fields["designs"]),
        outputs={fields["target"]: np.array(fields["values"])},
        is_failed=np.zeros(len(fields["values"]), dtype=bool),
        row_numbers=fields["lines"],
        levels=fields["levels"],
        skipped_row_numbers=fields["unmeasured"],
    )


def _check_space_is_observed(source: str, experiments: ExperimentTable) -> None:
    """Reject an unobserved level, and bounds that do not overlap the observed range: a model has no data on either."""
    space, designs = experiments.space, experiments.designs
    for name, levels in experiments.levels.items():
        observed = {levels[int(code)] for code in designs[:, space.index(name)]}
        if unobserved := set(levels) - observed:
            raise make_unknown_name_error(f"choice for {name}:", min(unobserved), observed)
    low, high = designs.min(axis=0), designs.max(axis=0)
    if (is_disjoint := (space.lower > high) | (space.upper < low)).any():
        i = is_disjoint.argmax()
        raise InputError(
            f"{source} has {space.names[i]} only from {low[i]:g} to {high[i]:g}; "
            f"expected bounds that overlap this range, got [{space.lower[i]:g}, {space.upper[i]:g}]."
        )


def _check_design_count(source: str, design_count: int) -> None:
    if design_count < _MIN_DESIGN_COUNT:
        raise InputError(
            f"{source} cannot be modeled: expected results for {_MIN_DESIGN_COUNT} or more distinct designs, "
            f"got {design_count}. `surrolab suggest` proposes further experiments."
        )
