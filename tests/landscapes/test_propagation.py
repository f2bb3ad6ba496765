import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrolab.landscapes.alphabets import Alphabets
from surrolab.landscapes.propagation import LatentPosterior, _build_field, _compute_field_gradient
from surrolab.surrogates.posterior import compute_inverse_cholesky

ALPHABETS = Alphabets(("ACGT", "01", "x", "abc", "ACGT"))
PARAMETERS = np.array([-0.5, 0.4, -1.3, 0.2, 0.9, 0, -1, 0.5])
FIELD = _build_field(ALPHABETS, PARAMETERS)


@pytest.fixture
def posterior(compute_dense_covariance, rng):
    indices, noise_variances = rng.choice(ALPHABETS.size, 20, replace=False), rng.uniform(0.01, 1, 20)
    whitener = compute_inverse_cholesky(compute_dense_covariance(FIELD)[np.ix_(indices, indices)], noise_variances)
    return LatentPosterior(FIELD, indices, rng.normal(size=20), noise_variances, whitener)


def test_sample_field_matches_dense_posterior_when_conditional(posterior, compute_dense_covariance, rng):
    prior_covariance = compute_dense_covariance(FIELD)
    cross_covariance = prior_covariance[:, posterior.indices]
    gain = cross_covariance @ np.linalg.inv(cross_covariance[posterior.indices] + np.diag(posterior.noise_variances))
    assert_allclose(posterior.compute_mean(), gain @ posterior.values, atol=1e-5)
    residuals = np.array([posterior.sample_field(rng, conditional=True) for _ in range(3000)]) - gain @ posterior.values
    eigenvalues, eigenvectors = np.linalg.eigh(prior_covariance - gain @ cross_covariance.T)
    whitened = residuals @ eigenvectors[:, 1:] / np.sqrt(eigenvalues[1:])  # centering removes the first eigenvector
    assert_allclose(whitened.T @ whitened / 3000, np.eye(ALPHABETS.size - 1), atol=5 / np.sqrt(3000))


def test_field_gradient_equals_finite_differences(posterior, compute_dense_covariance):
    def compute_log_likelihood(step):
        covariance = compute_dense_covariance(_build_field(ALPHABETS, PARAMETERS + step))
        covariance = covariance[np.ix_(posterior.indices, posterior.indices)] + np.diag(posterior.noise_variances)
        return stats.multivariate_normal(cov=covariance).logpdf(posterior.values)

    codes = ALPHABETS.unravel_indices(posterior.indices)
    one_hot = np.hstack([np.eye(q)[column] for q, column in zip(ALPHABETS.shape, codes.T, strict=True)])
    correlations = [component.kernel(1.0 * codes, 1.0 * codes) for component in FIELD.components]
    steps = 1e-5 * np.eye(len(PARAMETERS))
    expected = [(compute_log_likelihood(step) - compute_log_likelihood(-step)) / 2e-5 for step in steps]
    assert_allclose(_compute_field_gradient(posterior, correlations, one_hot), expected, atol=1e-6)
