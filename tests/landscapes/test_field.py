import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrolab.landscapes import Landscape
from surrolab.landscapes.alphabets import Alphabets
from surrolab.landscapes.field import FieldComponent, RandomField, sample_normals, tabulate
from surrolab.surrogates.posterior import build_posterior

ALPHABETS = Alphabets(("ACGT", "01", "x", "abc", "ACGT"))
CODES = ALPHABETS.unravel_indices(np.arange(ALPHABETS.size)).astype(float)
LONG_RANGE = FieldComponent(ALPHABETS, np.array([2.7, 11, 9, 1.1, 3.7]), 0.6)
SHORT_RANGE = FieldComponent(ALPHABETS, np.array([0.5, 2, 1.6, 0.2, 0.7]), 0.4)


def test_color_noise_gives_dense_covariance(compute_dense_covariance):
    field = RandomField(ALPHABETS, (LONG_RANGE, SHORT_RANGE))
    expected = compute_dense_covariance(field)
    square_root = np.array([field.color_noise(basis_vector) for basis_vector in np.eye(len(CODES))])
    assert_allclose(square_root.T @ square_root, expected, atol=1e-6)
    covariances = [component.compute_covariances(component.kernel(CODES, CODES)) for component in field.components]
    assert_allclose(sum(covariances), expected, atol=1e-13)


@pytest.mark.parametrize("nugget", [0, 0.3])
def test_field_samples_match_closed_form_optimum_count(nugget, rng):
    letter_count, site_count, rho = 4, 6, np.exp(-1 / 3)
    component = FieldComponent(Alphabets(("ACGT",) * site_count), np.full(site_count, 3.0), 1)
    field, size = RandomField(component.alphabets, (component,)), letter_count**site_count
    c0, c1, c2 = component.compute_covariances(rho ** np.arange(3)) + np.array([nugget, 0, 0])
    # The difference to a neighbor is a sum of three independent terms: global, per site and per neighbor.
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    weights /= weights.sum()
    margins = np.sqrt(c0 - 2 * c1 + c2) * nodes[:, None] + np.sqrt(c1 - c2) * nodes
    win_probabilities = stats.norm.cdf(margins / np.sqrt(c0 - c1))
    expected = size * weights @ (win_probabilities ** (letter_count - 1) @ weights) ** site_count
    samples = (field.color_noise(sample_normals(size, rng)) + rng.normal(0, np.sqrt(nugget), size) for _ in range(300))
    counts = [Landscape(field.alphabets, sample).measures().local_optima for sample in samples]
    assert np.mean(counts) == pytest.approx(expected, abs=3 * stats.sem(counts))


def test_sample_normals_returns_independent_standard_normals(rng):
    values = sample_normals(100_001, rng)
    assert len(values) == 100_001
    assert stats.kstest(values, "norm").pvalue > 0.01
    assert abs(np.corrcoef(values[:16384] ** 2, values[16384:32768] ** 2)[0, 1]) < 0.03


def test_tabulate_equals_kriging_predictions(rng):
    posterior = build_posterior(CODES[[3, 3, 40, 77, 90]], rng.normal(size=5), LONG_RANGE.kernel, 0.1)
    assert_allclose(tabulate(posterior, ALPHABETS).fitness, posterior.predict(CODES), atol=1e-12)
