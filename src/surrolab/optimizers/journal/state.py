"""The events of a run, and the state that results from them. docs/journal.md describes each event."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.optimizers.history import Evaluation, History
from surrolab.problems.fidelity import Fidelity
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.space import Space
from surrolab.problems.spec import deserialize_space
from surrolab.problems.variables import Level

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
FATAL_FAILURE_REASON = "one of the failures that stopped the run"  # stored in journals
UNLIMITED_BUDGET = 10**9  # the `Task.budget` of a campaign that has no budget
type Event = dict[str, Any]


def to_json_value(value: object) -> object:
    """Return a JSON-serializable substitute for `value`."""
    return value.item() if isinstance(value, np.generic) else str(value)


def append_columns(user_columns: list[str], *columns: str) -> list[str]:
    """Return `user_columns` and then `columns`, which get a trailing underscore where the names collide."""
    return user_columns + [f"{name}_" if name in user_columns else name for name in columns]


@dataclass
class TrialRecord:
    """A design and its result. An output that was not measured is None."""

    id: int
    x: dict[str, Level]
    y: dict[str, float | None] | None = None
    error: str | None = None
    seconds: float | None = None
    transient_error: str | None = None  # the latest one
    exclusion_reason: str | None = None
    stds: dict[str, float] | None = None
    censoring: dict[str, float] | None = None
    job_id: str | None = None  # of the latest submission to a scheduler

    @property
    def state(self) -> str:
        if self.exclusion_reason is not None:
            return "excluded"
        return "done" if self.y is not None else "pending" if self.error is None else "failed"

    def to_evaluation(self, space: Space, output_spec: OutputSpec) -> Evaluation:
        arguments = space.encode(self.x), output_spec, self.y, self.stds, self.censoring
        return Evaluation.from_outputs(*arguments, error=self.error, seconds=self.seconds or 0.0)


class JournalState:
    """An in-memory journal. `trials` maps ids to records, with the finished ones in order of completion."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.settings: Event = {}
        self.trials: dict[int, TrialRecord] = {}

    def __enter__(self) -> Self:
        """Begin a block in which events may be added. A journal file takes its lock here."""
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def add_event(self, kind: str, **fields: object) -> None:
        self.apply_event({"event": kind, **fields})

    def apply_event(self, event: Event) -> None:
        match event["event"]:
            case "start":
                self.settings = event["settings"]
            case "ask":
                self.trials |= {design["id"]: TrialRecord(design["id"], design["x"]) for design in event["designs"]}
            case "result":
                trial = self.trials[event["id"]] = self.trials.pop(event["id"])
                trial.x, trial.y, trial.error, trial.seconds = event["x"], event["y"], event["error"], event["seconds"]
                trial.stds, trial.censoring = event.get("std"), event.get("censored")
            case "exclude":
                for trial_id in event["ids"]:
                    self.trials[trial_id].exclusion_reason = event["reason"]
            case "fault":
                self.trials[event["id"]].transient_error = event["error"]
            case "submit":
                self.trials[event["id"]].job_id = event["job"]
            case "backfill":
                for row in event["results"]:
                    trial = self.trials[row["id"]]
                    trial.y = (trial.y or {}) | row["y"]
            case kind if kind != "restart":
                raise KeyError(kind)
        self.events.append(event)

    def add_designs(self, designs: Iterable[Floats], space: Space, *, n: int | None) -> list[int]:
        """Record the designs that `ask(n)` returned, or external ones if `n` is None, and return their trial ids."""
        designs_by_id = dict(enumerate(designs, len(self.trials) + 1))
        if designs_by_id:
            self.add_event("ask", n=n, designs=[{"id": i, "x": space.decode(x)} for i, x in designs_by_id.items()])
        return list(designs_by_id)

    def exclude_trials(self, ids: Iterable[int], reason: str) -> None:
        ids = sorted(set(ids))
        if unknown_ids := [i for i in ids if i not in self.trials]:
            raise InputError(f"exclude: expected trial ids from 1 to {len(self.trials)}, got {unknown_ids[0]}.")
        if new_ids := [i for i in ids if self.trials[i].exclusion_reason is None]:
            self.add_event("exclude", ids=new_ids, reason=reason)

    def get_trials(self, *states: str) -> list[TrialRecord]:
        return [trial for trial in self.trials.values() if trial.state in states]

    @property
    def space(self) -> Space:
        return deserialize_space(self.settings["variables"], self.settings["limits"], self.settings.get("candidates"))

    @property
    def output_spec(self) -> OutputSpec:
        return OutputSpec(self.settings["objectives"], self.settings["constraints"])

    @property
    def fidelity(self) -> Fidelity | None:
        return Fidelity.from_spec(self.settings["fidelity"], self.space) if "fidelity" in self.settings else None

    def compute_cost(self, *states: str) -> float:
        """Return the budget that the trials in `states` use: their count, unless the run has fidelity levels."""
        trials = self.get_trials(*states)
        if not (fidelity := self.fidelity):
            return len(trials)
        name = self.settings["fidelity"]["variable"]
        return sum(fidelity.costs[fidelity.levels.index(trial.x[name])] for trial in trials)

    def get_results(self) -> list[TrialRecord]:
        """Return the rows of the warm start, which have the id 0, and then the finished trials."""
        return [TrialRecord(0, **row) for row in self.settings.get("warm_start", [])] + self.get_trials(
            "done", "failed"
        )

    def build_history(self) -> History:
        """Return the evaluations of `get_results`, under the latest settings."""
        space, output_spec = self.space, self.output_spec
        task = output_spec.create_task(space, self.settings["budget"] or UNLIMITED_BUDGET)
        history = History(replace(task, fidelity=self.fidelity))
        history.evaluations += [trial.to_evaluation(space, output_spec) for trial in self.get_results()]
        return history

    def table(self) -> pd.DataFrame:
        """Return one row for each trial, indexed by id: variables and outputs, then `state`, `error` and `seconds`."""
        trials = [self.trials[trial_id] for trial_id in sorted(self.trials)]
        return self.build_table(trials, self.output_spec.names, "state", "error", "seconds")

    def build_table(self, trials: list[TrialRecord], outputs: list[str], *attributes: str) -> pd.DataFrame:
        """Return the variables, `outputs` and `attributes` of `trials`, indexed by trial id."""
        import pandas as pd

        variables = list(self.settings["variables"])
        rows = [
            [trial.x.get(name, np.nan) for name in variables]
            + [trial.y and trial.y[name] for name in outputs]
            + [getattr(trial, name) for name in attributes]
            for trial in trials
        ]
        *columns, index_name = append_columns([*variables, *outputs], *attributes, "id")
        index = pd.Index([trial.id for trial in trials], dtype=int, name=index_name)
        table = pd.DataFrame(rows, index=index, columns=columns)
        for column, (name, spec) in enumerate(self.settings["variables"].items()):
            if None in spec.get("choices", ()):  # which type inference turns into NaN, the mark of an inactive variable
                table[name] = pd.Series([row[column] for row in rows], index, dtype=object)
        return table.astype(dict.fromkeys(outputs, float))
