"""Kriging as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted, validate_data

from surrolab.core import Bools, Floats, InputError, Ints, make_unknown_name_error
from surrolab.surrogates.likelihood import fit_kriging
from surrolab.surrogates.posterior import Posterior, build_posterior
from surrolab.surrogates.probabilistic import ProbabilisticRegressor, check_exact_gp_size
from surrolab.surrogates.replicates import average_replicates, predict_from_replicates


class Kriging(ProbabilisticRegressor):
    """Gaussian process regression with a constant mean and one length scale per input, on data in any units.

    kernel       "gaussian" (squared exponential), "matern52", "matern32" or "exponential"
    categorical  the columns that hold unordered levels, as numbers or text: indices, names or a Boolean mask
    noise        estimate the noise variance; if False, the model interpolates, through the mean of any replicates
    shared       fit one length scale for all inputs, relative to the range of each
    prior        regularize with weak hyperparameter priors, and inflate the variance for the estimated hyperparameters;
                 if False, use maximum likelihood
    warm_start   initialize a refit from the length scales and nugget of the previous fit

    The fitted model is `posterior_`, with its kernel, mean, variance, noise and log likelihood.
    """

    posterior_: Posterior

    def __init__(
        self,
        kernel: str = "matern52",
        *,
        categorical: Sequence[int | str] | Bools | None = None,
        noise: bool = True,
        shared: bool = False,
        prior: bool = True,
        warm_start: bool = False,
    ) -> None:
        self.kernel = kernel
        self.categorical = categorical
        self.noise = noise
        self.shared = shared
        self.prior = prior
        self.warm_start = warm_start

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, targets = validate_data(self, X, y, dtype=self._dtype, y_numeric=True)
        check_exact_gp_size(len(table))
        is_categorical, previous = self._build_categorical_mask(), getattr(self, "posterior_", None)
        self.levels_: dict[int, dict[object, int]] = {int(index): {} for index in np.flatnonzero(is_categorical)}
        self._x, self._y = self._encode_levels(table, add_levels=True), targets.astype(float)
        self.posterior_ = fit_kriging(
            *self._merge_rows()[:2],
            kernel=self.kernel,
            categorical=is_categorical,
            noise=self.noise,
            shared=self.shared,
            prior=self.prior,
            start=previous if self.warm_start and previous and previous.x.shape[1] == len(is_categorical) else None,
        )
        return self

    def update(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Condition on additional rows with fixed length scales and nugget: O(n^2) per row, where a refit is O(n^3)."""
        check_is_fitted(self)
        table, targets = validate_data(self, X, y, dtype=self._dtype, y_numeric=True, reset=False)
        check_exact_gp_size(len(self.posterior_.y) + len(table))
        self._x, self._y = (
            np.vstack([self._x, self._encode_levels(table, add_levels=True)]),
            np.append(self._y, targets),
        )
        (x, y, _), previous, n = self._merge_rows(), self.posterior_, len(self.posterior_.y)
        if len(y) == n + len(table):
            self.posterior_ = previous.add_observations(x[n:], y[n:])
        else:
            self.posterior_ = build_posterior(x, y, previous.kernel, previous.nugget)
        return self

    def leave_one_out(self) -> Floats:
        """Return the leave-one-out prediction (n,) of each training target, with fixed length scales and nugget."""
        check_is_fitted(self)
        indices = self._merge_rows()[2]
        return predict_from_replicates(self._y, indices, self.posterior_.leave_one_out()[0][indices])

    def gradient(self, X: ArrayLike) -> tuple[Floats, Floats]:
        """Return the gradients (m, d) of the mean and of the standard deviation, which are 0 in categorical columns."""
        x = self._prepare_inputs(X)
        _, variance, mean_gradient, variance_gradient = self.posterior_.predict_with_gradients(x)
        std_derivative = self._compute_std(variance) / (variance + self.posterior_.noise) / 2  # d std / d variance
        return mean_gradient, variance_gradient * std_derivative[:, None]

    def _merge_rows(self) -> tuple[Floats, Floats, Ints]:
        """Return the posterior's rows, and the index of each training row in them. Only noise explains replicates."""
        return (self._x, self._y, np.arange(len(self._y))) if self.noise else average_replicates(self._x, self._y)

    def _predict_mean(self, x: Floats) -> Floats:
        return self.posterior_.predict(x)

    def _predict_mean_and_std(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.posterior_.predict_moments(x)
        return mean, self._compute_std(variance)

    def _compute_std(self, latent_variance: Floats) -> Floats:
        """Return the standard deviation of a new observation.

        With `prior`, the variance is multiplied by (n + p) / (n - p) for p parameters fitted to n rows, as in Akaike's
        final prediction error.
        """
        n, d = self.posterior_.x.shape
        p = min(2 + (1 if self.shared else d), n / 2) if self.prior else 0
        return np.asarray(np.sqrt((latent_variance + self.posterior_.noise) * ((n + p) / (n - p))))

    @property
    def _dtype(self) -> type:
        return np.float64 if self.categorical is None else object

    def _prepare_inputs(self, X: ArrayLike) -> Floats:
        return self._encode_levels(self._validate_inputs(X, self._dtype), add_levels=False)

    def _encode_levels(self, table: NDArray[np.generic], *, add_levels: bool) -> Floats:
        """Return a float copy of `table` with integer codes for levels. Unknown levels get -1, unless `add_levels`."""
        x = table.copy()
        for index, codes in self.levels_.items():
            x[:, index] = [
                codes.setdefault(level, len(codes)) if add_levels else codes.get(level, -1) for level in x[:, index]
            ]
        return np.asarray_chkfinite(x, dtype=float)

    def _build_categorical_mask(self) -> Bools:
        """Return `categorical` as a Boolean mask (d,)."""
        names, is_categorical = list(getattr(self, "feature_names_in_", [])), np.zeros(self.n_features_in_, dtype=bool)
        columns = np.array([] if self.categorical is None else self.categorical, dtype=object, ndmin=1).tolist()
        if unknown_names := [column for column in columns if isinstance(column, str) and column not in names]:
            raise make_unknown_name_error("column", unknown_names[0], names)
        try:
            is_categorical[[names.index(column) if isinstance(column, str) else column for column in columns]] = True
        except IndexError:
            raise InputError(
                f"categorical: expected indices, names or a mask for {len(is_categorical)} columns, got {columns}."
            ) from None
        return is_categorical
