import numpy as np
import pandas as pd
import pytest

from surrolab.study.trees.claims import evaluate_claims
from surrolab.study.trees.summary import aggregate_accuracy, select_smallest_accurate


def make_results(growth, r2=0.93, status="optimal"):
    grid = pd.MultiIndex.from_product([[50, 100, 200, 500, 1000], [3, 5, 7, 9]], names=["trees", "depth"])
    grid = grid.to_frame(index=False).assign(data="custom", learner="boosting", split="random", solver="cvxpy")
    grid["time_limit"] = 5
    grid = grid.assign(seconds=growth(grid.trees, grid.depth), leaves=grid.trees * 2**grid.depth, status=status)
    return aggregate_accuracy(grid.assign(r2=np.where(grid.trees >= 200, r2, 0.8))), grid


@pytest.mark.parametrize(
    ("results", "expected_verdicts"),
    [
        (make_results(lambda trees, depth: np.exp(trees / 200 + depth / 2)), [True, True, True, True, True, True]),
        (make_results(lambda trees, depth: trees**2 * depth**2, r2=0.85), [False, True, False, False, False, False]),
        (make_results(lambda trees, depth: 5 + 0 * trees, status="time_limit"), [True, True, False, None, None, None]),
    ],
)
def test_evaluate_claims_matches_expected_verdicts_on_synthetic_results(results, expected_verdicts):
    claims = list(evaluate_claims(*results, {"custom": "concrete"}))
    assert [claims[i].holds for i in (0, 3, 5, 6, 7, 8)] == expected_verdicts
    assert {claims[i].holds for i in (1, 2, 4, 9, 10)} == {None}
    assert select_smallest_accurate(results[0])[["trees", "depth"]].to_numpy().tolist() == [[200, 3]]
