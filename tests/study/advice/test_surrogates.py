import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab.study.advice.model_quality import assess_model
from surrolab.study.advice.surrogates import (
    build_pipeline,
    compute_effect_sizes,
    compute_partial_dependence,
    rank_surrogates,
)
from surrolab.surrogates.registry import SURROGATES


def make_spec(code, **options):
    return {"label": code, "code": SURROGATES.get(code, code), "options": options, "files": {}}


def test_rank_surrogates_encodes_levels_and_reports_failures(make_experiments, mixed_columns):
    valid_specs = [
        make_spec(name) for name in ("kriging", "polynomial", "rbf", "mars", "sklearn.linear_model:LinearRegression")
    ]
    invalid_specs = [make_spec("sklearn.svm:SVR", gama=1), make_spec("sklearn.svm:SVM")]
    ranking = rank_surrogates(
        [*invalid_specs, make_spec("sklearn.dummy:DummyRegressor"), *valid_specs],
        make_experiments(mixed_columns),
        0,
        timeout=300,
    )
    assert (ranking.scores["r2"][:5] > 0.99).all()
    assert ranking.scores["r2"][5] < 0
    assert [bool(reason) for reason in ranking.scores["reason"]] == [False] * 6 + [True] * 2
    assert "gama" in ranking.scores["reason"][6]
    assert ranking.scores.set_index("surrogate")["rmse"]["kriging"] == pytest.approx(
        assess_model(make_experiments(mixed_columns), 0)["rmse"]
    )


def test_rank_surrogates_seeds_class_instance_and_factory(make_experiments, mixed_columns, tmp_path):
    (tmp_path / "models.py").write_text(
        "from sklearn.ensemble import ExtraTreesRegressor as Forest\n"
        "instance = Forest()\n"
        "factory = lambda **options: Forest(**options)"
    )
    specs = [make_spec(f"{tmp_path}/models.py:{name}", n_estimators=3) for name in ("Forest", "instance", "factory")]
    errors = rank_surrogates(specs, make_experiments(mixed_columns), 0, timeout=300).scores["rmse"]
    assert errors.nunique(dropna=False) == 1
    assert errors[0] > 0


def test_rank_surrogates_reports_timeout_of_hanging_surrogate(make_experiments, mixed_columns, tmp_path):
    (tmp_path / "hanging.py").write_text("import time\ndef create_model():\n    time.sleep(1000)")
    specs = [make_spec(f"{tmp_path}/hanging.py:create_model")]
    ranking = rank_surrogates(specs, make_experiments(mixed_columns), 0, timeout=1)
    assert "timeout=1 s" in ranking.scores["reason"][0]


def test_compute_partial_dependence_recovers_true_effects_with_fixed_input(make_experiments, mixed_columns):
    experiments = make_experiments(mixed_columns, variables={"z": 4})
    model = build_pipeline(make_spec("sklearn.linear_model:LinearRegression"), experiments.space, 0).fit(
        experiments.designs, experiments.target_values
    )
    curves = compute_partial_dependence({"line": model}, experiments, 0)
    assert compute_effect_sizes(curves).to_dict() == pytest.approx({"x": 8, "kind": 5})
    assert_allclose(curves.query("input == 'kind'")["prediction"], np.array([0, 5, 1]) + mixed_columns["x"].mean() + 2)
