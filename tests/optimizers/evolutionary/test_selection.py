import moocore
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from surrolab.optimizers.evolutionary.selection import prune_by_crowding, select_survivors


@pytest.mark.parametrize("objective_count", [2, 3])
def test_prune_by_crowding_equals_recomputing_distances_after_each_removal(objective_count, rng):
    points, remaining = rng.random((40, objective_count)) * [1, 100, 5][:objective_count], np.arange(40)
    while len(remaining) > 10:
        distances = np.zeros(len(remaining))
        for column, span in zip(points[remaining].T, np.ptp(points, axis=0), strict=True):
            order = column.argsort()
            distances[order] += np.r_[np.inf, (column[order][2:] - column[order][:-2]) / span, np.inf]
        remaining = np.delete(remaining, distances.argmin())
    assert_array_equal(prune_by_crowding(points, 10), remaining)


def test_select_survivors_takes_best_fronts(rng):
    points = rng.random((60, 2))
    survivors = select_survivors((points[:, None] < points).all(axis=2), points, 25)
    assert_array_equal(np.sort(moocore.pareto_rank(points)[survivors]), np.sort(moocore.pareto_rank(points))[:25])
