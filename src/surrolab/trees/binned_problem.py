"""The problem that the exact solvers solve: an objective and constraints, each a sum of trees and separable terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.trees.binned import BinnedEnsemble

ROW_TOLERANCE = 1e-13  # The rounding error allowed in a constraint, relative to the sum of its terms' magnitudes.


@dataclass(frozen=True, kw_only=True, eq=False)
class BinnedProblem:
    """Maximize row 0, subject to row r >= lower[r].

    A row is the sum of its trees and, for each input x in its flat bin b, of constants[b, r] + slopes[b, r] * x. An
    input in bin b lies in [low[b], high[b]], at a multiple of step[b] from low[b] unless step[b] is 0.
    """

    model: BinnedEnsemble  # The trees of all rows.
    tree_row: Ints
    constants: Floats
    slopes: Floats
    lower: Floats  # -inf for row 0.
    is_equality: Bools  # The rows that are half of an equality.
    allowed: Bools
    low: Floats
    high: Floats
    step: Floats

    @cached_property
    def is_interval(self) -> Bools:
        """The mask of the bins in which the rows prefer different ends, so that an optimum can be in the interior."""
        return (self.slopes > 0).any(axis=1) & (self.slopes < 0).any(axis=1) & (self.low < self.high)

    @cached_property
    def end_terms(self) -> Floats:
        """The terms at both ends of each bin, shape (2, bins, rows). Outside `is_interval`, both are the best end."""
        best_endpoints = np.where((self.slopes > 0).any(axis=1), self.high, self.low)
        endpoints = np.where(self.is_interval, [self.low, self.high], best_endpoints)
        return np.asarray(self.constants + self.slopes * endpoints[:, :, None])

    @cached_property
    def max_terms(self) -> Floats:
        """The maximum of each row's term in each bin, shape (bins, rows)."""
        return np.asarray(self.end_terms.max(axis=0))

    @cached_property
    def min_terms(self) -> Floats:
        return np.asarray(self.end_terms.min(axis=0))

    @cached_property
    def has_terms(self) -> Bools:
        """The mask of the inputs that have a nonzero term in some row."""
        return np.logical_or.reduceat(self.end_terms.any(axis=(0, 2)), self.model.bin_start[:-1])

    @cached_property
    def row_limits(self) -> Floats:
        """A lower and an upper bound on each row, shape (2, rows)."""
        min_terms = -self.maximize_by_input(-self.min_terms, self.allowed)
        term_limits = [min_terms.sum(axis=0), self.maximize_by_input(self.max_terms, self.allowed).sum(axis=0)]
        return np.array([self.sum_by_row(values) for values in self.model.leaf_limits]) + term_limits

    @cached_property
    def value_range(self) -> float:
        """The width of the objective's bounds."""
        return float(np.ptp(self.row_limits[:, 0]))

    @cached_property
    def row_magnitudes(self) -> Floats:
        """An upper bound on the sum of the magnitudes of each row's summands."""
        terms = np.abs(self.constants) + np.abs(self.end_terms - self.constants).max(axis=0)
        tree_magnitudes = self.sum_by_row(np.abs(self.model.leaf_limits).max(axis=0))
        return np.asarray(tree_magnitudes + self.maximize_by_input(terms, self.allowed).sum(axis=0))

    @cached_property
    def relaxed_lower(self) -> Floats:
        """Limits that every feasible point satisfies in spite of the rounding errors of the solvers' sums."""
        return self.lower - 2 * ROW_TOLERANCE * self.row_magnitudes

    def has_cell(self, allowed: Bools) -> bool:
        """Return whether each input has an `allowed` bin."""
        return bool(np.logical_or.reduceat(allowed, self.model.bin_start[:-1]).all())

    def maximize_by_input(self, terms: Floats, allowed: Bools) -> Floats:
        """Return the maximum of `terms` (bins, rows) over the `allowed` bins of each input, shape (inputs, rows)."""
        return np.maximum.reduceat(np.where(allowed[:, None], terms, -np.inf), self.model.bin_start[:-1])

    def sum_by_row(self, tree_values: Floats) -> Floats:
        """Return the sum of `tree_values` over the trees of each row."""
        return np.bincount(self.tree_row, tree_values, len(self.lower))

    def propagate_rows(self, allowed: Bools, cutoff: float) -> Bools:
        """Return `allowed` without the bins in which a constraint must fail or the objective is below `cutoff`."""
        limits = np.append(cutoff, self.relaxed_lower[1:]) - self.sum_by_row(self.model.leaf_limits[1])
        limits[0] -= ROW_TOLERANCE * self.row_magnitudes[0]
        while self.has_terms.any() and self.has_cell(allowed):
            best_terms = self.maximize_by_input(self.max_terms, allowed)
            losses = np.repeat(best_terms, self.model.n_bins, axis=0) - self.max_terms
            is_removed = allowed & (losses > best_terms.sum(axis=0) - limits).any(axis=1)
            if not is_removed.any():
                break
            allowed = allowed & ~is_removed
        return allowed
