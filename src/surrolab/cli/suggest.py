"""`surrolab suggest`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surrolab.cli.options import parse_assignments


def suggest(
    table: Annotated[str, Argument(help="Past experiments, one per row: CSV or Excel.")],
    plan: Annotated[Path | None, Option(help="A YAML file of objectives, constraints, formulas and variables.")] = None,
    maximize: Annotated[list[str] | None, Option(metavar="COLUMN", help="An output to maximize.")] = None,
    minimize: Annotated[list[str] | None, Option(metavar="COLUMN", help="An output to minimize.")] = None,
    require: Annotated[list[str] | None, Option(metavar='"COLUMN >= NUMBER"', help="An output constraint.")] = None,
    fix: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="An input to fix at one value.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to exclude from the inputs.")] = None,
    candidates: Annotated[str | None, Option(metavar="FILE", help="A table of the only designs to suggest.")] = None,
    related: Annotated[list[str] | None, Option(metavar="FILE", help="Results of a related campaign.")] = None,
    batch: Annotated[int, Option(min=1, max=100, help="The number of experiments to suggest.")] = 5,
    seed: Annotated[int, Option(min=0, help="The random seed.")] = 0,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
    out: Annotated[Path | None, Option(help="A new .csv or .xlsx file for the suggestions.")] = None,
    ranking: Annotated[Path | None, Option(help="A new .csv or .xlsx file for all candidates' predictions.")] = None,
    report: Annotated[Path | None, Option(help="An .html file for the campaign's report.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Suggest the next batch of experiments, and say which conditions are best so far.

    A row without outputs is pending, and designs near a row with an output "failed" are avoided. Options that name a
    column may be repeated, and extend the plan. Examples:

    \b
      surrolab suggest concrete --maximize compressive_strength --fix age=28
      surrolab suggest reactions.xlsx --plan plan.yaml --out next.xlsx --report report.html
      surrolab suggest reactions.csv --maximize yield --candidates scope.csv --ranking ranked.csv
    """
    from threadpoolctl import threadpool_limits

    from surrolab.campaign.plan import read_plan
    from surrolab.campaign.suggest import suggest_experiments
    from surrolab.core import InputError
    from surrolab.report import suggestions as views

    if conflicts := set(maximize or []) & set(minimize or []):
        raise InputError(f"{min(conflicts)} cannot be both maximized and minimized.")
    if ranking and (not candidates or ranking == out):
        raise InputError("--ranking needs --candidates, and another file name than --out.")
    _check_output_path("--out", out, (".csv", ".xlsx"), may_exist=False)
    _check_output_path("--ranking", ranking, (".csv", ".xlsx"), may_exist=False)
    _check_output_path("--report", report, (".html",), may_exist=True)
    base_plan = read_plan(plan, parse_assignments(fix, "--fix"))
    directions = dict.fromkeys(maximize or [], "maximize") | dict.fromkeys(minimize or [], "minimize")
    overrides = {
        "objectives": {**base_plan.objectives, **directions},
        "constraints": base_plan.constraints + (require or []),
        "ignore": base_plan.ignore + (ignore or []),
        "sheet": sheet or base_plan.sheet,
    }
    with threadpool_limits(1):
        result = suggest_experiments(
            table,
            base_plan.model_copy(update=overrides),
            batch_size=batch,
            seed=seed,
            candidates=candidates,
            related=related or [],
        )
        rows = views.build_batch_table(result)
        ranked_rows = views.build_ranking_table(result, None if ranking or as_json else 10) if candidates else None
        if ranking and ranked_rows is not None:
            views.save_rows(result, ranked_rows, ranking, for_pasting=False)
        if out:
            views.save_rows(result, rows, out, for_pasting=True)
        if as_json:
            print(views.format_suggestions_json(result, rows, None if ranking else ranked_rows))
        else:
            print(views.format_suggestions(result, rows, ranked_rows, batch))
        if report:
            from surrolab.report.html import save_report

            save_report(result.analysis, report, title=Path(table).name)


def _check_output_path(option: str, path: Path | None, suffixes: tuple[str, ...], *, may_exist: bool) -> None:
    from surrolab.core import InputError

    if path and path.exists() and not may_exist:
        raise InputError(f"{option}: {path} exists and may contain results. Choose another file name.")
    if path and path.suffix.lower() not in suffixes:
        raise InputError(f"{option}: expected a file name that ends in {' or '.join(suffixes)}, got {path}.")
    if path and not path.parent.is_dir():
        raise InputError(f"{option}: there is no directory {path.parent}.")
