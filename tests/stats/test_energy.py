import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from surrolab import InputError
from surrolab.stats import energy_test


def compute_energy_statistic(x, y):
    return len(x) * len(y) / (len(x) + len(y)) * (2 * cdist(x, y).mean() - cdist(x, x).mean() - cdist(y, y).mean())


def test_energy_test_equals_enumeration(rng):
    pooled = rng.normal(size=(9, 3))
    splits = [np.isin(np.arange(9), indices) for indices in itertools.combinations(range(9), 5)]
    null_statistics, observed = (
        np.array([compute_energy_statistic(pooled[split], pooled[~split]) for split in splits]),
        compute_energy_statistic(pooled[:5], pooled[5:]),
    )
    result = energy_test(pooled[:5], pooled[5:])
    assert_allclose([result.statistic, result.p_value], [observed, np.mean(null_statistics >= observed - 1e-12)])


def test_energy_test_counts_observed_split():
    x = np.arange(100.0)
    result = energy_test(x, x**2, permutations=100)
    assert_allclose([result.statistic / 50, result.p_value], [stats.energy_distance(x, x**2) ** 2, 1 / 101])
    assert energy_test(x, x).p_value == energy_test(np.ones(30), np.ones(30)).p_value == 1


def test_energy_test_rejects_empty_sample():
    with pytest.raises(InputError, match="finite points"):
        energy_test([], [1, 2])
