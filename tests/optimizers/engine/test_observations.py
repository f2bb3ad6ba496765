import numpy as np
import pytest
from numpy.testing import assert_array_equal

from surrolab.optimizers.engine.observations import Observations
from surrolab.problems.outputs import Measurement
from surrolab.problems.problem import Task
from surrolab.problems.space import Space


def make_observations(x, values, constraints=0):
    values = np.reshape(values, (len(x), -1))
    task = Task(Space.box([(0, 1)]), budget=1, objectives=values.shape[1] - constraints, constraints=constraints)
    observations = Observations(task)
    for design, row in zip(x, values, strict=True):
        observations.set_result(observations.add_design(np.array([design])), row)
    return observations


def test_is_failed_marks_penalties_but_not_values_converging_to_zero(rng):
    observations = make_observations(rng.random(40), np.append(1 + rng.random(10), 10.0 ** -np.arange(10, 40)))
    assert not observations.is_failed.any()
    for row, penalty in [(3, 1e6), (5, 1e6 + 3), (20, 1e300)]:
        observations.set_result(row, np.array([penalty]))
    assert_array_equal(np.flatnonzero(observations.is_failed), [3, 5, 20])


@pytest.mark.parametrize(
    ("values", "constraints"),
    [
        ([1e-8, 2e-8, 3e-8, 1, 4], 0),
        ([[3, 1e-8], [2, 2e-8], [1, 3e-8], [0, 1], [-1, 1]], 0),
        ([[3, -1e-8], [2, -2e-8], [1, 1e-8], [0, 1], [-1, 1]], 1),
        ([[1e-8, 1], [2e-8, 1], [3e-8, 2], [1, -1], [1, -2]], 1),
    ],
    ids=["varying", "better_in_other_objective", "constraint", "only_feasible_rows"],
)
def test_values_keeps_measurements_beside_trace_values(values, constraints, rng):
    assert_array_equal(make_observations(rng.random(5), values, constraints).values, np.reshape(values, (5, -1)))


@pytest.mark.parametrize(
    "function",
    [lambda x: np.sin(300 * x), lambda x: np.abs(x - 0.3), lambda x: np.exp(30 * x), lambda x: np.floor(5 * x)],
    ids=["rugged", "kinked", "steep", "stepped"],
)
def test_detect_noise_needs_near_replicate_and_tells_exact_from_noisy(function, rng):
    x = np.append(rng.random(12), [0.3, 0.3 + 1e-7])
    assert make_observations(x[:-1], function(x[:-1])).detect_noise() is None
    assert make_observations(x, function(x)).detect_noise() is False
    noise = 0.02 * np.ptp(np.quantile(function(x), [0.2, 0.8])) * np.resize([1, -1], 14)
    assert make_observations(x, function(x) + noise).detect_noise() is True


def test_detect_noise_accepts_known_noise_level(rng):
    observations = make_observations(rng.random(3), rng.random(3))
    observations.set_result(0, np.ones(1), Measurement(np.ones(1), np.array([0.1]), np.zeros(1)))
    assert observations.detect_noise() is True
