"""GPy's exact and sparse Gaussian processes as scikit-learn estimators.

`kernel` is either a GPy kernel, which is copied and receives inputs scaled to [-1/2, 1/2], or the name of a stationary
kernel, such as "RBF" or "Matern52", which is built with one length scale per input (ARD).
"""

import warnings
from abc import abstractmethod

import GPy
import numpy as np
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import check_random_state

from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.surrogates.probabilistic import StandardizedRegressor, check_exact_gp_size

_KERNEL_NAMES = ("RBF", "Matern52", "Matern32", "Exponential", "RatQuad")
_BLOCK_SIZE = 2000  # rows per call of GPy's predict
_ROWS_PER_INDUCING_POINT = 100


class _GPyRegressor(StandardizedRegressor):
    kernel: str | GPy.kern.Kern
    iterations: int

    @abstractmethod
    def _build_model(self, x: Floats, y: Floats, kernel: GPy.kern.Kern) -> GPy.core.GP: ...

    def _fit_model(self, x: Floats, y: Floats) -> None:
        self.model_ = self._build_model(x, y[:, None], self._build_kernel(x.shape[1]))
        self.model_.likelihood.variance = 0.1
        # Below this bound GPy adds Cholesky jitter that its predictive variances omit, so intervals undercover.
        self.model_.likelihood.variance.constrain_bounded(1e-6, 10, warning=False)
        if y.any():  # the likelihood of a constant target has no maximum
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # overflows at rejected steps
                self.model_.optimize(max_iters=self.iterations)

    def _predict_moments(self, x: Floats) -> tuple[Floats, Floats]:
        blocks = np.split(x, range(_BLOCK_SIZE, len(x), _BLOCK_SIZE))
        mean, variance = np.hstack([self.model_.predict(block) for block in blocks])[:, :, 0]
        return mean, variance

    def _build_kernel(self, input_count: int) -> GPy.kern.Kern:
        if isinstance(self.kernel, GPy.kern.Kern):
            if (required_count := max(self.kernel.active_dims) + 1) > input_count:
                raise InputError(f"kernel expects {required_count} inputs, but X has {input_count} columns.")
            return self.kernel.copy()
        if self.kernel not in _KERNEL_NAMES:
            raise make_unknown_name_error("GPy kernel", self.kernel, _KERNEL_NAMES)
        return getattr(GPy.kern, self.kernel)(
            input_count, lengthscale=np.full(input_count, input_count**0.5 / 3), ARD=True
        )


class ExactGP(_GPyRegressor):
    """GPy's `GPRegression`, for kernels that `Kriging` does not provide."""

    def __init__(self, kernel: str | GPy.kern.Kern = "RBF", *, iterations: int = 200) -> None:
        self.kernel = kernel
        self.iterations = iterations

    def _build_model(self, x: Floats, y: Floats, kernel: GPy.kern.Kern) -> GPy.core.GP:
        check_exact_gp_size(len(x))
        return GPy.models.GPRegression(x, y, kernel)


class SparseGP(_GPyRegressor):
    """GPy's `SparseGPRegression` (Titsias 2009), with time and memory linear in the number of rows.

    Up to `inducing` inducing points are initialized by k-means++, and optimized together with the kernel on a random
    subsample of at most 100 rows per inducing point. The posterior is then conditioned on all rows.
    """

    def __init__(
        self,
        kernel: str | GPy.kern.Kern = "RBF",
        *,
        inducing: int = 50,
        iterations: int = 200,
        random_state: int | None = 0,
    ) -> None:
        self.kernel = kernel
        self.inducing = inducing
        self.iterations = iterations
        self.random_state = random_state

    def _fit_model(self, x: Floats, y: Floats) -> None:
        rows = check_random_state(self.random_state).permutation(len(x))[: _ROWS_PER_INDUCING_POINT * self.inducing]
        super()._fit_model(x[rows], y[rows])
        self.model_.set_XY(x, y[:, None])

    def _build_model(self, x: Floats, y: Floats, kernel: GPy.kern.Kern) -> GPy.core.GP:
        unique_rows = np.unique(x, axis=0)
        inducing_points, _ = kmeans_plusplus(
            unique_rows, min(self.inducing, len(unique_rows)), random_state=self.random_state
        )
        return GPy.models.SparseGPRegression(x, y, kernel, Z=inducing_points)
