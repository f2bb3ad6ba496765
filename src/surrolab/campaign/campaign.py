"""One optimization run with an ask/tell interface, which every entry point uses."""

from __future__ import annotations  # so that `inspect.signature` needs no lazily imported name

import contextlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from surrolab.campaign.arguments import Bounds, parse_designs, parse_results, parse_space
from surrolab.campaign.replay import CachedResultAdapter, JournaledOptimizer
from surrolab.campaign.result import select_best_trials
from surrolab.campaign.settings import CampaignSettings, check_count
from surrolab.core import Floats, InputError, derive_seed
from surrolab.optimizers.history import Evaluation, History
from surrolab.optimizers.journal.file import Journal
from surrolab.optimizers.journal.state import FATAL_FAILURE_REASON, UNLIMITED_BUDGET, JournalState, append_columns
from surrolab.optimizers.protocol import Method, Optimizer, Receptive, Trial, as_optimizer, tell_evaluation
from surrolab.problems.outputs import Objective, OutputSpec, parse_output_constraints

if TYPE_CHECKING:
    import pandas as pd

    from surrolab.campaign.analysis import CampaignAnalysis

_MAX_ERROR_LENGTH = 2000  # characters
_LOCK_TIMEOUT = 60  # seconds to wait for a call in another process
_DESIGN_TOLERANCE = 1e-6  # in unit-cube coordinates; a design that passed through a file is rounded


class Campaign:
    """An optimization run in which the caller evaluates: `ask` for designs, and `tell` their results.

    Args:
        space: A `Space`, or a (low, high) pair for each of the variables x1, x2, ...
        objectives: Output names, each with "minimize", "maximize", {"target": value} or {"target": [low, high]}.
        constraints: Output constraints such as "impurity <= 0.5" or "6 <= pH <= 8".
        seed: The same seed and the same calls give the same proposals.
        journal: A file that records every design and result. A campaign on the same file, in any process, continues it.
        related: A table of results from a related campaign, or a list of such tables, for transfer learning.
        noisy: Whether repeated measurements of a design differ. By default the noise is estimated.
        method: The name of a built-in optimizer, or your own, which is created with `options`.
    """

    _analysis: tuple[int, CampaignAnalysis] | None = None  # with the event count for which it is current

    def __init__(
        self,
        space: Bounds,
        objectives: Mapping[str, Objective],
        *,
        constraints: Iterable[str] = (),
        seed: int = 0,
        journal: str | Path | None = None,
        related: pd.DataFrame | Iterable[pd.DataFrame] = (),
        noisy: bool | None = None,
        method: str | Method | None = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        space = parse_space(space, has_journal=journal is not None)
        output_spec = OutputSpec(objectives, parse_output_constraints(constraints))
        tables = [related] if hasattr(related, "columns") else related
        settings = CampaignSettings(
            space=space,
            output_spec=output_spec,
            related=[
                parse_results(
                    table, space, output_spec, "related", allow_other_choices=True, allow_missing_outputs=True
                )
                for table in tables
            ],
            seed=seed,
            method=method,
            options=options or {},
            noisy=noisy,
        )
        with JournalState() if journal is None else Journal(journal, lock_timeout=_LOCK_TIMEOUT) as state:
            self._attach_journal(settings, state)

    @classmethod
    def from_settings(cls, settings: CampaignSettings, journal: JournalState | None = None) -> Self:
        """Return a campaign for the library's entry points, which hold the lock on `journal` while they use it."""
        campaign = cls.__new__(cls)
        campaign._attach_journal(settings, journal or JournalState())
        return campaign

    def ask(self, n: int = 1) -> pd.DataFrame:
        """Return up to `n` new designs, indexed by trial id. They are pending until `tell` gives their results.

        There are fewer when a finite space is exhausted, or when the method needs the pending results first.
        """
        check_count("n", n, minimum=1)
        with self._lock_journal() as journal:
            return journal.build_table([journal.trials[trial.id] for trial in self.ask_trials(n)], [])

    def tell(self, results: pd.DataFrame | Mapping[str, Any] | list[Mapping[str, Any]]) -> None:
        """Record a table with a column for each variable and output, or one row as a dict, or a list of dicts.

        A row completes the pending trial with its id, or else with its design; any other row is a new trial. NaN marks
        an output that was not measured and, in all outputs, a failure, as does the text "failed". Repeating a row with
        its id has no effect. A cell such as "<0.05" is censored, and a column "NAME std" gives the known noise of NAME.
        """
        import pandas as pd

        space, output_spec = self.settings.space, self.settings.output_spec
        table = pd.DataFrame(results if isinstance(results, pd.DataFrame | list) else [results])
        evaluations = parse_results(table, space, output_spec, "results")
        id_column = append_columns([*space.names, *output_spec.names], "id")[-1]
        ids = table.index if table.index.name == id_column else table.get(id_column, [None] * len(table))
        with self._lock_journal() as journal:
            finished = {trial.id: trial for trial in journal.get_trials("done", "failed", "excluded")}
            for trial_id, evaluation in zip(ids, evaluations, strict=True):
                if not (trial_id in finished and self._is_same_evaluation(trial_id, evaluation)):
                    self.tell_trial(self._assign_trial(trial_id, evaluation.x), evaluation)

    @property
    def history(self) -> pd.DataFrame:
        """The finished trials in order of completion, indexed by id: the variables, the outputs and `error`."""
        with self._lock_journal() as journal:
            return journal.build_table(journal.get_trials("done", "failed"), self.settings.output_spec.names, "error")

    @property
    def pending(self) -> pd.DataFrame:
        """The designs that have no result yet, indexed by trial id."""
        with self._lock_journal() as journal:
            return journal.build_table(journal.get_trials("pending"), [])

    def get_best(self) -> pd.DataFrame:
        """Return the best feasible trial or, with several objectives, the Pareto front. Empty if none is feasible."""
        with self._lock_journal() as journal:
            trials, history = journal.get_trials("done", "failed"), History(self.task)
            history.evaluations += [t.to_evaluation(self.settings.space, self.settings.output_spec) for t in trials]
            rows, _, is_feasible = select_best_trials(history, journal.settings, is_external=True)
            return journal.build_table([trials[row] for row in rows if is_feasible], self.settings.output_spec.names)

    def predict(self, designs: Any) -> pd.DataFrame:
        """Return the columns NAME, "NAME low" and "NAME high" for each output: a prediction and its 95% interval.

        The interval is for a new measurement. An output with too few distinct results for a model gives NaN. With
        output constraints, `probability` is that of satisfying all of them.
        """
        if hasattr(designs, "columns"):
            return self.analyze().predict(self.settings.space.encode_table(designs)).set_axis(designs.index)
        return self.analyze().predict(parse_designs(designs, self.settings.space, "designs"))

    def analyze(self) -> CampaignAnalysis:
        """Return the best experiments, the predicted optimum, the inputs' importance and the value of another round."""
        from surrolab.campaign.analysis import analyze_journal

        with self._lock_journal() as journal:
            if self._analysis is None or self._analysis[0] != len(journal.events):
                arguments = self.settings.space, self.settings.output_spec, self.settings.related
                self._analysis = len(journal.events), analyze_journal(journal, *arguments)
            return self._analysis[1]

    def ask_trials(self, n: int) -> list[Trial]:
        """Return up to `n` new trials with encoded designs: `ask` for callers of `from_settings`."""
        return self._optimizer.ask(n)

    def tell_trial(self, trial_id: int, evaluation: Evaluation) -> None:
        """Record the result of a pending trial, and then pass it on: `tell` for callers of `from_settings`."""
        outputs = evaluation.outputs or dict(
            zip(self.settings.output_spec.names, evaluation.values.tolist(), strict=False)
        )
        self.journal.add_event(
            "result",
            id=trial_id,
            x=self.journal.trials[trial_id].x,
            y=None if evaluation.error else outputs,
            error=evaluation.error and evaluation.error[:_MAX_ERROR_LENGTH],
            seconds=round(evaluation.seconds, 3),
            **{
                key: dict(value)
                for key, value in (("std", evaluation.stds), ("censored", evaluation.censoring))
                if value
            },
        )
        record = self.journal.trials[trial_id]
        self._optimizer.tell(trial_id, record.to_evaluation(self.settings.space, self.settings.output_spec))

    def _attach_journal(self, settings: CampaignSettings, journal: JournalState) -> None:
        self.settings, self.journal = settings, journal
        settings.check_journal(journal)
        space = settings.space
        recorded_designs = {tuple(space.encode(trial.x)) for trial in journal.trials.values()}
        self.warm_start = [row for row in settings.warm_start if tuple(row.x) not in recorded_designs]
        budget = UNLIMITED_BUDGET if settings.budget is None else settings.budget
        warm_cost = settings.compute_cost(row.x for row in self.warm_start)
        budget += warm_cost if settings.fidelity else round(warm_cost)  # type: ignore[assignment]
        related = [
            (np.array([row.x for row in rows]), np.array([(row.measurement or row).values for row in rows]))
            for rows in settings.related
            if rows
        ]
        self.task = replace(
            settings.output_spec.create_task(space, budget), related=related, fidelity=settings.fidelity
        )
        self._optimizer = JournaledOptimizer(self._create_optimizer, journal, settings)
        settings.write_to_journal(journal, self.warm_start)

    def _create_optimizer(self) -> Receptive:
        settings = self.settings

        def create_with_seed(seed: int) -> Optimizer:
            return as_optimizer(settings.algorithm(self.task, np.random.default_rng(seed), **settings.method_options))

        if not isinstance(optimizer := create_with_seed(settings.seed), Receptive):
            if settings.warm_start or settings.related:
                raise InputError(
                    f"The method {settings.method_name!r} does not accept a warm start or related results."
                )
            return CachedResultAdapter(optimizer)
        # Fatal failures are not training data, so the same seed would propose their designs again.
        if count := sum(trial.exclusion_reason == FATAL_FAILURE_REASON for trial in self.journal.trials.values()):
            optimizer = cast(Receptive, create_with_seed(derive_seed(settings.seed, count)))
        for evaluation in self.warm_start:
            tell_evaluation(optimizer, optimizer.adopt(evaluation.x), evaluation)
        for x in settings.pending_designs:
            optimizer.adopt(x)
        return optimizer

    @contextlib.contextmanager
    def _lock_journal(self) -> Iterator[JournalState]:
        """Lock the journal for one call, and catch up with the events that another process has added."""
        event_count = len(self.journal.events)
        with self.journal:
            if len(self.journal.events) != event_count:
                self._attach_journal(self.settings, self.journal)
            yield self.journal

    def _assign_trial(self, trial_id: Any, x: Floats) -> int:
        """Return the id of the pending trial that a result at `x` completes, adding a trial if there is none."""
        pending = {trial.id: trial for trial in self.journal.get_trials("pending")}
        if trial_id in pending:
            if not self._is_same_design(trial_id, x):  # the experiment departed from the proposal
                self._optimizer.discard_state()
                self.journal.add_event("restart")
                pending[trial_id].x = self.settings.space.decode(x)
            return int(trial_id)
        return (
            next((i for i in pending if self._is_same_design(i, x)), 0) or self._optimizer.add_external_trials([x])[0]
        )

    def _is_same_design(self, trial_id: int, x: Floats) -> bool:
        space = self.settings.space
        recorded_x = space.encode(self.journal.trials[trial_id].x)
        if space.candidates is not None and not space.contains(x):  # a reading of the candidate
            return bool((np.abs(recorded_x - x) <= space.reading_tolerances).all())
        return bool(np.abs(space.to_unit(recorded_x) - space.to_unit(x)).max() <= _DESIGN_TOLERANCE)

    def _is_same_evaluation(self, trial_id: int, evaluation: Evaluation) -> bool:
        recorded_y, y = (
            np.array([outputs and outputs[name] for name in self.settings.output_spec.names], dtype=float)
            for outputs in (self.journal.trials[trial_id].y, evaluation.outputs)
        )
        return np.allclose(recorded_y, y, 1e-12, 0, equal_nan=True) and self._is_same_design(trial_id, evaluation.x)
