"""Random binned models, and brute-force enumeration as the reference for the solver."""

import dataclasses
import itertools

import numpy as np
import pytest

from surrolab.trees.binned import BinnedEnsemble, concatenate_ensembles
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.branch_cut import forest
from surrolab.trees.branch_cut.presolve import presolve_problem
from surrolab.trees.branch_cut.program import build_relaxation
from surrolab.trees.branch_cut.search import solve_problem
from surrolab.trees.options import SolverOptions


def make_random_model(rng, n_bins, tree_count, depth, *, categorical=(), sample_leaf=None, offset=0.0):
    """Return random trees, including single leaves and infeasible paths. The right child is stored first."""
    sample_leaf = sample_leaf or rng.normal
    nodes, starts, goes_left = [(-1, 0, -1, -1, offset)], [0, 1], []

    def grow_subtree(remaining_depth):
        node = len(nodes)
        nodes.append((-1, 0, -1, -1, sample_leaf()))
        if remaining_depth and rng.random() < 0.9:
            feature = rng.integers(len(n_bins))
            cut = rng.integers(max(n_bins[feature] - 1, 1))
            if feature in categorical:
                cut = len(goes_left)
                goes_left.extend(rng.random(n_bins[feature]) < 0.5)
            right, left = grow_subtree(remaining_depth - 1), grow_subtree(remaining_depth - 1)
            nodes[node] = (feature, cut, left, right, 0.0)
        return node - starts[-1]

    for _ in range(tree_count):
        grow_subtree(depth)
        starts.append(len(nodes))
    feature, cut, left, right, value = map(np.array, zip(*nodes, strict=True))
    return BinnedEnsemble(
        tree_start=np.array(starts),
        feature=feature,
        cut=cut,
        left=left,
        right=right,
        value=value,
        n_bins=np.array(n_bins),
        categorical=np.isin(np.arange(len(n_bins)), categorical),
        goes_left=np.array(goes_left, dtype=bool),
    )


def enumerate_values(model, allowed=None):
    """Return the model's value at every combination of bins, with -inf where a bin is not allowed."""
    grid = np.indices(model.n_bins, sparse=True)

    def evaluate_subtree(root, node):
        feature, cut = model.feature[node], model.cut[node]
        if feature < 0:
            return model.value[node]
        to_left = model.goes_left[cut + grid[feature]] if model.categorical[feature] else grid[feature] <= cut
        return np.where(
            to_left, evaluate_subtree(root, root + model.left[node]), evaluate_subtree(root, root + model.right[node])
        )

    values = sum((evaluate_subtree(root, root) for root in model.tree_start[:-1]), np.zeros(model.n_bins))
    for start, bins in zip(model.bin_start, grid if allowed is not None else (), strict=False):
        values = np.where(allowed[start + bins], values, -np.inf)
    return values


def make_problem(model, allowed=None, constraint_models=(), constants=None, lower=()):
    """Return the problem of maximizing `model`. Each constraint has a column of `constants`, and may have a model."""
    bin_count, models = model.bin_start[-1], [model, *constraint_models]
    return BinnedProblem(
        model=concatenate_ensembles(models),
        tree_row=np.repeat(np.arange(len(models)), [len(row_model.tree_start) - 1 for row_model in models]),
        constants=np.zeros((bin_count, 1 + len(lower))) if constants is None else constants,
        slopes=np.zeros((bin_count, 1 + len(lower))),
        lower=np.append(-np.inf, lower),
        is_equality=np.zeros(1 + len(lower), dtype=bool),
        allowed=np.ones(bin_count, dtype=bool) if allowed is None else allowed,
        **dict.fromkeys(["low", "high", "step"], np.zeros(bin_count)),
    )


def make_constrained_problem(rng, make_model):
    """Return a random problem with terms and constraints, and its objective at each cell, with -inf if infeasible."""
    models = [make_model() for _ in range(rng.integers(1, 3))]
    model, row_count = models[0], len(models) + rng.integers(3)
    if rng.random() < 0.3:
        models[0] = dataclasses.replace(model, value=0 * model.value)
    has_terms = np.repeat(rng.random((len(model.n_bins), row_count)) < 0.6, model.n_bins, axis=0)
    constants, allowed = rng.normal(size=has_terms.shape) * has_terms, sample_allowed_bins(rng, model)
    grid = np.indices(model.n_bins, sparse=True)
    values = [
        sum(constants[start + bins, row] for start, bins in zip(model.bin_start, grid, strict=False))
        + (enumerate_values(models[row]) if row < len(models) else 0)
        for row in range(row_count)
    ]
    lower = [np.quantile(row_values, rng.choice([0.5, 0.9, 0.99])) - 1e-6 for row_values in values[1:]]
    objective = np.where(enumerate_values(model, allowed) > -np.inf, values[0], -np.inf)
    for row_values, limit in zip(values[1:], lower, strict=True):
        objective[row_values < limit] = -np.inf
    return make_problem(models[0], allowed, models[1:], constants, lower), objective


def maximize_binned(model, allowed=None, cutoff=-np.inf, **options):
    return solve_problem(make_problem(model, allowed), SolverOptions(**options), cutoff)


def assert_solves_problem(problem, objective):
    result = solve_problem(problem, SolverOptions(gap=0))
    assert result.is_optimal
    assert (result.value, result.bound) == pytest.approx((objective.max(), objective.max()), abs=1e-9)
    assert result.bins is None or objective[tuple(result.bins)] == pytest.approx(result.value)


def assert_optimal(model, allowed=None):
    values, solution = enumerate_values(model, allowed), maximize_binned(model, allowed, gap=0)
    expected = pytest.approx(values.max(), rel=1e-14, abs=1e-11 * model.value_range)
    assert solution.is_optimal
    assert solution.value == expected
    assert solution.bound == expected
    assert values[tuple(solution.bins)] == expected


def sample_allowed_bins(rng, model):
    allowed = rng.random(model.bin_start[-1]) < 0.7
    allowed[model.bin_start[:-1] + rng.integers(model.n_bins)] = True
    return allowed


def make_categorical_model(rng, tree_count=30, **options):
    model = make_random_model(rng, [16, 5, 14, 1, 18, 15], tree_count, 5, categorical=(0, 2, 3, 4, 5), **options)
    assert forest.count_expanded_nodes(model, np.ones(model.bin_start[-1], dtype=bool)) > 3 * len(model.feature)
    return model


def enumerate_solutions(model):
    """Return the relaxation, its rows, and x and y of all its integer solutions, by enumeration."""
    problem = make_problem(model)
    lp, rows, _ = build_relaxation(problem, presolve_problem(problem, problem.allowed, -np.inf, np.inf)[0])
    chains = [np.arange(length) >= np.arange(length + 1)[:, None] for length in np.diff(lp.chain_start)]
    x = np.array([np.concatenate(parts) for parts in itertools.product(*chains)])
    is_satisfied = np.hstack([x, ~x[:, ::-1]])[:, lp.literal[lp.path]]
    leaf_gains = np.logical_and.reduceat(is_satisfied, lp.path_start[:-1], axis=1) * lp.gain
    y = np.zeros_like(leaf_gains)
    for start, stop in itertools.pairwise(lp.leaf_start):
        y[np.arange(len(x)), start + leaf_gains[:, start:stop].argmax(axis=1)] = leaf_gains[:, start:stop].any(axis=1)
    return lp, rows, x, y
