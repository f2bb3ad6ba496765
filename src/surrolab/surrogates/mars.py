"""Multivariate adaptive regression splines (Friedman 1991).

The model is a linear combination of terms. The first is 1; each other is an earlier term, its parent, times a hinge
function max(0, +-(x_v - knot)). The forward pass greedily adds pairs of mirrored hinges, and the backward pass keeps
the subset with the lowest generalized cross-validation error (GCV).

    B = Q R  the terms evaluated at the data, with Q orthonormal        W = R^-1, so that the coefficients are W Q'y
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from surrolab.core import Floats, InputError, Ints
from surrolab.jit import jit_compile
from surrolab.surrogates.scaling import InputScaler

PARENT, VARIABLE, SIGN, KNOT, COEFFICIENT = range(5)  # columns of the term table
_ALPHA = 0.05  # the probability that a run of residuals of one sign attracts a knot
_MIN_GAIN_FRACTION = 1e-4  # the forward pass stops when a pair explains less than this fraction of the variance
_RANK_TOLERANCE = 1e-9  # a column is linearly dependent if a smaller fraction of its squared norm is outside span(Q)


class _TrainingData(NamedTuple):
    z: Floats  # (d, n), scaled
    order: Ints  # (d, n): row indices by descending value of each variable
    y: Floats
    degree: int
    max_terms: int

    def fit_terms(self, row_mask: Floats) -> Floats:
        """Return the term table fitted to the rows where `row_mask` (n,) is 1. Rows where it is 0 are ignored."""
        capacity, n = min(self.max_terms, 2 * len(row_mask)), len(row_mask)
        terms, b, q, w = (
            np.zeros((capacity, 5)),
            np.zeros((capacity, n)),
            np.zeros((n, capacity)),
            np.zeros((capacity, capacity)),
        )
        mean, row_count = float(self.y @ row_mask / row_mask.sum()), row_mask.sum()
        residual, projection = (self.y - mean) * row_mask, np.zeros(capacity)
        b[0], q[:, 0], w[0, 0] = row_mask, row_mask / math.sqrt(row_count), 1 / math.sqrt(row_count)
        term_count = _run_forward_pass(
            self.z, self.order, self.degree, terms, b, q, w, residual, projection, np.zeros((3, capacity))
        )
        _run_backward_pass(
            terms, term_count, w, projection, float(residual @ residual), row_count, 2.0 if self.degree == 1 else 3.0
        )
        terms[0, COEFFICIENT] += mean
        return terms[:term_count]


@dataclass(frozen=True)
class MarsModel:
    """A fitted model, as returned by `fit_mars`. Pruned terms stay in `terms` as parents, with coefficient 0."""

    scaler: InputScaler
    terms: Floats
    data: _TrainingData

    def predict(self, x: Floats) -> Floats:
        return _predict_scaled(self.terms, np.ascontiguousarray(self.scaler(x).T))

    def predict_out_of_fold(self, fold_count: int) -> Floats:
        """Return the out-of-fold predictions (n,). Row i belongs to fold i mod `fold_count`."""
        predictions = self.data.y.copy()
        for fold in range(min(fold_count, len(predictions)) if len(predictions) > 1 else 0):
            row_mask = (np.arange(len(predictions)) % fold_count != fold).astype(float)
            predictions[fold::fold_count] = _predict_scaled(
                self.data.fit_terms(row_mask), self.data.z[:, fold::fold_count].copy()
            )
        return predictions

    def leave_one_out(self) -> Floats:
        """Return the leave-one-out predictions (n,), by n refits: the knots depend on y, so there is no closed form."""
        return self.predict_out_of_fold(len(self.data.y))


def fit_mars(x: Floats, y: Floats, *, degree: int = 2, max_terms: int = 21) -> MarsModel:
    """Fit at most `max_terms` terms, of at most `degree` hinges each, to finite `x` (n, d) and `y` (n,)."""
    if not all(isinstance(limit, int | np.integer) and limit >= 1 for limit in (degree, max_terms)):
        raise InputError(f"degree and max_terms must be integers of 1 or more, got {degree!r} and {max_terms!r}.")
    scaler = InputScaler.fit(x)
    z = np.ascontiguousarray(scaler(x).T)
    data = _TrainingData(z, np.argsort(-z, axis=1, kind="stable"), y, int(degree), int(max_terms))
    return MarsModel(scaler, data.fit_terms(np.ones(len(y))), data)


def _predict_scaled(terms: Floats, z: Floats) -> Floats:
    b = np.ones((len(terms), z.shape[1]))
    _evaluate_terms(terms, 1, len(terms), z, b)
    return np.asarray(terms[:, COEFFICIENT] @ b)


@jit_compile()
def _evaluate_terms(terms: Floats, start: int, stop: int, z: Floats, b: Floats) -> None:
    """Write the values of the terms from `start` to `stop` at `z` (d, n) into their rows of `b` (terms, n)."""
    for m in range(start, stop):
        parent, variable, sign, knot = int(terms[m, PARENT]), int(terms[m, VARIABLE]), terms[m, SIGN], terms[m, KNOT]
        for i in range(z.shape[1]):
            offset = sign * (z[variable, i] - knot)
            b[m, i] = b[parent, i] * offset if offset > 0 else 0.0


@jit_compile(error_model="numpy")
def _run_forward_pass(
    z: Floats,
    order: Ints,
    degree: int,
    terms: Floats,
    b: Floats,
    q: Floats,
    w: Floats,
    residual: Floats,
    projection: Floats,
    sums: Floats,
) -> int:
    """Run the forward pass, updating the arrays from `terms` to `projection` (Q'y), and return the term count."""
    term_count, min_gain = int(np.int64(1)), 0.0  # with a literal 1, numba compiles each callee twice
    for value in residual:
        min_gain += _MIN_GAIN_FRACTION * value * value
    while term_count + 2 <= len(terms):
        best_gain, best_split = min_gain, (-1, -1, 0.0)
        for parent in range(term_count):
            for variable in range(len(z)):
                depth, ancestor = 0, parent
                while ancestor and terms[ancestor, VARIABLE] != variable:
                    depth, ancestor = depth + 1, int(terms[ancestor, PARENT])
                if not ancestor and depth < degree:
                    gain, knot = _find_best_knot(z, order, variable, b, parent, q, term_count, residual, sums)
                    if gain > best_gain * (1 + 1e-9):  # rounding must not break ties
                        best_gain, best_split = gain, (parent, variable, knot)
        previous_count = term_count
        for sign in (1.0, -1.0):
            if best_split[0] >= 0:
                terms[term_count, PARENT], terms[term_count, VARIABLE], terms[term_count, KNOT] = best_split
                terms[term_count, SIGN] = sign
                _evaluate_terms(terms, term_count, term_count + 1, z, b)
                term_count += _orthogonalize_term(b, term_count, q, w, residual, projection, sums)
        if term_count == previous_count:
            break
    return term_count


@jit_compile(error_model="numpy", fastmath=True)
def _find_best_knot(
    z: Floats,
    order: Ints,
    variable: int,
    b: Floats,
    parent: int,
    q: Floats,
    term_count: int,
    residual: Floats,
    sums: Floats,
) -> tuple[float, float]:
    """Return the largest squared-error reduction by a hinge pair on `parent` and `variable`, and its knot.

    The pair spans the same space as the linear term l = parent * x and one hinge h. As the knot descends through the
    points, running sums (Friedman's equation 52) update the inner products of h and the parent b with Q, the residual
    r, l and each other: `hr` is h'r, and so on.
    """
    lq, hq, bq = 0, 1, 2  # the rows of `sums`
    sums.fill(0.0)
    row_count, support_size, ll, lr = 0.0, 0, 0.0, 0.0
    for i in range(len(residual)):
        row_count += b[0, i]
        if b[parent, i] > 0:
            linear_term = b[parent, i] * z[variable, i]
            support_size, ll, lr = support_size + 1, ll + linear_term * linear_term, lr + linear_term * residual[i]
            for m in range(term_count):
                sums[lq, m] += linear_term * q[i, m]
    orthogonal_ll = ll
    for m in range(term_count):
        orthogonal_ll -= sums[lq, m] * sums[lq, m]
    inverse_ll = 1 / orthogonal_ll if orthogonal_ll > _RANK_TOLERANCE * ll else 0.0
    # Friedman's equations 45 and 43, with the end span capped so that small samples have candidate knots.
    end_span = min(int(3 - math.log2(_ALPHA / len(z))), int(row_count) // 4)
    min_span = int(-math.log2(-math.log(1 - _ALPHA) / (len(z) * support_size)) / 2.5)

    best_gain, best_knot, knot, visited_count, next_candidate = -1.0, 0.0, 0.0, 0, end_span
    hh = hb = hl = hr = bb = bl = br = 0.0
    for rank in range(len(residual)):
        i = order[variable, rank]
        weight = b[parent, i]
        if visited_count >= support_size - end_span:
            break
        if weight <= 0:
            continue
        step, knot = knot - z[variable, i], z[variable, i]
        hh, hb, hl, hr = hh + step * (2 * hb + step * bb), hb + step * bb, hl + step * bl, hr + step * br
        bb, bl, br = bb + weight * weight, bl + weight * weight * knot, br + weight * residual[i]
        for m in range(term_count):
            sums[hq, m] += step * sums[bq, m]
            sums[bq, m] += weight * q[i, m]
        if visited_count == next_candidate:
            next_candidate, orthogonal_hh, orthogonal_hl = next_candidate + min_span, hh, hl
            for m in range(term_count):
                orthogonal_hh -= sums[hq, m] * sums[hq, m]
                orthogonal_hl -= sums[hq, m] * sums[lq, m]
            orthogonal_hh, orthogonal_hr = (
                orthogonal_hh - orthogonal_hl * orthogonal_hl * inverse_ll,
                hr - orthogonal_hl * lr * inverse_ll,
            )
            gain = lr * lr * inverse_ll + (
                orthogonal_hr * orthogonal_hr / orthogonal_hh if orthogonal_hh > _RANK_TOLERANCE * hh else 0.0
            )
            if gain > best_gain * (1 + 1e-9):
                best_gain, best_knot = gain, knot
        visited_count += 1
    return best_gain, best_knot


@jit_compile(error_model="numpy", fastmath=True)
def _orthogonalize_term(
    b: Floats, index: int, q: Floats, w: Floats, residual: Floats, projection: Floats, sums: Floats
) -> int:
    """Extend Q and W by term `index` (Gram-Schmidt) and return 1, or return 0 if it is linearly dependent."""
    term_norm2 = orthogonal_norm2 = residual_dot = 0.0
    sums.fill(0.0)
    for i in range(len(residual)):
        term_norm2 += b[index, i] * b[index, i]
        for m in range(index):
            sums[0, m] += b[index, i] * q[i, m]
    for i in range(len(residual)):
        component = b[index, i]
        for m in range(index):
            component -= sums[0, m] * q[i, m]
        q[i, index], orthogonal_norm2, residual_dot = (
            component,
            orthogonal_norm2 + component * component,
            residual_dot + component * residual[i],
        )
    if orthogonal_norm2 <= _RANK_TOLERANCE * term_norm2:
        return 0
    w[index, index] = scale = 1 / math.sqrt(orthogonal_norm2)
    projection[index] = residual_dot * scale
    for i in range(len(residual)):
        q[i, index] *= scale
        residual[i] -= q[i, index] * projection[index]
    for row in range(index):
        for m in range(row, index):
            w[row, index] -= w[row, m] * sums[0, m] * scale
    return 1


@jit_compile(error_model="numpy", fastmath=True)
def _run_backward_pass(
    terms: Floats, term_count: int, w: Floats, projection: Floats, squared_error: float, n: float, penalty: float
) -> None:
    """Run the backward pass, and write the coefficients of the subset with the lowest GCV into `terms`.

    Dropping term j raises the squared error by coefficient_j^2 / |W_j|^2, and makes the rows of W orthogonal to W_j.
    """
    error_floor, min_gcv = 0.0, 1e300
    for m in range(term_count):
        error_floor += 1e-20 * projection[m] * projection[m]  # selects the fewest terms among exact fits
    for active_count in range(term_count, 0, -1):
        residual_dof = n - active_count - penalty * (active_count - 1) / 2
        gcv = (squared_error + error_floor) / (residual_dof * residual_dof) if residual_dof > 0 else 1e300
        min_gcv = min(min_gcv, gcv)
        dropped, error_increase, dropped_norm2 = 0, 1e300, 1.0
        for j in range(term_count):
            coefficient = norm2 = 0.0
            for m in range(term_count):
                coefficient, norm2 = coefficient + w[j, m] * projection[m], norm2 + w[j, m] * w[j, m]
            if gcv == min_gcv:
                terms[j, COEFFICIENT] = coefficient
            if j and norm2 > 0 and coefficient * coefficient < error_increase * norm2:
                dropped, error_increase, dropped_norm2 = j, coefficient * coefficient / norm2, norm2
        for j in range(term_count):
            dot_product = 0.0
            for m in range(term_count if j != dropped else 0):
                dot_product += w[j, m] * w[dropped, m]
            for m in range(term_count):
                w[j, m] -= dot_product / dropped_norm2 * w[dropped, m]
        w[dropped].fill(0.0)
        squared_error += error_increase
