"""Estimation of kriging's hyperparameters: the length scales and the nugget.

Newton's method runs on their logarithms, with the average information matrix (Gilmour, Thompson and Cullis 1995) as the
Hessian approximation. That adds O(n^2) to the gradient's O(n^3), and needs under half the iterations of L-BFGS.
The symbols are those of `posterior`, and R_j is the derivative of R with respect to parameter j.
"""

import math
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from scipy.linalg import blas, lapack

from surrolab.core import Bools, Floats
from surrolab.surrogates.kernels import Kernel, find_distinct_levels
from surrolab.surrogates.newton import Iterate, minimize_newton
from surrolab.surrogates.posterior import JITTER, Posterior, build_posterior

_LOG_RATIO_BOUNDS = (-7.0, 9.0)  # bounds of log(length scale / reference length scale)
_MAX_NUGGET = 100.0
# Prior standard deviations of the log length scales: of the component common to all inputs, and of the independent one.
_COMMON_STD, _INDEPENDENT_STD = 1.5, 1.0
_INITIAL_POINTS = ((0.0, 1e-2), (-1.4, 1e-2), (-2.8, 1e-3))  # (log ratio, nugget), from smooth to rough
_MIN_ROWS_TO_SUBSAMPLE = 500  # from this row count, a fit to a quarter of the rows replaces the smooth initial points


def fit_kriging(
    x: Floats,
    y: Floats,
    *,
    kernel: str = "matern52",
    categorical: Bools | None = None,
    noise: bool = True,
    shared: bool = False,
    prior: bool = True,
    start: Posterior | None = None,
    iterations: int = 100,
) -> Posterior:
    """Return the posterior for finite `x` (n, d) and `y` (n,) at the maximum a posteriori length scales and nugget.

    The options are those of `Kriging`. Each local search runs at most `iterations` Newton steps, and starts from the
    hyperparameters of `start` if that is given.
    """
    if start is not None and iterations == 0:
        return build_posterior(x, y, start.kernel, start.nugget)
    is_categorical = np.zeros(x.shape[1], dtype=bool) if categorical is None else categorical
    reference_kernel = Kernel(kernel, _compute_reference_lengths(x, is_categorical), is_categorical)
    if y.min() == y.max():
        return build_posterior(x, y, reference_kernel)
    objective = _Objective(x, y, reference_kernel, noise=noise, shared=shared, prior=prior)
    get_loss = attrgetter("loss")

    def search_locally(iterate: _Iterate) -> _Iterate:
        return minimize_newton(iterate, objective, objective.compute_derivatives, objective.bounds, iterations)

    if start is not None:
        # The likelihood is flat in log(nugget) near 0, so noise that appears only in new rows needs a second start.
        nuggets = [start.nugget, 1e-3] if noise and start.nugget < 1e-5 else [start.nugget]
        iterates = [objective.evaluate_nearest(start.kernel.lengths, nugget) for nugget in nuggets]
        return search_locally(min(iterates, key=get_loss)).posterior
    initial_points = [(reference_kernel.lengths * math.exp(log_ratio), nugget) for log_ratio, nugget in _INITIAL_POINTS]
    if len(y) >= _MIN_ROWS_TO_SUBSAMPLE:
        rows = np.random.default_rng(0).permutation(len(y))[: len(y) // 4]
        subsample_fit = fit_kriging(
            x[rows], y[rows], kernel=kernel, categorical=is_categorical, noise=noise, shared=shared, prior=prior
        )
        initial_points[:-1] = [(subsample_fit.kernel.lengths, max(subsample_fit.nugget, 1e-6))]
    best_initial, *other_initials = sorted(
        (objective.evaluate_nearest(*parameters) for parameters in initial_points), key=get_loss
    )
    best = search_locally(best_initial)
    # Restart if the optimum attributes much of the variance to noise, or is barely better than another initial point.
    for initial in other_initials:
        if best.posterior.noise > y.var() / 10 or initial.loss < best.loss + 5 + len(y) / 4:
            best = min(best, search_locally(initial), key=get_loss)
    return best.posterior


def _compute_reference_lengths(x: Floats, is_categorical: Bools) -> Floats:
    """Return length scales (d,) under which two random designs are moderately correlated, in any dimension."""
    d, ranges = x.shape[1], x.max(axis=0) - x.min(axis=0)
    magnitudes = np.where(x[0] != 0, np.abs(x[0]), 1)  # of a constant input, so that its unit does not matter
    return np.where(is_categorical, d, np.where(ranges > 0, ranges, magnitudes) * math.sqrt(d) / 2)


@dataclass(frozen=True)
class _Iterate(Iterate):
    """`parameters` holds log(length scale / reference) for each free length scale, then log(nugget)."""

    posterior: Posterior
    correlations: Floats
    slopes: Floats


class _Objective:
    """The negative log posterior. The prior is log-normal in the length scales and exponential in the nugget."""

    def __init__(
        self, x: Floats, y: Floats, reference_kernel: Kernel, *, noise: bool, shared: bool, prior: bool
    ) -> None:
        self.x, self.y, self.reference_kernel, self.prior = x, y, reference_kernel, prior
        self.tying_matrix = np.ones((x.shape[1], 1)) if shared else np.eye(x.shape[1])  # (inputs, free length scales)
        free_count, is_categorical = self.tying_matrix.shape[1], reference_kernel.categorical
        self.bounds = (
            np.array([_LOG_RATIO_BOUNDS[0]] * free_count + [math.log(JITTER)]),
            np.array([_LOG_RATIO_BOUNDS[1]] * free_count + [math.log(_MAX_NUGGET if noise else JITTER)]),
        )
        self.prior_precision = np.zeros((free_count + 1, free_count + 1))
        if prior:
            self.prior_precision[:-1, :-1] = (
                np.eye(free_count) - _COMMON_STD**2 / (_INDEPENDENT_STD**2 + free_count * _COMMON_STD**2)
            ) / _INDEPENDENT_STD**2
        self.numeric_differences = (
            None if is_categorical.all() else SquaredDifferences(x - x.mean(axis=0), np.eye(len(is_categorical)))
        )
        self.categorical_differences = (
            SquaredDifferences.from_levels(x, is_categorical) if is_categorical.any() else None
        )

    def evaluate_nearest(self, lengths: Floats, nugget: float) -> _Iterate:
        """Evaluate the objective at the feasible parameters nearest to `lengths` and `nugget`."""
        log_ratios = np.log(lengths / self.reference_kernel.lengths) @ self.tying_matrix / self.tying_matrix.sum(axis=0)
        return self(np.append(log_ratios, math.log(max(nugget, JITTER))).clip(*self.bounds))

    def __call__(self, parameters: Floats) -> _Iterate:
        lengths = self.reference_kernel.lengths * np.exp(self.tying_matrix @ parameters[:-1])
        kernel = Kernel(self.reference_kernel.family, lengths, self.reference_kernel.categorical)
        correlations, slopes = kernel.evaluate_with_slopes(self.x, self.x)
        posterior = build_posterior(self.x, self.y, kernel, math.exp(parameters[-1]), correlations)
        loss = (
            float(parameters @ self.prior_precision @ parameters) / 2
            + self.prior * posterior.nugget
            - posterior.log_likelihood
        )
        return _Iterate(parameters, loss, posterior, correlations, slopes)

    def compute_derivatives(self, iterate: _Iterate) -> tuple[Floats, Floats]:
        """Return the gradient, (tr(R^-1 R_j) - a' R_j a) / 2 with a = weights / sigma, and the average information."""
        posterior = iterate.posterior
        a, inverse = (
            posterior.weights / math.sqrt(posterior.variance),
            lapack.dlauum(posterior.inverse_cholesky, lower=1)[0],
        )
        traces = np.zeros(len(iterate.parameters))  # tr(R^-1 R_j)
        products = np.zeros((len(a), len(iterate.parameters)))  # R_j a
        traces[-1], products[:, -1] = posterior.nugget * inverse.trace(), posterior.nugget * a
        for differences, slopes, scales in [
            (self.numeric_differences, iterate.slopes, posterior.kernel.inverse_lengths**2),
            (self.categorical_differences, iterate.correlations, 1 / posterior.kernel.lengths),
        ]:
            if differences:
                jacobian = differences.input_map @ (scales[:, None] * self.tying_matrix)
                traces[:-1] += differences.compute_weighted_sums(inverse * slopes.T) @ jacobian
                products[:, :-1] += differences.compute_products(slopes, a) @ jacobian
        quadratic_forms, whitened = a @ products, posterior.inverse_cholesky @ products
        gradient = (traces - quadratic_forms) / 2 + self.prior_precision @ iterate.parameters
        hessian = (
            whitened.T @ whitened - quadratic_forms[:, None] * (quadratic_forms / len(a))
        ) / 2 + self.prior_precision
        gradient[-1] += self.prior * posterior.nugget
        hessian[-1, -1] += self.prior * posterior.nugget
        return gradient, hessian


class SquaredDifferences:
    """Matrix-free products with D, the matrix (n, n) of pairwise squared differences, for each column of `z`."""

    def __init__(self, z: Floats, input_map: Floats) -> None:
        """Precompute the basis for `z` (n, p). `input_map` (p, d) holds the weight of each column in each input."""
        self.z, self.squared, self.input_map = z, z**2, input_map
        self.basis = np.asfortranarray(np.hstack([z, np.ones((len(z), 1)), self.squared]))

    @classmethod
    def from_levels(cls, x: Floats, is_categorical: Bools) -> SquaredDifferences:
        """One-hot encode the categorical inputs, scaled so that each input's matrices D sum to its mismatch matrix."""
        columns, levels = find_distinct_levels(x := x[:, is_categorical])
        return cls((x[:, columns] == levels) / math.sqrt(2), np.eye(len(is_categorical))[is_categorical][columns])

    def compute_weighted_sums(self, lower: Floats) -> Floats:
        """Return sum(M * D) for each column, given the lower triangle `lower` of a symmetric M."""
        product = blas.dsymm(2.0, lower, self.basis[:, : self.z.shape[1] + 1], lower=1)
        return np.asarray(product[:, -1] @ self.squared - np.einsum("ij,ij->j", self.z, product[:, :-1]))

    def compute_products(self, matrix: Floats, vector: Floats) -> Floats:
        """Return (matrix * D) @ vector for each column."""
        product, p = matrix @ (self.basis * vector[:, None]), self.z.shape[1]
        return np.asarray(self.squared * product[:, p, None] - 2 * self.z * product[:, :p] + product[:, p + 1 :])
