"""Landscape measures estimated from random and adaptive walks, for spaces that are too large to enumerate."""

import math

import numpy as np
from scipy.special import logsumexp

from surrolab.core import Floats, InputError
from surrolab.landscapes.measures import Measures, compute_correlation_length
from surrolab.problems.problem import Problem

_RANDOM_STEPS_PER_CLIMB = 20


def walk_measures(problem: Problem, rng: np.random.Generator, *, climbs: int = 200) -> Measures:
    """Estimate the measures of a `problem` with categorical variables, whose fitness is the negated objective.

    Random steps estimate the correlation length. `climbs` adaptive walks estimate the number of local optima, and their
    best endpoint approximates the global optimum. Each step of an adaptive walk evaluates all neighbors.
    """
    space = problem.space
    if not space.categorical.all() or not space.upper.any() or (problem.objectives, problem.constraints) != (1, 0):
        raise InputError(
            f"problem {problem.name!r}: expected only categorical variables (at least one with several levels), one "
            f"objective and no constraints, got {space.categorical.sum()} categorical variables of {len(space)}, "
            f"objectives={problem.objectives} and constraints={problem.constraints}."
        )
    max_codes = space.upper.astype(int)
    code_offsets = np.concatenate([np.arange(max_code) + 1 for max_code in max_codes])
    moves = np.repeat(np.eye(len(space)), max_codes, axis=0) * code_offsets[:, None]
    starts = space.sample(_RANDOM_STEPS_PER_CLIMB * climbs, rng)
    neighbors = (starts + rng.choice(moves, len(starts))) % (max_codes + 1)
    fitness, neighbor_fitness = -problem(starts)[:, 0], -problem(neighbors)[:, 0]
    walks = [_run_adaptive_walk(problem, start, moves, rng) for start in starts[:climbs]]
    optima = np.unique([optimum for optimum, _ in walks], axis=0)
    log_count = np.log(max_codes + 1).sum() + logsumexp([log_weight for _, log_weight in walks]) - math.log(climbs)
    costs = problem(optima)[:, 0]
    distances = np.min([(starts != optimum).sum(axis=1) for optimum in optima[costs == costs.min()]], axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        fdc, correlation = np.atleast_2d(np.corrcoef([fitness, distances, neighbor_fitness]))[0, 1:]
    return Measures(
        local_optima=max(round(math.exp(min(log_count, 700))), len(optima)),
        fdc=float(fdc),
        correlation_length=compute_correlation_length(correlation),
    )


def _run_adaptive_walk(problem: Problem, x: Floats, moves: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
    """Move from `x` to random fitter neighbors. Return the local optimum reached, and the log importance weight.

    The weight is the probability that a random descent from the optimum retraces the walk, divided by the probability
    of the walk. The descents from one optimum have total probability 1, so the mean weight is an unbiased estimate of
    the fraction of sequences that are local optima. A descent either stops, with a probability that decreases with the
    number of less fit neighbors, or moves to a random one of them.
    """
    cost, log_weight, is_first_step = problem(x)[0], 0.0, True
    while True:
        neighbors = (x + moves) % (problem.space.upper + 1)
        costs = problem(neighbors)[:, 0]
        fitter_indices, worse_count = np.flatnonzero(costs < cost), int((costs > cost).sum())
        stop_probability = 1 - worse_count / (len(moves) + 1)
        log_weight += math.log(stop_probability if is_first_step else (1 - stop_probability) / max(worse_count, 1))
        if not fitter_indices.size:
            return x, log_weight
        index = rng.choice(fitter_indices)
        log_weight += math.log(fitter_indices.size)
        x, cost, is_first_step = neighbors[index], costs[index], False
