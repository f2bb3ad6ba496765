"""Running a campaign on an evaluator: resumption, stopping criteria and consecutive failures."""

import itertools
import math
import time
from collections import deque
from collections.abc import Iterable

from surrolab.campaign.campaign import Campaign
from surrolab.campaign.evaluators import Evaluator
from surrolab.campaign.loop import run_loop
from surrolab.optimizers.history import Evaluation, History
from surrolab.optimizers.journal.state import FATAL_FAILURE_REASON, UNLIMITED_BUDGET, TrialRecord
from surrolab.optimizers.protocol import Trial

_ABANDONED_ERROR = "given up by the user"  # stored in journals


class CampaignRunner:
    """One invocation of `minimize` or `surrolab optimize`.

    After `run_campaign`, `stop_reason` says why it stopped, and `fatal_failures` holds any failures that stopped it.
    """

    def __init__(self, campaign: Campaign, *, exclude: Iterable[int] = ()) -> None:
        self.campaign, self.settings, self.journal = campaign, campaign.settings, campaign.journal
        self.fatal_failures: list[TrialRecord] = []
        self.stop_reason: str | None = None
        time_limit = self.settings.time_limit
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._queue: deque[Trial] = deque()  # pending trials, which precede new proposals
        self._exclude_trials(set(exclude))
        if finished := self.journal.get_trials("done", "failed"):  # a crash may have interrupted `_abort_run`
            failures = self._find_consecutive_failures(finished[-1].id)
            self.journal.exclude_trials([trial.id for trial in failures], FATAL_FAILURE_REASON)
        self.history = History(campaign.task)
        self.history.evaluations += campaign.warm_start
        for trial in self.journal.get_trials("done", "failed"):
            self.history.evaluations.append(trial.to_evaluation(self.settings.space, self.settings.output_spec))

    def run_campaign(self, evaluator: Evaluator, *, single_evaluation: bool = False) -> None:
        """Evaluate until a stopping criterion holds or, with `single_evaluation`, until there is one more result."""
        self._resume_pending_trials(evaluator)
        evaluations, initial_count, budget = self.history.evaluations, len(self.history), self.history.task.budget
        self._check_target(evaluations)

        def should_stop() -> bool:
            if self.stop_reason is None and time.monotonic() >= self._deadline:
                self.stop_reason = "the time limit is reached"
            return self.stop_reason is not None or (single_evaluation and len(evaluations) > initial_count)

        # A multi-fidelity method knows the costs, and stops proposing when the budget allows no more.
        remaining_budget = UNLIMITED_BUDGET if self.settings.fidelity else budget - initial_count - len(evaluator)
        run_loop(evaluator, remaining_budget, ask=self._ask_trials, tell=self.tell_result, should_stop=should_stop)
        failures = self.journal.get_trials("failed")
        if single_evaluation and len(evaluations) > initial_count:
            self._abort_run(failures[-1:] if evaluations[-1].error else [])
        elif self.stop_reason is None:
            next_cost = self.settings.fidelity.costs[-1] if self.settings.fidelity else 1
            is_exhausted = self.settings.compute_cost(row.x for row in evaluations) + next_cost > budget
            self.stop_reason = "the budget is spent" if is_exhausted else "the optimizer has no design left to try"
            if all(evaluation.error for evaluation in evaluations):
                self._abort_run(failures)

    def tell_result(self, trial: Trial, evaluation: Evaluation) -> None:
        self.campaign.tell_trial(trial.id, evaluation)
        self.history.evaluations.append(evaluation)
        if evaluation.error:
            record = self.journal.trials[trial.id]
            self._abort_run([record] if self.fatal_failures else self._find_consecutive_failures(trial.id))
        self._check_target([evaluation])

    def _ask_trials(self, n: int) -> list[Trial]:
        if not self._queue:
            self._queue.extend(self.campaign.ask_trials(n))
        return [self._queue.popleft() for _ in range(min(n, len(self._queue)))]

    def _check_target(self, evaluations: list[Evaluation]) -> None:
        if self.stop_reason is None and any(map(self.settings.meets_target, evaluations)):
            self.stop_reason = "the target is reached"

    def _exclude_trials(self, ids: set[int]) -> None:
        """Exclude finished trials. A pending one is marked as failed: its design may be what crashes the process."""
        trials = self.journal.get_trials("pending", "failed")
        abandoned = [trial for trial in trials if trial.error in (None, _ABANDONED_ERROR)]
        self.journal.exclude_trials(ids - {trial.id for trial in abandoned}, "by the user")
        for trial in abandoned:
            if trial.id in ids and trial.error is None:
                self.journal.add_event("result", id=trial.id, x=trial.x, y=None, error=_ABANDONED_ERROR, seconds=0.0)

    def _resume_pending_trials(self, evaluator: Evaluator) -> None:
        """Reattach the trials that `evaluator` left unfinished, and queue the other pending and initial designs."""
        space, journal = self.settings.space, self.journal
        recorded_designs = {tuple(space.encode(trial.x)) for trial in journal.get_trials("pending")}
        recorded_designs |= {tuple(evaluation.x) for evaluation in self.history.evaluations}
        journal.add_designs(
            [x for x in self.settings.initial_designs if tuple(x) not in recorded_designs], space, n=None
        )
        pending = [Trial(trial.id, space.encode(trial.x)) for trial in journal.get_trials("pending")]
        unstarted = [trial for trial in pending if not evaluator.reattach_trial(trial)]
        journal.exclude_trials(
            [trial.id for trial in unstarted if not space.contains(trial.x)], "outside the new bounds"
        )
        self._queue.extend(trial for trial in unstarted if space.contains(trial.x))

    def _find_consecutive_failures(self, trial_id: int) -> list[TrialRecord]:
        """Return the failures adjacent to `trial_id` if they are numerous enough to stop the run.

        Adjacency is by id: failures tend to finish first, and would be consecutive by chance with many workers.
        """
        trials = self.journal.trials

        def has_failed(trial_id: int) -> bool:
            return trial_id in trials and trials[trial_id].state == "failed"

        earlier, later = (itertools.takewhile(has_failed, itertools.count(trial_id, step)) for step in (-1, 1))
        failures = [trials[i] for i in sorted({*earlier, *later})]
        return failures if len(failures) >= self.settings.max_consecutive_failures else []

    def _abort_run(self, failures: list[TrialRecord]) -> None:
        """Exclude `failures` from the budget and the training data, and set the stop reason."""
        if failures:
            self.journal.exclude_trials([trial.id for trial in failures], FATAL_FAILURE_REASON)
            self.fatal_failures += failures
            count = len(self.fatal_failures)
            subject = "an evaluation" if count == 1 else f"{count} consecutive evaluations"
            self.stop_reason = f"{subject} failed, the first with: {self.fatal_failures[0].error}"
