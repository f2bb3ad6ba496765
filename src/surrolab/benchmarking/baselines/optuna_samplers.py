"""Optuna's samplers."""

from typing import Any

import numpy as np

from surrolab.core import InputError, get_signature, make_unknown_name_error
from surrolab.optimizers.registry import check_keywords
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space

try:
    import optuna
except ImportError:
    raise InputError("The method `optuna` needs the package: install surrolab with its extra `optuna`.") from None


def run_sampler(
    problem: Problem, budget: int, rng: np.random.Generator, *, sampler: str = "TPESampler", **options: Any
) -> None:
    """Run the class of `optuna.samplers` named `sampler`, which is built with `options` and a seed."""
    classes = {name: getattr(optuna.samplers, name) for name in optuna.samplers.__all__ if name.endswith("Sampler")}
    names = [name for name, sampler_class in classes.items() if "seed" in get_signature(sampler_class).parameters]
    if sampler not in names:
        raise make_unknown_name_error("sampler", sampler, names)
    check_keywords(classes[sampler], options, "option", after=0)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    instance = classes[sampler](seed=int(rng.integers(2**31)), **options)
    study, space = optuna.create_study(sampler=instance, directions=["minimize"] * problem.objectives), problem.space
    for _ in range(budget):
        trial = study.ask()
        values = problem(space.repair(np.array([_suggest_value(trial, space, j) for j in range(len(space))], float)))
        if np.isnan(values).any():
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            continue
        for index, value in enumerate(values[problem.objectives :]):
            trial.set_constraint(str(index), value)
        study.tell(trial, values[: problem.objectives].tolist())


def _suggest_value(trial: optuna.Trial, space: Space, index: int) -> float:
    name, low, high = space.names[index], space.lower[index], space.upper[index]
    if space.categorical[index]:
        return trial.suggest_categorical(name, range(int(high) + 1))
    if index in space.levels:
        return float(space.levels[index][trial.suggest_int(name, 0, len(space.levels[index]) - 1)])
    is_log = bool(space.log[index] and low > 0)
    return trial.suggest_float(name, low, high, log=is_log, step=None if is_log else space.step[index] or None)
