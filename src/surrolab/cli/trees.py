"""`surrolab trees`"""

import json
import re
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from surrolab.cli.options import parse_assignments

if TYPE_CHECKING:
    from surrolab.trees.prediction_limits import PredictionLimit

_REQUIREMENT_PATTERN = re.compile(
    r"(?P<model>.+?)(?::(?P<label>[^:/\\]+?))?\s*(?P<operator>>=|<=|==?)\s*(?P<value>[^<>=]+)"
)


def trees(
    source: Annotated[str, Argument(help="A LightGBM or XGBoost model file, or a table to fit boosted trees to.")],
    sense: Annotated[str | None, Option(metavar="max|min", help="Maximize or minimize the prediction.")] = None,
    cost: Annotated[
        str | None, Option(metavar="FORMULA", help="Find the cheapest input that reaches a prediction.")
    ] = None,
    row: Annotated[
        str | None, Option(metavar="NUMBER|TABLE", help="Find the least change to a row that reaches it.")
    ] = None,
    reach: Annotated[str | None, Option(metavar="[LOW]:[HIGH]", help="The prediction for --cost or --row.")] = None,
    target_class: Annotated[str | None, Option("--class", metavar="CLASS", help="A classifier's class.")] = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="The table's output column.")] = None,
    data: Annotated[str | None, Option(metavar="TABLE", help="The training data of a model file.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to exclude from the inputs.")] = None,
    bound: Annotated[list[str] | None, Option(metavar="NAME=LOW:HIGH[:STEP]", help="An input's bounds.")] = None,
    fix: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="An input to fix at one value.")] = None,
    integer: Annotated[list[str] | None, Option(metavar="NAME", help="An integer input.")] = None,
    limit: Annotated[list[str] | None, Option(metavar="FORMULA", help="A linear constraint on the inputs.")] = None,
    require: Annotated[
        list[str] | None, Option(metavar="'MODEL >= VALUE'", help="A threshold on another model file or column.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="NAME", help="An input of --row that must not change.")] = None,
    increase: Annotated[
        list[str] | None, Option(metavar="NAME", help="An input of --row that may only increase.")
    ] = None,
    decrease: Annotated[
        list[str] | None, Option(metavar="NAME", help="An input of --row that may only decrease.")
    ] = None,
    distance: Annotated[float, Option(help="The radius around each row, as a fraction of each input's range.")] = 0.1,
    solutions: Annotated[int, Option(min=1, help="The number of different solutions.")] = 1,
    min_distance: Annotated[float, Option(help="How far they differ in some input, as a fraction of its range.")] = 0.1,
    solver: Annotated[str, Option(help="auto, branch_cut, cvxpy, or a cvxpy solver such as SCIP.")] = "auto",
    time_limit: Annotated[float, Option(metavar="SECONDS", help="The time limit for each of the two optima.")] = 60,
    threads: Annotated[int, Option(min=1, help="The solver's thread count.")] = 1,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Find the provably optimal input of a tree ensemble, both near its training data and unrestricted.

    Ask with one of --sense, --cost and --row. Options that name an input or a column may be repeated. Examples:

    \b
      surrolab trees model.txt --sense min --data train.csv --bound dose=0:5:0.5 --require "toxicity.txt <= 2"
      surrolab trees concrete --sense max --target compressive_strength --fix age=28 --limit "water >= 0.4 * cement"
      surrolab trees concrete --target compressive_strength --fix age=28 --cost "cement + 0.4 * fly_ash" --reach 50:
      surrolab trees loans.json --data loans.csv --row 17 --class 1 --keep age --increase income
    """
    from surrolab.report.optimum import format_optima, serialize_optima
    from surrolab.trees.command_space import SpaceOptions
    from surrolab.trees.optima import Question, find_optima, load_model

    question = Question(
        sense=sense,
        target_class=target_class,
        reach=None if reach is None else _parse_range(reach),
        cost=cost,
        row=row,
        directions={"fixed": keep or [], "increasing": increase or [], "decreasing": decrease or []},
        requirements=list(map(_parse_requirement, require or [])),
        distance=distance,
    )
    options = SpaceOptions(
        bounds={name: _parse_bounds(text) for name, text in parse_assignments(bound, "--bound").items()},
        fixed=parse_assignments(fix, "--fix"),
        integers=integer or [],
        limits=limit or [],
    )
    optima = find_optima(
        load_model(source, question, options, target=target, data=data, sheet=sheet, ignored=ignore or []),
        question,
        options,
        solver=solver,
        time_limit=time_limit,
        threads=threads,
        solution_count=solutions,
        min_distance=min_distance,
    )
    print(json.dumps(serialize_optima(optima), indent=1, ensure_ascii=False) if as_json else format_optima(optima))
    if optima.unrestricted.x is None:
        raise SystemExit(1)


def _parse_bounds(text: str) -> list[float]:
    try:
        low, high, *step = map(float, text.split(":", 2))
    except ValueError:
        raise BadParameter(f"expected LOW:HIGH or LOW:HIGH:STEP, got {text!r}.", param_hint="--bound") from None
    return [low, high, *step]


def _parse_range(text: str) -> tuple[float | None, float | None]:
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise BadParameter(f"expected LOW:, :HIGH or LOW:HIGH, got {text!r}.", param_hint="--reach") from None
    return low, high


def _parse_requirement(text: str) -> PredictionLimit:
    """Parse `MODEL >= VALUE`, `MODEL <= VALUE`, `MODEL:CLASS >= PROBABILITY` or `MODEL = CLASS`."""
    from surrolab.trees.prediction_limits import PredictionLimit

    match = _REQUIREMENT_PATTERN.fullmatch(text.strip())
    try:
        if match and match["operator"].startswith("=") and not match["label"]:
            return PredictionLimit(match["model"], target_class=match["value"])
        if match and not match["operator"].startswith("=") and not set("<>") & set(match["model"]):
            value_range = (float(match["value"]), None) if match["operator"] == ">=" else (None, float(match["value"]))
            return PredictionLimit(match["model"], *value_range, target_class=match["label"])
    except ValueError:
        pass
    expected = "`MODEL >= VALUE`, `MODEL <= VALUE`, `MODEL = CLASS` or `MODEL:CLASS >= PROBABILITY`"
    raise BadParameter(f"expected {expected}, got {text!r}.", param_hint="--require")
