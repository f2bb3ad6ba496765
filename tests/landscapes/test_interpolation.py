import pytest

from surrolab.landscapes.interpolation import simulate_at


@pytest.mark.parametrize("conditional", [True, False])
def test_simulate_at_matches_model_mean_and_covariance_at_simulated_points(conditional, check_sampler, rng):
    def sample_values(posterior, points):
        return simulate_at(posterior, points, rng, conditional=conditional).predict(points)

    check_sampler(sample_values, "gaussian", 1500, conditional=conditional)
