import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrolab.stats import two_sample
from surrolab.stats.two_sample import (
    compute_ad_p_values,
    compute_dense_ranks,
    compute_dsctool_ad_p_values,
    compute_ks_p_values,
)

DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "rare successes": lambda rng, shape: rng.random(shape) < 0.2,
    "coin": lambda rng, shape: rng.random(shape) < 0.5,
    "five levels": lambda rng, shape: rng.integers(5, size=shape),
    "mostly solved": lambda rng, shape: np.maximum(rng.normal(-0.8, size=shape), 0),
    "constant": lambda rng, shape: np.zeros(shape),
}


def compute_p_values(test, pooled, n1):
    dense_ranks = compute_dense_ranks(np.atleast_2d(pooled).astype(float))
    return test(dense_ranks[:, :n1], dense_ranks[:, n1:])


def compute_scipy_ad_statistic(x, y):
    with warnings.catch_warnings(action="ignore"):
        return stats.anderson_ksamp([x, y]).statistic


@pytest.mark.parametrize(("n1", "n2"), [(1, 1), (2, 9), (30, 30), (51, 17)])
@pytest.mark.parametrize("decimals", [0, 9])
@pytest.mark.filterwarnings("ignore:ks_2samp")
def test_ks_equals_scipy_exact_test(rng, n1, n2, decimals):
    pooled = (rng.normal(size=(20, n1 + n2)) + np.outer(np.linspace(0, 6, 20), np.arange(n1 + n2) < n1)).round(decimals)
    expected = [stats.ks_2samp(row[:n1], row[n1:], method="exact").pvalue for row in pooled]
    assert_allclose(compute_p_values(compute_ks_p_values, pooled, n1), expected, rtol=1e-8)


def test_ks_rejects_on_very_large_samples(rng):
    assert (
        compute_p_values(compute_ks_p_values, np.r_[rng.normal(10, 1, 100_000), rng.normal(12, 1, 5000)], 100_000)
        < 1e-300
    )


@pytest.mark.parametrize(("n1", "n2"), [(1, 6), (6, 1), (4, 4), (3, 6)])
def test_ad_equals_enumeration_on_small_samples(rng, n1, n2):
    def compute_statistic(x, y):
        """Return Scholz and Stephens's equation 7, without ties."""
        pooled, pooled_size = np.sort(np.r_[x, y]), n1 + n2
        pooled_midranks = np.arange(pooled_size) + 0.5
        x_midranks = np.searchsorted(np.sort(x), pooled) + np.isin(pooled, x) / 2
        return np.sum(
            (pooled_size * x_midranks - n1 * pooled_midranks) ** 2
            / (pooled_midranks * (pooled_size - pooled_midranks) - pooled_size / 4)
        )

    pooled = rng.normal(size=n1 + n2)
    splits = [np.isin(np.arange(n1 + n2), indices) for indices in itertools.combinations(range(n1 + n2), n1)]
    null_statistics = np.array([compute_statistic(pooled[split], pooled[~split]) for split in splits])
    actual = compute_p_values(
        compute_ad_p_values, np.array([np.r_[pooled[split], pooled[~split]] for split in splits]), n1
    )
    assert_allclose(actual, [np.mean(null_statistics >= value - 1e-9) for value in null_statistics])


@pytest.mark.parametrize(("test", "decimals"), [(compute_ad_p_values, 9), (compute_dsctool_ad_p_values, 0)])
def test_ad_equals_asymptotic_sf_of_scipy_statistic(rng, test, decimals):
    pooled = (rng.normal(size=(10, 55)) + np.outer(np.linspace(0, 3, 10), np.arange(55) < 25)).round(decimals)
    standardized = np.array([compute_scipy_ad_statistic(row[:25], row[25:]) for row in pooled])
    expected = two_sample.compute_asymptotic_ad_sf(1 + standardized * np.sqrt(2 * (np.pi**2 - 9) / 3))
    assert_allclose(compute_p_values(test, pooled, 25), expected, rtol=1e-9)


def test_asymptotic_ad_sf_matches_published_quantiles_and_tail():
    assert_allclose(two_sample.compute_asymptotic_ad_sf(np.array([1.933, 2.492, 3.878])), [0.10, 0.05, 0.01], rtol=1e-3)
    large_z = np.array([100.0, 400.0])  # the first term of the weighted chi-square sum dominates here
    assert_allclose(two_sample.compute_asymptotic_ad_sf(large_z), np.sqrt(3) * stats.chi2.sf(2 * large_z, 1), rtol=5e-3)


@pytest.mark.parametrize("test", [compute_ks_p_values, compute_ad_p_values])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("n1", "n2"), [(5, 5), (10, 10), (11, 11), (4, 60), (51, 51)])
def test_two_sample_test_controls_type_i_error(rng, test, distribution, n1, n2):
    trial_count = 10_000
    actual = compute_p_values(test, DISTRIBUTIONS[distribution](rng, (trial_count, n1 + n2)), n1)
    for level in (0.05, 0.05 / 21):
        assert np.sum(actual < level) <= stats.binom.isf(1e-3, trial_count, level)


def test_dsctool_ad_inflates_type_i_error_under_heavy_ties(rng):
    assert (
        np.mean(
            compute_p_values(compute_dsctool_ad_p_values, DISTRIBUTIONS["rare successes"](rng, (4000, 102)), 51) < 0.05
        )
        > 0.09
    )


@pytest.mark.parametrize("test", [compute_ks_p_values, compute_ad_p_values])
def test_two_sample_test_retains_power_under_ties(rng, test):
    pooled = rng.random((500, 102)) < np.where(np.arange(102) < 51, 0.2, 0.7)
    assert np.mean(compute_p_values(test, pooled, 51) < 0.05) > 0.95
