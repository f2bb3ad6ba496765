import pytest

from surrolab.landscapes.pathwise import sample_path
from surrolab.surrogates.kernels import RADIAL_FUNCTIONS


@pytest.mark.parametrize(
    ("shape", "conditional"), [*((shape, True) for shape in RADIAL_FUNCTIONS), ("matern52", False)]
)
def test_sample_path_matches_model_mean_and_covariance(shape, conditional, check_sampler, rng):
    def sample_values(posterior, points):
        return sample_path(posterior, {2: 3}, rng, conditional=conditional)(points)

    check_sampler(sample_values, shape, 600, conditional=conditional)
