"""Generational evolution control (Jin, Olhofer and Sendhoff 2002) on DEMO, the baseline of the GP-DEMO paper."""

import itertools
from collections.abc import Mapping

import numpy as np

from surrolab.core import InputError
from surrolab.optimizers.evolutionary.demo import Population, Predictor
from surrolab.optimizers.evolutionary.gp_demo import SurrogateList
from surrolab.optimizers.protocol import Steps
from surrolab.problems.problem import Task
from surrolab.surrogates.protocol import Regressor


def gec(
    task: Task,
    rng: np.random.Generator,
    *,
    population: int | None = None,
    candidates: int | None = None,
    batch: int = 1,
    surrogate: str | Regressor = "kriging",
    surrogate_options: Mapping[str, object] | None = None,
    window: int = 250,
    exact: int = 3,
    modelled: int = 7,
) -> Steps:
    """Alternate `exact` evaluated generations with `modelled` generations that treat predictions as exact.

    Each exact phase first evaluates the members that were only predicted. The other options are as in `gp_demo`.
    """
    if min(exact, modelled) < 1:
        raise InputError(f"Expected exact >= 1 and modelled >= 1 generations, got {exact=} and {modelled=}.")
    state = Population(task, rng, size=population, candidates=candidates, batch=batch)
    models = SurrogateList(state, surrogate, surrogate_options, window)
    yield from state.evaluate_initial_members()
    for phase in itertools.islice(itertools.cycle(range(exact + modelled)), 1, None):  # phase 0 was the start
        if state.is_finished:
            break
        if phase == 0:
            yield from state.evaluate_rows(state.members)
        if phase == exact:
            predict = models.fit_predictor()
        yield from state.run_generation(_discard_uncertainty(predict) if phase >= exact and predict else None)
    yield from state.evaluate_final_front()


def _discard_uncertainty(predict: Predictor) -> Predictor:
    return lambda x: (centers := predict(x)[0], np.zeros_like(centers))
