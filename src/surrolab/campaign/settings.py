"""The settings of a campaign, and their compatibility with an existing journal."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real

from surrolab.core import Floats, InputError, get_signature
from surrolab.optimizers.history import Evaluation
from surrolab.optimizers.journal.state import FORMAT_VERSION, JournalState, to_json_value
from surrolab.optimizers.protocol import Method
from surrolab.optimizers.registry import check_keywords, find_method
from surrolab.problems.dominance import compute_violation
from surrolab.problems.fidelity import Fidelity
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.space import Space
from surrolab.problems.spec import serialize_space


@dataclass(frozen=True, kw_only=True)
class CampaignSettings:
    """The settings that all entry points share. `method=None` selects the default for the number of objectives."""

    space: Space
    output_spec: OutputSpec
    budget: int | None = None
    seed: int = 0
    method: str | Method | None = None
    options: Mapping[str, object] = field(default_factory=dict)
    initial_designs: Sequence[Floats] = ()  # evaluated before any proposal
    warm_start: Sequence[Evaluation] = ()  # external results, which cost no budget
    pending_designs: Sequence[Floats] = ()  # of external experiments that have no result yet
    related: Sequence[Sequence[Evaluation]] = ()  # the results of each related campaign, for transfer learning
    noisy: bool | None = None  # None leaves it to the method
    max_consecutive_failures: int = 10
    fidelity: Fidelity | None = None  # with it, `budget` counts cost
    target: float | None = None
    time_limit: float | None = None  # seconds
    simulator: Mapping[str, object] | None = None  # the fingerprint of an external command

    def __post_init__(self) -> None:
        if self.fidelity and self.method not in (None, "kriging_fidelity"):
            raise InputError(f"fidelity: expected the default method, got {self.method_name!r}.")
        if self.fidelity and not (isinstance(self.budget, Real) and self.budget >= self.fidelity.costs[-1]):
            raise InputError(
                f"budget: expected at least the target's cost, {self.fidelity.costs[-1]}, got {self.budget!r}."
            )
        if self.budget is not None and not self.fidelity:
            check_count("budget", self.budget, minimum=1)
        check_count("patience", self.max_consecutive_failures, minimum=1)
        check_count("seed", self.seed, minimum=0)
        if not callable(self.algorithm):
            raise InputError(f"method: expected a name, or a class or function of (task, rng), got {self.method!r}.")
        for name, value in ("target", self.target), ("time_limit", self.time_limit):
            if not (value is None or isinstance(value, Real)):
                raise InputError(f"{name}: expected a number, got {value!r}.")
        if common_names := set(self.space.names) & set(self.output_spec.names):
            raise InputError(f"{min(common_names)!r} names both a variable and an output. Rename the variable.")
        if self.target is not None and len(self.output_spec.objectives) > 1:
            raise InputError(f"target: expected a single objective, got {', '.join(self.output_spec.objectives)}.")
        for index, x in enumerate(self.initial_designs):
            self.space.check_design(x, f"Initial design {index + 1}")
        check_keywords(self.algorithm, self.method_options, f"option of the method {self.method_name!r}:", after=2)

    @property
    def method_name(self) -> str:
        if self.method is None and self.fidelity:
            return "kriging_fidelity"
        if self.method is None:
            return "kriging" if len(self.output_spec.objectives) == 1 else "kriging_pareto"
        return self.method if isinstance(self.method, str) else getattr(self.method, "__name__", "custom")

    @property
    def algorithm(self) -> Method:
        return find_method(self.method_name) if isinstance(self.method, str | None) else self.method

    @property
    def method_options(self) -> dict[str, object]:
        """`options` with `noisy`, which is omitted if it is False and the method has no such parameter."""
        has_flag = self.noisy or (self.noisy is False and "noisy" in get_signature(self.algorithm).parameters)
        return {**self.options, **({"noisy": self.noisy} if has_flag else {})}

    def compute_cost(self, designs: Iterable[Floats]) -> float:
        """Return the budget that evaluating `designs` uses."""
        return math.fsum(self.fidelity.get_cost(x) if self.fidelity else 1 for x in designs)

    def meets_target(self, evaluation: Evaluation) -> bool:
        """Return whether `evaluation` is feasible and at least as good as `target`."""
        if self.target is None:
            return False
        (name,) = self.output_spec.objectives
        is_reached = evaluation.values[0] <= self.output_spec.encode_objective(name, self.target)
        is_reached &= self.fidelity is None or self.fidelity.is_target(evaluation.x)
        return bool(is_reached and compute_violation(evaluation.values, 1) == 0 and self.space.contains(evaluation.x))

    def write_to_journal(self, journal: JournalState, warm_start: Sequence[Evaluation]) -> None:
        """Record these settings if they are new, with the successful rows of `warm_start` that are in the space."""
        rows = [
            {"x": self.space.decode(row.x), "y": row.outputs, "stds": row.stds, "censoring": row.censoring}
            for row in warm_start
            if row.outputs and self.space.contains(row.x)
        ]
        settings = {
            **serialize_space(self.space),
            "objectives": dict(self.output_spec.objectives),
            "constraints": self.output_spec.constraints,
            "budget": self.budget,
            "seed": self.seed,
            "method": self.method_name,
            "options": self.method_options,
            "target": self.target,
            **({"fidelity": self.fidelity.to_spec(self.space)} if self.fidelity else {}),
            **({"simulator": self.simulator} if self.simulator else {}),
            **({"warm_start": rows} if rows else {}),
        }
        if (settings := json.loads(json.dumps(settings, default=to_json_value))) != journal.settings:
            journal.add_event("start", format=FORMAT_VERSION, settings=settings)

    def check_journal(self, journal: JournalState) -> None:
        """Raise `InputError` if `journal` has trials of another problem."""
        self.check_variables(journal)
        if journal.trials and not self.simulator:  # a command's new outputs are read from its directories
            _check_names("outputs", journal.output_spec.names, self.output_spec.names)

    def check_variables(self, journal: JournalState) -> None:
        """Raise `InputError` if `journal` has trials that this space cannot represent."""
        if journal.trials:
            _check_names("variables", _describe_variables(journal.space), _describe_variables(self.space))
        for trial in journal.trials.values():
            try:
                self.space.encode(trial.x)
            except InputError as error:
                raise InputError(f"A resumed run may add choices, but not remove one in use. {error}") from None


def check_count(name: str, value: object, *, minimum: int) -> None:
    if not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name}: expected an integer of at least {minimum}, got {value!r}.")


def _check_names(kind: str, journal_names: list[str], current_names: list[str]) -> None:
    if sorted(journal_names) != sorted(current_names):
        raise InputError(
            f"The journal has the {kind} {', '.join(journal_names)}, but this run has {', '.join(current_names)}. "
            "Use a separate journal for each problem."
        )


def _describe_variables(space: Space) -> list[str]:
    pairs = zip(space.names, space.categorical, strict=True)
    return [f"{name} (categorical)" if is_categorical else name for name, is_categorical in pairs]
