"""Polynomial regression on the largest basis that the number of rows supports."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, InputError, Ints
from surrolab.surrogates.scaling import InputScaler

MAX_TERMS = 1_000


class LeastSquaresFit(NamedTuple):
    """A linear least-squares fit, which is the minimum-norm solution if the design matrix is rank deficient."""

    coefficients: Floats
    residuals: Floats
    orthonormal_basis: Floats  # U (n, rank), an orthonormal basis of the column space
    coefficient_map: Floats  # maps U'y to the coefficients

    @property
    def leverage(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.orthonormal_basis, self.orthonormal_basis))

    @property
    def has_unit_leverage(self) -> Bools:
        """Mask of the rows with leverage 1, whose removal lowers the rank. Leave-one-out must refit for them."""
        return self.leverage > 1 - 1e-8


def solve_least_squares(design_matrix: Floats, y: Floats) -> LeastSquaresFit:
    """Fit `y` (n,) to `design_matrix` (n, p), whose first column is all ones.

    The other columns are centered, so that a constant column absorbs no part of the intercept.
    """
    means = design_matrix.sum(axis=0) / len(y)
    means[0] = 0
    left_vectors, singular_values, right_vectors = np.linalg.svd(design_matrix - means, full_matrices=False)
    rank = np.count_nonzero(singular_values > 1e-10 * singular_values[0])
    orthonormal_basis, coefficient_map = left_vectors[:, :rank], right_vectors[:rank].T / singular_values[:rank]
    coefficient_map[0] -= means @ coefficient_map
    projection = y @ orthonormal_basis
    return LeastSquaresFit(
        coefficient_map @ projection, y - orthonormal_basis @ projection, orthonormal_basis, coefficient_map
    )


def replace_with_refits(predictions: Floats, needs_refit: Bools, refit: Callable[[Bools, int], float]) -> Floats:
    """Replace `predictions[i]` by `refit(training_mask, i)` wherever `needs_refit`. The mask excludes only row i."""
    for i in np.flatnonzero(needs_refit & (len(predictions) > 1)).tolist():
        predictions[i] = refit(np.arange(len(predictions)) != i, i)
    return predictions


@dataclass(frozen=True)
class PolynomialModel:
    """A fitted polynomial, as returned by `fit_polynomial`."""

    scaler: InputScaler
    terms: Ints  # (degree, terms): the factors of each term, as indices into (1, x_1, ..., x_d)
    fit: LeastSquaresFit
    x: Floats
    y: Floats

    def predict(self, x: Floats) -> Floats:
        return _evaluate_monomials(self.scaler(x), self.terms) @ self.fit.coefficients

    def leave_one_out(self) -> Floats:
        """Return the leave-one-out predictions with the terms fixed: y_i - residual_i / (1 - leverage_i)."""

        def refit_without_row(training_mask: Bools, i: int) -> float:
            design_matrix = _evaluate_monomials(self.scaler(self.x), self.terms)
            return float(
                design_matrix[i] @ solve_least_squares(design_matrix[training_mask], self.y[training_mask]).coefficients
            )

        errors = self.fit.residuals / np.maximum(1 - self.fit.leverage, 1e-8)
        return replace_with_refits(self.y - errors, self.fit.has_unit_leverage, refit_without_row)


def fit_polynomial(x: Floats, y: Floats, *, degree: int = 2) -> PolynomialModel:
    """Fit a polynomial to finite `x` (n, d) and `y` (n,).

    The basis has at most min(n - 2, `MAX_TERMS`) terms, unless it is linear. To meet that, the interaction terms are
    dropped first, and then `degree` is reduced.
    """
    if not isinstance(degree, int | np.integer) or degree < 1:
        raise InputError(f"degree must be an integer of 1 or more, got {degree!r}.")
    n, d = x.shape
    max_term_count = min(n - 2, MAX_TERMS)
    degree = max(1, min(degree, (max_term_count - 1) // d))
    scaler, terms = InputScaler.fit(x), _build_terms(d, degree, interactions=math.comb(d + degree, d) <= max_term_count)
    return PolynomialModel(scaler, terms, solve_least_squares(_evaluate_monomials(scaler(x), terms), y), x, y)


@functools.cache
def _build_terms(d: int, degree: int, *, interactions: bool) -> Ints:
    if interactions:
        return np.array(list(itertools.combinations_with_replacement(range(d + 1), degree))).T
    powers = [[0] * (degree - power) + [j] * power for j in range(1, d + 1) for power in range(1, degree + 1)]
    return np.array([[0] * degree, *powers]).T


def _evaluate_monomials(z: Floats, terms: Ints) -> Floats:
    return np.asarray(np.vstack([np.ones(len(z)), z.T])[terms].prod(axis=0).T)
