"""An extrapolation check."""

import numpy as np
from scipy.spatial.distance import cdist

from surrolab.core import Bools, Floats
from surrolab.problems.space import Space


def is_extrapolation(designs: Floats, x: Floats, space: Space) -> Bools:
    """Return whether each row of `x` (m, d) is outside the range of `designs` (n, d), or far from all of them.

    Far means beyond the 95th percentile of the nearest-neighbor distances among `designs`. A level that no
    design has is outside the range, and any two levels are one range apart.
    """
    if not len(designs):
        return np.zeros(len(x), dtype=bool)
    unit, points, is_level = np.unique(space.to_unit(designs), axis=0), space.to_unit(x), space.categorical
    is_out_of_range = ((points < unit.min(axis=0)) | (points > unit.max(axis=0))).any(axis=1)
    for index in np.flatnonzero(is_level):
        is_out_of_range |= ~np.isin(x[:, index], designs[:, index])
    is_free = (space.upper > space.lower) & (np.ptp(unit, axis=0) > 0)
    unit, points = (rows[:, is_free] / np.ptp(unit[:, is_free], axis=0) for rows in (unit, points))
    unit, is_level = np.unique(unit, axis=0), is_level[is_free]
    if len(unit) < 2:
        return np.asarray(is_out_of_range)

    def compute_squared_distances(rows: Floats) -> Floats:
        mismatches = sum(rows[:, [index]] != unit[:, index] for index in np.flatnonzero(is_level))
        return np.asarray(cdist(rows * ~is_level, unit * ~is_level, "sqeuclidean") + mismatches)

    max_distance = np.quantile(np.partition(compute_squared_distances(unit), 1)[:, 1], 0.95)
    return np.asarray(is_out_of_range | (compute_squared_distances(points).min(axis=1) > max_distance + 1e-12))
