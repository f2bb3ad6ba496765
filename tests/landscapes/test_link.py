import numpy as np
from numpy.testing import assert_allclose
from scipy import stats

from surrolab.landscapes.field import sample_normals
from surrolab.landscapes.link import PRIOR_MEAN, Link


def test_link_fits_and_samples_sinh_arcsinh_distribution(rng):
    parameters, grid = PRIOR_MEAN + rng.normal(0, 0.3, len(PRIOR_MEAN)), np.linspace(-6, 6, 385)
    scores, means, variances = rng.normal(size=7), rng.normal(0, 0.5, 7), rng.uniform(0.1, 0.5, 7)

    def compute_joint_density(step):
        link = Link(parameters + step)
        z = (scores[:, None] - link.location) / link.scale
        angle = np.arcsinh(z) - link.skew
        likelihood = stats.norm.pdf(np.sinh(angle)) * np.cosh(angle) / np.hypot(1, z) / link.scale
        return likelihood * stats.norm.pdf(grid, means[:, None], np.sqrt(variances)[:, None])

    link, steps = Link(parameters), 1e-5 * np.eye(len(parameters))
    tilted_means, _, gradient = link.compute_tilted_moments(scores, means, variances)
    ratios = [compute_joint_density(step).sum(1) / compute_joint_density(-step).sum(1) for step in steps]
    assert_allclose(gradient, np.log(ratios).sum(axis=1) / 2e-5, atol=1e-3)
    assert_allclose(tilted_means, compute_joint_density(0) @ grid / compute_joint_density(0).sum(1), atol=1e-5)
    noise = sample_normals(len(grid), rng)
    expected_scores = link.location + link.scale * np.sinh(np.arcsinh(noise) + link.skew)
    assert_allclose(link.compute_scores(grid.astype(np.float32), noise), expected_scores, atol=1e-4)
