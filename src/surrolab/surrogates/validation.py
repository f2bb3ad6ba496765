"""Cross-validation of any scikit-learn regressor: its accuracy, and the coverage of its prediction intervals."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from surrolab.core import Floats, InputError, get_signature
from surrolab.surrogates.probabilistic import ProbabilisticRegressor
from surrolab.surrogates.protocol import Regressor
from surrolab.surrogates.replicates import assign_folds

INTERVAL_STD_COUNT = 2  # half-width of a prediction interval in standard deviations: nominal coverage 95.4%


@dataclass(frozen=True)
class CrossValidationResult:
    """The targets and their out-of-fold predictions."""

    y: Floats
    mean: Floats
    std: Floats  # NaN if the regressor does not support return_std
    seconds: float  # the mean CPU time of a fit

    def scores(self) -> dict[str, float]:
        """Return rmse, r2, the mean full width and the coverage of the prediction intervals, and seconds per fit."""
        errors, half_widths = np.abs(self.mean - self.y), INTERVAL_STD_COUNT * self.std
        return {
            "rmse": float(np.sqrt(np.mean(errors**2))),
            "r2": float(1 - np.mean(errors**2) / self.y.var()) if np.ptp(self.y) > 0 else np.nan,
            "width": float(2 * half_widths.mean()),
            "coverage": np.nan if np.isnan(half_widths).any() else float(np.mean(errors <= half_widths)),
            "seconds": self.seconds,
        }


def cross_validate(
    surrogate: Regressor, x: ArrayLike, y: ArrayLike, rng: np.random.Generator, *, folds: int = 5
) -> CrossValidationResult:
    """Cross-validate clones of `surrogate` on numeric `x` (n, d) and `y` (n,). `rng` determines the folds."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    if x.ndim != 2 or y.shape != x.shape[:1]:
        raise InputError(f"x and y must have shapes (n, d) and (n,), got {x.shape} and {y.shape}.")
    fold_indices, mean, std, fit_times = assign_folds(x, folds, rng), np.empty(len(y)), np.empty(len(y)), []
    for test_mask in (fold_indices == fold for fold in np.unique(fold_indices)):
        start_time = time.process_time()
        model = clone(surrogate).fit(x[~test_mask], y[~test_mask])
        fit_times.append(time.process_time() - start_time)
        mean[test_mask], std[test_mask] = predict_with_std(model, x[test_mask])
    return CrossValidationResult(y, mean, std, float(np.mean(fit_times)))


def supports_return_std(surrogate: Regressor) -> bool:
    """Return whether `surrogate.predict` accepts `return_std`."""
    if isinstance(surrogate, Pipeline):
        return supports_return_std(surrogate[-1])
    return isinstance(surrogate, ProbabilisticRegressor) or "return_std" in get_signature(surrogate.predict).parameters


def predict_with_std(model: Regressor, x: Floats) -> tuple[Floats, Floats]:
    """Return the means and standard deviations (m,) at `x`. The latter are NaN if `model` has no `return_std`."""
    if supports_return_std(model):
        mean, std = model.predict(x, return_std=True)  # type: ignore[call-arg]
        return np.ravel(mean), np.ravel(std)
    return np.ravel(model.predict(x)), np.full(len(x), np.nan)
