import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import norm

from surrolab.optimizers.engine.acquisition import LogProbabilityOfFeasibility, compute_log_ei
from surrolab.optimizers.engine.observations import Observations
from surrolab.optimizers.engine.output_models import ModelFitter
from surrolab.problems.problem import Task
from surrolab.problems.space import Space


@pytest.mark.parametrize("z", [5, 0.5, 0, -2, -40, -3e4])
def test_compute_log_ei_equals_quadrature_far_into_tail(z):
    width = 1 / max(1, -z)
    integral = quad(lambda t: t * np.exp(z * t - t**2 / 2), 0, 40 * width)[0]
    expected = np.log(3 * integral) + norm.logpdf(z)
    assert compute_log_ei(np.array([3.0 * z]), np.array([3.0]))[0] == pytest.approx(expected, abs=1e-5)


def test_probability_of_feasibility_separates_feasible_from_violating_and_failing_designs(rng):
    observations = Observations(Task(Space.box([(0, 1)]), budget=1, constraints=1))
    for x in np.linspace(0, 1, 21):
        outputs = [np.nan, np.nan] if x < 0.2 else [x**2, x - 0.7]
        observations.set_result(observations.add_design(np.array([x])), np.array(outputs))
    models = ModelFitter(observations, rng, noisy=False).fit_models(np.arange(21))
    log_probabilities = LogProbabilityOfFeasibility(models)(np.array([[0.07], [0.52], [0.88]]))
    assert_allclose(np.exp(log_probabilities), [0, 1, 0], atol=1e-3)
