"""SciPy's differential evolution and COBYQA, each restarted until the budget is used."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, NonlinearConstraint, differential_evolution, minimize

from surrolab.benchmarking.baselines.box import build_box_function
from surrolab.core import Floats
from surrolab.problems.problem import Problem


def run_differential_evolution(
    problem: Problem,
    budget: int,
    rng: np.random.Generator,
    *,
    strategy: str = "best1bin",
    popsize: int = 15,
    mutation: float | list[float] = [0.5, 1],  # noqa: B006
    recombination: float = 0.7,
) -> None:
    """Run `differential_evolution` with SciPy's defaults, but without its polishing and its relative tolerance."""
    options = {"strategy": strategy, "popsize": popsize, "mutation": mutation, "recombination": recombination}
    while True:
        objective, arguments = _build_objective(problem)
        differential_evolution(objective, maxiter=budget, tol=0, polish=False, rng=rng, **arguments, **options)


def run_cobyqa(problem: Problem, budget: int, rng: np.random.Generator, *, final_radius: float = 1e-9) -> None:
    """Run COBYQA from random points. `final_radius` is its last trust-region radius, in a box scaled to [-1, 1]."""
    options = {"maxfev": budget + 1, "maxiter": 1000 * budget, "scale": True, "final_tr_radius": final_radius}
    while True:
        objective, arguments = _build_objective(problem)
        start = rng.uniform(arguments["bounds"].lb, arguments["bounds"].ub)
        minimize(objective, start, method="COBYQA", options=options, **arguments)


def _build_objective(problem: Problem) -> tuple[Callable[[Floats], float], dict[str, Any]]:
    """Return the objective, and SciPy's arguments `bounds` and `constraints`."""
    evaluate_point, lower, upper = build_box_function(problem)
    if not problem.constraints:
        return lambda x: evaluate_point(x)[0], {"bounds": Bounds(lower, upper)}
    # SciPy asks for a point's objective and constraints in separate calls, which count as one evaluation.
    evaluate_once = functools.cache(lambda *x: evaluate_point(np.array(x)))
    constraints = NonlinearConstraint(lambda x: evaluate_once(*x)[1:], -np.inf, 0)
    return lambda x: evaluate_once(*x)[0], {"bounds": Bounds(lower, upper), "constraints": constraints}
