import numpy as np
import pytest

from surrolab.optimizers.engine.failure_boundary import fit_failure_boundary
from surrolab.optimizers.engine.observations import Observations
from surrolab.problems.problem import Task
from surrolab.problems.space import Space


def fit_to_designs(x, is_failed):
    observations = Observations(Task(Space.box([(0, 1)] * 3), budget=1))
    for design, value in zip(x, np.where(is_failed, np.nan, 1), strict=True):
        observations.set_result(observations.add_design(design), np.array([value]))
    return fit_failure_boundary(observations, np.arange(len(x)))


@pytest.mark.parametrize(
    "is_failed",
    [lambda x: x @ [1, -2, 1] > 0.1, lambda x: np.linalg.norm(x - 0.4, axis=1) < 0.4],
    ids=["plane", "ball"],
)
def test_fit_failure_boundary_classifies_training_and_new_designs(is_failed, rng):
    x, new_x = rng.random((2, 150, 3))
    boundary = fit_to_designs(x, is_failed(x))
    assert ((boundary(x)[0] > 0) == is_failed(x)).all()
    assert ((boundary(new_x)[0] > 0) == is_failed(new_x)).mean() > 0.88


def test_fit_failure_boundary_returns_none_for_random_failures(rng):
    assert fit_to_designs(rng.random((40, 3)), rng.random(40) < 0.3) is None
