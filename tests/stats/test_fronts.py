import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import stats

from surrolab import InputError
from surrolab.stats import modsc_rank


def sample_fronts(rng, problem_count, shifts, run_count=7):
    """Return points on a line, with a random offset per run that makes a run's points dependent."""
    shape = (problem_count, len(shifts), run_count, 12)
    position, offset = rng.random(shape), rng.normal(np.reshape(shifts, (-1, 1, 1)), 0.2, (*shape[:3], 1))
    problem, algorithm, run, _ = np.indices(shape).reshape(4, -1)
    objectives = {"f1": (position + offset).ravel(), "f2": (1 - position + offset).ravel()}
    return pd.DataFrame({"algorithm": algorithm, "problem": problem, "run": run, **objectives})


def test_modsc_rank_controls_type_i_error_only_when_permuting_runs(rng):
    points = sample_fronts(rng, 100, [0, 0])
    rejection_rates = {unit: np.mean(modsc_rank(points, permute=unit).ranks[0] != 1.5) for unit in ("runs", "points")}
    assert rejection_rates["runs"] <= stats.binom.isf(1e-3, 100, 0.05) / 100
    assert rejection_rates["points"] > 0.25


def test_modsc_rank_is_invariant_to_row_order_and_units(rng):
    points = sample_fronts(rng, 2, [2, 0, 0, 4], run_count=9)
    ranking = modsc_rank(points)
    assert ranking.ranks.to_numpy().tolist() == [[3, 1.5, 1.5, 4]] * 2
    assert_array_equal(modsc_rank(points.sample(frac=1, random_state=0)).p_values, ranking.p_values)
    assert modsc_rank(points.assign(f1=1e6 * points["f1"]), indicator="igd_plus").ranks.equals(ranking.ranks)


def test_modsc_rank_ranks_infeasible_runs_last(rng):
    points = sample_fronts(rng, 2, [0, 5])
    points.loc[(points["algorithm"] == 0) | (points["problem"] == 1), ["f1", "f2"]] = np.nan
    ranking = modsc_rank(points)
    assert ranking.ranks.to_numpy().tolist() == [[2, 1], [1.5, 1.5]]
    assert "21 of 28 runs" in ranking.notes[0]


def test_modsc_rank_rejects_invalid_objective_columns():
    runs = pd.DataFrame({"algorithm": ["a", "b"], "problem": "p", "run": 1})
    with pytest.raises(InputError, match="a column for each objective"):
        modsc_rank(runs)
    with pytest.raises(InputError, match="only numbers"):
        modsc_rank(runs.assign(f1=1, note="x"))
