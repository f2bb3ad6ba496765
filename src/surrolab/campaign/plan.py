"""Read a table of experiments as the plan of `surrolab suggest` describes it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from surrolab.config.loading import read_config_file
from surrolab.config.models import SuggestPlan
from surrolab.core import InputError
from surrolab.data.table import Table
from surrolab.experiments.columns import PREDICTION_COLUMNS, check_table_size, resolve_column, select_input_columns
from surrolab.experiments.errors import ErrorCollector
from surrolab.experiments.inputs import normalize_spec
from surrolab.experiments.parsing import parse_experiments
from surrolab.experiments.steps import add_decimal_steps
from surrolab.experiments.table import ExperimentTable
from surrolab.formatting import normalize_column_name
from surrolab.problems.formula import parse_formula
from surrolab.problems.outputs import OutputSpec, parse_output_constraints
from surrolab.problems.variables import Limit


def read_plan(path: Path | None, fixed: Mapping[str, str]) -> SuggestPlan:
    """Return the plan in `path`, or an empty one, with the variables `fixed` and its relative paths resolved."""
    plan = read_config_file(path, SuggestPlan) if path else SuggestPlan.model_validate({})
    variables = {name: dict(normalize_spec(spec)) for name, spec in plan.variables.items()}
    for spec in variables.values():
        if path and isinstance(spec.get("descriptors"), str):
            spec["descriptors"] = str(path.parent / spec["descriptors"])
    names = {normalize_column_name(name): name for name in variables}
    for key, value in fixed.items():
        spec = variables.get(name := names.get(normalize_column_name(key), key), {})
        variables[name] = {"fixed": value} | {k: spec[k] for k in spec.keys() & {"active_if", "choices"}}
    return plan.model_copy(update={"variables": variables})


def apply_plan(
    table: Table, plan: SuggestPlan, *, candidates: Table | None = None, related: Sequence[Table] = ()
) -> ExperimentTable:
    """Parse `table` as `plan` describes it. A constraint on a formula becomes a linear constraint on the inputs."""
    if not plan.objectives:
        raise InputError(
            f"Name an objective with --maximize or --minimize. The columns are {', '.join(table.columns)}."
        )
    errors, formula_names = ErrorCollector(), {name.casefold(): name for name in plan.formulas}

    def resolve_output(name: str) -> str:
        return formula_names.get(name.casefold()) or resolve_column(table, name, errors)

    objectives = {resolve_output(name): objective for name, objective in plan.objectives.items()}
    constraints = [(resolve_output(name), op, rhs) for name, op, rhs in parse_output_constraints(plan.constraints)]
    output_spec = OutputSpec(objectives, [terms for terms in constraints if terms[0] not in plan.formulas])
    if not (outputs := [name for name in output_spec.names if name not in plan.formulas]):
        raise InputError("Every objective and constraint is a formula; expected at least one measured column.")
    inputs = [resolve_column(table, name, errors) for name in plan.inputs] or select_input_columns(
        table,
        outputs,
        errors,
        ignored=[*plan.ignore, *filter(table.has_column, plan.formulas)],
        declared=plan.variables,
        remedy="declare it under `variables` in a plan",
    )
    inputs, terms = list(filter(table.has_header, inputs)), {}
    for name in {template.format(output) for output in outputs for template in PREDICTION_COLUMNS} & set(inputs):
        errors.messages.append(f"{table.source}: {name!r} is the name of a prediction. Rename or --ignore the column.")
    for name, text in plan.formulas.items():
        with errors.collect():
            terms[name] = parse_formula(text, inputs)
    limits = [
        Limit(terms[name][0], **{"high" if op == "<=" else "low": rhs - terms[name][1]})  # type: ignore[arg-type]
        for name, op, rhs in constraints
        if name in terms
    ]
    experiments = parse_experiments(
        table,
        inputs,
        replace(output_spec, formulas=dict.fromkeys(plan.formulas, (np.empty(0), 0.0))),
        plan.variables,
        [*plan.limits, *limits],
        candidates=candidates,
        related=related,
        errors=errors,
    )
    space = experiments.space
    check_table_size(table, space.names)
    for column in {column for weights, _ in terms.values() for column in weights}:
        if column not in space.names or column in experiments.levels or space.index(column) in space.conditions:
            kind = "categorical" if column in experiments.levels else "conditional or dependent"
            raise InputError(f"formulas: expected numeric inputs, got the {kind} input {column!r}.")
    formulas = {
        name: (np.array([weights.get(column, 0.0) for column in space.names]), constant)
        for name, (weights, constant) in terms.items()
    }
    if candidates is None:
        specs = {table.find_column(name): normalize_spec(spec) for name, spec in plan.variables.items()}
        space = add_decimal_steps(space, experiments.designs, specs)
    return replace(experiments, space=space, output_spec=replace(output_spec, formulas=formulas))
