"""The poster's Branin run, with the fitted mixture recorded at each step."""

import numpy as np
import pandas as pd

from surrolab.campaign.loop import run_serially
from surrolab.core import Floats, create_rng
from surrolab.optimizers.history import History
from surrolab.optimizers.mixture_search import MixtureSearch
from surrolab.problems.single import BRANIN_MINIMA, branin
from surrolab.surrogates.mixture import Blend

POSTER_RULES = ("dempster", "yager", "inagaki", "pcr5")
STAGES = (4, 29, 73)  # evaluation counts at which the poster plots the surrogate
_GRID_SIZE = 121


def trace_branin(seed: int) -> tuple[pd.DataFrame, dict[str, Floats]]:
    """Return each rule's weights and selection at every step, and the samples and surfaces under Dempster's rule.

    The runs use the random stream of the benchmark's first repetition.
    """
    problem = branin()
    traces = {rule: _trace_rule(rule, seed) for rule in POSTER_RULES}
    steps = pd.DataFrame({"rule": rule, **step.summary()} for rule, (_, blends) in traces.items() for step in blends)
    unit_grid = np.stack(np.meshgrid(*[np.linspace(0, 1, _GRID_SIZE)] * 2), axis=-1).reshape(-1, 2)
    grid = problem.space.from_unit(unit_grid)
    samples, blends = traces["dempster"]
    surfaces = [blend.predict(unit_grid) for blend in blends if len(blend.cv_predictions) in STAGES]
    return steps, {
        "grid": grid.T.reshape(2, _GRID_SIZE, _GRID_SIZE),
        "truth": problem(grid).reshape(_GRID_SIZE, _GRID_SIZE),
        "minima": BRANIN_MINIMA,
        "stages": np.array(STAGES),
        "surfaces": np.reshape(surfaces, (-1, _GRID_SIZE, _GRID_SIZE)),
        "samples": samples,
    }


def _trace_rule(rule: str, seed: int) -> tuple[Floats, list[Blend]]:
    problem = branin()
    blends: list[Blend] = []
    history = History(problem.create_task(STAGES[-1] + 1))  # the mixture is fitted when the next design is proposed
    run_serially(
        MixtureSearch(history.task, create_rng(seed, problem.name, 0), rule=rule, watch=blends.append), problem, history
    )
    return history.x, blends
