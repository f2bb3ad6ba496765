import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import (
    AdaBoostRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor, XGBRFRegressor

from surrolab import Categorical, InputError, Space
from surrolab.trees import as_ensemble, ensemble_problem, optimize_ensemble

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
LIGHTGBM_OPTIONS = {"n_estimators": 6, "num_leaves": 5, "min_child_samples": 2, "min_data_per_group": 2, "verbose": -1}
TREE_OPTIONS = {"n_estimators": 6, "max_depth": 3, "random_state": 0}
MODELS = {
    "tree": lambda: DecisionTreeRegressor(max_leaf_nodes=12),
    "forest": lambda: RandomForestRegressor(**TREE_OPTIONS),
    "extra trees": lambda: ExtraTreesRegressor(**TREE_OPTIONS),
    "boosting": lambda: GradientBoostingRegressor(**TREE_OPTIONS),
    "boosting from zero": lambda: GradientBoostingRegressor(init="zero", loss="huber", **TREE_OPTIONS),
    "histograms": lambda: HistGradientBoostingRegressor(max_iter=6, max_depth=3),
    "histograms, poisson": lambda: HistGradientBoostingRegressor(max_iter=6, max_depth=3, loss="poisson"),
    "lightgbm": lambda: LGBMRegressor(**LIGHTGBM_OPTIONS),
    "lightgbm, one leaf": lambda: LGBMRegressor(**LIGHTGBM_OPTIONS, min_split_gain=1e9),
    "lightgbm, forest": lambda: LGBMRegressor(**LIGHTGBM_OPTIONS, boosting_type="rf", subsample=0.7, subsample_freq=1),
    "lightgbm, dart": lambda: LGBMRegressor(**LIGHTGBM_OPTIONS, boosting_type="dart", drop_rate=0.5, skip_drop=0),
    "lightgbm, tweedie": lambda: LGBMRegressor(**LIGHTGBM_OPTIONS, objective="tweedie"),
    "xgboost": lambda: XGBRegressor(**TREE_OPTIONS),
    "xgboost, pruned": lambda: XGBRegressor(**TREE_OPTIONS, tree_method="exact", gamma=8),
    "xgboost, forest": lambda: XGBRFRegressor(**TREE_OPTIONS),
    "xgboost, dart": lambda: XGBRegressor(**TREE_OPTIONS, booster="dart", rate_drop=0.5),
    "xgboost, poisson": lambda: XGBRegressor(**TREE_OPTIONS, objective="count:poisson", base_score=3000),
    "xgboost, expectile": lambda: XGBRegressor(**TREE_OPTIONS, objective="reg:expectileerror", expectile_alpha=0.3),
    "xgboost, zero is missing": lambda: XGBRegressor(**TREE_OPTIONS, missing=0),
    "lightgbm, zero is missing": lambda: LGBMRegressor(**LIGHTGBM_OPTIONS, zero_as_missing=True),
}
INEXACT_MODELS = ("xgboost, dart", "xgboost, poisson", "histograms, poisson", "lightgbm, tweedie")


def make_data(rng, rows=200):
    """Return (x, y), where x has signed counts with many zeros, float64 noise, and values at float32's resolution."""
    x = np.c_[rng.integers(-1, 3, rows), rng.normal(size=rows), 1e6 + rng.integers(0, 9, rows) / 16]
    return x, 9 + 2 * (x[:, 0] == 0) + np.sin(3 * x[:, 1]) * x[:, 0] + np.cos(40 * x[:, 2]) + rng.random(rows)


def sample_near_thresholds(ensemble, column):
    """Return each threshold of `column`, and its neighbors in float64 and float32."""
    edges = np.append(ensemble.threshold[ensemble.feature == column], 0)
    edges = edges[np.isfinite(edges)]
    neighbors = [
        np.nextafter(edges.astype(dtype), dtype(direction))
        for dtype in (np.float64, np.float32)
        for direction in (-9e9, 9e9)
    ]
    return np.unique(np.concatenate([edges, edges.astype(np.float32), *neighbors]))


def assert_predictions_match(name, actual, expected):
    assert_allclose(actual, expected, rtol=2e-6 if name in INEXACT_MODELS else 0, atol=0)


@pytest.mark.parametrize("name", MODELS)
def test_predict_matches_library_around_every_threshold(name, rng):
    x, y = make_data(rng)
    model = MODELS[name]().fit(x, y)
    ensemble = as_ensemble(model)
    probes = np.column_stack([rng.choice(sample_near_thresholds(ensemble, column), 3000) for column in range(3)])
    assert_predictions_match(name, ensemble.predict(np.r_[x, probes]), model.predict(np.r_[x, probes]))


@pytest.mark.parametrize("solver", ["branch_cut", "cvxpy"])
@pytest.mark.parametrize("name", MODELS)
def test_optimum_matches_best_library_prediction_over_all_cells(name, solver, rng):
    model = MODELS[name]().fit(*make_data(rng))
    ensemble = as_ensemble(model)
    edges = [np.unique(np.append(ensemble.threshold[ensemble.feature == column], 1e7)) for column in range(3)]
    cell_predictions = model.predict(np.stack(np.meshgrid(*edges), axis=-1).reshape(-1, 3))
    for sense, best in ("max", cell_predictions.max()), ("min", cell_predictions.min()):
        optimum = optimize_ensemble(model, sense, solver=solver, gap=0)
        assert_predictions_match(name, optimum.value, model.predict([optimum.x]))
        assert (optimum.status, optimum.value) == ("optimal", pytest.approx(best, rel=2e-6))


@pytest.mark.parametrize("name", ["forest", "histograms", "lightgbm", "xgboost"])
def test_optimum_excludes_missing_value_branches(name, rng):
    x, y = make_data(rng)
    x[:40, 1], y[:40] = np.nan, 100
    model = MODELS[name]().fit(x, y)
    optimum = optimize_ensemble(model, "max", [(-1, 2), (-2, 2), (None, None)])
    assert model.predict([optimum.x]) == optimum.value < model.predict(x[:40]).min()
    x[::3, 0] = np.nan  # in a column that had no missing values
    assert_array_equal(as_ensemble(model).predict(x), model.predict(x))


@pytest.mark.parametrize("labels", [list("zyxwvuts"), [70, 10, 30, 20, 45, 50, 60, 5]])
@pytest.mark.parametrize(
    "model",
    [
        LGBMRegressor(**LIGHTGBM_OPTIONS, cat_smooth=1),
        XGBRegressor(**TREE_OPTIONS, enable_categorical=True),
        HistGradientBoostingRegressor(max_iter=6, max_depth=3),
    ],
    ids=["lightgbm", "xgboost", "histograms"],
)
def test_import_preserves_data_frame_category_labels(model, labels, rng):
    level, dose = rng.integers(0, 8, 400), rng.integers(0, 5, 400)
    dtype = pd.CategoricalDtype(labels)
    frame = pd.DataFrame({"the dose": dose.astype(float), "kind": pd.Categorical.from_codes(level, dtype=dtype)})
    model.fit(frame, rng.normal(size=(8, 5))[level, dose] + 2 * (level % 3))
    assert len(as_ensemble(model).goes_left)
    assert_array_equal(as_ensemble(model).predict(frame[["kind", "the dose"]]), model.predict(frame))
    for solver in "auto", "cvxpy":
        optimum = optimize_ensemble(model, "max", solver=solver, gap=0)
        row = pd.DataFrame([optimum.inputs.values()], columns=frame.columns).astype({"kind": dtype})
        assert model.predict(row)[0] == optimum.value == model.predict(frame).max()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (LGBMRegressor(**LIGHTGBM_OPTIONS, cat_smooth=1), {"categorical_feature": [1]}),
        (XGBRegressor(**TREE_OPTIONS, enable_categorical=True, feature_types=["q", "c"]), {}),
        (HistGradientBoostingRegressor(max_iter=6, max_depth=3, categorical_features=[1]), {}),
    ],
    ids=["lightgbm", "xgboost", "histograms"],
)
def test_import_preserves_array_category_codes(model, options, rng):
    level, dose = rng.integers(0, 6, 400), rng.integers(0, 5, 400)
    x = np.c_[dose, np.array([0, 1, 2, 5, 33, 70])[level]].astype(float)
    model.fit(x, rng.normal(size=(6, 5))[level, dose] + 2 * (level % 3), **options)
    rows_with_unknown_codes = np.r_[x, [[1, 4], [2, 99]]]
    assert_array_equal(as_ensemble(model).predict(rows_with_unknown_codes), model.predict(rows_with_unknown_codes))
    for sense, best in ("max", np.max), ("min", np.min):
        optimum = optimize_ensemble(model, sense, gap=0)
        assert model.predict(optimum.x[None])[0] == optimum.value == best(model.predict(x))


def test_optimize_searches_rare_lightgbm_category_when_specified(rng):
    x = np.c_[rng.integers(0, 2, 300), np.r_[2, 2, rng.choice([0, 1, 3, 4], 298)]].astype(float)
    model = LGBMRegressor(**LIGHTGBM_OPTIONS).fit(
        x, x[:, 0] + np.array([0, 3, 9, 1, 4])[x[:, 1].astype(int)], categorical_feature=[1]
    )
    assert 2 not in as_ensemble(model).categories[1].codes
    for arguments in (
        {"bounds": [(0, 1), (2, 2)]},
        {"bounds": Space([Categorical("x2", [2])])},
        {"near": pd.DataFrame(x[:2]), "bounds": [(0, 1), (0, 4)], "distance": 0},
    ):
        optimum = optimize_ensemble(model, "max", **arguments)
        assert (optimum.inputs["x2"], optimum.value) == (2, model.predict(optimum.x[None])[0])
    with pytest.raises(InputError, match="Expected a Categorical in space"):
        ensemble_problem("box", model, "max", Space.box([(0, 1), (0, 4)]))


@pytest.mark.parametrize(
    "fit",
    [
        lambda x, y: lightgbm.LGBMRanker(**LIGHTGBM_OPTIONS).fit(x, y, group=[len(y)]),
        lambda x, y: LGBMRegressor(**LIGHTGBM_OPTIONS, objective="cross_entropy").fit(x, 0.8 * y),
        lambda x, y: LGBMRegressor(**LIGHTGBM_OPTIONS, objective="binary").fit(x, y),
        lambda x, y: xgboost.XGBRanker(**TREE_OPTIONS).fit(x, y, group=[len(y)]),
        lambda x, y: XGBRegressor(**TREE_OPTIONS, objective="reg:logistic").fit(x, 0.8 * y),
        lambda x, y: XGBRegressor(**TREE_OPTIONS, objective="binary:logitraw").fit(x, y),
    ],
)
def test_predict_matches_library_with_ranking_and_logistic_objectives(fit, rng):
    x, y = make_data(rng)
    model = fit(x, (y > 10).astype(int))
    assert_allclose(as_ensemble(model).predict(x), model.predict(x), rtol=1e-6)
    assert as_ensemble(model).tree_count == 6


def test_predict_ignores_extra_data_frame_columns(rng):
    frame = pd.DataFrame(rng.random((30, 3)), columns=["y", "a", "b"])
    model = DecisionTreeRegressor().fit(frame[["b", "a"]], frame["y"])
    assert_array_equal(as_ensemble(model).predict(frame), model.predict(frame[["b", "a"]]))


def test_import_matches_library_after_early_stopping(rng, tmp_path):
    (x, y), validation_data = make_data(rng), make_data(rng, 30)
    xgboost_model = XGBRegressor(early_stopping_rounds=3, learning_rate=1).fit(
        x, y, eval_set=[validation_data], verbose=False
    )
    xgboost_model.save_model(tmp_path / "model.json")
    parameters = {"learning_rate": 1, "verbose": -1, "early_stopping_rounds": 3}
    validation_sets = [lightgbm.Dataset(*validation_data)]
    lightgbm_model = lightgbm.train(
        parameters, lightgbm.Dataset(x, y), valid_sets=validation_sets, keep_training_booster=True
    )
    for source, model in (
        (xgboost_model, xgboost_model),
        (tmp_path / "model.json", xgboost_model),
        (lightgbm_model, lightgbm_model),
    ):
        assert_array_equal(as_ensemble(source).predict(x), model.predict(x))
    assert_array_equal(
        as_ensemble(xgboost_model.get_booster()).predict(x), xgboost_model.get_booster().predict(xgboost.DMatrix(x))
    )


@pytest.mark.parametrize("file", ["model.txt", "windows.txt", "model.json", "model.ubj"])
def test_model_file_predicts_like_fitted_model(file, rng, tmp_path):
    x, y = make_data(rng)
    model, path = MODELS["lightgbm" if file.endswith("txt") else "xgboost"]().fit(x, y), tmp_path / file
    getattr(model, "booster_", model).save_model(path)
    if file == "windows.txt":
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_array_equal(as_ensemble(path).predict(x), model.predict(x))
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="corrupt"):
        as_ensemble(path)


def test_as_ensemble_rejects_pickle(tmp_path):
    (tmp_path / "model.txt").write_bytes(pickle.dumps(DecisionTreeRegressor()))
    with pytest.raises(InputError, match="pickle"):
        as_ensemble(tmp_path / "model.txt")


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda x, y: LGBMClassifier(**LIGHTGBM_OPTIONS).fit(x, x[:, 0]), r"target_class .* \[-1.0, 0.0, 1.0, 2.0\]"),
        (lambda x, y: LGBMClassifier(objective="regression", verbose=-1).fit(x, y > 10), "objective"),
        (lambda x, y: lightgbm.CVBooster(), "CVBooster"),
        (lambda x, y: LGBMRegressor(**LIGHTGBM_OPTIONS, linear_tree=True).fit(x, y), "linear trees"),
        (lambda x, y: LGBMRegressor(**LIGHTGBM_OPTIONS, reg_sqrt=True).fit(x, y), "sqrt"),
        (lambda x, y: lightgbm.Dataset(x, y), "Dataset"),
        (lambda x, y: XGBRegressor(booster="gblinear").fit(x, y), "gblinear"),
        (lambda x, y: XGBRegressor(**TREE_OPTIONS).fit(x, np.c_[y, y]), "2 outputs"),
        (lambda x, y: XGBRegressor(**TREE_OPTIONS, objective="binary:hinge").fit(x, y > 10), "binary:hinge"),
        (lambda x, y: RandomForestRegressor(**TREE_OPTIONS).fit(x, np.c_[y, y]), "2 outputs"),
        (lambda x, y: GradientBoostingRegressor(**TREE_OPTIONS, init=LinearRegression()).fit(x, y), "LinearRegression"),
        (lambda x, y: AdaBoostRegressor(n_estimators=2).fit(x, y), "AdaBoostRegressor"),
        (lambda x, y: RandomForestRegressor(), "not been fitted"),
        (lambda x, y: XGBRegressor(), "not been fitted"),
        (lambda x, y: [x, y], "list"),
    ],
)
def test_optimize_rejects_unsupported_model_by_name(fit, message, rng):
    with pytest.raises(InputError, match=message):
        optimize_ensemble(fit(*make_data(rng)), "max")
