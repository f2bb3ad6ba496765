import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats

from surrolab.stats import compare, compare_ranks


def test_compare_conclusion_states_significant_differences(rng, make_runs):
    runs = make_runs(rng.normal([[[0], [9], [18]]] * 12, 1, (12, 3, 10))).replace({"algorithm": dict(enumerate("bac"))})
    assert "b is better than a and c" in compare(runs).conclusion
    assert "c is better than a and b" in compare(runs, maximize=True).conclusion
    assert "a is better than c; it is worse than b" in compare(runs, control="a").conclusion
    assert compare(runs[runs["problem"] == 3]).conclusion.startswith("On 3 the order is b, then a, then c.")
    underpowered = compare_ranks(pd.DataFrame({"a": [1] * 5, "b": [2] * 5}))
    assert "no difference was found" in underpowered.conclusion
    assert "fewer than 6" in underpowered.notes[0]


def test_compare_summary_equals_numpy_quantiles(rng, make_runs):
    values = rng.normal([[[0], [0], [9]]], 1, (1, 3, 14))
    summary = compare(make_runs(values), maximize=True, control=1).summary
    assert_allclose(summary["median"], np.median(values[0], axis=1))
    assert_allclose(summary["iqr"], stats.iqr(values[0], axis=1))
    assert summary["mark"].tolist() == ["≈", "", "+"]
