import numpy as np
import pytest
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.nelder import NelderMead

from surrolab import Integer, Real, Space, Task
from surrolab.optimizers.evolutionary.pymoo_adapter import run_pymoo_algorithm


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("create_algorithm", [lambda x: NelderMead(x0=x), lambda x: GA(sampling=x[None])])
def test_initial_point_is_in_problem_coordinates(create_algorithm, log, rng):
    task = Task(Space([Real("a", 0.01, 10, log=log), Integer("b", -5, 5)]), budget=5)
    assert next(run_pymoo_algorithm(create_algorithm(np.array([0.5, 1])), task, rng))[0].tolist() == [0.5, 1]


@pytest.mark.parametrize(("variable", "threshold"), [(Real("a", 1e-4, 1, log=True), 1e-2), (Integer("a", 0, 3), 2)])
def test_initial_population_respects_scale(variable, threshold, rng):
    x = next(run_pymoo_algorithm(GA(pop_size=400), Task(Space([variable]), budget=400), rng))
    assert np.mean(x < threshold) == pytest.approx(0.5, abs=0.08)
