"""An adapter from pymoo's algorithms to the optimizer protocol."""

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core.algorithm import Algorithm
from pymoo.core.problem import Problem as PymooProblem
from pymoo.problems.static import StaticProblem

from surrolab.core import InputError
from surrolab.optimizers.protocol import Steps
from surrolab.problems.problem import Task

_FAILURE_VALUE = 1e30  # pymoo has no failure state, and its sorting cannot handle NaN or infinity


def run_pymoo_algorithm(algorithm: Algorithm, task: Task, rng: np.random.Generator) -> Steps:
    """Run `algorithm` in the problem's own coordinates, and evaluate the valid design nearest to each of its points.

    A space with log-scale or ordinal variables is searched in the unit cube, unless `algorithm` has initial points.
    """
    space, sampling = task.space, getattr(getattr(algorithm, "initialization", None), "sampling", None)
    has_initial_points = getattr(algorithm, "x0", None) is not None or isinstance(sampling, np.ndarray)
    uses_unit_cube = (space.log.any() or space.levels) and not has_initial_points
    margin = np.where(space.upper > space.lower, space.step, 1) / 2  # gives the end levels a full interval
    lower, upper = (0.0, 1.0) if uses_unit_cube else (space.lower - margin, space.upper + margin)
    to_designs = space.from_unit if uses_unit_cube else space.repair
    problem = PymooProblem(n_var=len(space), n_obj=task.objectives, n_ieq_constr=task.constraints, xl=lower, xu=upper)
    algorithm.setup(problem, termination=("n_eval", task.budget), seed=int(rng.integers(2**31)))
    while algorithm.has_next() and (individuals := algorithm.ask()) is not None:
        values = yield to_designs(np.atleast_2d(individuals.get("X")).astype(float))
        values = np.nan_to_num(values, nan=_FAILURE_VALUE)
        results = StaticProblem(problem, F=values[:, : task.objectives], G=values[:, task.objectives :])
        algorithm.evaluator.eval(results, individuals, skip_already_evaluated=False)
        algorithm.tell(infills=individuals)


def nsga2(task: Task, rng: np.random.Generator, *, population: int = 100) -> Steps:
    """Run NSGA-II (Deb et al. 2002) with pymoo's default operators."""
    if not isinstance(population, int) or population < 2:
        raise InputError(f"population: expected an integer of at least 2, got {population!r}.")
    return run_pymoo_algorithm(NSGA2(pop_size=population), task, rng)
