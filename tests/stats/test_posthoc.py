import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrolab.stats import posthoc_test
from surrolab.stats.posthoc import compare_scores, compute_standard_error


def get_pair_values(posthoc, table, column):
    values_by_pair = {frozenset(row[:2]): row[2] for row in posthoc.pairs[["first", "second", column]].to_numpy()}
    return [values_by_pair[frozenset(pair)] for pair in itertools.combinations(table, 2)]


def test_posthoc_test_equals_published_p_values(published, garcia_table):
    case = published["garcia_herrera_2008"]
    for after, convention, key, tolerance in [
        ("friedman", "standard", "friedman_p", 1e-6),
        ("aligned-ranks", "dsctool", "aligned_p", 0.03),
        ("quade", "dsctool", "quade_p", 0.01),
    ]:
        result = posthoc_test(garcia_table, after=after, convention=convention)
        assert_allclose(get_pair_values(result, garcia_table, "p_value"), case[key], rtol=tolerance)
    shaffer = posthoc_test(garcia_table, after="aligned-ranks", procedure="shaffer", convention="dsctool")
    assert_allclose(get_pair_values(shaffer, garcia_table, "adjusted"), case["aligned_shaffer"], rtol=0.03)


def test_posthoc_procedures_equal_published_values(published):
    case = published["dsc_prototype_10x22"]
    means, standard_error = pd.Series(case["mean_ranks"]), compute_standard_error(10, 22, "friedman")
    for procedure in ("holm", "hochberg"):
        pairs = compare_scores(means, standard_error, procedure, case["control"], 0.05, one_sided=True).pairs
        assert pairs.set_index("second")["adjusted"].to_dict() == pytest.approx(case[procedure.title()], rel=1e-5)
    nemenyi = posthoc_test(pd.DataFrame(np.ones((14, 4))), procedure="nemenyi")
    assert nemenyi.critical_difference == pytest.approx(published["demsar_2006"]["nemenyi_cd"]["0.05"], abs=0.005)


@pytest.mark.parametrize("procedure", ["holm", "hochberg", "shaffer", "nemenyi"])
def test_posthoc_pairs_differ_iff_beyond_critical_difference(rng, procedure):
    result = posthoc_test(pd.DataFrame(rng.normal(np.arange(7) * 0.4, 1, (20, 7))), procedure=procedure)
    differences = result.scores[result.pairs["second"]].to_numpy() - result.scores[result.pairs["first"]].to_numpy()
    assert result.pairs["differ"].tolist() == (differences > result.critical_difference).tolist()
    assert 0 < result.pairs["differ"].sum() < 21


@pytest.mark.parametrize(
    ("after", "means", "stds", "problem_count"),
    [
        ("aligned-ranks", [0, 0, 0], 1, 30),
        ("quade", [0, 0], 1, 30),
        ("quade", [0, 0, 0], 1, 12),
        ("friedman", [0, 0], 1, 4),
        ("friedman", [0] * 9, [30, 30, *[1] * 7], 30),  # two equal but erratic algorithms
        ("aligned-ranks", [0, 0, 9], [5, 5, 0], 30),
    ],
)
def test_posthoc_test_keeps_its_level_for_equal_algorithms(rng, after, means, stds, problem_count):
    tables = rng.normal(means, stds, (250, problem_count, len(means)))
    pairs = pd.concat(posthoc_test(pd.DataFrame(table), after=after, control=0).pairs for table in tables)
    assert (pairs["p_value"][pairs["second"] == 1] <= 0.05).sum() <= stats.binom.isf(0.01, len(tables), 0.05)
