"""`surrolab init`"""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from surrolab.cli.options import parse_assignments


def init(
    directory: Annotated[Path, Argument(help="The directory to write the study to.")],
    table: Annotated[str | None, Option(metavar="FILE", help="Past experiments, one per row: CSV or Excel.")] = None,
    maximize: Annotated[str | None, Option(metavar="COLUMN", help="The output column to maximize.")] = None,
    minimize: Annotated[str | None, Option(metavar="COLUMN", help="The output column to minimize.")] = None,
    fix: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="An input to fix at one value.")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to exclude from the inputs.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of a workbook.")] = None,
) -> None:
    """Write a commented study that is ready to run.

    It benchmarks your optimizer against others for a manuscript that you edit or, with --table, recommends an
    optimizer for your problem. Examples:

    \b
      surrolab init mystudy && cd mystudy && surrolab run
      surrolab init mixes --table concrete --maximize compressive_strength --fix age=28
    """
    from surrolab.core import InputError
    from surrolab.pipeline.scaffold import write_study

    config = None
    if table is not None:
        from surrolab.study.advice.config_template import build_study_config

        if (maximize is None) == (minimize is None):
            raise InputError("--table needs exactly one of --maximize and --minimize.")
        target, direction = maximize or minimize or "", "minimize" if maximize is None else "maximize"
        config, notes = build_study_config(
            directory,
            table,
            target,
            direction,
            sheet=sheet,
            fixed=parse_assignments(fix, "--fix"),
            ignored=ignore or [],
        )
        print(*notes, sep="\n")
    elif maximize or minimize or fix or ignore or sheet:
        raise InputError("--maximize, --minimize, --fix, --ignore and --sheet need --table.")
    file_names = write_study(directory, config)
    print(f"Wrote {', '.join(file_names)}. Next: cd {shlex.quote(str(directory))} && surrolab run")
