import numpy as np
import pytest
from scipy.optimize import minimize

from surrolab.problems.single import dixon_szego


@pytest.mark.parametrize("problem", dixon_szego(), ids=lambda problem: problem.name)
def test_optimum_equals_multistart_minimum(problem, rng):
    x = problem.space.sample(20_000, rng)
    bounds = np.column_stack([problem.space.lower, problem.space.upper])
    starts = x[np.argsort(problem(x)[:, 0])[:12]]
    best = min(minimize(lambda x: problem(x)[0], start, bounds=bounds, tol=1e-14).fun for start in starts)
    assert problem.optimum - 1e-10 <= best < problem.optimum + 1e-7
