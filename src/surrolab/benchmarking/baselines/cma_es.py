"""CMA-ES from Hansen's package `cma`."""

import cma
import numpy as np

from surrolab.benchmarking.baselines.box import build_box_function
from surrolab.core import InputError
from surrolab.problems.problem import Problem


def run_cma_es(
    problem: Problem, budget: int, rng: np.random.Generator, *, sigma: float = 0.2, population: int | None = None
) -> None:
    """Run IPOP-CMA-ES: restart in the central 80% of the box with twice the population, until the budget is used.

    `sigma` is the initial step size as a fraction of each variable's range. The default is COCO's 2 on BBOB.
    """
    evaluate_point, lower, upper = build_box_function(problem)
    if problem.constraints or len(lower) < 2:
        raise InputError("expected at least 2 variables and no output constraints")
    if not sigma > 0:
        raise InputError(f"sigma: expected a positive number, got {sigma}")
    span = upper - lower
    options = {"bounds": [lower, upper], "verbose": -9, "seed": np.nan, "randn": lambda *shape: rng.normal(size=shape)}
    options |= {"CMA_stds": span / span.max()} if np.ptp(span) else {}
    while True:
        start = lower + span * rng.uniform(0.1, 0.9, len(span))
        size_option = {} if population is None else {"popsize": population}
        strategy = cma.CMAEvolutionStrategy(start, sigma * span.max(), options | size_option)
        while not strategy.stop():
            points = strategy.ask()
            strategy.tell(points, [evaluate_point(point)[0] for point in points])
        population = 2 * strategy.popsize
