"""`surrolab status`"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

_MAX_MODEL_ROW_COUNT = 400  # a model's cost is cubic in its rows


def status(
    journal: Annotated[Path, typer.Argument(help="The journal of a run.", metavar="JOURNAL")],
    out: Annotated[
        Path | None, typer.Option(help="The directory for the written files.", show_default="JOURNAL-status")
    ] = None,
) -> None:
    """Show a running or finished job, and write an HTML report, its plots and a table of all its evaluations.

    Example: surrolab status job.jsonl
    """
    from surrolab.campaign.analysis import analyze_journal
    from surrolab.optimizers.journal.file import read_journal
    from surrolab.report.analysis import list_conclusions
    from surrolab.report.status import format_summary, save_status_files, strip_control_characters

    state = read_journal(journal)
    typer.echo(format_summary(state, journal))
    if state.get_results():
        analysis = analyze_journal(state, state.space, state.output_spec)
        analysis = replace(analysis, max_model_row_count=_MAX_MODEL_ROW_COUNT)
        typer.echo(strip_control_characters("\n" + "\n".join(list_conclusions(analysis))))
        out = out or journal.with_name(f"{journal.stem}-status")
        save_status_files(state, analysis, out, title=journal.name)
        typer.echo(f"\nIn {out}: report.html, progress.png, progress.pdf and evaluations.csv.")
