import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator

from surrolab.core import InputError
from surrolab.surrogates.estimators import RBF

SCIPY_NAMES = {"cubic": "cubic", "thin_plate": "thin_plate_spline", "linear": "linear"}


@pytest.fixture
def sample(rng):
    """Return inputs that span the unit cube after removing any one row, so that refitting keeps the scaling."""
    x = np.vstack([rng.random((25, 3)), np.eye(3), 1 - np.eye(3)])
    return x, np.sin(4 * x[:, 0]) + x[:, 1] * x[:, 2]


@pytest.mark.parametrize("basis", SCIPY_NAMES)
def test_predict_and_leave_one_out_match_scipy(basis, sample, rng):
    x, y = sample
    x_test, model = rng.uniform(-0.2, 1.2, (3000, 3)), RBF(basis).fit(x, y)

    def fit_scipy(rows):
        return RBFInterpolator(x[rows], y[rows], kernel=SCIPY_NAMES[basis], degree=1)

    assert_allclose(model.predict(x_test), fit_scipy(slice(None))(x_test), atol=1e-9)
    refitted = [fit_scipy(np.arange(len(x)) != i)(x[[i]])[0] for i in range(len(x))]
    assert_allclose(model.leave_one_out(), refitted, atol=1e-9)


def test_fit_and_leave_one_out_average_replicates(sample):
    x, y = sample
    model = RBF().fit(np.vstack([x, x[:1], x[:1] + 1e-12]), [*y, y[0] + 1, y[0] + 5])
    assert_allclose(model.predict(x), [y[0] + 2, *y[1:]], atol=1e-9)
    assert_allclose(model.leave_one_out()[[0, -2, -1]], y[0] + np.array([3, 2.5, 0.5]))


def test_predict_interpolates_collinear_and_constant_inputs(rng):
    t = rng.random(12)
    x = np.column_stack([t, 3 * t, np.full(12, 7)])
    assert_allclose(RBF().fit(x, np.sin(5 * t)).predict(x), np.sin(5 * t), atol=1e-8)


def test_leave_one_out_refits_for_row_with_unit_leverage():
    x = np.array([[0, 0], [0.3, 0], [0.7, 0], [1, 0], [0.5, 1]])
    assert_allclose(RBF().fit(x, [4, 4, 4, 4, 9]).leave_one_out()[-1], 4, atol=1e-9)


def test_predict_is_accurate_with_clustered_points(sample, rng):
    x = np.vstack([sample[0], 0.5 + 1e-6 * rng.random((30, 3))])
    y = np.sin(4 * x[:, 0])
    model = RBF().fit(x, y)
    assert_allclose(model.predict(x), y, atol=1e-7)
    assert np.abs(model.leave_one_out() - y).max() < 1


def test_fit_rejects_unknown_basis_and_too_many_points(sample):
    with pytest.raises(InputError, match="Did you mean 'cubic'"):
        RBF("cube").fit(*sample)
    with pytest.raises(InputError, match="at most 10,000 points"):
        RBF().fit(np.zeros((10_001, 1)), np.zeros(10_001))
