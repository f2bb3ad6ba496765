import itertools
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats

from surrolab import InputError
from surrolab.stats import dsc_rank
from surrolab.stats.ranking import rank_groups

pytestmark = pytest.mark.filterwarnings("ignore:ks_2samp")


def rank_naively(samples, epsilon=0.0):
    """Return the ranks of a direct pair-by-pair DSC implementation, and whether it ranked by mean."""
    k = len(samples)
    is_equivalent = np.eye(k, dtype=int)
    for a, b in itertools.combinations(range(k), 2):
        x, y = list(samples[a]), list(samples[b])
        for j in range(min(len(x), len(y))):
            if abs(x[j] - y[j]) < epsilon:
                x[j] = y[j] = (x[j] + y[j]) / 2
        is_equivalent[a, b] = is_equivalent[b, a] = stats.ks_2samp(x, y).pvalue >= 0.05 / (k * (k - 1) / 2)
    means = np.array([np.mean(sample) for sample in samples])
    is_transitive = np.array_equal(is_equivalent @ is_equivalent > 0, is_equivalent > 0)
    return stats.rankdata(
        [means[row > 0].mean() for row in is_equivalent] if is_transitive else means
    ), not is_transitive


@pytest.mark.parametrize("epsilon", [0.0, 1.0])
def test_dsc_rank_equals_naive_implementation_on_unequal_sample_sizes(rng, epsilon):
    cells = [[rng.normal(rng.integers(3) * 1.5, 1, rng.integers(12, 16)) for _ in range(4)] for _ in range(25)]
    rows = [(a, p, j, v) for p, row in enumerate(cells) for a, cell in enumerate(row) for j, v in enumerate(cell)]
    runs = pd.DataFrame(rows, columns=["algorithm", "problem", "run", "value"]).sample(frac=1, random_state=0)
    ranking, (ranks, by_mean) = (
        dsc_rank(runs, epsilon=epsilon),
        zip(*(rank_naively(c, epsilon) for c in cells), strict=True),
    )
    assert_array_equal(ranking.ranks, ranks)
    assert_array_equal(ranking.by_mean, by_mean)
    assert 0 < sum(by_mean) < 25


def test_rank_groups_equals_published_nontransitive_example(reference):
    case = json.loads((reference / "omnibus/expected.json").read_text())["edsc_2019_nontransitive"]
    ranking = rank_groups(np.array([case["p"]]), np.array([case["score"]]), 0.05 / 3, pd.Index([5]), pd.RangeIndex(3))
    assert ranking.ranks.loc[5].tolist() == case["ranks"]
    assert ranking.by_mean.all()


@pytest.mark.parametrize("test", ["ks", "ad"])
def test_dsc_rank_gives_distinct_ranks_to_fifty_separated_algorithms(make_runs, test):
    runs = make_runs([np.arange(30) + 99 * np.arange(50)[:, None]])
    ranking = dsc_rank(runs, test=test)
    assert ranking.ranks.loc[0].tolist() == list(range(1, 51))
    assert not ranking.by_mean.any()
    assert dsc_rank(runs, test=test, maximize=True).ranks.loc[0].tolist() == list(range(50, 0, -1))


@given(
    seed=st.integers(0, 999),
    options=st.sampled_from([{}, {"test": "ad"}, {"epsilon": 0.3}, {"epsilon": 0.3, "monte_carlo": 5}]),
)
def test_dsc_rank_is_invariant_to_row_order(make_runs, seed, options):
    rng = np.random.default_rng(seed)
    runs = make_runs(rng.normal(rng.integers(3, size=(3, 4, 1)), 1, (3, 4, 12)).round(1))
    ranking, shuffled = dsc_rank(runs, **options), dsc_rank(runs.sample(frac=1, random_state=seed), **options)
    assert_frame_equal(ranking.ranks, shuffled.ranks)
    assert_array_equal(ranking.p_values, shuffled.p_values)
    assert_allclose(ranking.ranks.sum(axis=1), 10)


@pytest.mark.parametrize("options", [{}, {"test": "ad"}, {"epsilon": 0.5}, {"epsilon": 0.5, "monte_carlo": 3}])
@pytest.mark.parametrize("decimals", [0, 9])
def test_dsc_rank_controls_familywise_error_rate(rng, make_runs, options, decimals):
    ranks = dsc_rank(make_runs(rng.normal(0, 0.5, (2000, 3, 20)).round(decimals)), **options).ranks
    assert (ranks != 2).any(axis=1).sum() <= stats.binom.isf(1e-3, 2000, 0.05)


def test_ranking_exposes_groups_and_p_values(make_runs):
    ranking = dsc_rank(make_runs([[np.ones(9), np.zeros(9), np.ones(9)]]))
    assert ranking.groups == {0: [[1], [0, 2]]}
    assert_allclose(ranking.pairwise(0).loc[0], [1, 2 / 48620, 1])


@pytest.mark.parametrize("monte_carlo", [0, 20])
def test_dsc_rank_ignores_differences_below_epsilon(rng, make_runs, monte_carlo):
    runs = make_runs(rng.normal([[[0], [0.01]]] * 2, 1e-4, (2, 2, 15)))
    ranks = dsc_rank(runs, epsilon={0: 0.1, 1: 0.001}, monte_carlo=monte_carlo).ranks
    assert ranks.to_numpy().tolist() == [[1.5, 1.5], [1, 2]]


@pytest.mark.parametrize("sign", [1, -1])
def test_dsc_rank_orders_by_failure_rate_before_mean(make_runs, sign):
    runs = make_runs([[[-9.0] * 15 + [np.inf] * 5, [1e300] * 20, [np.inf] * 20, [-99.0] * 9 + [np.inf] * 11]])
    assert dsc_rank(runs.assign(value=sign * runs["value"]), maximize=sign < 0).ranks.loc[0].tolist() == [2, 1, 4, 3]


def test_dsc_rank_warns_on_too_few_runs(make_runs):
    separated = np.arange(30.0).reshape(1, 5, 6)
    with pytest.warns(UserWarning, match="Too few runs on 0.*5 algorithms need 6 runs"):
        assert (dsc_rank(make_runs(separated[..., :5])).ranks == 3).all(axis=None)
    assert dsc_rank(make_runs(separated)).ranks.loc[0].tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("transform", "options", "message"),
    [
        (lambda runs: runs.assign(value=runs["value"].mask(runs.index == 7)), {}, "1 on 0 has the value nan"),
        (lambda runs: runs.iloc[:-5], {}, "none of 1 on 1"),
        (lambda runs: runs[runs["algorithm"] == 0], {}, "at least two algorithms"),
        (lambda runs: runs.drop(columns="value"), {}, "lacks the required columns value"),
        (lambda runs: runs.assign(budget=runs["run"] % 2), {}, "differ in budget"),
        (lambda runs: runs.drop(columns="run"), {"epsilon": 1}, "pairs runs by number"),
        (lambda runs: runs, {"test": "kss"}, "Did you mean 'ks'"),
        (lambda runs: runs, {"alpha": 5}, "between 1e-12 and 1"),
        (lambda runs: runs, {"epsilon": -1}, "non-negative"),
    ],
)
def test_dsc_rank_rejects_invalid_input(make_runs, transform, options, message):
    with pytest.raises(InputError, match=message):
        dsc_rank(transform(make_runs(np.ones((2, 2, 5)))), **options)
