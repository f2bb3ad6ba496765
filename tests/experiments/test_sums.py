import pandas as pd
import pytest

from surrolab.experiments.sums import infer_sum_constraints


def list_constraints(frame):
    return sorted(map(str, infer_sum_constraints({name: frame[name].to_numpy(float) for name in frame})))


@pytest.mark.parametrize("error_std", [0, 0.1, 0.3])
def test_infer_sum_constraints_finds_total_of_weighed_mixture(rng, error_std):
    percentages = 100 * rng.dirichlet([2] * 3, 15) + rng.normal(0, error_std, (15, 3))
    frame = pd.DataFrame(percentages, columns=list("abc")).assign(trace=rng.uniform(0, 0.01, 15))
    frame.insert(1, "heat", rng.uniform(20, 80, 15))
    assert list_constraints(frame) == ["a + b + c = 100"]


@pytest.mark.parametrize(
    ("drop_first", "expected"),
    [(False, ["u_0 + u_1 = 1", "v_0 + v_1 + v_2 = 1"]), (True, ["v_1 + v_2 <= 1"])],
)
def test_infer_sum_constraints_finds_one_hot_groups(rng, drop_first, expected):
    levels = pd.DataFrame({"u": rng.integers(0, 2, 60), "v": rng.integers(0, 3, 60)}).astype(str)
    frame = pd.get_dummies(levels, drop_first=drop_first)
    assert list_constraints(frame[sorted(frame, key=lambda name: name[::-1])]) == expected


@pytest.mark.parametrize("row_count", [6, 12, 100])
def test_infer_sum_constraints_finds_none_in_independent_columns(rng, row_count):
    for _ in range(20):
        frame = pd.DataFrame(rng.uniform(0, 1, (row_count, 6)) * [1, 1, 5, 10, 100, 100] + [0, 0, 0, 300, 0, 1000])
        assert not list_constraints(frame.add_prefix("x").round(2))
