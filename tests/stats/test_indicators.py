import numpy as np
import pytest

from surrolab.stats.indicators import build_reference_set


def test_indicators_equal_closed_form_values():
    best, front = np.array([[0.0, 10], [1, 5], [5, 3], [10, 0]]), np.array([[1.0, 10], [4, 6], [10, 2]])
    reference = build_reference_set([best, front])
    neighbor_distances = [0.7, 0.7, 1.0]
    expected = {"hypervolume": 0.42, "igd_plus": (0.6 + 0.1**0.5) / 4, "epsilon": 0.3, "gd": (0.3 + 0.1**0.5) / 3}
    for name, value in (expected | {"spacing": np.std(neighbor_distances, ddof=1)}).items():
        assert reference.compute_indicator(front, name) == pytest.approx(value), name
