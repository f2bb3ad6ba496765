import numpy as np
from numpy.testing import assert_allclose

from surrolab.optimizers.engine.quadratic_trend import fit_quadratic_trend_gp


def test_fit_quadratic_trend_gp_recovers_hessian_of_rotated_quadratic(rng):
    hessian_factor = np.linalg.qr(rng.normal(size=(4, 4)))[0] * [1, 3, 10, 30]
    x = rng.random((60, 4))
    y = ((x @ hessian_factor) ** 2).sum(axis=1)
    model = fit_quadratic_trend_gp(x[:40], y[:40], np.eye(4), step_count=4)
    for _ in range(30):
        model = fit_quadratic_trend_gp(x[:40], y[:40], model.metric_factor, step_count=1)
    assert np.linalg.cond(np.linalg.solve(model.metric_factor, hessian_factor)) < 1.05
    assert_allclose(model.warp.invert_values(model.predict_moments(x[40:])[0]), y[40:], rtol=1e-3)
