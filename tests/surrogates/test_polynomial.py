import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

from surrolab.core import InputError
from surrolab.surrogates.estimators import Polynomial


@pytest.mark.parametrize(
    ("n", "degree", "features"),
    [
        (40, 3, PolynomialFeatures(3)),
        (21, 3, FunctionTransformer(lambda x: np.hstack([x, x**2, x**3]))),
        (12, 2, PolynomialFeatures(2)),
        (11, 2, FunctionTransformer(lambda x: np.hstack([x, x**2]))),
        (8, 2, FunctionTransformer()),
    ],
)
def test_fit_uses_largest_basis_with_two_residual_degrees_of_freedom(n, degree, features, rng):
    x, y, x_test = rng.random((n, 3)), rng.random(n), rng.random((9, 3))
    model, reference_model = Polynomial(degree).fit(x, y), make_pipeline(features, LinearRegression())
    assert_allclose(model.predict(x_test), reference_model.fit(x, y).predict(x_test), atol=1e-7)
    assert_allclose(model.leave_one_out(), cross_val_predict(reference_model, x, y, cv=LeaveOneOut()), atol=1e-6)


def test_leave_one_out_refits_for_row_with_unit_leverage():
    x = np.array([[0, 0], [0.3, 0], [0.7, 0], [1, 0], [0.5, 1]])
    assert_allclose(Polynomial().fit(x, [4, 4, 4, 4, 9]).leave_one_out(), 4)


def test_fit_rejects_zero_degree():
    with pytest.raises(InputError, match="degree must be an integer of 1 or more, got 0"):
        Polynomial(0).fit([[0], [1]], [0, 1])
