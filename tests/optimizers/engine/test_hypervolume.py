import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from surrolab.optimizers.engine.hypervolume import ExpectedHypervolumeImprovement


def compute_improvements(front, points, reference):
    baseline = moocore.hypervolume(front, ref=reference)
    return np.array([moocore.hypervolume(np.vstack([front, point]), ref=reference) - baseline for point in points])


@given(st.integers(2, 5), st.integers(1, 30), st.integers(0, 1000))
def test_ehvi_equals_moocore_improvement_at_zero_variance_with_ties(objective_count, size, seed):
    rng, reference = np.random.default_rng(seed), np.full(objective_count, 6.5)
    front = moocore.filter_dominated(rng.integers(6, size=(size, objective_count)).astype(float))
    points = rng.uniform(-1, 7, (10, objective_count))
    actual = ExpectedHypervolumeImprovement(front, reference - np.inf, reference)(points, np.full(points.shape, 1e-12))
    assert_allclose(actual, compute_improvements(front, points, reference), atol=1e-8)


@pytest.mark.parametrize("objective_count", [2, 3])
def test_ehvi_matches_monte_carlo_estimate(objective_count, rng):
    front, reference = rng.dirichlet(np.ones(objective_count), 8), np.full(objective_count, 1.1)
    mean, std = np.full((1, objective_count), 0.45), np.linspace([0.1], [0.3], objective_count).T
    sampled = compute_improvements(front, rng.normal(mean, std, (4000, objective_count)), reference)
    assert ExpectedHypervolumeImprovement(front, reference - np.inf, reference)(mean, std)[0] == pytest.approx(
        sampled.mean(), abs=sampled.std() / 16
    )
