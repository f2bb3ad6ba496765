import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
threadpool_limits(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def reference():
    """Return the directory of third-party reference data, which may not be redistributed."""
    if "SURROLAB_REFERENCE" not in os.environ:
        pytest.skip("set SURROLAB_REFERENCE to the directory of reference data")
    return Path(os.environ["SURROLAB_REFERENCE"])


@pytest.fixture(scope="session")
def script():
    """Return a function that loads the `main` of a workflow script by name."""
    return lambda name: runpy.run_path(str(Path(__file__).parents[1] / "scripts" / f"{name}.py"))["main"]
