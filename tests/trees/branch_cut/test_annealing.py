import numpy as np

from surrolab.trees.branch_cut.annealing import Annealer

from .helpers import make_constrained_problem, make_random_model


def test_anneal_bins_usually_finds_constrained_optimum(rng):
    ranks = []
    for _ in range(20):
        problem, objective = make_constrained_problem(
            rng, lambda: make_random_model(rng, [6, 5, 7, 4, 8], 10, 3, categorical=(0, 2))
        )
        annealer = Annealer(problem, problem.allowed)
        bins = annealer.anneal_bins(annealer.find_central_bins(), 100, rng)
        if objective.max() > -np.inf:
            ranks.append(np.sum(objective > objective[tuple(bins)] + 1e-9))
    assert np.median(ranks) == 0
