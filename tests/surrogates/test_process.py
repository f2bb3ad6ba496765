from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal

from surrolab import Categorical, Real, Space
from surrolab.surrogates.prior import Prior
from surrolab.surrogates.process import HyperparameterPosterior

DESCRIPTORS = {level: {"mass": mass} for level, mass in zip("abc", [1, 2, 5], strict=True)}
SPACE = Space([Real("x", 0, 1), Real("y", 1, 9, log=True), Categorical("c", "abc", descriptors=DESCRIPTORS)])


def make_posterior(row_count, rng):
    x = SPACE.sample(row_count, rng)
    prior = Prior(SPACE, x, [lambda x: np.sin(4 * x[:, 0])])
    return HyperparameterPosterior(
        prior, prior.encode_designs(x), rng.normal(size=row_count), rng.random(row_count) / 9
    )


def test_loss_differences_equal_those_of_normal_log_densities(rng):
    posterior, offsets = make_posterior(12, rng), []
    prior, features = posterior.prior, posterior.features
    for parameters in rng.normal(prior.mean, 1, (2, len(prior.mean))):
        covariance = prior.build_covariance(parameters)
        matrix = covariance(features, features) + np.diag(covariance.noise_variance + posterior.known_variances)
        log_density = multivariate_normal.logpdf(posterior.y, features.prior_mean, matrix)
        log_density += multivariate_normal.logpdf(parameters, prior.mean, np.linalg.inv(prior.precision))
        offsets.append(posterior(parameters).loss + log_density)
    assert offsets[0] == pytest.approx(offsets[1], abs=1e-5)


def test_gradient_equals_finite_differences(rng):
    posterior = make_posterior(15, rng)
    parameters = rng.normal(posterior.prior.mean)
    expected = approx_fprime(parameters, lambda point: posterior(point).loss, 1e-6)
    assert_allclose(posterior.compute_derivatives(posterior(parameters))[0], expected, atol=1e-4)


def test_sample_parameters_matches_importance_sampling_from_prior(rng):
    posterior = make_posterior(5, rng)
    prior = posterior.prior
    deviations = rng.multivariate_normal(0 * prior.mean, np.linalg.inv(prior.precision), 3000)
    weights = [np.exp(step @ prior.precision @ step / 2 - posterior(prior.mean + step).loss) for step in deviations]
    samples = posterior.sample_parameters(posterior.find_mode(prior.mean), 600, rng)
    assert_allclose(np.mean(samples, axis=0) - prior.mean, np.average(deviations, axis=0, weights=weights), atol=0.5)
    assert_allclose(np.std(samples, axis=0), np.sqrt(np.cov(deviations.T, aweights=weights).diagonal()), rtol=0.25)


def test_condition_on_mean_equals_conditioning_from_scratch(rng):
    posterior = replace(make_posterior(10, rng), known_variances=np.zeros(10))
    process = posterior(posterior.prior.mean).process
    pending, queries = (posterior.prior.encode_designs(SPACE.sample(count, rng)) for count in (3, 6))
    conditioned, covariance = process.condition_on_mean(pending), process.covariance
    matrix = covariance(conditioned.features, conditioned.features)
    matrix += np.diag(covariance.noise_variance * np.repeat([1, 0.01], [10, 3]))
    cross = covariance(queries, conditioned.features)
    means, variances = conditioned.predict_moments(queries)
    assert_allclose(means, process.predict_means(queries))
    assert_allclose(
        variances, (covariance(queries, queries) - cross @ np.linalg.solve(matrix, cross.T)).diagonal(), 1e-5
    )
