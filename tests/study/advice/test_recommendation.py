import itertools

import numpy as np
import pandas as pd
import pytest

from surrolab.study.advice.recommendation import recommend_optimizer


@pytest.mark.parametrize(
    ("shifts", "expected"),
    [({"a": 5, "b": 0, "c": 0.01}, ("b", ["a"], ["c"])), ({"a": 0.02, "b": 0, "c": 0.01}, (None, [], ["c", "a"]))],
)
def test_recommend_optimizer_requires_significant_difference(shifts, expected):
    runs = itertools.product(shifts, "pqrs", np.linspace(0, 1, 10))
    scores = pd.DataFrame([{"algorithm": name, "problem": p, "loss": shifts[name] + noise} for name, p, noise in runs])
    result = recommend_optimizer(scores.assign(best=-scores["loss"]), test="ks", alpha=0.05)
    assert (result["optimizer"], result["beaten"], result["level"]) == expected
    assert result["reached"]["b"] == pytest.approx(-0.5)
