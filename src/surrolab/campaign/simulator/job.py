"""A campaign on an external command, which leaves no child process running however it ends."""

import contextlib
import re
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from surrolab.campaign.campaign import Campaign
from surrolab.campaign.runner import CampaignRunner
from surrolab.campaign.settings import CampaignSettings
from surrolab.campaign.simulator.backfill import backfill_outputs
from surrolab.campaign.simulator.command import Command
from surrolab.campaign.simulator.evaluator import CommandEvaluator
from surrolab.campaign.simulator.schedulers import check_scheduler
from surrolab.campaign.simulator.supervisor import STOP_SIGNALS
from surrolab.core import InputError
from surrolab.optimizers.journal.file import Journal
from surrolab.optimizers.journal.state import FATAL_FAILURE_REASON, Event, JournalState


class SignalInterrupt(KeyboardInterrupt):
    """SIGINT, SIGTERM or SIGHUP. Its argument is the signal number."""


class JobAbortedError(InputError):
    """Failures stopped the run. The message gives their cause and the next step."""


@dataclass(frozen=True)
class Job:
    """The settings of a campaign, the command that evaluates its designs, and the path of its journal."""

    settings: CampaignSettings
    command: Command
    journal_path: Path
    worker_count: int

    def __post_init__(self) -> None:
        self.command.check_runnable(self.settings.space.decode(self.settings.space.lower))
        if self.command.template and self.output_directory.resolve().is_relative_to(self.command.template):
            raise InputError(f"template: expected a directory that does not contain {self.output_directory}.")
        if self.command.slurm:
            check_scheduler(self.command.slurm, self.output_directory.absolute())

    @property
    def output_directory(self) -> Path:
        """The parent of the evaluations' working directories."""
        return get_output_directory(self.journal_path)

    def run_campaign(
        self,
        *,
        check: bool = False,
        keep_results: bool = False,
        exclude: Sequence[int] = (),
        on_event: Callable[[JournalState, Event], None],
        log: Callable[[str], None],
    ) -> CampaignRunner:
        """Run or resume the campaign. `check` makes a single evaluation, without retries.

        A changed simulator is rejected unless `keep_results` says that the earlier results still hold.
        """
        fingerprint = self.command.compute_fingerprint()
        with Journal(self.journal_path, on_event=on_event) as journal:
            if not journal.settings and any(self.output_directory.glob("[0-9]*")):
                raise InputError(f"{self.output_directory} is from a run whose journal is missing. Move or delete it.")
            if changes := _list_changes(journal, fingerprint, self.settings.output_spec.names):
                if not (keep_results or _has_aborted(journal)):
                    raise InputError(
                        f"The simulator differs from the one that gave the results in {self.journal_path}: {changes} "
                        "changed. Pass --keep-results if they still hold, or name a new `journal` in the job file."
                    )
                log(f"Keeping the earlier results, although {changes} changed.")
            self.settings.check_variables(journal)
            arguments = journal, self.settings.output_spec.names, self.command, self.output_directory
            backfill_outputs(*arguments, allow_missing=keep_results, log=log)
            campaign = Campaign.from_settings(replace(self.settings, simulator=fingerprint), journal)
            runner = CampaignRunner(campaign, exclude=exclude)
            on_event(journal, {"event": "open"})
            command = replace(self.command, retries=0) if check else self.command
            evaluator = CommandEvaluator(command, journal, self.output_directory, 1 if check else self.worker_count)
            evaluator.terminate_trials(exclude)
            with _handle_stop_signals(evaluator):
                try:
                    runner.run_campaign(evaluator, single_evaluation=check)
                except Exception as error:
                    if attempts := evaluator.get_running_attempts():
                        log(f"{error}\nWaiting for {len(attempts)} evaluation(s), which the next run will collect.")
                    while evaluator.get_running_attempts():
                        time.sleep(0.2)
                    raise
        if evaluator.outage or runner.fatal_failures:
            raise JobAbortedError(self._describe_abort(runner, evaluator.outage, check=check))
        return runner

    def _describe_abort(self, runner: CampaignRunner, outage: str | None, *, check: bool) -> str:
        retry_count = 0 if check else self.command.retries
        reason = (
            f"a transient failure persisted after {retry_count} retries: {outage}" if outage else runner.stop_reason
        )
        lines = [f"Stopped because {reason}"]
        error = outage or runner.fatal_failures[0].error or ""
        for argument in self.command.argv[1:]:
            if (
                argument in error
                and not Path(argument).is_absolute()
                and (self.command.job_directory / argument).is_file()
            ):
                lines += [f"The command runs in its own directory: for {argument}, write {{here}}/{argument}."]
        lines += ["These failures use no budget and are not training data. Fix the cause, and run the same command."]
        if not check and not re.search("could not be (started|submitted)", error):
            remedy = "narrow `retry.statuses` or `retry.messages`" if outage else "raise `patience`"
            lines += [f"If the designs themselves cause them, {remedy} in the job file."]
        return "\n".join(lines)


def get_output_directory(journal_path: Path) -> Path:
    return journal_path.with_name(f"{journal_path.stem}-evaluations")


def _list_changes(journal: JournalState, fingerprint: dict[str, object], output_names: Sequence[str]) -> str:
    """Return the parts of `fingerprint` that differ from the journal's, if it has results that depend on them."""
    if not journal.get_trials("done"):
        return ""
    recorded = journal.settings.get("simulator", fingerprint)
    ignored_keys = {f"outputs.{name}" for name in set(output_names) ^ set(journal.output_spec.names)}
    keys = [key for key in recorded | fingerprint if key not in ignored_keys]
    return ", ".join(key for key in keys if recorded.get(key) != fingerprint.get(key))


def _has_aborted(journal: JournalState) -> bool:
    """Return whether failures stopped the last run, after which the user was asked to fix the simulator."""
    events = [event for event in journal.events if event["event"] in ("ask", "exclude", "fault")]
    return events[-1].get("reason") == FATAL_FAILURE_REASON or "error" in events[-1]


@contextlib.contextmanager
def _handle_stop_signals(evaluator: CommandEvaluator) -> Iterator[None]:
    """Raise `SignalInterrupt` on the first signal. On exit, terminate the commands and ignore further signals."""
    received_signals: list[int] = []
    is_terminating = False

    def handle_signal(signal_number: int, _: object) -> None:
        received_signals.append(signal_number)
        if not is_terminating:
            signal.alarm(1)  # raises again if an import or a finalizer suppresses the exception
            raise SignalInterrupt(received_signals[0])

    is_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    handled_signals = {*STOP_SIGNALS, signal.SIGALRM} - ({signal.SIGHUP} if is_nohup else set())
    previous_handlers = {number: signal.signal(number, handle_signal) for number in handled_signals}
    try:
        yield
    finally:
        is_terminating = True
        if received_signals:
            signal.alarm(0)
        evaluator.terminate_attempts()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
