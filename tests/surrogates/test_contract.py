"""Contract tests for every built-in surrogate."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from surrolab.surrogates.registry import SURROGATES, make_surrogate
from surrolab.surrogates.validation import predict_with_std, supports_return_std

FAST_OPTIONS = {
    "forest": {"trees": 20},
    "exact_gp": {"iterations": 20},
    "sparse_gp": {"inducing": 15, "iterations": 20},
}


@pytest.fixture(params=SURROGATES)
def surrogate(request):
    return make_surrogate(request.param, **FAST_OPTIONS.get(request.param, {}))


@pytest.fixture
def sample(rng):
    x = rng.random((100, 2))
    y = np.sin(3 * x[:, 0]) + x[:, 1] ** 2 + 0.02 * rng.standard_normal(100)
    return x[:50], y[:50], x[50:], y[50:]


def predict_checked(model, x):
    """Return the predicted means, after checking the standard deviations."""
    mean, std = predict_with_std(model, x)
    assert mean.shape == std.shape == (len(x),)
    assert not supports_return_std(model) or (np.isfinite(std) & (std >= 0)).all()
    assert_allclose(model.predict(x), mean)
    return mean


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_passes_scikit_learn_checks(surrogate):
    check_estimator(surrogate)


def test_predict_is_accurate_on_smooth_function(surrogate, sample):
    x, y, x_test, y_test = sample
    assert np.std(predict_checked(surrogate.fit(x, y), x_test) - y_test) < 0.4 * y_test.std()


@pytest.mark.parametrize(("input_scales", "target_scale"), [([1e-12, 1e12], 1e-12), ([1e12, 1], 1e12)])
def test_predict_is_invariant_to_units(surrogate, sample, input_scales, target_scale):
    x, y, x_test, _ = sample
    unscaled = predict_with_std(clone(surrogate).fit(x, y), x_test)
    mean, std = predict_with_std(
        surrogate.fit((x + 10) * input_scales, (y + 100) * target_scale), (x_test + 10) * input_scales
    )
    assert np.median(np.abs(mean / target_scale - 100 - unscaled[0])) < 0.02
    assert_allclose(np.mean(std) / target_scale, np.mean(unscaled[1]), rtol=0.1)


def test_predict_is_finite_when_targets_span_24_orders_of_magnitude(surrogate, sample):
    x, _, x_test, _ = sample
    assert np.isfinite(predict_checked(surrogate.fit(x, 10 ** (24 * x[:, 0] - 12)), x_test)).all()


@pytest.mark.parametrize("replicate_offset", [0, 0.05])
def test_predict_is_accurate_with_replicates_and_constant_column(surrogate, sample, replicate_offset):
    x, y, x_test, y_test = sample
    x, x_test = (np.insert(points, 1, 0.1, axis=1) for points in (x, x_test))
    surrogate.fit(np.vstack([x, x[:20]]), np.append(y, y[:20] + replicate_offset))
    assert np.std(predict_checked(surrogate, x_test) - y_test) < 0.4 * y_test.std()


@pytest.mark.parametrize("value", [0, 0.1, -1e12])
def test_predict_returns_constant_target(surrogate, sample, value):
    x, _, x_test, _ = sample
    assert_allclose(predict_checked(surrogate.fit(x, np.full(len(x), value)), x_test), value, rtol=1e-9, atol=1e-12)


def test_predict_returns_replicate_mean_for_single_design(surrogate):
    assert_allclose(predict_checked(surrogate.fit(np.ones((4, 2)), [1, 2, 3, 4]), np.ones((1, 2))), 2.5, atol=0.4)


def test_fit_is_deterministic_and_copies_training_data(surrogate, sample):
    x, y, x_test, _ = sample
    expected = pickle.loads(pickle.dumps(clone(surrogate).fit(x, y))).predict(x_test)
    surrogate.fit(x, y)
    x[:], y[:] = 0, 0
    assert_array_equal(surrogate.predict(x_test), expected)


def test_predict_rejects_reordered_columns(surrogate, sample):
    table = pd.DataFrame(sample[0], columns=["a", "b"])
    with pytest.raises(ValueError, match="same order"):
        surrogate.fit(table, sample[1]).predict(table[["b", "a"]])
