"""Radial basis function interpolation with a linear tail.

    s(x) = sum_i lambda_i phi(|x - x_i|) + tail(x)        U  an orthonormal basis of the linear functions at the data

The weights lambda are orthogonal to U, and Phi is positive definite on that subspace. A Cholesky factorization thus
solves ((I - UU') Phi (I - UU') + UU') lambda = (I - UU') y, at half the cost of the usual saddle-point system.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from surrolab.core import Floats, InputError, Ints, make_unknown_name_error
from surrolab.surrogates.polynomial import LeastSquaresFit, replace_with_refits, solve_least_squares
from surrolab.surrogates.replicates import REPLICATE_TOLERANCE, predict_from_replicates
from surrolab.surrogates.scaling import InputScaler

MAX_POINTS = 10_000
_BLOCK_SIZE = 1 << 15  # distances per block, so that a block fits in the CPU cache

# phi as a function of r^2, which it may overwrite.
BASES: dict[str, Callable[[Floats], Floats]] = {
    "cubic": lambda r2: np.multiply(r2, np.sqrt(r2), out=r2),
    "thin_plate": lambda r2: xlogy(r2 / 2, r2),
    "linear": lambda r2: -np.sqrt(r2, out=r2),
}


@dataclass(frozen=True)
class RbfModel:
    """A fitted interpolant, as returned by `fit_rbf`."""

    basis: str
    scaler: InputScaler
    centers: Floats  # the distinct points, scaled
    weights: Floats  # lambda
    tail: LeastSquaresFit
    cholesky_factor: Floats  # upper triangular
    y: Floats
    center_indices: Ints  # the index of each training row's center

    def predict(self, x: Floats) -> Floats:
        z = self.scaler(x)
        values = z @ self.tail.coefficients[1:] + self.tail.coefficients[0]
        # |z - c|^2 = |z|^2 + |c|^2 - 2 z'c as one matrix product, which rounding can leave just below zero
        augmented_points = np.column_stack([np.einsum("ij,ij->i", z, z), np.ones(len(z)), z])
        row_count = max(16, _BLOCK_SIZE // len(self.centers))
        for start in range(0, len(z), row_count):
            squared_distances = augmented_points[start : start + row_count] @ self._augmented_centers
            values[start : start + row_count] += (
                BASES[self.basis](np.abs(squared_distances, out=squared_distances)) @ self.weights
            )
        return np.asarray(values)

    @cached_property
    def _augmented_centers(self) -> Floats:
        return np.vstack([np.ones(len(self.centers)), (self.centers**2).sum(axis=1), -2 * self.centers.T])

    def leave_one_out(self) -> Floats:
        """Return the leave-one-out predictions with the scaling fixed: y_i - lambda_i / (A^-1)_ii (Rippa 1999)."""
        inverse = lapack.dtrtri(self.cholesky_factor)[0]
        precision = np.einsum("ij,ij->i", inverse, inverse) - self.tail.leverage
        errors = self.weights / np.where(self.tail.has_unit_leverage, 1, precision)
        identity = InputScaler(np.zeros_like(self.scaler.center), np.ones_like(self.scaler.inverse_ranges))
        x = self.centers[self.center_indices]
        return replace_with_refits(
            predict_from_replicates(self.y, self.center_indices, self.y - errors[self.center_indices]),
            (self.tail.has_unit_leverage & (np.bincount(self.center_indices) == 1))[self.center_indices],
            lambda mask, i: _solve_interpolation(x[mask], self.y[mask], self.basis, identity).predict(x[[i]])[0],
        )


def fit_rbf(x: Floats, y: Floats, *, basis: str = "cubic") -> RbfModel:
    """Return the interpolant of finite `x` (n, d) and `y` (n,). It passes through the mean of any replicates."""
    if basis not in BASES:
        raise make_unknown_name_error("basis", basis, BASES)
    if len(x) > MAX_POINTS:
        raise InputError(f"An RBF model takes at most {MAX_POINTS:,} points, got {len(x):,}.")
    return _solve_interpolation(x, y, basis, InputScaler.fit(x))


def _solve_interpolation(x: Floats, y: Floats, basis: str, scaler: InputScaler, jitter: float = 0.0) -> RbfModel:
    centers, center_indices, values = scaler(x), np.arange(len(x)), y
    phi, first_replicates = _build_kernel_matrix(centers, basis)
    if (first_replicates < center_indices).any():
        while (first_replicates[first_replicates] != first_replicates).any():
            first_replicates = first_replicates[first_replicates]
        unique_indices, center_indices = np.unique(first_replicates, return_inverse=True)
        centers, values = centers[unique_indices], np.bincount(center_indices, y) / np.bincount(center_indices)
        phi = _build_kernel_matrix(centers, basis)[0]
    trend = solve_least_squares(np.column_stack([np.ones(len(centers)), centers]), values)
    u, phi_u = trend.orthonormal_basis, blas.dsymm(1.0, phi.T, trend.orthonormal_basis)
    rank_update = phi_u - u @ (u.T @ phi_u) / 2 - u / 2
    projected = blas.dsyr2k(-1.0, u, rank_update, beta=1.0, c=phi.T, overwrite_c=1)
    projected.flat[:: len(centers) + 1] += jitter
    cholesky_factor, lapack_status = lapack.dpotrf(projected, overwrite_a=1)
    if lapack_status:  # not numerically positive definite, because points are tightly clustered
        return _solve_interpolation(x, y, basis, scaler, max(10 * jitter, 1e-13))
    weights = lapack.dpotrs(cholesky_factor, trend.residuals)[0]
    weights -= u @ (u.T @ weights)
    tail = trend._replace(coefficients=trend.coefficients - trend.coefficient_map @ (weights @ phi_u))
    return RbfModel(basis, scaler, centers, weights, tail, cholesky_factor, y, center_indices)


def _build_kernel_matrix(centers: Floats, basis: str) -> tuple[Floats, Ints]:
    """Return Phi (n, n), valid in its lower triangle only, and the index of the first replicate of each point."""
    n = len(centers)
    phi, first_replicates, row_count = np.zeros((n, n)), np.arange(n), max(16, _BLOCK_SIZE // n)
    for start in range(0, n, row_count):
        block, preceding = slice(start, start + row_count), slice(start + row_count)
        squared_distances = cdist(centers[block], centers[preceding], "sqeuclidean")
        first_replicates[block] = (squared_distances < REPLICATE_TOLERANCE**2).argmax(axis=1)
        phi[block, preceding] = BASES[basis](squared_distances)
    return phi, first_replicates
