"""Reading a new objective or constraint from the directories of the evaluations that are already in the journal."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from surrolab.campaign.simulator.attempt import get_attempt_directory, get_state_path, list_latest_attempts
from surrolab.campaign.simulator.command import Command
from surrolab.campaign.simulator.outputs import read_outputs
from surrolab.core import InputError
from surrolab.optimizers.journal.state import JournalState, TrialRecord


def backfill_outputs(
    journal: JournalState,
    output_names: Sequence[str],
    command: Command,
    root: Path,
    *,
    allow_missing: bool,
    log: Callable[[str], None],
) -> None:
    """Add the `output_names` that are new to the results in `journal`, as not measured where they cannot be read.

    Unless `allow_missing`, raise InputError for an output that no directory under `root` has: it may be misspelled.
    """
    trials = [trial for trial in journal.trials.values() if trial.y]
    if not trials or not (new_names := [name for name in output_names if name not in journal.output_spec.names]):
        return
    attempt_numbers, messages = list_latest_attempts(root), []
    results: defaultdict[int, dict[str, float | None]] = defaultdict(dict)

    def read_output(trial: TrialRecord, name: str) -> float:
        directory = get_attempt_directory(root, trial.id, attempt_numbers.get(trial.id, 1))
        if not get_state_path(directory, trial).exists():
            raise ValueError(f"{directory} is missing")
        return read_outputs(directory, [name], command.output_sources)[name]

    for name in new_names:
        errors = []
        for trial in trials:
            try:
                results[trial.id][name] = read_output(trial, name)
            except ValueError as error:
                results[trial.id][name] = (trial.y or {}).get(name)  # from a run in which it was an output
                errors += [f"#{trial.id}: {error}"] * (results[trial.id][name] is None)
        if len(errors) == len(trials) and not allow_missing:
            raise InputError(
                f"The journal has the outputs {', '.join(journal.output_spec.names)}, and no earlier evaluation gives "
                f"the new output {name!r} ({errors[0]}). Pass --keep-results to continue without its earlier values, "
                "or name a new `journal` in the job file."
            )
        message = f"Read the new output {name} from {len(trials) - len(errors)} of {len(trials)} earlier evaluations."
        messages.append(message + (f" It counts as not measured in the others, such as {errors[0]}" if errors else ""))
    journal.add_event("backfill", results=[{"id": trial_id, "y": y} for trial_id, y in results.items()])
    log("\n".join(messages))
