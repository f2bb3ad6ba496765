import numpy as np

from surrolab.trees.branch_cut.dual_decomposition import DualDecomposition, build_run_table

from .helpers import enumerate_values, make_categorical_model, make_problem, sample_allowed_bins


def test_run_sweep_gives_valid_decreasing_bounds(rng):
    model = make_categorical_model(rng)
    allowed = sample_allowed_bins(rng, model)
    values, bounds = enumerate_values(model, allowed), []
    decomposition = DualDecomposition(make_problem(model, allowed), build_run_table(model, np.inf), allowed, np.ones(1))
    for _ in range(5):
        decomposition.run_sweep(np.isfinite)
        bounds.append(decomposition.bound)
        for feature, upper_bounds in enumerate(np.split(decomposition.upper_bounds, model.bin_start[1:-1])):
            maximum = np.moveaxis(values, feature, 0).reshape(model.n_bins[feature], -1).max(axis=1)
            assert (upper_bounds >= maximum - 1e-9).all()
    assert bounds[-1] < bounds[0]
