import GPy
import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab.core import InputError
from surrolab.surrogates.gpy import ExactGP, SparseGP
from surrolab.surrogates.validation import cross_validate


@pytest.mark.parametrize("model_class", [ExactGP, SparseGP])
def test_fit_uses_custom_kernel_without_modifying_it(model_class, rng):
    x, kernel = rng.random((30, 2)), GPy.kern.Linear(2) + GPy.kern.Bias(2)
    model = model_class(kernel, iterations=30).fit(x, x @ [1, 2] + 0.01 * rng.standard_normal(30))
    assert_allclose(model.predict([[10, 10]]), 30, rtol=0.02)  # no stationary kernel extrapolates so far
    assert (kernel.param_array == 1).all()


def test_sparse_gp_fits_table_above_exact_gp_row_limit(rng):
    x = rng.random((6000, 2))
    y = np.sin(4 * x[:, 0]) + x[:, 1] + 0.1 * rng.standard_normal(len(x))
    with pytest.raises(InputError, match="Use SparseGP"):
        ExactGP().fit(x, y)
    mean, std = SparseGP(inducing=15, iterations=30).fit(x, y).predict(x, return_std=True)
    assert_allclose([np.std(mean - y), std.mean()], 0.1, rtol=0.1)


@pytest.mark.parametrize(("kernel", "message"), [("rbf", "Unknown GPy kernel"), (GPy.kern.RBF(3), "expects 3 inputs")])
def test_fit_rejects_invalid_kernel(kernel, message):
    with pytest.raises(InputError, match=message):
        ExactGP(kernel).fit(np.eye(2), [0, 1])


def test_exact_gp_intervals_cover_noise_free_function(rng):
    x = rng.random((60, 2))
    assert cross_validate(ExactGP(), x, ((x - 0.3) ** 2).sum(axis=1), rng, folds=4).scores()["coverage"] > 0.85
