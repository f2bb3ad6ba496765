import numpy as np
import pandas as pd
import pytest

from surrolab.study.advice.table import read_experiments

LEVEL_EFFECTS = {"a": 0.0, "b": 5.0, "c": 1.0}  # not linear in the level codes


@pytest.fixture
def make_experiments(tmp_path):
    """Return a function that writes columns to a CSV file and reads them back, by default to maximize y."""

    def write_and_read(columns, **config):
        pd.DataFrame(columns).to_csv(tmp_path / "past.csv", index=False)
        defaults = {"target": "y", "direction": "maximize", "inputs": [name for name in columns if name != "y"]}
        return read_experiments(tmp_path / "past.csv", defaults | config)

    return write_and_read


@pytest.fixture
def mixed_columns(rng):
    kind, x, z = rng.choice(list(LEVEL_EFFECTS), 45), rng.integers(0, 9, 45), rng.integers(0, 5, 45)
    return {"kind": kind, "x": x, "z": z, "y": np.array([LEVEL_EFFECTS[level] for level in kind]) + x + 0.5 * z}
