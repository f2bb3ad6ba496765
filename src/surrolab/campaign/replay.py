"""An optimizer whose proposals are recorded in a journal, and whose state is rebuilt from it."""

import contextlib
import functools
import itertools
import sys
from collections import defaultdict, deque
from collections.abc import Callable

import numpy as np
from threadpoolctl import ThreadpoolController

from surrolab.campaign.settings import CampaignSettings
from surrolab.core import Floats, InputError
from surrolab.optimizers.history import Evaluation
from surrolab.optimizers.journal.state import FATAL_FAILURE_REASON, JournalState
from surrolab.optimizers.protocol import Optimizer, Receptive, Trial, tell_evaluation


class JournaledOptimizer:
    """The optimizer that `create_optimizer` returns, with its trials recorded in `journal` under the journal's ids.

    It first receives the recorded calls, which restores the state that it had when interrupted. If it answers them
    differently (other bounds, another release), it is recreated and receives the designs as external trials.
    """

    def __init__(
        self, create_optimizer: Callable[[], Receptive], journal: JournalState, settings: CampaignSettings
    ) -> None:
        self._create_optimizer, self._journal, self._settings = create_optimizer, journal, settings
        with _limit_threads():  # created now, so that an unsupported task is rejected before any evaluation
            self._unused_optimizer: Receptive | None = create_optimizer()
        self._optimizer: Receptive | None = None  # replayed on demand: opening a finished run costs nothing
        self._pending: dict[int, Trial] = {}  # the optimizer's trials by journal id

    def ask(self, n: int) -> list[Trial]:
        optimizer, self._optimizer = self._optimizer, None  # after an exception, the next call replays the journal
        with _limit_threads():
            while optimizer is None:
                optimizer = self._replay_journal()
            trials = optimizer.ask(n)
        self._check_shared_variables(trials)
        ids = self._journal.add_designs([trial.x for trial in trials], self._settings.space, n=n)
        self._pending.update(zip(ids, trials, strict=True))
        self._optimizer = optimizer
        return [Trial(trial_id, self._pending[trial_id].x) for trial_id in ids]

    def add_external_trials(self, designs: list[Floats]) -> list[int]:
        """Record pending trials that the optimizer did not propose, and return their ids."""
        ids = self._journal.add_designs(designs, self._settings.space, n=None)
        if self._optimizer is not None:
            self._pending.update(zip(ids, map(self._optimizer.adopt, designs), strict=True))
        return ids

    def tell(self, trial_id: int, evaluation: Evaluation) -> None:
        if self._optimizer is not None:
            with _limit_threads():
                tell_evaluation(self._optimizer, self._pending.pop(trial_id), evaluation)

    def discard_state(self) -> None:
        """Make the next `ask` rebuild the optimizer from the journal."""
        self._optimizer = None

    def _check_shared_variables(self, trials: list[Trial]) -> None:
        space = self._settings.space
        for j in np.flatnonzero(space.shared):
            if len({trial.x[j] for trial in trials if space.is_active(trial.x)[j]}) > 1:
                raise InputError(
                    f"The method {self._settings.method_name!r} cannot keep the shared variable {space.names[j]} "
                    "constant within a batch. Use the default method, or batches of 1."
                )

    def _replay_journal(self) -> Receptive | None:
        """Return the optimizer after the recorded calls. If its proposals differ, record a restart and return None."""
        optimizer, events = self._unused_optimizer or self._create_optimizer(), self._journal.events
        space, self._unused_optimizer, self._pending = self._settings.space, None, {}
        restart_index = max(
            (i for i, event in enumerate(events) if event["event"] in ("exclude", "restart")), default=0
        )
        # Without its fatal failures, an optimizer that restarts from the same seed would propose them again forever.
        retained_reasons = {None, FATAL_FAILURE_REASON} if isinstance(optimizer, CachedResultAdapter) else {None}
        for index, event in enumerate(events):
            if event["event"] == "result" and event["id"] in self._pending:
                evaluation = self._journal.trials[event["id"]].to_evaluation(space, self._settings.output_spec)
                tell_evaluation(optimizer, self._pending.pop(event["id"]), evaluation)
            elif event["event"] == "ask":
                records = [self._journal.trials[design["id"]] for design in event["designs"]]
                records = [record for record in records if record.exclusion_reason in retained_reasons]
                if index < restart_index or event["n"] is None:
                    trials = [optimizer.adopt(space.encode(record.x)) for record in records]
                else:
                    trials = optimizer.ask(event["n"])
                    if [space.decode(trial.x) for trial in trials] != [record.x for record in records]:
                        self._journal.add_event("restart")
                        return None
                self._pending.update(zip([record.id for record in records], trials, strict=True))
        return optimizer


class CachedResultAdapter:
    """External trials for an optimizer that does not accept them, so that a restart evaluates no design twice.

    When the optimizer proposes the design of an external trial, it receives that trial's result instead.
    """

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer
        self._ids = itertools.count(-1, -1)
        self._ids_by_design: defaultdict[tuple[float, ...], deque[int]] = defaultdict(deque)
        self._results: dict[int, Floats] = {}
        self._waiting: dict[int, Trial] = {}  # the optimizer's trials, by the id of their pending external trial

    def adopt(self, x: Floats) -> Trial:
        trial = Trial(next(self._ids), x)
        self._ids_by_design[tuple(x)].append(trial.id)
        return trial

    def ask(self, n: int) -> list[Trial]:
        while trials := self._optimizer.ask(n):
            if new_trials := [trial for trial in trials if not self._match_external_trial(trial)]:
                return new_trials
        return []

    def tell(self, trial: Trial, values: Floats) -> None:
        values = np.where(np.isnan(values).any(), np.nan, values)  # such an optimizer takes no partial results
        if trial.id >= 0 or trial.id in self._waiting:
            self._optimizer.tell(self._waiting.pop(trial.id, trial), values)
        else:
            self._results[trial.id] = values

    def _match_external_trial(self, trial: Trial) -> bool:
        if not (external_ids := self._ids_by_design.get(tuple(trial.x))):
            return False
        if (external_id := external_ids.popleft()) in self._results:
            self._optimizer.tell(trial, self._results.pop(external_id))
        else:
            self._waiting[external_id] = trial
        return True


def _limit_threads() -> contextlib.AbstractContextManager[object]:
    """Limit BLAS to one thread: more are slower on small matrices, and change the rounding and thus the proposals."""
    limiter: contextlib.AbstractContextManager[object] = _find_thread_pools(len(sys.modules)).limit(limits=1)
    return limiter


@functools.lru_cache(maxsize=1)
def _find_thread_pools(module_count: int) -> ThreadpoolController:
    """Return the thread pools, cached by `module_count`: the search takes milliseconds, and only imports add pools."""
    return ThreadpoolController()
