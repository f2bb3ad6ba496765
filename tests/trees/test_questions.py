"""Classifiers, second models, costs, counterfactuals and further solutions, against enumeration."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from sklearn import ensemble as estimators
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor

from surrolab import Categorical, InputError, Integer, Ordinal, Real, Space
from surrolab.trees import (
    PredictionLimit,
    as_ensemble,
    find_cheapest_input,
    find_counterfactual,
    optimize_ensemble,
    progress,
)

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
LIGHTGBM_OPTIONS = {"n_estimators": 5, "num_leaves": 6, "min_child_samples": 2, "min_data_per_group": 2, "verbose": -1}
TREE_OPTIONS = {"n_estimators": 4, "max_depth": 4, "random_state": 0}
CLASSIFIERS = {
    "tree": DecisionTreeClassifier(max_depth=5, random_state=0),
    "forest": estimators.RandomForestClassifier(4, random_state=0),  # with tied votes
    "extra trees": estimators.ExtraTreesClassifier(**TREE_OPTIONS),
    "boosting": estimators.GradientBoostingClassifier(**TREE_OPTIONS, learning_rate=0.5),
    "histograms": estimators.HistGradientBoostingClassifier(max_iter=4, learning_rate=0.5, min_samples_leaf=5),
    "lightgbm": LGBMClassifier(**LIGHTGBM_OPTIONS, learning_rate=0.5, n_jobs=1),
    "xgboost": XGBClassifier(**TREE_OPTIONS, n_jobs=1),
}
REGRESSORS = [
    estimators.HistGradientBoostingRegressor(max_iter=5, max_depth=3, min_samples_leaf=5, loss="poisson"),
    estimators.RandomForestRegressor(**TREE_OPTIONS, categorical_features="from_dtype"),
    LGBMRegressor(**LIGHTGBM_OPTIONS, n_jobs=1),
    XGBRegressor(**TREE_OPTIONS, enable_categorical=True, n_jobs=1),
]
NUMBERS = pd.DataFrame(itertools.product(range(6), range(5), range(4)), columns=list("abc"), dtype=float)
GRID = NUMBERS.assign(c=pd.Categorical.from_codes(NUMBERS["c"].astype(int), list("zwyx")))
NUMBER_SPACE = Space([Integer("a", 0, 5), Integer("b", 0, 4), Integer("c", 0, 3)])
VARIABLES = [Integer("a", 0, 5), Integer("b", 0, 4), Categorical("c", list("wxyz"))]
LIMITS = {
    "a >= 0": lambda grid: grid.a >= 0,
    "a + b = 4": lambda grid: grid.a + grid.b == 4,
    "a + 2 * b + 3 * (c == 'x') <= 6": lambda grid: grid.a + 2 * grid.b + 3 * (grid.c == "x") <= 6,
    "count_nonzero(a, b) <= 1": lambda grid: (grid.a == 0) | (grid.b == 0),
}
with_seeds = given(seed=st.integers(0, 2**32))


def fit_classifier(name, class_count, rng):
    return clone(CLASSIFIERS[name]).fit(NUMBERS, rng.permutation(len(NUMBERS)) % class_count)


def fit_regressor(rng, grid=GRID):
    return clone(REGRESSORS[rng.integers(len(REGRESSORS))]).fit(grid, rng.uniform(1, 9, len(grid)))


def draw_space(rng):
    """Return a space with a random limit, and the mask of the feasible rows of `GRID`."""
    limit = rng.choice(list(LIMITS)).item()
    return Space(VARIABLES, [limit]), LIMITS[limit](GRID).to_numpy()


def draw_range(predictions, rng):
    """Return a range whose ends are attained, and the mask of the `predictions` in it."""
    low, high = np.sort(rng.choice(predictions, 2)).tolist()
    low, high = [(low, None), (None, high), (low, high)][rng.integers(3)]
    return (low, high), (predictions >= (low or -np.inf)) & (predictions <= (high or np.inf))


def assert_is_best_row(result, values, is_feasible, sense="min", grid=GRID):
    """Assert that `result` is a feasible row of `grid` with the best of `values`, and return its index."""
    if not is_feasible.any():
        assert (result.status, result.x) == ("infeasible", None)
        return None
    (index,) = np.flatnonzero((grid == pd.Series(result.inputs)[grid.columns]).all(axis=1))
    best = getattr(np, sense)(np.asarray(values)[is_feasible])
    assert (result.status, is_feasible[index]) == ("optimal", True)
    assert_allclose([result.value, result.bound, np.asarray(values)[index]], best, rtol=2e-6, atol=2e-7)
    return index


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_class_probability_optimum_matches_enumeration(name, class_count, rng):
    model = fit_classifier(name, class_count, rng)
    probabilities = model.predict_proba(NUMBERS)
    assert_allclose(as_ensemble(model).predict(NUMBERS), probabilities, rtol=1e-6)
    for sense, (label, limit) in itertools.product(["max", "min"], [(0, "a >= 0"), (class_count - 1, "a + b = 4")]):
        optimum = optimize_ensemble(model, sense, Space(NUMBER_SPACE.variables, [limit]), target_class=label, gap=0)
        assert_is_best_row(optimum, probabilities[:, label], LIMITS[limit](NUMBERS).to_numpy(), sense, NUMBERS)


@pytest.mark.parametrize(
    ("model", "class_count"),
    [
        (LGBMClassifier(**LIGHTGBM_OPTIONS, objective="multiclassova", sigmoid=0.7), 3),
        (LGBMClassifier(**LIGHTGBM_OPTIONS, boosting_type="rf", subsample=0.7, subsample_freq=1), 3),
        (XGBClassifier(**TREE_OPTIONS, objective="multi:softmax", num_parallel_tree=2), 3),
        (XGBClassifier(**TREE_OPTIONS, objective="multi:softprob", num_class=2), 2),
        (estimators.GradientBoostingClassifier(**TREE_OPTIONS, loss="exponential"), 2),
    ],
)
def test_class_probabilities_match_library_with_other_objectives(model, class_count, rng):
    model.fit(NUMBERS, rng.integers(class_count, size=len(NUMBERS)))
    probabilities = model.predict_proba(NUMBERS)
    assert_allclose(as_ensemble(model).predict(NUMBERS), probabilities, rtol=1e-6)
    optimum = optimize_ensemble(model, "max", target_class=1)
    assert optimum.value == pytest.approx(probabilities[:, 1].max(), rel=1e-4)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("sense", ["max", "min"])
def test_saturated_probability_is_within_gap_of_enumeration(sense, class_count, rng):
    model = LGBMClassifier(**LIGHTGBM_OPTIONS | {"n_estimators": 12, "learning_rate": 0.6})
    model.fit(NUMBERS, (NUMBERS.a + NUMBERS.b + rng.random(len(NUMBERS))) * class_count // 10)
    expected = getattr(np, sense)(model.predict_proba(NUMBERS)[:, 1])
    for gap in 1e-4, 1e-2:
        optimum = optimize_ensemble(model, sense, target_class=1, gap=gap)
        low, high = sorted([optimum.value, optimum.bound])
        assert (optimum.status, low - 1e-12 <= expected <= high + 1e-12) == ("optimal", True)
        assert high - low <= 1.001 * gap * max(optimum.value, 0.01)


@settings(max_examples=10)
@with_seeds
def test_softmax_optimum_matches_enumeration_near_rows(seed):
    rng = np.random.default_rng(seed)
    model, sense, rows = fit_classifier("lightgbm", rng.integers(3, 7), rng), rng.choice(["max", "min"]), NUMBERS[::17]
    is_near = (np.abs(NUMBERS.to_numpy()[:, None] - rows.to_numpy()) <= 0.34 * np.ptp(rows.to_numpy(), axis=0)).all(
        axis=2
    )
    optimum = optimize_ensemble(model, sense, NUMBER_SPACE, target_class=1, near=rows, distance=0.34, gap=0)
    assert_is_best_row(optimum, model.predict_proba(NUMBERS)[:, 1], is_near.any(axis=1), sense, NUMBERS)


@settings(max_examples=12)
@with_seeds
def test_optimum_with_second_model_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    other_grid = GRID[rng.permutation(list("abc"))[: rng.integers(2, 4)]]  # other columns and category codes
    other_grid = other_grid.astype({"c": pd.CategoricalDtype(list("wxyz"))}) if "c" in other_grid else other_grid
    model, other, (space, is_feasible) = fit_regressor(rng), fit_regressor(rng, other_grid), draw_space(rng)
    ends, is_in_range = draw_range(as_ensemble(other).predict(other_grid), rng)
    optimum = optimize_ensemble(model, "max", space, constraints=[PredictionLimit(other, *ends)], gap=0)
    if (index := assert_is_best_row(optimum, model.predict(GRID), is_feasible & is_in_range, "max")) is not None:
        assert optimum.predictions == pytest.approx([other.predict(other_grid)[index]])


def test_second_model_adds_its_inputs_and_excludes_unknown_levels(rng):
    model = clone(REGRESSORS[2]).fit(GRID[["c", "a"]], GRID.a + 9 * (GRID.c == "z") + 5 * (GRID.c == "y"))
    known = GRID[GRID.c != "z"].astype({"c": str}).astype({"c": "category"})
    other = clone(REGRESSORS[3]).fit(known, known.b)
    optimum = optimize_ensemble(model, "max", constraints=[PredictionLimit(other, high=1.5)])
    assert (optimum.inputs["c"], optimum.inputs["b"] < 2) == ("y", True)
    assert model.predict(optimum.frame)[0] == optimum.value


@settings(max_examples=12)
@with_seeds
def test_cheapest_input_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    model, (space, is_feasible) = fit_regressor(rng), draw_space(rng)
    target, is_in_range = draw_range(as_ensemble(model).predict(GRID), rng)
    a, b, x, y = rng.normal(size=4).tolist()
    costs = a * GRID.a + b * GRID.b + x * (GRID.c == "x") + y * (GRID.c == "y")
    cost = [{"a": a, "b": b, "c": {"x": x, "y": y}}, f"{a} * a + {b} * b + {x} * (c == 'x') + {y} * (c == 'y')"]
    options = [{}, {"near": GRID[::7], "distance": 0}][rng.integers(2)]
    is_feasible = is_feasible & is_in_range & (np.arange(len(GRID)) % (7 if options else 1) == 0)
    assert_is_best_row(
        find_cheapest_input(model, cost[rng.integers(2)], target, space, gap=0, **options), costs, is_feasible
    )


@settings(max_examples=12)
@with_seeds
def test_counterfactual_of_regressor_matches_enumeration(seed):
    rng = np.random.default_rng(seed)
    model, (space, is_feasible), row = fit_regressor(rng), draw_space(rng), GRID.sample(random_state=rng)
    target, is_in_range = draw_range(as_ensemble(model).predict(GRID), rng)
    (a, b, c), directions = row.iloc[0], {"fixed": ["c"], "increasing": ["a"], "decreasing": ["b"]}
    directions = {key: names for key, names in directions.items() if rng.random() < 0.4}
    masks = {"fixed": GRID.c == c, "increasing": GRID.a >= a, "decreasing": GRID.b <= b}
    is_feasible = np.all([is_feasible, is_in_range, *(masks[key] for key in directions)], axis=0)
    result = find_counterfactual(model, row, target, space, gap=0, **directions)
    assert_is_best_row(result, abs(GRID.a - a) / 5 + abs(GRID.b - b) / 4 + (GRID.c != c), is_feasible)


@pytest.mark.parametrize("name", CLASSIFIERS)
@settings(max_examples=5)
@with_seeds
def test_counterfactual_of_classifier_matches_enumeration(name, seed):
    rng = np.random.default_rng(seed)
    model, row = fit_classifier(name, class_count := rng.integers(2, 5), rng), NUMBERS.sample(random_state=rng)
    label, distances = rng.integers(class_count), np.abs(NUMBERS - row.iloc[0]) @ [1 / 5, 1 / 4, 1 / 3]
    result = find_counterfactual(model, row, label, NUMBER_SPACE, gap=0)
    assert_is_best_row(result, distances, model.predict(NUMBERS) == label, grid=NUMBERS)
    low = np.quantile(probabilities := model.predict_proba(NUMBERS)[:, label], 0.9) - 1e-5
    result = find_counterfactual(model, row, (low, None), NUMBER_SPACE, target_class=label, gap=0)
    assert_is_best_row(result, distances, probabilities >= low, grid=NUMBERS)


@pytest.mark.parametrize("name", ["forest", "lightgbm", "xgboost"])
@settings(max_examples=5)
@with_seeds
def test_counterfactual_in_continuous_inputs_is_nearest_point_of_any_cell(name, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((40, 2)) * [10, 1]
    model, row = clone(CLASSIFIERS[name]).fit(x, np.arange(40) % 2), x[0]
    ensemble, label = as_ensemble(model), 1 - model.predict(x[:1])[0]
    edges = [ensemble.threshold[ensemble.feature == column] for column in range(2)]
    axes = [np.r_[value, cuts, np.nextafter(cuts, np.inf)] for value, cuts in zip(row, edges, strict=True)]
    points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    expected = (np.abs(points - row) @ [0.1, 1])[model.predict(points) == label].min()
    result = find_counterfactual(model, row, label, [(0, 10), (0, 1)])
    assert model.predict(result.frame)[0] == label
    assert result.bound - 1e-12 <= expected <= result.value + 1e-12 <= expected * (1 + 1e-4)
    assert result.value == pytest.approx(np.abs(result.x - row) @ [0.1, 1])


def test_inverse_questions_move_other_inputs_to_keep_total():
    x = pd.DataFrame({"a": [10, 30], "b": 0, "c": 0})
    model = DecisionTreeRegressor().fit(x, [0, 1])
    space = Space([Real("a", 0, 100), Real("b", 0, 50), Real("c", 0, 200)], ["a + b + c = 100"])
    result = find_counterfactual(model, {"c": 50, "a": 5, "b": 45}, (1, None), space)
    assert_allclose([*result.x, result.value], [20, 45, 35, 15 / 100 + 15 / 200], rtol=1e-4)
    result = find_cheapest_input(model, "3 * a + b + 2 * c + 7", (1, None), space)
    assert_allclose([*result.x, result.value], [20, 50, 30, 177], rtol=1e-4)
    assert model.predict(result.frame)[0] == 1


def test_counterfactual_keeps_missing_value_and_flips_boolean(rng):
    frame = GRID.assign(flag=rng.random(len(GRID)) < 0.5).mask(GRID.a.eq(0).to_numpy()[:, None] & [1, 0, 1, 0] > 0)
    y = 5 * frame.a.isna() * frame.flag + frame.b / 9 + 9 * (frame.a > 3)
    model = LGBMRegressor(**LIGHTGBM_OPTIONS | {"learning_rate": 1}).fit(frame, y)
    result = find_counterfactual(model, frame[frame.a.isna() & ~frame.flag].head(1), (4, None))
    assert (np.isnan(result.x).tolist(), result.inputs["flag"], result.value) == ([True, False, True, False], 1, 1)
    assert model.predict(result.frame)[0] == result.predictions[0]


@settings(max_examples=12)
@with_seeds
def test_alternatives_are_best_among_points_that_differ_from_earlier_ones(seed):
    rng = np.random.default_rng(seed)
    model = clone(REGRESSORS[2]).fit(GRID, rng.normal(size=len(GRID)))
    (space, is_feasible), min_distance = draw_space(rng), rng.choice([0, 0.3, 0.5])
    optimum = optimize_ensemble(model, "max", space, solution_count=3, min_distance=min_distance, gap=0)
    leaves = model.predict(GRID, pred_leaf=True)
    for solution in optimum, *optimum.alternatives:
        index = assert_is_best_row(solution, model.predict(GRID), is_feasible, "max")
        differs = np.zeros(len(GRID), dtype=bool)
        for name, input_range in {"a": 5, "b": 4, "c": None}.items():
            moved = GRID.iloc[[index] * len(GRID)].assign(**{name: GRID[name].array})
            is_far = input_range is None or abs(GRID[name] - GRID[name][index]).to_numpy() >= min_distance * input_range
            differs |= is_far & (model.predict(moved, pred_leaf=True) != leaves[index]).any(axis=1)
        is_feasible = is_feasible & differs
    assert len(optimum.alternatives) == 2 or not is_feasible.any()


def test_ordinal_variable_takes_only_its_levels():
    model = DecisionTreeRegressor().fit(NUMBERS, NUMBERS.a + NUMBERS.b)
    space = Space([Ordinal("a", [0, 1, 5]), Integer("b", 0, 1)], ["a + b <= 4"])
    assert optimize_ensemble(model, "max", space).value == 2


def test_trust_region_of_single_row_uses_range_of_bounds():
    model, row = DecisionTreeRegressor().fit(NUMBERS, NUMBERS.a + NUMBERS.b), NUMBERS.iloc[[0]]
    assert optimize_ensemble(model, "max", [(0, 10), (0, 2), (0, 3)], near=row, distance=0.3).value == 3 + 1
    with pytest.raises(InputError, match=r"single distinct row.*a has none"):
        optimize_ensemble(model, "max", near=row)


def test_trust_region_keeps_mixture_total_of_rows_with_missing_values(rng):
    x = pd.DataFrame(100 * rng.dirichlet([2, 2, 2], 60), columns=list("abc"))
    model = clone(REGRESSORS[2]).fit(x, np.sqrt(x).sum(axis=1))
    assert optimize_ensemble(model, "max", near=x.mask(rng.random(x.shape) < 0.05)).x.sum() == pytest.approx(100)


def test_trust_region_excludes_negligible_amount_of_optional_ingredient(rng):
    x = pd.DataFrame({"additive": np.where(rng.random(99) < 0.5, 0, rng.uniform(0.5, 9, 99))})
    model = LGBMRegressor(**LIGHTGBM_OPTIONS | {"learning_rate": 1}).fit(x, x.additive > 0)
    result = find_cheapest_input(model, "additive", (0.9, None), near=x, gap=0)
    assert result.value == x.additive[x.additive > 0].min()


def test_gap_printer_reports_in_doubling_intervals(monkeypatch, capsys):
    monkeypatch.setattr(time, "monotonic", iter([0, 1, 2, 3, 4]).__next__)
    printer = progress.GapPrinter(lambda value: -value)
    for value in -np.inf, -np.inf, -60, -50:
        printer(value, -40)
    assert capsys.readouterr().err.splitlines() == [
        "Solving, 2 s: no feasible input yet, bound 40",
        "Solving, 4 s: best 50, bound 40, gap 20.00%",
    ]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: optimize_ensemble(model, "max", target_class=7), "Unknown class 7"),
        (lambda model: optimize_ensemble(model, "max", constraints=["a <= 1"]), "PredictionLimit"),
        (lambda model: find_counterfactual(model, NUMBERS[:2], 1), "one row, got 2"),
        (lambda model: find_counterfactual(model, NUMBERS[:1], (0.9, None)), "target_class to be one of"),
        (lambda model: find_counterfactual(model, NUMBERS[:1], (0, 0.1), target_class=1), "Cannot express high=0.1"),
        (lambda model: find_counterfactual(model, NUMBERS[:1], 1, fixed=["d"]), "Unknown input"),
        (lambda model: find_counterfactual(model, {"a": 1, "b": 2}, 1), "none for c"),
        (lambda model: find_cheapest_input(model, "a * b", 1, NUMBER_SPACE), "not linear"),
        (lambda model: find_cheapest_input(model, {"b": 1}, 1), "finite bounds for b"),
        (lambda model: find_cheapest_input(model, "a", 1, Space(VARIABLES[:2], ["a * b <= 3"])), r"`a \* b <= 3`"),
    ],
)
def test_questions_reject_invalid_arguments(ask, message, rng):
    with pytest.raises(InputError, match=message):
        ask(fit_classifier("lightgbm", 3, rng))
