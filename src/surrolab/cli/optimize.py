"""`surrolab optimize`"""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

_RESUME_HINT = "Every finished evaluation is kept, and the same command resumes the run."


def optimize(
    job: Annotated[Path, typer.Argument(help="A YAML file like the one above.", metavar="JOB")],
    check: Annotated[bool, typer.Option("--check", help="Evaluate one design and stop. Its result is kept.")] = False,
    keep_results: Annotated[
        bool, typer.Option("--keep-results", help="Resume although the simulator changed.")
    ] = False,
    budget: Annotated[int | None, typer.Option(min=1, max=10000, help="Overrides the job file's budget.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, max=1000, help="Overrides the job file's workers.")] = None,
    exclude: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="Permanently exclude a wrong result. Repeatable.")
    ] = None,
) -> None:
    """Optimize an external command. However a run ends, the same command resumes it.

    \b
    Example: surrolab optimize job.yaml, where job.yaml is
        command: python {here}/simulate.py --width {width} --ribs {ribs}
        variables:
          width: [10, 80]
          ribs: {low: 2, high: 12, integer: true}
        objectives: {mass: minimize}
        constraints: [stress <= 200]
        budget: 60
        workers: 4
        timeout: 2 h

    The command runs in a new directory for each design, and writes result.json there: {"mass": 3.1, "stress": 180}.
    """
    from surrolab.campaign.job_file import read_job
    from surrolab.campaign.simulator.job import JobAbortedError, SignalInterrupt
    from surrolab.core import InputError
    from surrolab.report.progress import ProgressDisplay
    from surrolab.report.status import format_best_designs, strip_control_characters

    simulator_job = read_job(job, budget=budget, workers=workers)
    try:
        with ProgressDisplay() as display:
            runner = simulator_job.run_campaign(
                check=check,
                keep_results=keep_results,
                exclude=exclude or (),
                on_event=display.show_event,
                log=display.print_message,
            )
    except SignalInterrupt as interrupt:
        with contextlib.suppress(OSError):  # there is no terminal after SIGHUP
            typer.echo(f"Interrupted. {_RESUME_HINT}", err=True)
        raise typer.Exit(128 + interrupt.args[0]) from None
    except JobAbortedError as error:
        raise InputError(strip_control_characters(str(error))) from None
    except OSError as error:
        raise InputError(f"{error}. {_RESUME_HINT}") from None
    if check and runner.stop_reason is None:
        typer.echo(f"The command works. The result is in {simulator_job.journal_path}; omit --check to continue.")
    else:
        typer.echo(f"Stopped because {runner.stop_reason}.\n{format_best_designs(runner.journal)}")
        typer.echo(f"For failures and plots: surrolab status {simulator_job.journal_path}")
