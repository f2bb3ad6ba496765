"""Base classes of the estimators that predict a standard deviation."""

from abc import ABC, abstractmethod
from typing import Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from surrolab.core import Floats, InputError
from surrolab.surrogates.scaling import InputScaler

MAX_EXACT_GP_ROWS = 5000  # beyond this, the O(n^2) memory is gigabytes and the O(n^3) fit takes minutes


class ProbabilisticRegressor(RegressorMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A regressor whose `predict` can also return the standard deviation of a new observation, noise included."""

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[False] = False) -> Floats: ...

    @overload
    def predict(self, X: ArrayLike, return_std: Literal[True]) -> tuple[Floats, Floats]: ...

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        x = self._prepare_inputs(X)
        return self._predict_mean_and_std(x) if return_std else self._predict_mean(x)

    def _prepare_inputs(self, X: ArrayLike) -> Floats:
        return self._validate_inputs(X, np.float64)

    def _validate_inputs(self, X: ArrayLike, dtype: type) -> Floats:
        """Return `X` as a validated array (m, d) of `dtype`.

        scikit-learn's validation takes longer than a small prediction, so a finite float matrix of d columns skips it.
        """
        has_feature_names, column_count = hasattr(self, "feature_names_in_"), getattr(self, "n_features_in_", None)
        is_float_matrix = type(X) is np.ndarray and X.dtype == np.float64 and X.shape[1:] == (column_count,)
        if is_float_matrix and not has_feature_names and np.size(X) and np.isfinite(X).all():
            return np.asarray(X)
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=dtype, reset=False))

    def _predict_mean(self, x: Floats) -> Floats:
        return self._predict_mean_and_std(x)[0]

    @abstractmethod
    def _predict_mean_and_std(self, x: Floats) -> tuple[Floats, Floats]: ...


class StandardizedRegressor(ProbabilisticRegressor):
    """Wraps a third-party model with absolute tolerances: inputs are scaled to range 1 and targets to variance 1."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        targets = targets.astype(float)
        self.scaler_, self.y_mean_, self.y_scale_ = InputScaler.fit(x), targets.mean(), (targets - targets[0]).std()
        self._fit_model(self.scaler_(x), (targets - self.y_mean_) / (self.y_scale_ or 1))
        return self

    def _predict_mean_and_std(self, x: Floats) -> tuple[Floats, Floats]:
        mean, variance = self._predict_moments(self.scaler_(x))
        return self.y_mean_ + self.y_scale_ * mean, self.y_scale_ * np.sqrt(np.maximum(variance, 0))

    @abstractmethod
    def _fit_model(self, x: Floats, y: Floats) -> None: ...

    @abstractmethod
    def _predict_moments(self, x: Floats) -> tuple[Floats, Floats]: ...


def check_exact_gp_size(row_count: int) -> None:
    """Raise `InputError` if `row_count` exceeds `MAX_EXACT_GP_ROWS`."""
    if row_count > MAX_EXACT_GP_ROWS:
        raise InputError(
            f"An exact Gaussian process takes at most {MAX_EXACT_GP_ROWS:,} rows, got {row_count:,}. "
            "Use SparseGP (sparse_gp)."
        )
