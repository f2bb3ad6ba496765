import numpy as np
import pytest


@pytest.fixture
def mixed_sample(rng):
    """Return two numeric inputs in different units, and a categorical one whose effect is not monotonic in its code."""
    x = np.column_stack([rng.random(60), 100 * rng.random(60), rng.integers(3, size=60)])
    return x, np.sin(5 * x[:, 0]) + (x[:, 1] / 100) ** 2 * (1 + (x[:, 2] == 1)) + 0.05 * rng.standard_normal(60)
