import numpy as np
import pytest
from scipy.optimize import minimize

from surrolab.surrogates.kernels import RADIAL_FUNCTIONS, Kernel
from surrolab.surrogates.likelihood import fit_kriging
from surrolab.surrogates.posterior import build_posterior

IS_CATEGORICAL = np.array([False, False, True])


@pytest.mark.parametrize("kernel_name", RADIAL_FUNCTIONS)
def test_fit_kriging_reaches_nelder_mead_likelihood(kernel_name, mixed_sample):
    posterior = fit_kriging(*mixed_sample, kernel=kernel_name, categorical=IS_CATEGORICAL, prior=False)

    def compute_loss(log_parameters):
        return -build_posterior(
            *mixed_sample, Kernel(kernel_name, np.exp(log_parameters[:-1]), IS_CATEGORICAL), np.exp(log_parameters[-1])
        ).log_likelihood

    assert (
        -minimize(compute_loss, np.log([0.5, 50, 2, 0.01]), method="Nelder-Mead").fun < posterior.log_likelihood + 0.05
    )
