"""Expected hypervolume improvement (EHVI) for independent, normally distributed objectives."""

import numpy as np
from scipy.special import ndtr

from surrolab.core import Floats, Ints


class ExpectedHypervolumeImprovement:
    """Exact EHVI, as a sum over a box decomposition of the region that `front` (n, k) does not dominate.

    Only the volume between `lower_bound` and `reference` counts. They must enclose the front.
    """

    def __init__(self, front: Floats, lower_bound: Floats, reference: Floats) -> None:
        order = np.argsort(front, axis=0, kind="stable")
        self._levels = np.vstack([lower_bound, np.take_along_axis(front, order, axis=0), reference])
        self._lower, self._upper = _decompose_into_boxes(np.argsort(order, axis=0) + 1)

    def __call__(self, means: Floats, stds: Floats) -> Floats:
        """Return the EHVI (m,) of points with the moments `means` and `stds` (m, k)."""
        volumes = np.ones((len(self._upper), len(means)))
        for j, levels in enumerate(self._levels.T):
            # The expected length of the part of [a, b] above Y is E(b - Y)+ - E(a - Y)+.
            z = np.clip((levels[:, None] - means[:, j]) / stds[:, j], -30, 1e150)
            improvements = stds[:, j] * (z * ndtr(z) + np.exp(-0.5 * np.minimum(z, 30) ** 2) / np.sqrt(2 * np.pi))
            volumes *= improvements[self._upper[:, j]] - improvements[self._lower[:, j]]
        return np.asarray(volumes.sum(axis=0))


def _decompose_into_boxes(ranks: Ints) -> tuple[Ints, Ints]:
    """Return the lower and upper corners of the boxes as ranks: 0 is the lower bound, n + 1 the reference point.

    `ranks` (n, k) has no ties. There is one box for each local upper bound, which is stored as its k defining points
    (Lacour, Klamroth and Fonseca 2017). Defining point i sets coordinate i of the bound.
    """
    point_count, objective_count = ranks.shape
    if objective_count == 2:  # one box between each pair of adjacent points
        left = np.arange(point_count + 1)
        return np.column_stack([left, 0 * left]), np.column_stack([left + 1, point_count + 1 - left])
    diagonal = np.eye(objective_count, dtype=bool)
    defining_points = (point_count + 1) * diagonal[None]
    for point in ranks:
        is_dominated = (point < defining_points[:, diagonal]).all(axis=1)
        dominated_bounds = defining_points[is_dominated]
        bound_indices, axes = np.nonzero(point > (dominated_bounds * ~diagonal).max(axis=1))
        new_bounds = dominated_bounds[bound_indices]
        new_bounds[np.arange(len(new_bounds)), axes] = point
        defining_points = np.concatenate([defining_points[~is_dominated], new_bounds])
    return np.triu(defining_points, 1).max(axis=1), defining_points[:, diagonal]
