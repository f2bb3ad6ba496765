"""`surrolab compare`: rank algorithms from result files."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option


def compare(
    files: Annotated[
        list[Path],
        Argument(help="Tables, IOHprofiler or COCO logs, moocore set files, DSCTool JSON, or archives of them."),
    ],
    output: Annotated[
        Path | None, Option(help="Output directory for figures and tables. [default: comparison; none with --json]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
    indicator: Annotated[
        list[str] | None, Option(metavar="NAME[:max|:min]", help="An indicator or column to compare. Repeatable.")
    ] = None,
    maximize: Annotated[
        bool | None,
        Option("--maximize/--minimize", help="Objective sense. [default: inferred from the indicator name]"),
    ] = None,
    control: Annotated[str | None, Option(help="Test the others against this algorithm, not all pairs.")] = None,
    test: Annotated[str, Option(help="ks (Kolmogorov-Smirnov) or ad (Anderson-Darling).")] = "ks",
    alpha: Annotated[float, Option(help="Significance level of all tests.")] = 0.05,
    precision: Annotated[
        float | None, Option(help="Results within this difference tie. [default: 1e-8 on BBOB logs, otherwise 0]")
    ] = None,
    target: Annotated[
        list[float] | None, Option(help="A loss to reach, for ERT and ECDF. Repeatable. [default: 51 targets]")
    ] = None,
    epsilon: Annotated[float, Option(help="Practical DSC: tolerance within which values are equal.")] = 0.0,
    monte_carlo: Annotated[int, Option(help="Practical DSC: number of random pairings of the runs.")] = 0,
    omnibus: Annotated[
        str, Option(help="Omnibus test: friedman, iman-davenport, aligned-ranks, quade, anova, wilcoxon or paired-t.")
    ] = "auto",
    posthoc: Annotated[str, Option(help="Post-hoc procedure: holm, hochberg, shaffer or nemenyi.")] = "auto",
    scheme: Annotated[
        str | None,
        Option(help="Ranking scheme to report: an indicator, average, hierarchical, data-driven or moDSC."),
    ] = None,
    convention: Annotated[str, Option(help="standard, or dsctool to reproduce that service.")] = "standard",
    where: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Keep only matching rows. Repeatable.")
    ] = None,
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Split the problems by this column. Repeatable.")
    ] = None,
    budget: Annotated[int | None, Option(min=1, help="Compare at this number of evaluations.")] = None,
    failed: Annotated[
        Literal["worst", "drop"] | None, Option(help="Rank runs without a result worst, or drop them.")
    ] = None,
    missing: Annotated[
        Literal["problems", "algorithms"] | None,
        Option(help="What to exclude if an algorithm has no runs on a problem."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="Assign a column to a role: algorithm, problem, run, value or objective."),
    ] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
) -> None:
    """Rank algorithms by Deep Statistical Comparison, from the results of their runs.

    \b
    Example, for a table with the columns algorithm, problem and value:
      surrolab compare runs.csv --control my_optimizer
    """
    from surrolab.report.comparison_text import format_comparison
    from surrolab.stats.formats.results import ReadOptions
    from surrolab.stats.schemes import RankingOptions, compare_files

    read_options = ReadOptions(
        indicators=dict(map(_parse_indicator, indicator or [])),
        maximize=maximize,
        columns=_parse_assignments("--column", column),
        where=_parse_assignments("--where", where),
        by=by or [],
        budget=budget,
        sheet=sheet,
        failed=failed,
        missing=missing,
    )
    ranking_options: RankingOptions = {"test": test, "epsilon": epsilon, "monte_carlo": monte_carlo}
    schemes = compare_files(
        files,
        read_options,
        scheme,
        ranking_options if precision is None else ranking_options | {"precision": precision},
        {"alpha": alpha, "convention": convention, "control": control, "omnibus": omnibus, "posthoc": posthoc},
        target or (),
    )
    if as_json:
        typer.echo(json.dumps(schemes.to_dict(), indent=1))
        for note in schemes.notes:
            typer.echo(f"Note: {note}", err=True)
    else:
        typer.echo(format_comparison(schemes))
    if output or not as_json:
        from surrolab.report.comparison_files import write_comparison

        output_directory = output or Path("comparison")
        descriptions = write_comparison(schemes, output_directory, input_paths=files)
        typer.echo(f"\nWrote to {output_directory}: {'; '.join(descriptions)}.", err=as_json)


def _parse_indicator(indicator: str) -> tuple[str, bool | None]:
    name, _, direction = indicator.rpartition(":")
    return (name, direction == "max") if direction in ("max", "min") and name else (indicator, None)


def _parse_assignments(option: str, texts: list[str] | None) -> dict[str, list[str]]:
    values_by_name: dict[str, list[str]] = {}
    for text in texts or []:
        name, separator, value = text.partition("=")
        if not separator:
            raise typer.BadParameter(f"expected NAME=VALUE, got {text!r}.", param_hint=option)
        values_by_name.setdefault(name.strip(), []).append(value.strip())
    return values_by_name
