from typing import TYPE_CHECKING

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge, LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from surrolab.core import InputError
from surrolab.surrogates.validation import cross_validate

if TYPE_CHECKING:
    from numpy.typing import NDArray


class AnnotatedRegressor(LinearRegression):
    """A user's surrogate whose `predict` has annotations that cannot be evaluated at run time."""

    def predict(self, X: NDArray, return_std: bool = False) -> NDArray | tuple[NDArray, NDArray]:
        mean = super().predict(X)
        return (mean, np.full(len(X), 0.25)) if return_std else mean


def test_cross_validate_accepts_annotations_imported_under_type_checking(rng):
    x = rng.random((20, 2))
    result = cross_validate(AnnotatedRegressor(), x, x @ [3, 4], rng)
    assert_allclose(result.mean, x @ [3, 4])
    assert_allclose(result.std, 0.25)


def test_cross_validate_keeps_replicates_in_one_fold(rng):
    x, y = np.repeat(rng.random((100, 2)), 4, axis=0), np.repeat(rng.random(100), 4)
    assert cross_validate(KNeighborsRegressor(1), x, y, rng).scores()["r2"] < 0


def test_cross_validate_equals_leave_one_out_with_one_fold_per_row(rng):
    x, y = rng.random((12, 2)), rng.random(12)
    validation = cross_validate(LinearRegression(), x, y, rng, folds=50)
    assert_allclose(validation.mean, cross_val_predict(LinearRegression(), x, y, cv=LeaveOneOut()))
    assert np.isnan([validation.scores()["width"], validation.scores()["coverage"]]).all()


def test_scores_match_noise_level_for_correctly_specified_model(rng):
    x = rng.random((3000, 2))
    y = x @ [3, 4] + 0.5 * rng.standard_normal(len(x))
    scores = cross_validate(make_pipeline(StandardScaler(), BayesianRidge()), x, y, rng).scores()
    expected = {"rmse": 0.5, "r2": 1 - 0.25 / (25 / 12 + 0.25), "width": 2, "coverage": 0.954}
    assert_allclose([scores[name] for name in expected], list(expected.values()), rtol=0.03)


def test_cross_validate_rejects_single_design(rng):
    with pytest.raises(InputError, match="2 or more folds and distinct designs, got folds=5 and 1 "):
        cross_validate(LinearRegression(), np.ones((5, 2)), np.arange(5), rng)
