from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.engine.output_models import ModelFitter, estimate_outputs
from surrolab.optimizers.history import Evaluation, History
from surrolab.problems.outputs import Measurement
from surrolab.problems.problem import Task
from surrolab.problems.space import Space

TASK = Task(Space.box([(0, 1)] * 2), budget=1)


def make_observations(x, y):
    observations = Observations(TASK)
    for design, value in zip(x, y, strict=True):
        observations.set_result(observations.add_design(design), np.array([value]))
    return observations


def make_history(x, y):
    history = History(TASK)
    history.evaluations += map(Evaluation, x, y[:, None], strict=True)
    return history


def test_fit_models_keeps_mean_and_reduces_variance_at_pending_design_under_noise(rng):
    x, pending = rng.random((30, 2)), np.array([[0.99, 0.99]])
    observations = make_observations(x, np.sin(5 * x).sum(axis=1) + 0.2 * rng.normal(size=30))
    fitter = ModelFitter(observations, rng, noisy=True)
    mean, std = fitter.fit_models(np.arange(30)).predict_moments(pending, 0)
    observations.add_design(pending[0])
    conditioned_mean, conditioned_std = fitter.fit_models(np.arange(30)).predict_moments(pending, 0)
    assert_allclose(conditioned_mean, mean, atol=1e-6)
    assert conditioned_std < std / 4


def test_fit_models_bounds_training_set_and_keeps_priority_rows_in_long_run(rng):
    x = rng.random((600, 2))
    priority_rows = x.sum(axis=1).argsort()
    model = ModelFitter(make_observations(x, x.sum(axis=1)), rng, noisy=False).fit_models(priority_rows).by_column[0]
    assert len(model.data.designs) == 250
    assert np.isin(x[priority_rows[:100], 0], model.data.designs[:, 0]).all()


def test_estimate_outputs_is_more_accurate_than_noisy_measurements(rng):
    x, noise = rng.random((60, 2)), 0.2 * rng.normal(size=60)
    errors = estimate_outputs(make_history(x, x.sum(axis=1) + noise), noisy=True)[:, 0] - x.sum(axis=1)
    assert np.linalg.norm(errors) < np.linalg.norm(noise) / 2


def test_estimate_outputs_returns_measurements_with_too_few_results(rng):
    assert_array_equal(estimate_outputs(make_history(rng.random((2, 2)), np.array([1.0, 2.0])), noisy=True), [[1], [2]])


@pytest.mark.parametrize("noise", [0, 0.3])
def test_estimate_outputs_keeps_exact_rugged_values_and_smooths_noise_without_flag(noise, rng):
    x = rng.random((50, 2))
    x[-1] = x[0] + 1e-7
    smooth = 3 * x.sum(axis=1)
    y = smooth + (rng.normal(0, noise, 50) if noise else 0.3 * np.sin(200 * x).sum(axis=1))
    estimates = estimate_outputs(make_history(x, y))[:, 0]
    assert np.std(estimates - smooth) < noise / 2 if noise else (estimates == y).all()


def test_predict_moments_models_output_of_target_objective_instead_of_its_distance(rng):
    observations = Observations(replace(TASK, targets={0: (0.9, 1.1)}))
    for design in rng.random((8, 2)):
        output = design.sum(keepdims=True)
        measurement = Measurement(output, np.full(1, np.nan), np.zeros(1))
        observations.set_result(observations.add_design(design), abs(output - output.clip(0.9, 1.1)), measurement)
    models = ModelFitter(observations, rng, noisy=False).fit_models(np.arange(8))
    medians = models.predict_medians(np.array([[0.2, 0.3], [0.3, 0.7], [0.7, 0.3], [0.8, 0.7]]))
    assert_allclose(medians[:, 0], [0.4, 0, 0, 0.4], atol=0.03)
