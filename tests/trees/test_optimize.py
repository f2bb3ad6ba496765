import itertools
import os
import signal
import threading

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor

from surrolab import Categorical, InputError, Integer, Limit, Real, Space
from surrolab.data import data_path
from surrolab.trees import Ensemble, ensemble_problem, optimize_ensemble
from surrolab.trees.training import train_boosting

SOLVERS = [{"solver": "auto"}, {"solver": "cvxpy"}, {"solver": "cvxpy", "generate_rows": True}, {"solver": "scipy"}]
with_every_solver = pytest.mark.parametrize("options", SOLVERS, ids=str)
with_seeds = given(st.integers(0, 2**32))


def make_random_ensemble(rng, tree_count=6, depth=3, feature_count=3, thresholds=range(5), offset=0.0):
    """Return unbalanced trees, whose splits may repeat or contradict their ancestors."""
    nodes, starts = [(-1, 0, 0, 0, offset)], [0, 1]

    def grow_subtree(remaining_depth):
        index = len(nodes)
        nodes.append((-1, 0, 0, 0, rng.normal()))
        if remaining_depth and rng.random() < 0.9:
            nodes[index] = (
                rng.integers(feature_count),
                rng.choice(thresholds),
                grow_subtree(remaining_depth - 1),
                grow_subtree(remaining_depth - 1),
                0,
            )
        return index - starts[-1]

    for _ in range(tree_count):
        grow_subtree(depth)
        starts.append(len(nodes))
    return Ensemble.from_arrays(starts, *zip(*nodes, strict=True), n_features=feature_count)


def predict_by_traversal(ensemble, x):
    """Return the prediction at `x`, computed independently of `Ensemble.predict`."""
    total = 0.0
    for root in ensemble.tree_start[:-1]:
        node = root
        while ensemble.feature[node] >= 0:
            children = ensemble.left if x[ensemble.feature[node]] <= ensemble.threshold[node] else ensemble.right
            node = root + children[node]
        total += ensemble.value[node]
    return total


def assert_matches_enumeration(ensemble, points, sense, optimum):
    """Assert that `optimum` equals the best prediction over `points`."""
    if not len(points):
        assert (optimum.status, optimum.x) == ("infeasible", None)
        return
    best = (np.max if sense == "max" else np.min)(ensemble.predict(points))
    assert optimum.status == "optimal"
    assert optimum.value == predict_by_traversal(ensemble, optimum.x)
    assert (optimum.value, optimum.bound) == pytest.approx((best, best), abs=1e-5, rel=0)


def make_stumps(*splits, feature_count=2):
    """Return an ensemble of single-split trees, from (feature, threshold, left value, right value)."""
    rows = [
        row
        for feature, threshold, left, right in splits
        for row in [(feature, threshold, 1, 2, 0), (-1, 0, 0, 0, left), (-1, 0, 0, 0, right)]
    ]
    return Ensemble.from_arrays(range(0, len(rows) + 1, 3), *zip(*rows, strict=True), n_features=feature_count)


@with_every_solver
@settings(max_examples=20)
@with_seeds
def test_optimize_matches_enumeration_within_bounds(options, seed):
    rng = np.random.default_rng(seed)
    ensemble, sense = make_random_ensemble(rng), rng.choice(["max", "min"])
    bounds = np.sort(rng.choice([-1, 0, 0.5, 1, 2, 3, 3.5, 4, 5], (3, 2)))
    bounds = np.where(rng.random((3, 2)) < 0.4, [-np.inf, np.inf], bounds)
    axes = [[x for x in np.arange(-1, 5.5, 0.5) if low <= x <= high] for low, high in bounds]
    optimum = optimize_ensemble(ensemble, sense, bounds, gap=0, **options)
    assert_matches_enumeration(ensemble, list(itertools.product(*axes)), sense, optimum)
    assert ((bounds[:, 0] <= optimum.x) & (optimum.x <= bounds[:, 1])).all()


def make_random_space(rng):
    variable_factories = [
        lambda name: Integer(name, 0, 4),
        lambda name: Integer(name, 1, 5, step=2),
        lambda name: Integer(name, 2, 5, step=3, or_zero=True),
        lambda name: Real(name, 0.1, 2.5, step=0.3),
        lambda name: Real(name, 2, 2),
    ]
    limits = []
    for _ in range(rng.integers(3)):
        weights, rhs = dict(zip("abc", rng.integers(-2, 3, 3).tolist(), strict=True)), int(rng.integers(5))
        assume(any(weights.values()))
        limits.append(Limit(weights, *[(rhs, rhs), (-np.inf, rhs), (rhs - 2, np.inf)][rng.integers(3)]))
    return Space([variable_factories[rng.integers(len(variable_factories))](name) for name in "abc"]), limits


def filter_feasible(points, limits):
    totals = [(points @ list(limit.weights.values()), limit) for limit in limits]
    is_satisfied = [(total >= limit.low - 1e-9) & (total <= limit.high + 1e-9) for total, limit in totals]
    points = points[np.all([np.ones(len(points), dtype=bool), *is_satisfied], axis=0)]
    assume(len(points))
    return points


@pytest.mark.parametrize("options", SOLVERS[:3], ids=str)
@with_seeds
def test_optimize_matches_enumeration_with_steps_and_constraints(options, seed):
    rng = np.random.default_rng(seed)
    ensemble = make_random_ensemble(rng, thresholds=[0, 0.4, 0.7, 1, 1.2, 1.3, 2, 3.5])
    space, limits = make_random_space(rng)
    points = filter_feasible(space.enumerate_designs(), limits)
    optimum = optimize_ensemble(ensemble, "max", Space(space.variables, limits), gap=0, **options)
    assert_matches_enumeration(ensemble, points, "max", optimum)
    assert (points == optimum.x).all(axis=1).any()


@pytest.mark.parametrize("solver", ["branch_cut", "cvxpy"])
@example(seed=17970)  # a node with an empty working set
@with_seeds
def test_optimize_excludes_cells_that_only_touch_constraint(solver, seed):
    """With integer thresholds and constraints on three inputs, every feasible cell has a point on the 0.25 grid."""
    rng = np.random.default_rng(seed)
    ensemble, rhs = make_random_ensemble(rng), int(rng.integers(-2, 7))
    weights = dict(zip("abc", rng.choice([-1, 1, 1], 3).tolist(), strict=True))
    limits = [Limit(weights, *[(rhs, rhs), (-np.inf, rhs), (rhs, np.inf)][rng.integers(3)])]
    quarters = np.arange(0, 4.1, 0.25)
    points = filter_feasible(np.array(list(itertools.product(quarters, quarters, [0, *quarters[8:]]))), limits)
    space = Space([Real("a", 0, 4), Real("b", 0, 4), Real("c", 2, 4, or_zero=True)], limits)
    optimum = optimize_ensemble(ensemble, "max", space, solver, gap=0)
    assert_matches_enumeration(ensemble, points, "max", optimum)
    assert space.contains(optimum.x)


@pytest.mark.parametrize("options", SOLVERS[:2], ids=str)
@settings(max_examples=25)
@with_seeds
def test_optimize_matches_enumeration_in_trust_region(options, seed):
    rng = np.random.default_rng(seed)
    ensemble, (space, limits) = make_random_ensemble(rng, tree_count=10), make_random_space(rng)
    rows, distance = rng.uniform(-0.5, 5.5, (8, 3)), rng.choice([0.1, 0.25, 0.5])
    points = filter_feasible(space.enumerate_designs(), limits)
    is_near = (np.abs(points[:, None] - rows) <= distance * np.ptp(rows, axis=0)).all(axis=2)
    space = Space(space.variables, limits)
    optimum = optimize_ensemble(ensemble, "min", space, gap=0, near=rows, distance=distance, **options)
    assert_matches_enumeration(ensemble, points[is_near.any(axis=1)], "min", optimum)
    assert optimum.x is None or is_near[(points == optimum.x).all(axis=1), optimum.row].any()


def test_optimize_returns_best_observed_row_at_distance_zero(rng):
    frame = pd.DataFrame({"dose": rng.random(300), "kind": pd.Categorical(rng.choice(list("abcde"), 300))})
    y = np.sin(9 * frame.dose) * (frame.kind.cat.codes % 3)
    model = LGBMRegressor(n_estimators=9, min_data_per_group=2, verbose=-1).fit(frame, y)
    optimum = optimize_ensemble(model, "max", near=frame, distance=0)
    assert optimum.value == model.predict(frame).max()
    assert optimum.inputs == frame.iloc[optimum.row].to_dict()
    restricted = optimize_ensemble(model, "max", Space([Categorical("KIND", ["a", "b"])]), near=frame, distance=0.05)
    assert restricted.inputs["kind"] == frame.kind[restricted.row] == "b"


def test_trust_region_changes_only_inputs_that_improve():
    ensemble = make_stumps((0, 1e-35, 1, 0), (1, 4, 0, 0), (1, 6, 0, 0), (2, 1e-35, 0, 9), feature_count=3)
    optimum = optimize_ensemble(ensemble, "max", near=[[0.5, 5.5, 0], [0, 0, -1], [9, 10, -2], [9, 9, 1]], distance=0.2)
    assert optimum.x.tolist() == [9, 9, 1]  # an integer input cannot move from 0 by a fraction
    optimum = optimize_ensemble(ensemble, "max", near=[[0.5, 5.5, 1], [0, 0, 0], [9, 10, 0]], distance=0.2)
    assert optimum.x.tolist() == [0, 5.5, 1]


def test_trust_region_restricts_unbounded_input_to_observed_range():
    rows = [[0, 0], [10, 10]]
    assert optimize_ensemble(make_stumps((0, -0.5, 1, 0)), "max", near=rows).value == 0
    assert optimize_ensemble(make_stumps((0, -0.5, 1, 0)), "max", [(-5, 5), (0, 1)], near=rows).value == 1


@with_every_solver
def test_gap_ignores_large_constant_offset(options, rng):
    ensemble = make_random_ensemble(rng, tree_count=15, offset=1e9)
    best = ensemble.predict(list(itertools.product(range(6), repeat=3))).max()
    assert optimize_ensemble(ensemble, "max", **options).value == pytest.approx(best, abs=0.01, rel=0)


@with_every_solver
def test_optimize_finds_cell_of_single_float(options):
    above = np.nextafter(0.3, 1)
    optimum = optimize_ensemble(make_stumps((0, 0.3, 0, 1), (0, above, 1, 0)), "max", **options)
    assert (optimum.value, optimum.x[0]) == (2, above)


def test_constraint_distinguishes_zero_from_lightgbm_zero_threshold():
    ensemble = make_stumps((0, 1e-35, 0, 5), (1, 1e-35, 0, 1))
    space = Space([Real("a", 0, 9), Real("b", 0, 9)], [Limit({"a": 1}, high=0)])
    optimum = optimize_ensemble(ensemble, "max", space)
    assert (optimum.value, optimum.x[0]) == (1, 0)


def test_optimize_returns_round_finite_interior_point():
    ensemble = make_stumps((0, 1e-35, 0, 1), (1, 161.9, 0, 1), (1, 174.2, 1, 0), (2, -3.7, 1, 0), feature_count=4)
    assert optimize_ensemble(ensemble, "max").x.tolist() == [1, 170, -4, 0]
    assert optimize_ensemble(ensemble, "max", [(-1e300, 1e300)] * 4).x.tolist() == [1, 170, -4, 0]


def test_optimize_returns_prediction_when_all_inputs_are_fixed():
    x = np.arange(101.0)[:, None]
    model = GradientBoostingRegressor(n_estimators=5).fit(x, x[:, 0])
    for value in 0, 49.5, 50, 100:
        assert optimize_ensemble(model, "min", [(value, value)]).value == model.predict([[value]])


def test_categorical_variable_restricts_numeric_input():
    space = Space([Categorical("x2", [7, 1.5, 3]), Real("x1", 0, 1)])
    ensemble = make_stumps((1, 2, 0, 1), (1, 2.5, 5, 0), (1, 6, 0, 2))
    assert optimize_ensemble(ensemble, "max", space).inputs["x2"] == 1.5
    problem = ensemble_problem("choices", ensemble, "max", space)
    assert problem(np.array([[0, 0], [1, 0], [2, 0]])).ravel().tolist() == [-3, -5, -1]
    assert problem.optimum == -5


def test_ensemble_problem_optimum_matches_enumeration(rng):
    space = Space([Integer(name, 0, 5) for name in "abc"])
    problem = ensemble_problem("random", make_random_ensemble(rng, tree_count=20), "max", space)
    assert problem(space.enumerate_designs()).min() == problem.optimum


@pytest.fixture(scope="module")
def hard_ensemble():
    """An ensemble that takes every solver much longer than a second."""
    return make_random_ensemble(np.random.default_rng(0), tree_count=300, depth=5, feature_count=150)


@pytest.mark.parametrize("options", SOLVERS[:3], ids=str)
@pytest.mark.parametrize("time_limit", [0, 0.4])
def test_optimize_returns_point_and_valid_bound_on_timeout(hard_ensemble, time_limit, options):
    optimum = optimize_ensemble(hard_ensemble, "min", time_limit=time_limit, **options)
    assert optimum.status == "time_limit"
    assert -np.inf < optimum.bound < optimum.value == predict_by_traversal(hard_ensemble, optimum.x)
    assert optimum.bound < optimize_ensemble(hard_ensemble, "min", time_limit=0.2).value


@pytest.mark.parametrize("inputs", [5, 150])
def test_optimize_returns_feasible_point_on_timeout(hard_ensemble, inputs):
    names = hard_ensemble.names[:inputs]
    space = Space([Real(name, 0, 5) for name in names], [Limit(dict.fromkeys(names, 1), inputs, inputs)])
    optimum = optimize_ensemble(hard_ensemble, "max", space, time_limit=0.3)
    assert (optimum.status, optimum.x[:inputs].sum()) == ("time_limit", pytest.approx(inputs))
    assert predict_by_traversal(hard_ensemble, optimum.x) == optimum.value < optimum.bound < np.inf


def test_solvers_agree_with_many_constrained_inputs(rng):
    ensemble = make_random_ensemble(rng, tree_count=12, feature_count=14)
    space = Space([Real(name, 0, 5) for name in ensemble.names], [Limit(dict.fromkeys(ensemble.names, 1), high=8)])
    values = [optimize_ensemble(ensemble, "max", space, solver, gap=0).value for solver in ("auto", "branch_cut")]
    assert values[0] == pytest.approx(values[1])
    assert values[0] < optimize_ensemble(ensemble, "max").value


def test_sigint_kills_solver_process(hard_ensemble):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores SIGINT by default
    optimize_ensemble(make_stumps((0, 1, 0, 1), (0, 2, 1, 0)), "max", solver="cvxpy")
    child_count = len(psutil.Process().children())
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        optimize_ensemble(hard_ensemble, "max", solver="cvxpy", time_limit=60)
    assert len(psutil.Process().children()) == child_count - 1


@pytest.mark.parametrize(("trees", "depth"), [(50, 3), (100, 3), (10, 7)])
@pytest.mark.parametrize("options", SOLVERS[:3], ids=str)
def test_optimize_reproduces_logged_optima_of_thesis_models(reference, trees, depth, options):
    arrays = np.load(reference / f"trees/ox2_models/ox2_500_evodepth{depth}.npz")
    parts = [arrays[name] for name in ("tree_start", "feature", "threshold", "left", "right", "value")]
    logged = pd.read_csv(reference / "trees/thesis_results/optimisation.csv", index_col=[0, 1, 2])
    optimum = optimize_ensemble(Ensemble.from_arrays(*parts, n_features=5790).head(trees + 1), "max", **options)
    assert optimum.value == pytest.approx(logged.full_objective["OX2", trees, depth], rel=1e-4)


def test_solvers_agree_on_concrete():
    table = pd.read_csv(data_path("concrete")).to_numpy()
    model = train_boosting(table[:, :-1], table[:, -1], tree_count=25, depth=4)
    values = [optimize_ensemble(model, "max", **options).value for options in SOLVERS]
    assert values == pytest.approx([values[0]] * len(values), rel=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sense": "maximum"}, "Did you mean 'max'"),
        ({"bounds": [(0, 1)]}, "each of the model's 2 inputs"),
        ({"bounds": (0, 1)}, "each of the model's 2 inputs"),
        ({"bounds": [(0, 1), (2, 1)]}, "x2: expected low <= high"),
        ({"bounds": [(0, 1), (np.nan, 1)]}, "x2: expected low <= high"),
        ({"bounds": Space([Real("x3", 0, 1)])}, "Unknown input"),
        ({"bounds": Space([Categorical("x1", "ab")])}, "reads x1 as a number"),
        ({"solver": "hihgs"}, "Did you mean 'highs'"),
        ({"time_limit": -1}, "time_limit"),
        ({"near": [[0, np.inf]]}, "finite inputs"),
        ({"near": [[0, 1]], "distance": -1}, "distance"),
    ],
)
def test_optimize_rejects_invalid_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        optimize_ensemble(make_stumps((0, 1, 0, 1), (0, 2, 1, 0)), **{"sense": "max"} | arguments)
