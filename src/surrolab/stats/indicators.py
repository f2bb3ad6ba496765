"""Quality indicators of Pareto front approximations, normalized by one reference set per problem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.problems.dominance import is_nondominated

INDICATORS = ("hypervolume", "igd_plus", "epsilon", "gd", "spacing")
REFERENCE_POINT = 1.1  # of the hypervolume, in each normalized objective
MAX_HYPERVOLUME_OBJECTIVE_COUNT = 6  # the cost is exponential in the objective count


@dataclass(frozen=True)
class ReferenceSet:
    """Normalization maps `ideal` to 0 and `nadir` to 1. They and the reference `front` are in the problem's units."""

    ideal: Floats
    nadir: Floats
    front: Floats

    def normalize_points(self, points: Floats) -> Floats:
        return (points - self.ideal) / (self.nadir - self.ideal)

    def compute_indicator(self, front: Floats, indicator: str) -> float:
        """Return `indicator` for `front`, shape (points, objectives). Only the hypervolume is maximized.

        An empty `front` gets the worst value: -inf for the hypervolume, inf otherwise.
        """
        import moocore

        if indicator not in INDICATORS:
            raise make_unknown_name_error("indicator", indicator, INDICATORS)
        if not len(front):
            return -math.inf if indicator == "hypervolume" else math.inf
        points, reference_points = self.normalize_points(front), self.normalize_points(self.front)
        match indicator:
            case "hypervolume":
                return float(moocore.hypervolume(points, ref=np.full(points.shape[1], REFERENCE_POINT)))
            case "igd_plus":
                return float(moocore.igd_plus(points, ref=reference_points))
            case "epsilon":
                return float(moocore.epsilon_additive(points, ref=reference_points))
            case "gd":
                return float(moocore.igd(reference_points, ref=points))
        return _compute_spacing(points)


def build_reference_set(
    fronts: Sequence[Floats], *, ideal: Sequence[float] | None = None, nadir: Sequence[float] | None = None
) -> ReferenceSet:
    """Return the reference set of the union of `fronts`, each of shape (points, objectives) and possibly empty.

    By default `ideal` and `nadir` bound all points, so that every non-empty front has a positive hypervolume.
    """
    points = np.concatenate(fronts)
    bounding_points = points if len(points) else np.zeros((1, points.shape[1]))
    ideal_point = bounding_points.min(axis=0) if ideal is None else np.array(ideal, float)
    nadir_point = (
        np.where(bounding_points.max(axis=0) > ideal_point, bounding_points.max(axis=0), ideal_point + 1)
        if nadir is None
        else np.array(nadir, float)
    )
    if not ideal_point.shape == nadir_point.shape == points.shape[1:] or (nadir_point <= ideal_point).any():
        raise InputError(
            f"Expected an ideal below the nadir in {points.shape[1]} objectives, got ideal={ideal_point} and "
            f"nadir={nadir_point}."
        )
    return ReferenceSet(ideal_point, nadir_point, np.unique(points[is_nondominated(points)], axis=0))


def build_best_reference_set(fronts: Sequence[Floats]) -> ReferenceSet:
    """Return the reference set of `fronts`, normalized by the ideal and nadir of their best front.

    With the extremes of all fronts, one poor optimizer would inflate the scores of the others. Only where the best
    front has no extent in an objective is the nadir that of all fronts.
    """
    combined = build_reference_set(fronts)
    best_front = combined.front if len(combined.front) else combined.ideal[None]
    nadir = np.where(best_front.max(axis=0) > combined.ideal, best_front.max(axis=0), combined.nadir)
    return ReferenceSet(combined.ideal, nadir, best_front)


def _compute_spacing(points: Floats) -> float:
    """Return Schott's spacing, the standard deviation of nearest-neighbor distances, or 1 for fewer than 3 points."""
    from scipy.spatial import KDTree

    return float(KDTree(points).query(points, k=2, p=1)[0][:, 1].std(ddof=1)) if len(points) > 2 else 1.0
