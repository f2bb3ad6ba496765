import numpy as np
import pytest

from surrolab import InputError
from surrolab.benchmarking.scores import score_runs


def test_regret_ignores_infeasible_points(make_run):
    scores = score_runs([make_run("a", [[0, 1], [5, 0], [np.nan, np.nan], [3, -1], [4, 0]], optimum=1)], 5, {})
    assert scores.curves["regret"].tolist() == [np.inf, 4, 4, 2, 2]


def test_regret_separates_runs_below_stated_optimum(make_run):
    runs = [make_run(name, [[value]], optimum=0) for name, value in zip("abc", (-5, -1, 2), strict=True)]
    assert score_runs(runs, 1, {}).final["regret"].tolist() == [0, 4, 7]


def test_score_runs_rejects_problem_without_results(make_run):
    with pytest.raises(InputError, match="No run on 'p' has a result"):
        score_runs([make_run("a", [[np.nan]]), make_run("b", np.empty((0, 1)))], 1, {})


def test_score_runs_uses_common_scale_for_fronts(make_run):
    runs = [
        make_run("a", [[0, 20, 0], [10, 0, 0]], 2),
        make_run("b", [[5, 10, 0], [50, 50, 0]], 2),
        make_run("c", [[0, 0, 1]], 2),
    ]
    scores = score_runs(runs, 2, {})
    # Computed analytically in the unit square with the reference point at (1.1, 1.1).
    assert scores.final["hypervolume"].tolist()[:2] == pytest.approx([0.21 / 0.46, 0.36 / 0.46])
    assert scores.final["epsilon"].tolist() == [0.5, 0.5, np.inf]
    assert scores.final["loss"].iloc[2] == np.inf
    assert scores.scales["reference"].tolist() == pytest.approx([11, 22])
    assert score_runs(runs, 2, {"p": {"nadir": [100, 100]}}).scales["reference"].tolist() == pytest.approx([110, 110])
