"""Generate the commented study.yaml of the advice for a user's table."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from surrolab.config.bundle import BUNDLE
from surrolab.data.locate import data_path
from surrolab.data.table import read_table
from surrolab.experiments.columns import resolve_column, select_input_columns
from surrolab.experiments.errors import ErrorCollector
from surrolab.formatting import format_number
from surrolab.problems.variables import Categorical, Real, Variable
from surrolab.study.advice.table import MAX_TABLE_SHAPE, read_experiments

_GENERIC_SECTION_START = "  # limits:"  # from this line on, the example does not depend on its table


def build_study_config(
    directory: Path,
    source: str,
    target: str,
    direction: str,
    *,
    sheet: str | None,
    fixed: Mapping[str, str],
    ignored: Sequence[str],
) -> tuple[str, list[str]]:
    """Return the text of a study.yaml in `directory` for the table `source`, and notes on what was inferred.

    The text is the bundled example, with the columns that `surrolab suggest` would use and their ranges in comments.
    """
    path = data_path(source)
    table, errors = read_table(path, sheet=sheet, holding=[target], max_shape=MAX_TABLE_SHAPE), ErrorCollector()
    target, fixed = (
        resolve_column(table, target, errors),
        {resolve_column(table, k, errors): v for k, v in fixed.items()},
    )
    inputs = select_input_columns(
        table,
        [target],
        errors,
        ignored=ignored,
        declared=fixed,
        remedy="ignore it now and add it to `inputs` in study.yaml",
    )
    experiments = read_experiments(
        path, {"sheet": sheet, "target": target, "direction": direction, "inputs": inputs, "variables": fixed}, errors
    )
    if path == Path(source):  # not a bundled data set
        source = os.path.relpath(path.resolve(), directory.resolve())
    lines = [
        f"  table: {_quote_string(source)}",
        *([f"  sheet: {_quote_string(sheet)}"] if sheet else []),
        f"  target: {_quote_string(experiments.target)}",
        f"  direction: {direction}",
        "  inputs:  # the columns that you control; remove any output column",
        *(f"    - {_quote_string(name)}" for name in inputs),
        "  # Bounds default to the observed range. Set other bounds, or a single value to fix an input.",
        "  # A numeric input may also have `step`, `log: true`, `integer` and `or_zero: true`.",
        f"  {'' if fixed else '# '}variables:",
    ]
    for variable in experiments.space.variables:
        prefix = "  #   " if not fixed else "    " if variable.name in fixed else "    # "
        lines.append(f"{prefix}{_quote_string(variable.name)}: {_format_variable_spec(variable)}")
    example = (BUNDLE / "examples" / "advice" / "study.yaml").read_text(encoding="utf-8")
    head, tail = example[: example.index("  table:")], example[example.index(_GENERIC_SECTION_START) :]
    return head + "\n".join([*lines, tail]), [f"The inputs are {', '.join(inputs)}.", *experiments.notes]


def _format_variable_spec(variable: Variable) -> str:
    if isinstance(variable, Categorical):
        choices = [_quote_string(str(choice)) for choice in variable.choices]
        return choices[0] if len(choices) == 1 else f"{{choices: [{', '.join(choices)}]}}"
    assert isinstance(variable, Real)
    low, high = format_number(variable.low), format_number(variable.high)
    return low if low == high else f"{{low: {low}, high: {high}}}"


def _quote_string(text: str) -> str:
    """Return `text` as a single-line YAML scalar, quoted unless it is an identifier that YAML reads as a string."""
    is_plain = text.isidentifier() and text.lower() not in ("true", "false", "null", "yes", "no", "on", "off")
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())
