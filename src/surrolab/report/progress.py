"""The progress of an external command's run: a line for each result and, on a terminal, a progress bar."""

import contextlib
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from surrolab.optimizers.journal.state import Event, JournalState
from surrolab.report.analysis import format_values
from surrolab.report.status import format_best_value, format_counts, format_duration, strip_control_characters


class ProgressDisplay:
    """Prints a journal's events to standard error. A closed terminal or broken pipe does not stop the run."""

    def __init__(self) -> None:
        self._console = Console(stderr=True)
        self._console.on_broken_pipe = lambda: None  # type: ignore[method-assign]
        columns = (
            BarColumn(20),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = Progress(
            *columns, console=self._console, refresh_per_second=1, transient=True, disable=not self._console.is_terminal
        )
        self._task = self._bar.add_task("", total=None)
        self._best_value = ""

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            self._bar.stop()

    def print_message(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._console.print(
                strip_control_characters(text), markup=False, emoji=False, highlight=False, soft_wrap=True
            )

    def show_event(self, journal: JournalState, event: Event) -> None:
        cost, budget = journal.compute_cost("done", "failed"), journal.settings["budget"]
        match event["event"]:
            case "open" if journal.trials:
                self.print_message(f"Resuming: {format_counts(journal)}.")
            case "result":
                prefix = f"[{cost:g}/{budget}] #{event['id']} in {format_duration(event['seconds'])}"
                result = format_values(event["y"]) if event["y"] else f"FAILED: {event['error']}"
                self.print_message(f"{prefix}  {format_values(event['x'])}  ->  {result}")
            case "submit":
                self.print_message(f"#{event['id']}: submitted as job {event['job']}")
            case "fault" if event["wait"] is not None:
                self.print_message(f"#{event['id']}: transient failure, retry in {event['wait']:g} s: {event['error']}")
            case "exclude":
                self.print_message(f"Excluded {', '.join(f'#{i}' for i in event['ids'])}: {event['reason']}.")
        if not self._bar.disable and event["event"] in ("open", "ask", "result"):
            if event["event"] != "ask":
                self._best_value = strip_control_characters(format_best_value(journal))
            status = f"{len(journal.get_trials('pending'))} pending, {self._best_value}"
            self._bar.update(self._task, completed=cost, total=budget, description=status)
