import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab.study.advice.model_quality import assess_model, compute_required_r2


@pytest.mark.parametrize(("row_count", "input_count"), [(10, 1), (12, 6), (20, 3), (50, 8), (150, 2)])
def test_assess_model_grades_noise_poor(make_experiments, rng, row_count, input_count):
    for _ in range(3):
        columns = {name: rng.normal(size=row_count) for name in [*"abcdefgh"[:input_count], "y"]}
        assert assess_model(make_experiments(columns), 0)["grade"] == "poor"


def test_assess_model_accepts_small_smooth_table(make_experiments, rng):
    for _ in range(5):
        a, b = rng.random((2, 12))
        assert (
            assess_model(make_experiments({"a": a, "b": b, "y": 3 * a - b**2 + rng.normal(0, 0.1, 12)}), 0)["grade"]
            != "poor"
        )


def test_compute_required_r2_matches_tabulated_critical_correlation():
    assert_allclose(np.sqrt([compute_required_r2(n) for n in (10, 12, 17, 500)]), [0.716, 0.658, 0.558, 0.5], atol=1e-3)


def test_assess_model_grades_replicated_noise_poor(make_experiments, rng):
    a, b, y = np.tile(rng.random((3, 25)), 4)
    assert assess_model(make_experiments({"a": a, "b": b, "y": y}), 0)["grade"] == "poor"


def test_assess_model_discounts_variance_explained_by_fixed_input(make_experiments, rng):
    age = rng.choice([3, 7, 28], 60)
    columns = {"age": age, "a": rng.random(60), "y": age + rng.normal(size=60)}
    assert assess_model(make_experiments(columns), 0)["grade"] == "good"
    assert assess_model(make_experiments(columns, variables={"age": 28}), 0)["grade"] == "poor"
