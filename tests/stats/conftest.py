import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_runs():
    """A function from an array of shape (problems, algorithms, runs) to a long table of runs."""

    def build_table(values):
        problem, algorithm, run = np.indices(np.shape(values)).reshape(3, -1)
        return pd.DataFrame({"algorithm": algorithm, "problem": problem, "run": run, "value": np.ravel(values)})

    return build_table


@pytest.fixture(scope="module")
def published(reference):
    return json.loads((reference / "omnibus/expected.json").read_text())


@pytest.fixture(scope="module")
def garcia_table(reference):
    return -pd.read_csv(reference / "omnibus/garcia_herrera_2008.csv", index_col=0)
