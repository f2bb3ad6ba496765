"""Feasibility and Pareto dominance of output rows: objectives, then constraints, with NaN for a failure."""

import numpy as np

from surrolab.core import Bools, Floats, Ints


def compute_violation(values: Floats, objective_count: int) -> Floats:
    """Return the total constraint violation of each row of `values`: 0 if feasible, and infinite if it failed."""
    return np.where(np.isnan(values).any(axis=-1), np.inf, np.maximum(values[..., objective_count:], 0).sum(axis=-1))


def is_nondominated(points: Floats) -> Bools:
    """Return the mask (n,) of the nondominated rows of `points` (n, k). Of duplicates, only the first is marked."""
    if points.shape[1] == 1 or len(points) == 0:
        return np.asarray(np.arange(len(points)) == (points.argmin() if len(points) else 0))
    import moocore

    return np.asarray(moocore.is_nondominated(points), dtype=bool)


def find_pareto_indices(values: Floats, objective_count: int) -> Ints:
    """Return the indices of the feasible, nondominated rows of `values`, in ascending order of the first objective."""
    feasible_rows = np.flatnonzero(compute_violation(values, objective_count) == 0)
    front = feasible_rows[is_nondominated(values[feasible_rows, :objective_count])]
    return np.asarray(front[np.argsort(values[front, 0], kind="stable")])
