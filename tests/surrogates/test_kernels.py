import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from surrolab.surrogates.likelihood import fit_kriging


def test_kernel_decays_with_hamming_distance_on_sequences(rng):
    a, b = rng.integers(4, size=(7, 5)).astype(float), rng.integers(3, size=(9, 5)).astype(float)
    posterior = fit_kriging(a, a.sum(axis=1), categorical=np.ones(5, dtype=bool), shared=True)
    assert_allclose(posterior.kernel(a, b), np.exp(-5 * cdist(a, b, "hamming") / posterior.kernel.lengths[0]))
