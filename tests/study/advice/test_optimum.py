import numpy as np
import pytest

from surrolab.study.advice.optimum import find_optimum_near_data
from surrolab.trees.loading import fit_ensemble


@pytest.mark.parametrize("direction", ["maximize", "minimize"])
def test_find_optimum_near_data_equals_enumeration(make_experiments, mixed_columns, direction):
    experiments = make_experiments(
        mixed_columns, direction=direction, variables={"kind": {"choices": ["c", "b"]}}, limits=["x + z <= 9"]
    )
    facts, columns = find_optimum_near_data(experiments, {}, distance=0.13, time_limit=600)
    grid = experiments.space.enumerate_designs()
    is_near = (np.abs(grid[:, None] - experiments.designs) <= [0, 1, 0]).all(axis=2).any(axis=1)
    trees = fit_ensemble(experiments).ensemble
    select_best = max if direction == "maximize" else min
    assert (facts["status"], facts["value"]) == ("optimal", pytest.approx(select_best(trees.predict(grid[is_near]))))
    assert columns["optimum"][0] == ("b" if direction == "maximize" else "c")
    assert facts["best"]["value"] == select_best(mixed_columns["y"][mixed_columns["kind"] != "a"])
