import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab.data.locate import data_path
from surrolab.landscapes.analysis import read_landscape
from surrolab.surrogates.kernels import Kernel
from surrolab.surrogates.posterior import build_posterior


@pytest.fixture(scope="session")
def intron():
    return read_landscape(data_path("intron_30C"))[0]


@pytest.fixture
def compute_dense_covariance():
    def compute_covariance(field):
        """Apply the definition: center each component over the space, and scale it to its variance."""
        codes = np.array(list(np.ndindex(field.alphabets.shape)))
        centering, total = np.eye(len(codes)) - 1 / len(codes), 0
        for component in field.components:
            covariance = centering @ np.exp((codes[:, None] != codes) @ (-1 / component.length_scales)) @ centering
            total += component.variance * covariance / covariance[0, 0]
        return total

    return compute_covariance


@pytest.fixture
def check_sampler(rng):
    def check_moments(sample_values, kernel_shape, sample_count, *, conditional):
        """Assert that `sample_values(posterior, points)` has the mean and covariance of the posterior or prior."""
        points = np.array([[0.1, 0.2, 0], [0.3, 0.2, 0], [0.3, 0.2, 1], [0.9, 0.7, 2], [2, 2, 1]])
        x = np.column_stack([rng.random((8, 2)), rng.integers(3, size=8)])
        kernel = Kernel(kernel_shape, np.array([0.5, 1, 2]), np.arange(3) == 2)
        posterior = build_posterior(x, 5 + 3 * rng.normal(size=8), kernel, 0.2)
        samples = np.array([sample_values(posterior, points) for _ in range(sample_count)])
        mean = posterior.predict(points) if conditional else posterior.mean
        covariance = (
            posterior.predict_covariance(points) if conditional else posterior.variance * kernel(points, points)
        )
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), (samples - mean).T)
        assert_allclose(whitened @ whitened.T / sample_count, np.eye(len(points)), atol=5 / np.sqrt(sample_count))
        assert_allclose(whitened.mean(axis=1), 0, atol=4 / np.sqrt(sample_count))

    return check_moments
