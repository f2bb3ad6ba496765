import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from surrolab.optimizers.descent import find_local_minima
from surrolab.problems.single import branin, hartmann3, hartmann6


@pytest.mark.parametrize("problem", [branin(), hartmann3(), hartmann6()], ids=lambda problem: problem.name)
def test_find_local_minima_returns_points_that_scipy_cannot_improve(problem, rng):
    def compute_objective(unit):
        return problem(problem.space.lower + unit * (problem.space.upper - problem.space.lower))[..., 0]

    minima = find_local_minima(compute_objective, rng.random((20, len(problem.space))))
    displacements = [np.abs(minimize(compute_objective, x, bounds=[(0, 1)] * len(x)).x - x).max() for x in minima]
    assert np.quantile(displacements, 0.8) < 1e-3


def test_find_local_minima_reaches_bound_in_rotated_valley(rng):
    def compute_valley(x):
        return 100 * (x[:, 0] - x[:, 1] - 0.6) ** 2 - x[:, 0]

    assert_allclose(find_local_minima(compute_valley, rng.random((5, 2))), [[1, 0.4]] * 5, atol=1e-4)


def test_find_local_minima_returns_starts_for_constant_function(rng):
    starts = rng.random((3, 4))
    assert_allclose(find_local_minima(lambda x: np.ones(len(x)), starts), starts)
