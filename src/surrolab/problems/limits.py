"""Projection of designs onto linear constraints, subject to the bounds, steps and semicontinuous gaps."""

from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Bools, Floats
from surrolab.problems.encoding import Encoding
from surrolab.problems.expression import EQUALITY_TOLERANCE

# Relative to the magnitude of an inequality's terms. It exceeds the rounding error of any order of summation.
_MARGIN = 1e-14


@dataclass(frozen=True)
class ConstraintProjector:
    """The constraints low <= weights @ x <= high on the variables of `encoding`."""

    encoding: Encoding
    weights: Floats  # (c, d)
    low: Floats  # (c,)
    high: Floats  # (c,)

    def select_constraints(self, mask: Bools) -> ConstraintProjector:
        return replace(self, weights=self.weights[mask], low=self.low[mask], high=self.high[mask])

    def project_designs(self, x: Floats, pinned: Floats) -> Floats:
        """Return designs near the points `x` (n, d) that have the values of `pinned` (n, d), except where it is NaN.

        Sequential rounding is a heuristic: with discrete variables, a result may still violate a constraint.
        """
        encoding, is_free = self.encoding, np.isnan(pinned)
        projected, gaps = np.where(is_free, encoding.round_to_grid(x), pinned), encoding.nonzero_lower - encoding.lower
        # Semicontinuous gaps are harder to compensate, but an equality needs the finest step to be rounded last.
        for granularity in (np.maximum(encoding.step, gaps), encoding.step + 1e-9 * gaps)[: 1 + gaps.any()]:
            if (rows := self._compute_violations(projected).any(axis=1)).any():
                rounded = self._round_sequentially(
                    x[rows], pinned[rows], granularity * np.abs(self.weights).max(axis=0)
                )
                projected[rows] = np.where(is_free[rows], rounded, pinned[rows])
        return projected

    def solve_nearest_design(self, x: Floats) -> Floats | None:
        """Return the design nearest to `x` (d,) in the L1 norm, within a 20% gap, or None if there is provably none.

        The MILP's variables are v, the step count above `nonzero_lower`; z, which is 0 for a semicontinuous variable
        at zero; and the distances t. The design is nonzero_lower * z + increment * v. Ordinal variables are relaxed.
        """
        from scipy.optimize import Bounds, LinearConstraint, milp

        encoding, span, d = self.encoding, self._span, len(x)
        is_integer = (encoding.step > 0) & ~np.isin(np.arange(d), list(encoding.levels))
        increment = np.where(is_integer, encoding.step, span)
        max_steps = (encoding.upper - encoding.nonzero_lower) / increment
        max_steps = np.where(is_integer, np.rint(max_steps), max_steps)
        to_design = np.hstack([np.diag(increment), np.diag(encoding.nonzero_lower), np.zeros((d, d))])
        to_distance = np.hstack([np.zeros((d, 2 * d)), np.eye(d)])
        target, to_scaled = np.clip(x, encoding.lower, encoding.upper) / span, to_design / span[:, None]
        scales = 1e-3 * np.abs(self.weights * span).max(axis=1)  # tightens the solver's absolute tolerance
        solution = milp(
            to_distance.sum(axis=0),
            constraints=[
                LinearConstraint(self.weights @ to_design / scales[:, None], self.low / scales, self.high / scales),
                LinearConstraint(np.hstack([np.eye(d), -np.diag(max_steps), np.zeros((d, d))]), ub=0),
                LinearConstraint(to_scaled - to_distance, ub=target),
                LinearConstraint(to_scaled + to_distance, lb=target),
            ],
            integrality=np.r_[is_integer & self.weights.any(axis=0), np.ones(d), np.zeros(d)],
            bounds=Bounds(np.r_[np.zeros(d), ~encoding.or_zero, np.zeros(d)], np.r_[max_steps, np.ones(2 * d)]),
            options={"mip_rel_gap": 0.2},
        )
        return None if solution.x is None else to_design @ solution.x

    @property
    def _span(self) -> Floats:
        return np.where(self.encoding.upper > self.encoding.lower, self.encoding.upper - self.encoding.lower, 1)

    def _compute_violations(self, x: Floats) -> Floats:
        """Return the signed violations (n, c) of `x` (n, d), with zero for the constraints that hold.

        Continuous variables keep a margin from an inequality, unless they are at a bound or as round as 0.25.
        """
        encoding, totals, magnitudes = self.encoding, x @ self.weights.T, np.abs(x) @ np.abs(self.weights.T)
        is_adjustable = (self.weights.T != 0) & (encoding.step == 0)[:, None] & (self.low < self.high)
        slack, margins = EQUALITY_TOLERANCE * magnitudes, _MARGIN * magnitudes * is_adjustable.any(axis=0)
        if is_adjustable.any():
            is_inexact = (x > encoding.nonzero_lower) & (x < encoding.upper) & (np.rint(1024 * x) != 1024 * x)
            slack = np.where(is_inexact.astype(float) @ is_adjustable > 0, -margins, slack)
        holds = (self.low - slack <= totals) & (totals <= self.high + slack)
        return np.where(holds, 0, totals - np.clip(totals, self.low + 3 * margins, self.high - 3 * margins))

    def _project_points(self, x: Floats, lower: Floats, upper: Floats) -> Floats:
        """Project `x` (n, d) onto the violated constraints. A constraint or bound that becomes active stays active."""
        x, span = np.clip(x, lower, upper), self._span
        is_free, is_active = upper > lower, np.zeros((len(x), len(self.low)), dtype=bool)
        norms = np.linalg.norm(self.weights * span, axis=1)
        normals = self.weights * span / norms[:, None]
        rows = np.arange(len(x))
        for _ in range(sum(self.weights.shape) + 2):
            violations = self._compute_violations(x[rows])
            is_violated = violations.any(axis=1) & is_free[rows].any(axis=1)
            if not len(rows := rows[is_violated]):
                break
            is_active[rows] |= violations[is_violated] != 0
            active_normals = normals * is_active[rows, :, None] * is_free[rows, None, :]
            projected = x[rows] - solve_least_norm(active_normals, violations[is_violated] / norms) * span
            x[rows] = np.clip(projected, lower[rows], upper[rows])
            is_free[rows] &= x[rows] == projected
        return x

    def _round_sequentially(self, x: Floats, pinned: Floats, priorities: Floats) -> Floats:
        """Fix the discrete variables of `x` (n, d) in descending order of `priorities` (d,), projecting after each."""
        encoding = self.encoding
        lower, upper = (np.where(np.isnan(pinned), bound, pinned) for bound in (encoding.lower, encoding.upper))
        x = self._project_points(x, lower, upper)
        for j in np.argsort(-priorities, kind="stable")[: np.count_nonzero(priorities)]:
            nearest = encoding.round_to_grid(x)[:, j]
            opposite = x.copy()  # rounds in the other direction
            gap = (x[:, j] < encoding.nonzero_lower[j]) * encoding.nonzero_lower[j]
            opposite[:, j] = nearest + np.sign(x[:, j] - nearest) * np.where(gap, gap, encoding.step[j])
            rows, relaxed = np.flatnonzero(np.isnan(pinned[:, j])), x.copy()
            for level in (nearest, encoding.round_to_grid(opposite)[:, j]):
                is_free = (level[rows] > 0) & (encoding.step[j] == 0)  # a semicontinuous variable above its gap
                lower[rows, j] = np.where(is_free, encoding.nonzero_lower[j], level[rows])
                upper[rows, j] = np.where(is_free, encoding.upper[j], level[rows])
                x[rows] = self._project_points(relaxed[rows], lower[rows], upper[rows])
                if not len(rows := rows[self._compute_violations(x[rows]).any(axis=1)]):
                    break
        return encoding.round_to_grid(x)


def solve_least_norm(matrices: Floats, residuals: Floats) -> Floats:
    """Return the shortest v (n, d) with matrices @ v = residuals (n, c), for rows (n, c, d) of length up to 1."""
    if matrices.shape[1] == 1:  # ten times as fast as LAPACK on a stack of 1 x 1 systems
        return np.asarray(matrices[:, 0] * residuals / (np.einsum("ncd,ncd->nc", matrices, matrices) + 1e-300))
    gram = matrices @ matrices.mT + 1e-13 * np.eye(matrices.shape[1])
    return np.asarray((matrices.mT @ np.linalg.solve(gram, residuals[..., None]))[..., 0])
