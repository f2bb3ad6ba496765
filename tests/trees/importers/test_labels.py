"""The library's own `predict` on the reported inputs equals the reported value, however the model was trained."""

import itertools
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from surrolab import InputError, Real, Space
from surrolab.trees import as_ensemble, optimize_ensemble

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
LIGHTGBM_OPTIONS = {"n_estimators": 8, "min_child_samples": 2, "min_data_per_group": 2, "verbose": -1, "n_jobs": 1}
XGBOOST_OPTIONS = {"n_estimators": 8, "max_depth": 3, "enable_categorical": True, "n_jobs": 1}
LABELS = [["z", "é b", "NA"], [40, 10, 20, 80], ["1", "2"], np.array([3, 1, 2, 0, 7], dtype=np.int32)]


def make_frame(rng, *, missing_fraction=0.0):
    """Return rows, a target with interactions, and every combination of the columns' values."""
    dtypes = {f"kind {i}": pd.CategoricalDtype(LABELS[i], ordered=rng.random() < 0.4) for i in rng.permutation(4)[:2]}
    values = {name: dtype.categories for name, dtype in dtypes.items()} | {"count": range(rng.integers(2, 6))}
    names = rng.permutation(list(values)).tolist()
    grid = pd.DataFrame(itertools.product(*(values[name] for name in names)), columns=names).astype(dtypes)
    indices = rng.integers(len(grid), size=400)
    frame = grid.iloc[indices].reset_index(drop=True)
    return frame.mask(rng.random(frame.shape) < missing_fraction), rng.normal(size=len(grid))[indices], grid


def assert_optimum_matches_library(optimum, model, grid):
    assert optimum.value == model.predict(optimum.frame)[0]
    assert optimum.value == pytest.approx(model.predict(grid).max(), rel=1e-6)
    row = pd.DataFrame([optimum.inputs.values()], columns=grid.columns)
    assert optimum.value == model.predict(row.astype(grid.select_dtypes("category").dtypes.to_dict()))[0]


def save_model(model, path):
    getattr(model, "booster_", model).save_model(path)
    return path


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_lightgbm_optimum_has_right_labels_or_warns(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    frame, y, grid = make_frame(rng, missing_fraction=rng.choice([0, 0.05]))
    declared = ["auto", [], list(grid.columns), ["count"]][rng.integers(4)]
    model = LGBMRegressor(**LIGHTGBM_OPTIONS).fit(frame, y, categorical_feature=declared)
    source = [model, model.booster_, save_model(model, tmp_path_factory.mktemp("model") / "model.txt")][rng.integers(3)]
    optimum = optimize_ensemble(as_ensemble(source, frame), "max", {"count": (0, grid["count"].max())}, gap=0)
    assert list(optimum.inputs) == list(frame.columns)
    assert_optimum_matches_library(optimum, model, grid)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        optimum = optimize_ensemble(source, "max", gap=0)
    assert optimum.value == model.booster_.predict(optimum.x[None])[0]
    # The model is then identical to a default one in which `count` has the labels, which is how it is read.
    is_disguised = declared == ["count"] and grid.drop(columns="count").nunique().eq(grid["count"].nunique()).any()
    if not caught and not is_disguised:
        assert_optimum_matches_library(optimum, model, grid)


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_xgboost_optimum_has_right_labels(tmp_path_factory, seed):
    rng = np.random.default_rng(seed)
    frame, y, grid = make_frame(rng, missing_fraction=rng.choice([0, 0.05]))
    model = XGBRegressor(**XGBOOST_OPTIONS, early_stopping_rounds=[None, 1][rng.integers(2)], learning_rate=1)
    model.fit(frame, y, eval_set=[(frame[:50], y[:50] * rng.random(50))], verbose=False)
    suffix = rng.choice(["", ".json", ".ubj"])
    source = save_model(model, tmp_path_factory.mktemp("model") / f"model{suffix}") if suffix else model
    optimum = optimize_ensemble(source, "max", {"count": (0, grid["count"].max())}, gap=0)
    assert_optimum_matches_library(optimum, model, grid)


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeRegressor(max_depth=4, categorical_features="from_dtype"),
        RandomForestRegressor(5, max_depth=3, categorical_features="from_dtype"),
        ExtraTreesRegressor(5, max_depth=3, categorical_features="from_dtype"),
        HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2),
    ],
    ids=lambda model: type(model).__name__,
)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32))
def test_scikit_learn_optimum_has_right_labels(model, seed):
    frame, y, grid = make_frame(np.random.default_rng(seed), missing_fraction=0.05)
    model.set_params(random_state=0).fit(frame, y)
    assert (as_ensemble(model).predict(frame) == model.predict(frame)).all()
    optimum = optimize_ensemble(model, "max", gap=0)
    assert_optimum_matches_library(optimum, model, grid)
    assert model.predict(pd.DataFrame([optimum.inputs]))[0] == optimum.value


def test_lightgbm_warns_when_labels_fit_two_columns(rng):
    size, grade, flag = rng.integers(0, [3, 2, 2], (200, 3)).T
    frame = pd.DataFrame({"size": pd.Categorical.from_codes(size, ["a", "b", "c"]), "flag": flag})
    frame["grade"] = pd.Categorical.from_codes(grade, ["low", "high"], ordered=True)
    model = LGBMRegressor(**LIGHTGBM_OPTIONS).fit(frame, (size == 1) + flag + grade)
    with pytest.warns(UserWarning, match="codes of flag, grade"):
        assert optimize_ensemble(model, "max").inputs == {"size": "b", "flag": 1, "grade": 1}
    assert optimize_ensemble(model, "max", near=frame).inputs == {"size": "b", "flag": 1, "grade": "high"}


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], ["éa", "b", "c", "d"]])
def test_xgboost_file_of_older_version_reports_codes_unless_data_has_labels(labels, rng, tmp_path):
    codes = rng.integers(0, 4, 200)
    frame = pd.DataFrame({"supplier": pd.Categorical.from_codes(codes, labels)})
    document = json.loads(XGBRegressor(**XGBOOST_OPTIONS).fit(frame, codes == 1).get_booster().save_raw("json"))
    document["version"] = [3, 2, 0]
    if labels[0] == 1:
        del document["learner"]["gradient_booster"]["model"]["cats"]
    (path := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.warns(UserWarning, match="codes of supplier"):
        ensemble = as_ensemble(path)
    assert optimize_ensemble(ensemble, "max").inputs == {"supplier": "code 1"}
    with pytest.raises(InputError, match="does not store its category labels"):
        ensemble.predict(frame)
    assert optimize_ensemble(path, "max", near=frame).inputs == {"supplier": labels[1]}


@pytest.mark.filterwarnings("ignore:XGBoost does not store how many codes")
@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_xgboost_array_model_searches_only_existing_codes(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, 8, 2)
    x, grid = rng.integers(0, counts, (300, 2)), np.indices(counts).reshape(2, -1).T
    model = XGBRegressor(**XGBOOST_OPTIONS, feature_types=["c", "c"]).fit(x, rng.normal(size=counts)[*x.T])
    assert (optimize_ensemble(model, "max").x < counts).all()
    optimum = optimize_ensemble(model, "max", [(0, count - 1) for count in counts], gap=0)
    assert optimum.value == model.predict(optimum.frame)[0] == pytest.approx(model.predict(grid).max())


def test_xgboost_array_model_with_few_splits_warns_of_further_codes(rng):
    x = rng.integers(0, 3, (99, 1))
    model = XGBRegressor(**XGBOOST_OPTIONS | {"n_estimators": 1, "max_depth": 1}, feature_types=["c"]).fit(x, x == 1)
    with pytest.warns(UserWarning, match="show only 0 to 1"):
        assert optimize_ensemble(model, "min", [(2, 9)]).x == 2


def test_bounds_on_numeric_labels_refer_to_labels(rng):
    codes = rng.integers(0, 4, 200)
    frame = pd.DataFrame({"size": pd.Categorical.from_codes(codes, [10, 20, 40, 80], ordered=True)})
    model = LGBMRegressor(**LIGHTGBM_OPTIONS).fit(frame, codes)
    for bounds in [(0, 50)], Space([Real("size", 15, 40)]):
        assert optimize_ensemble(model, "max", bounds).inputs == {"size": 40}
