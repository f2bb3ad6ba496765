"""The pymoo algorithms that need reference directions."""

import math

import numpy as np
from pymoo.algorithms.moo.moead import MOEAD
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.util.ref_dirs import get_reference_directions

from surrolab.core import Floats, InputError
from surrolab.problems.problem import Task


def create_nsga3(task: Task, rng: np.random.Generator, *, population: int = 100) -> NSGA3:
    """Return NSGA-III with at most `population` Das-Dennis directions."""
    return NSGA3(_build_directions(task.objectives, population))


def create_moead(task: Task, rng: np.random.Generator, *, population: int = 100) -> MOEAD:
    """Return MOEA/D with at most `population` Das-Dennis directions."""
    if task.constraints:
        raise InputError(f"expected no output constraints, got {task.constraints}")
    return MOEAD(_build_directions(task.objectives, population))


def _build_directions(objective_count: int, population: int) -> Floats:
    if not 2 <= objective_count <= population:
        raise InputError(f"expected from 2 to {population=} objectives, got {objective_count}")
    partition_count = max(n for n in range(1, population) if math.comb(n + objective_count - 1, n) <= population)
    return np.asarray(get_reference_directions("das-dennis", objective_count, n_partitions=partition_count))
