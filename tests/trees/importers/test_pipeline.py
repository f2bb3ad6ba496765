import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBRegressor

from surrolab import InputError
from surrolab.trees import as_ensemble, find_counterfactual, optimize_ensemble

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names", "ignore:Found unknown categories")
FOREST = RandomForestRegressor(5, max_depth=5, random_state=0)
LIGHTGBM = LGBMRegressor(n_estimators=6, num_leaves=8, min_child_samples=2, min_data_per_group=2, verbose=-1, n_jobs=1)
XGBOOST = XGBRegressor(n_estimators=6, max_depth=4, n_jobs=1)
NUMERIC, CATEGORICAL = ["dose", "hours"], ["salt", "plate"]
LEVELS = {"dose": [0, 0.1, 0.7, 30.5], "salt": ["NaCl", "KCl", "none"], "hours": [-2.0, 0, 1, 5], "plate": [96, 6, 24]}
GRID = pd.DataFrame(itertools.product(*LEVELS.values()), columns=list(LEVELS))


def make_data(rng, missing_fraction=0.0):
    indices = rng.integers(len(GRID), size=400)
    frame = GRID.iloc[indices].reset_index(drop=True)
    return frame.mask(rng.random(frame.shape) < missing_fraction), rng.normal(size=len(GRID))[indices]


def transform_columns(numeric_step, categorical_step, **options):
    return make_column_transformer((categorical_step, CATEGORICAL), (numeric_step, NUMERIC), **options)


PIPELINES = {
    "one-hot": [transform_columns(StandardScaler(), OneHotEncoder()), FOREST],
    "dropped and infrequent levels": [
        transform_columns("passthrough", OneHotEncoder(drop="first", max_categories=2)),
        LIGHTGBM,
    ],
    "ordinal, then scaled": [transform_columns("passthrough", OrdinalEncoder()), StandardScaler(), XGBOOST],
    "ordinal as categories": [
        transform_columns(preprocessing.MinMaxScaler(), OrdinalEncoder()),
        HistGradientBoostingRegressor(max_iter=5, categorical_features=[0, 1]),
    ],
    "target encoder": [transform_columns("passthrough", preprocessing.TargetEncoder()), VarianceThreshold(), FOREST],
    "imputers": [
        transform_columns(
            make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
            make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
        ),
        FOREST,
    ],
    "sparse zeros are missing": [transform_columns("passthrough", OneHotEncoder(), sparse_threshold=1), XGBOOST],
    "remainder, as a data frame": [
        make_column_transformer((OneHotEncoder(sparse_output=False), ["salt"]), remainder="passthrough").set_output(
            transform="pandas"
        ),
        LIGHTGBM,
    ],
}


@pytest.mark.parametrize("missing_fraction", [0, 0.05])
@pytest.mark.parametrize("name", PIPELINES)
def test_pipeline_optimum_matches_enumeration_in_original_columns(name, missing_fraction, rng):
    frame, y = make_data(rng, missing_fraction)
    pipeline = clone(make_pipeline(*PIPELINES[name])).fit(frame, y)
    assert_array_equal(as_ensemble(pipeline).predict(frame), pipeline.predict(frame))
    optimum = optimize_ensemble(pipeline, "max", gap=0)
    assert pipeline.predict(pd.DataFrame([optimum.inputs]))[0] == pipeline.predict(optimum.frame)[0] == optimum.value
    assert optimum.value >= pipeline.predict(GRID).max()
    assert optimum.inputs["salt"] in LEVELS["salt"]
    assert optimize_ensemble(pipeline, "max", near=GRID, distance=0, gap=0).value == pipeline.predict(GRID).max()


@pytest.mark.parametrize(
    "scaler",
    [
        StandardScaler(),
        StandardScaler(with_mean=False),
        preprocessing.MinMaxScaler((-3, 2), clip=True),
        preprocessing.MaxAbsScaler(),
        preprocessing.RobustScaler(),
        preprocessing.PowerTransformer(),
        preprocessing.QuantileTransformer(n_quantiles=20),
        preprocessing.FunctionTransformer(np.log1p),
    ],
    ids=repr,
)
@pytest.mark.parametrize("model", [FOREST, LIGHTGBM], ids=["float32", "float64"])
def test_pipeline_predictions_match_on_both_sides_of_every_threshold(scaler, model, rng):
    x = rng.lognormal(size=(100, 2)) * [1e-3, 1e9]
    pipeline = clone(make_pipeline(scaler, model)).fit(x, rng.normal(size=100))
    ensemble = as_ensemble(pipeline)
    edges = np.column_stack([rng.choice(ensemble.threshold[ensemble.feature == i], 500) for i in range(2)])
    probes = np.r_[x, edges, np.nextafter(edges, np.inf)]
    assert_array_equal(ensemble.predict(probes), pipeline.predict(probes))


def test_pipeline_passes_category_dtype_through_to_model(rng):
    frame, y = make_data(rng)
    frame = frame.astype({"salt": "category"})
    scaler = make_column_transformer((StandardScaler(), NUMERIC), remainder="passthrough")
    pipeline = make_pipeline(scaler.set_output(transform="pandas"), clone(LIGHTGBM)).fit(frame, y)
    assert_array_equal(as_ensemble(pipeline).predict(frame), pipeline.predict(frame))
    optimum = optimize_ensemble(pipeline, "max")
    assert pipeline.predict(optimum.frame)[0] == optimum.value


def test_pipeline_accepts_object_array_with_labels(rng):
    frame, y = make_data(rng)
    encoder = make_column_transformer((OneHotEncoder(), [1]), remainder="passthrough")
    pipeline = make_pipeline(encoder, clone(FOREST)).fit(x := frame.to_numpy(), y)
    optimum = optimize_ensemble(pipeline, "max", near=x, distance=0)
    assert optimum.value == pipeline.predict(optimum.frame)[0] == pipeline.predict(x).max()


def test_counterfactual_of_searched_pipeline_changes_its_class(rng):
    frame, y = make_data(rng)
    frame["sample"] = [f"S{index}" for index in frame.index]  # dropped by the pipeline
    steps = transform_columns(StandardScaler(), OneHotEncoder()), RandomForestClassifier(4, random_state=0)
    search = GridSearchCV(make_pipeline(*steps), {"randomforestclassifier__max_depth": [4]}, cv=2)
    search.fit(frame, np.where(y > 0, "pass", "fail"))
    row = frame[search.predict(frame) == "fail"].head(1)
    result = find_counterfactual(search, row, "pass")
    assert (search.predict(result.frame)[0], result.inputs["sample"]) == ("pass", row["sample"].item())
    assert_allclose(result.predictions[0], search.predict_proba(result.frame)[0, 1])


@pytest.mark.parametrize("step", [PCA(), preprocessing.Normalizer(), SimpleImputer(missing_values=0)], ids=repr)
def test_pipeline_rejects_step_that_is_not_monotone_by_name(step, rng):
    with pytest.raises(InputError, match=type(step).__name__):
        as_ensemble(make_pipeline(step, clone(FOREST)).fit(rng.random((20, 2)), rng.random(20)))
