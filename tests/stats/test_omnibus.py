import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrolab import InputError
from surrolab.stats import omnibus, omnibus_test, posthoc_test


def test_omnibus_test_equals_published_statistics_without_tie_correction(published, garcia_table):
    for test, key in [("friedman",) * 2, ("iman-davenport", "iman_davenport"), ("aligned-ranks", "aligned")]:
        result = omnibus_test(garcia_table, test=test, convention="dsctool")
        assert_allclose(result.statistic, published["garcia_herrera_2008"][key][0], rtol=1e-3)
        assert_allclose(result.p_value, published["garcia_herrera_2008"][key][1], rtol=2e-2)
    case = published["stac_unit_test"]
    assert_allclose(omnibus_test(pd.DataFrame(case["data"]), test="quade").statistic, case["quade"][0])


def test_omnibus_test_equals_scipy(rng):
    table = pd.DataFrame(rng.normal([0, 0.3, 0.6, 0.6], 1, (40, 4)).round())
    result, expected = omnibus_test(table, test="friedman"), stats.friedmanchisquare(*table.to_numpy().T)
    assert_allclose([result.statistic, result.p_value], expected)
    pair = pd.DataFrame(rng.normal([0, 0.4], 1, (25, 2)))
    result = omnibus_test(pair, test="paired-t")
    assert_allclose([result.statistic, result.p_value], stats.ttest_rel(pair[0], pair[1])[:2])
    assert_allclose(omnibus_test(pair, test="wilcoxon").p_value, stats.wilcoxon(pair[0], pair[1]).pvalue)


def test_anova_equals_nested_regressions(rng):
    values = rng.normal([0, 0.2, 0.5], 1, (30, 3)) + rng.normal(0, 5, (30, 1))
    problems, algorithms = np.repeat(np.eye(30), 3, axis=0), np.tile(np.eye(3)[:, 1:], (30, 1))
    reduced_rss, full_rss = (
        np.linalg.lstsq(x, values.ravel())[1][0] for x in (problems, np.hstack([problems, algorithms]))
    )
    assert_allclose(
        omnibus_test(pd.DataFrame(values), test="anova").statistic, (reduced_rss - full_rss) / 2 / (full_rss / 58)
    )


@pytest.mark.parametrize("differences", [[1, 1, -2, 3, 4, -1, 2, 0], [1, 1, 1, 1, 1, -1, 0, 0], [1, -1, 0]])
def test_wilcoxon_equals_enumeration_over_midranks(differences):
    nonzero = np.array([difference for difference in differences if difference])
    ranks = stats.rankdata(np.abs(nonzero))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
    result = omnibus_test(pd.DataFrame({"a": differences, "b": 0}), test="wilcoxon")
    assert result.p_value == pytest.approx(np.mean(np.abs(sums) >= abs(np.sign(nonzero) @ ranks)))


@pytest.mark.parametrize("test", omnibus.OMNIBUS_TEST_NAMES)
def test_omnibus_test_returns_p_value_one_when_all_tied(test):
    assert omnibus_test(pd.DataFrame(np.full((30, 2), 1.5)), test=test).p_value == 1


def test_omnibus_test_does_not_reject_with_two_untied_problems():
    ranks = np.full((30, 10), 5.5)
    ranks[:2] = [1] + [6] * 9
    assert stats.friedmanchisquare(*ranks.T).pvalue < 0.05
    assert omnibus_test(pd.DataFrame(ranks)).p_value == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize(("n", "k", "tied"), [(4, 3, 0), (20, 2, 0.5), (25, 5, 0.9), (25, 4, 0)])
def test_omnibus_test_controls_type_i_error(rng, monkeypatch, n, k, tied):
    monkeypatch.setattr(omnibus, "PERMUTATION_COUNT", 199)
    trial_count, rejection_count = 300, 0
    for _ in range(trial_count):
        values = rng.random((n, k)) * (rng.random((n, k)) > tied)
        rejection_count += omnibus_test(pd.DataFrame(stats.rankdata(values, axis=1))).rejected
    assert rejection_count <= stats.binom.isf(1e-3, trial_count, 0.05)


def test_omnibus_test_selects_test_by_assumption_checks(rng):
    normal = pd.DataFrame(stats.norm.ppf(rng.permuted(np.tile(np.arange(1, 31) / 31, (3, 1)), axis=1)).T)
    assert omnibus_test(normal).test == "anova"
    assert omnibus_test(normal[[0, 1]]).test == "paired-t"
    for table, reason in [
        (normal**4, "Shapiro"),
        (normal * [1, 1, 9], "Levene"),
        (normal * [0, 1, 1], "too few values"),
    ]:
        result = omnibus_test(table)
        assert (result.test, reason in result.reason) == ("friedman", True)


@pytest.mark.parametrize("test", [omnibus_test, posthoc_test])
@pytest.mark.parametrize(("cell", "message"), [(np.nan, "finite"), ("f1", "only numbers")])
def test_table_validation_rejects_nan_and_text(test, cell, message):
    with pytest.raises(InputError, match=message):
        test(pd.DataFrame([[1, 2, cell], [1, 2, 3]]))


@pytest.mark.parametrize(
    ("test", "n", "k"), [("friedman", 21, 2), *((name, 20, 3) for name in ("iman-davenport", "aligned-ranks", "quade"))]
)
def test_asymptotic_omnibus_test_controls_type_i_error(rng, test, n, k):
    tables = rng.normal(size=(800, n, k)) * rng.lognormal(size=(800, n, 1))
    rejection_count = sum(omnibus_test(pd.DataFrame(table), test=test).rejected for table in tables)
    assert rejection_count <= stats.binom.isf(0.01, len(tables), 0.05)
