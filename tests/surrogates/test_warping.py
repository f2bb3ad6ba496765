import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab.surrogates.warping import fit_heavy_tail_warp, fit_max_likelihood_warp


@pytest.mark.parametrize(
    "distort", [np.asarray, np.exp, lambda y: -np.exp(-y)], ids=["none", "right_skew", "left_skew"]
)
def test_fit_max_likelihood_warp_inverts_distortion(distort, rng):
    normal = 2 * rng.normal(size=200)
    y = distort(normal)
    warp = fit_max_likelihood_warp(y, np.eye(200) - 1 / 200)
    assert np.corrcoef(warp(y), normal)[0, 1] > 0.98
    assert_allclose(warp.invert_values(warp(y)), y, atol=1e-9)


def test_fit_heavy_tail_warp_is_nonlinear_only_for_heavy_tail():
    y = np.linspace(-1, 1, 21)
    assert not fit_heavy_tail_warp(y, 0).is_nonlinear
    assert fit_heavy_tail_warp(np.append(y, 1e3), 0).is_nonlinear
