import GPy
import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab.surrogates.kernels import RADIAL_FUNCTIONS, Kernel
from surrolab.surrogates.kriging import Kriging
from surrolab.surrogates.posterior import build_posterior

GPY_KERNEL_NAMES = {"gaussian": "RBF", "matern52": "Matern52", "matern32": "Matern32", "exponential": "Exponential"}


@pytest.mark.parametrize("kernel_name", RADIAL_FUNCTIONS)
def test_posterior_matches_gpy(kernel_name, mixed_sample, rng):
    x, y = mixed_sample
    model, x_test = Kriging(kernel_name, prior=False).fit(x, y), x + rng.normal(size=x.shape) * [0.1, 10, 0]
    posterior = model.posterior_
    kernel = getattr(GPy.kern, GPY_KERNEL_NAMES[kernel_name])(3, posterior.variance, posterior.kernel.lengths, ARD=True)
    gpy_model = GPy.models.GPRegression(x, y[:, None] - posterior.mean, kernel, noise_var=posterior.noise)
    mean, variance = gpy_model.predict(x_test)
    assert_allclose(
        model.predict(x_test, return_std=True), [mean[:, 0] + posterior.mean, np.sqrt(variance[:, 0])], atol=1e-4
    )
    assert_allclose(
        posterior.predict_covariance(x_test), gpy_model.predict_noiseless(x_test, full_cov=True)[1], atol=1e-5
    )
    assert_allclose(posterior.log_likelihood, gpy_model.log_likelihood(), atol=1e-2)


def test_posterior_increases_nugget_for_singular_matrix():
    x = np.zeros((5, 1))
    posterior = build_posterior(x, np.arange(5.0), Kernel("gaussian", np.ones(1), np.zeros(1, dtype=bool)), nugget=0)
    assert_allclose(posterior.predict(x), 2, atol=1e-3)
