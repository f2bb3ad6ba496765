"""`maximize_cells` against enumeration of all cells, with an independent LP or a grid within each cell."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from surrolab import InputError, Integer, Limit, Real, Space
from surrolab.trees import Ensemble
from surrolab.trees.branch_cut.annealing import Annealer
from surrolab.trees.cells import discretize_ensemble
from surrolab.trees.domain import build_input_domain
from surrolab.trees.expressions import Constraint, Expression
from surrolab.trees.options import SolverOptions
from surrolab.trees.solvers import maximize_cells

with_both_solvers = pytest.mark.parametrize("solver", ["branch_cut", "cvxpy"])


@pytest.fixture(autouse=True)
def disable_annealing(monkeypatch):
    """Annealing finds most optima of small models, which would hide an invalid bound."""
    monkeypatch.setattr(Annealer, "anneal_bins", lambda self, bins, *_: bins)


def make_ensemble(rng, thresholds, tree_count, sample_leaf):
    """Return complete trees of depth 2. `thresholds` has one row per input."""
    features = np.c_[rng.integers(len(thresholds), size=(tree_count, 3)), np.full((tree_count, 4), -1)].ravel()
    cuts = thresholds[features, rng.integers(thresholds.shape[1], size=len(features))]
    left, right = np.tile([[1, 3, 5, 0, 0, 0, 0], [2, 4, 6, 0, 0, 0, 0]], tree_count)
    nodes = features, cuts, left, right, sample_leaf(size=len(features))
    return Ensemble.from_arrays(range(0, len(features) + 1, 7), *nodes, n_features=len(thresholds))


def make_step_sum(thresholds):
    """Return the number of inputs that exceed their threshold."""
    nodes = [
        node
        for column, threshold in enumerate(thresholds)
        for node in [(column, threshold, 1, 2, 0), (-1, 0, 0, 0, 0), (-1, 0, 0, 0, 1)]
    ]
    return Ensemble.from_arrays(range(0, len(nodes) + 1, 3), *zip(*nodes, strict=True), n_features=len(thresholds))


def discretize(ensemble, space, **options):
    return discretize_ensemble(ensemble, build_input_domain(ensemble, space), 1, **options)


@with_both_solvers
def test_maximize_cells_equals_lp_in_every_cell(rng, solver):
    for _ in range(25 if solver == "branch_cut" else 10):
        thresholds = np.sort(rng.random((3, 3)))
        first, second = (make_ensemble(rng, thresholds, 8, rng.normal) for _ in range(2))
        weights = rng.normal(size=(rng.integers(1, 4), 3))
        rhs, is_equality = weights @ rng.random(3), np.arange(len(weights)) < rng.integers(3)
        limits = [
            Limit(dict(zip(first.names, row, strict=True)), limit if is_equal else -np.inf, limit)
            for row, limit, is_equal in zip(weights, rhs, is_equality, strict=True)
        ]
        prices, minimum = rng.normal(size=3) * rng.choice([0, 3]), second.predict(rng.random(3))[0] - 1e-6
        expected = -np.inf
        for box in itertools.product(*(itertools.pairwise([0, *row, 1]) for row in thresholds)):
            min_totals = (weights[:, :, None] * box).min(axis=2).sum(axis=1)
            if second.predict(np.mean(box, axis=1))[0] >= minimum and (min_totals <= rhs).all():
                lp = linprog(-prices, weights, rhs, weights[is_equality], rhs[is_equality], box)
                expected = max(expected, first.predict(np.mean(box, axis=1))[0] - lp.fun if lp.success else -np.inf)
        cells = discretize(first, Space([Real(name, 0, 1) for name in first.names], limits), others=[second])
        result = maximize_cells(
            cells,
            SolverOptions(solver=solver, gap=0),
            objective=Expression(cells.model, slopes=prices[cells.bin_feature]),
            constraints=[Constraint(Expression(cells.discretize(second)), low=minimum)],
        )
        assert result.is_optimal
        assert (result.value, result.bound) == pytest.approx((expected, expected), abs=1e-5)
        if result.x is not None:
            assert first.predict(result.x)[0] + prices @ result.x == pytest.approx(result.value)
            assert second.predict(result.x)[0] >= minimum
            assert (weights @ result.x <= rhs)[~is_equality].all()
            assert (weights @ result.x)[is_equality] == pytest.approx(rhs[is_equality], abs=1e-12)


@with_both_solvers
def test_maximize_cells_finds_nearest_integer_point_that_wins_vote(rng, solver):
    points = np.array(list(itertools.product(range(9), repeat=4)))
    for _ in range(25 if solver == "branch_cut" else 10):
        votes = make_ensemble(rng, rng.uniform(0, 8, (4, 3)), 10, lambda size: rng.choice([-0.1, 0.1], size))
        origin, weights = points[rng.integers(len(points))], rng.integers(1, 6, 4) * rng.choice([-1, 1], 4)
        total = weights @ points[rng.integers(len(points))]
        limit = Limit(dict(zip(votes.names, weights.tolist(), strict=True)), total - rng.choice([0, 3]), total)
        is_feasible = (votes.predict(points) > 1e-9) & (limit.low <= points @ weights) & (points @ weights <= total)
        is_feasible &= np.count_nonzero(points, axis=1) <= 3
        cells = discretize(
            votes,
            Space([Integer(name, 0, 8) for name in votes.names], [limit]),
            breakpoints={column: np.array([0.0, value]) for column, value in enumerate(origin)},
        )
        slopes = np.where(cells.upper_edge <= origin[cells.bin_feature], 1.0, -1.0)
        result = maximize_cells(
            cells,
            SolverOptions(solver=solver, gap=0),
            objective=Expression(constants=-slopes * origin[cells.bin_feature], slopes=slopes),
            constraints=[
                Constraint(Expression(cells.model), low=1e-9),
                Constraint(Expression(constants=1.0 * (cells.upper_edge > 0)), high=3),
            ],
        )
        expected = np.where(is_feasible, -np.abs(points - origin).sum(axis=1), -np.inf)
        assert result.is_optimal
        assert (result.value, result.bound) == pytest.approx((expected.max(), expected.max()), abs=1e-5)
        assert result.x is None or expected[(points == result.x).all(axis=1)] == [expected.max()]


@with_both_solvers
@pytest.mark.parametrize("low", [-np.inf, 10])
@pytest.mark.parametrize(("threshold", "expected"), [(5, 1), (5 - 2.4e-7, 2)], ids=["x > 5", "float32 x >= 5"])
def test_maximize_cells_distinguishes_strict_thresholds(solver, low, threshold, expected):
    space = Space([Real("x1", 0, 1000), Real("x2", 0, 1000)], [Limit({"x1": 1, "x2": 1}, low, 10)])
    result = maximize_cells(discretize(make_step_sum([threshold] * 2), space), SolverOptions(solver=solver))
    assert (result.value, result.is_optimal) == (expected, True)
    assert low <= result.x.sum() <= 10


def test_maximize_cells_solves_equality_on_huge_integer_range():
    space = Space([Integer(name, 0, 10**10) for name in ("x1", "x2")], [Limit({"x1": 3, "x2": 7}, 10**10, 10**10)])
    result = maximize_cells(discretize(make_step_sum([1e9, 1e8]), space), SolverOptions())
    assert (result.value, result.x @ [3, 7]) == (2, 10**10)


def test_maximize_cells_returns_round_mixture():
    ensemble = make_step_sum([12.345, 23.456, 34.567])
    space = Space([Real(name, 0, 100) for name in ensemble.names], [Limit(dict.fromkeys(ensemble.names, 1), 100, 100)])
    x = maximize_cells(discretize(ensemble, space), SolverOptions()).x
    assert x.tolist() == x.round(1).tolist()
    assert x.sum() == pytest.approx(100, abs=1e-13)


def test_maximize_cells_keeps_start_on_timeout():
    ensemble = make_step_sum([0.9] * 3)
    cells = discretize(ensemble, Space([Real(name, 0, 1) for name in ensemble.names]))
    assert maximize_cells(cells, SolverOptions(deadline=0), start=np.ones(3)).value == 3


def test_maximize_cells_rejects_unbounded_objective():
    with pytest.raises(InputError, match="needs finite bounds"):
        maximize_cells(discretize(make_step_sum([0.5]), None), SolverOptions(), objective=Expression(slopes=1.0))


@pytest.mark.parametrize("threshold", [0, 1e-3, 5])
@pytest.mark.parametrize("high", [9, 1e6])
@pytest.mark.parametrize("is_equality", [False, True])
def test_maximize_cells_keeps_integers_below_strict_threshold(threshold, high, is_equality):
    """x1 > threshold leaves a total of at most 9 to the integers, although 10 is within any solver's tolerance."""
    ensemble, total = make_step_sum([threshold, 99, 99]), threshold + 10
    limit = Limit(dict.fromkeys(ensemble.names, 1), total if is_equality else -np.inf, total)
    cells = discretize(ensemble, Space([Real("x1", 0, high), Integer("x2", 0, 7), Integer("x3", 0, 7)], [limit]))
    objective = Expression(cells.discretize(ensemble), slopes=np.array([0, 0.1, 0.1])[cells.bin_feature])
    result = maximize_cells(cells, SolverOptions(), objective=objective)
    assert (result.value, result.is_optimal) == (pytest.approx(1.9), True)
