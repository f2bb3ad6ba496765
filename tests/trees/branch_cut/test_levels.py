import numpy as np
import pytest

from .helpers import (
    assert_optimal,
    assert_solves_problem,
    enumerate_values,
    make_categorical_model,
    make_constrained_problem,
    make_random_model,
    maximize_binned,
    sample_allowed_bins,
)


@pytest.mark.parametrize("has_ties", [False, True])
def test_level_search_equals_enumeration(rng, small_expansion_limit, has_ties):
    for tree_count in 3, 10, 40:
        model = make_categorical_model(
            rng, tree_count, sample_leaf=(lambda: float(rng.integers(3))) if has_ties else None, offset=1e3
        )
        assert_optimal(model)
        assert_optimal(model, sample_allowed_bins(rng, model))


@pytest.mark.parametrize(("gap", "cutoff_offset"), [(0.1, -np.inf), (0.5, -np.inf), (0, -1), (0, 1)])
def test_level_search_bound_includes_pruned_levels(rng, small_expansion_limit, gap, cutoff_offset):
    model = make_categorical_model(rng)
    maximum = enumerate_values(model).max()
    solution = maximize_binned(model, gap=gap, cutoff=maximum + cutoff_offset)
    assert solution.is_optimal
    assert maximum - 1e-9 <= solution.bound <= max(solution.value * (1 + gap), maximum + cutoff_offset) + 1e-9


def test_level_search_equals_enumeration_with_constraints(rng, small_expansion_limit):
    for _ in range(15):
        assert_solves_problem(
            *make_constrained_problem(rng, lambda: make_random_model(rng, [16, 5, 14, 18], 8, 5, categorical=(0, 2, 3)))
        )
