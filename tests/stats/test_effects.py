import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrolab.stats import compare
from surrolab.stats.effects import compute_effect_sizes
from surrolab.stats.samples import group_samples


@pytest.mark.parametrize("maximize", [False, True])
def test_a12_and_p_value_equal_scipy_with_unequal_sizes(rng, make_runs, maximize):
    runs = make_runs(rng.normal([[0], [1], [0.5]], 1, (4, 3, 12))).sample(frac=0.8, random_state=0)
    runs.loc[runs["problem"] > 1, "value"] = runs["value"].round()
    samples = dict(list(runs.groupby(["problem", "algorithm"])["value"]))
    for row in compare(runs, control=1, maximize=maximize).summary.query("algorithm != 1").itertuples():
        x, y = samples[row.problem, row.algorithm], samples[row.problem, 1]
        larger = stats.mannwhitneyu(x, y).statistic / len(x) / len(y)
        assert_allclose([row.a12, row.p_value], [larger if maximize else 1 - larger, stats.ks_2samp(x, y).pvalue])


@pytest.mark.parametrize("run_count", [5, 15, 50])
@pytest.mark.parametrize(("mean", "std"), [(0, 1), (1, 1), (3, 1), (0, 0.01), (1.3, 0.01), (5, 8)])
def test_a12_interval_keeps_its_level(rng, make_runs, run_count, mean, std):
    values = rng.normal([[0], [-mean]], [[1], [std]], (1000, 2, run_count))
    effects = compute_effect_sizes(group_samples(make_runs(values)), 0, 0.05)[1::2]
    true_a12 = stats.norm.cdf(mean / np.hypot(1, std))
    assert 0.925 <= ((effects["a12_low"] <= true_a12) & (true_a12 <= effects["a12_high"])).mean() < 0.999 + (mean > 1)


@pytest.mark.parametrize("rates", [(0, 0.1), (0, 0.3), (0.3, 0.5)])
def test_a12_interval_keeps_its_level_with_ties(rng, make_runs, rates):
    values = rng.random((1000, 2, 15)) > np.c_[[*rates]]
    effects = compute_effect_sizes(group_samples(make_runs(values)), 0, 0.05)[1::2]
    true_a12 = 0.5 + (rates[1] - rates[0]) / 2
    assert ((effects["a12_low"] <= true_a12) & (true_a12 <= effects["a12_high"])).mean() >= 0.925


def test_additional_runs_settle_most_undecided_comparisons(rng, make_runs):
    shifts = np.c_[np.zeros(300), rng.uniform(-1.2, 1.2, 300)]
    runs = make_runs(rng.normal(shifts[:, :, None], 1, (300, 2, 260)))
    first = compare(runs[runs["run"] < 10], control=0).summary.query("additional_runs > 0")
    totals = runs["problem"].map(10 + first.set_index("problem")["additional_runs"])
    second = compare(runs[runs["run"] < totals], control=0).summary.query("algorithm == 1")
    assert len(first) > 200
    assert 0.7 <= (second["additional_runs"] == 0).mean() <= 0.9


def test_precision_ties_results_but_keeps_medians(rng, make_runs):
    runs = make_runs(rng.random((1, 3, 10)) * np.c_[[1e-14, 1e-11, 1e-8]] + np.c_[[0, 1e-11, 1e-7]])
    assert compare(runs).ranks.iloc[0].tolist() == [1, 2, 3]
    result = compare(runs, precision=1e-8)
    assert result.ranks.iloc[0].tolist() == [1.5, 1.5, 3]
    assert result.summary[["best", "additional_runs"]].to_numpy().tolist() == [[True, 0], [True, 0], [False, 0]]
    assert_allclose(result.summary["median"], runs.groupby("algorithm")["value"].median())
    assert compare(runs.assign(value=5 - runs["value"]), maximize=True, precision=1e-8).ranks.equals(result.ranks)
