import itertools
import time

import numpy as np
import pytest

from surrolab.core import InputError
from surrolab.trees import Ensemble, optimize_ensemble
from surrolab.trees.branch_cut import batch, cuts, forest, node_queue, tree_search, worker
from surrolab.trees.branch_cut.annealing import Annealer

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

SHAPES = {
    "private features": ([3] * 9, 3, 3),
    "narrow": ([12] * 3, 25, 5),
    "long chains": ([150] * 2, 60, 5),
    "wide": ([2] * 14, 70, 3),
    "mixed": ([1, 2, 2, 3, 4, 5, 7, 9], 40, 4),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("has_ties", [False, True])
def test_maximize_equals_enumeration_on_threshold_splits(rng, shape, has_ties):
    for _ in range(8):
        model = make_random_model(
            rng, *SHAPES[shape], sample_leaf=(lambda: float(rng.integers(3))) if has_ties else None
        )
        assert_optimal(model)
        assert_optimal(model, sample_allowed_bins(rng, model))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("has_heuristic", [False, True])
def test_solve_problem_equals_enumeration_with_constraints(rng, monkeypatch, shape, has_heuristic):
    if not has_heuristic:  # Annealing finds most optima of small models, which would hide an invalid bound.
        monkeypatch.setattr(Annealer, "anneal_bins", lambda self, bins, *_: bins)
    for _ in range(10):
        assert_solves_problem(*make_constrained_problem(rng, lambda: make_random_model(rng, *SHAPES[shape])))


def test_maximize_equals_enumeration_on_expanded_categorical_splits(rng):
    for tree_count in [1, 2, 3, 10, 30] * 4:
        model = make_random_model(rng, [7, 4, 3, 9, 5], tree_count, 4, categorical=(0, 2, 3))
        assert forest.count_expanded_nodes(model, np.ones(model.bin_start[-1], dtype=bool)) < np.inf
        assert_optimal(model)
        assert_optimal(model, sample_allowed_bins(rng, model))


@pytest.mark.parametrize(
    "sample_leaf",
    [lambda rng: 1e-40 * rng.normal(), lambda rng: 1e40 * rng.normal(), lambda rng: np.sinh(8 * rng.normal())],
    ids=["tiny", "huge", "heavy tails"],
)
def test_maximize_equals_enumeration_at_extreme_leaf_scales(rng, sample_leaf):
    for shape in ("narrow", "wide", "mixed"):
        assert_optimal(make_random_model(rng, *SHAPES[shape], sample_leaf=lambda: sample_leaf(rng)))


def test_maximize_gap_ignores_large_offset(rng):
    model = make_random_model(rng, *SHAPES["wide"], offset=1e9)
    solution, maximum = maximize_binned(model), enumerate_values(model).max()
    assert solution.value == pytest.approx(maximum, rel=0, abs=0.05)
    assert solution.bound == pytest.approx(maximum, rel=0, abs=0.05)


@pytest.mark.parametrize("gap", [0.02, 0.1, 0.5])
def test_maximize_returns_valid_bound_with_positive_gap(rng, gap):
    for shape in 3 * ["narrow", "wide", "mixed"]:
        model = make_random_model(rng, *SHAPES[shape])
        solution = maximize_binned(model, gap=gap)
        assert (
            enumerate_values(model).max() - 1e-9 <= solution.bound <= solution.value + gap * abs(solution.value) + 1e-9
        )


@pytest.mark.parametrize("cutoff_offset", [-5, -1e-3, 1e-3, 5, 1e3])
def test_maximize_prunes_only_below_cutoff(rng, cutoff_offset):
    model = make_random_model(rng, *SHAPES["mixed"])
    maximum = enumerate_values(model).max()
    solution = maximize_binned(model, gap=0, cutoff=maximum + cutoff_offset)
    assert solution.is_optimal
    assert maximum - 1e-9 <= solution.bound <= maximum + max(cutoff_offset, 0) + 1e-9
    assert cutoff_offset > 0 or solution.value == pytest.approx(maximum)


@pytest.mark.parametrize("is_categorical", [False, True])
def test_maximize_returns_incumbent_and_bound_at_any_deadline(rng, monkeypatch, small_expansion_limit, is_categorical):
    model = make_categorical_model(rng) if is_categorical else make_random_model(rng, *SHAPES["wide"])
    allowed = np.arange(model.bin_start[-1]) != 0
    values, previous_value = enumerate_values(model, allowed), -np.inf
    for deadline in (int(1.6**step) for step in itertools.count()):
        monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
        solution = maximize_binned(model, allowed, deadline=deadline)
        assert solution.value == pytest.approx(values[tuple(solution.bins)])
        assert values.max() - 1e-9 <= solution.bound < np.inf
        assert solution.value >= previous_value
        previous_value = solution.value
        if solution.is_optimal:
            break
    assert deadline > 10


def test_maximize_reports_infeasibility_without_allowed_bin(rng):
    solution = maximize_binned(make_random_model(rng, [2, 2], 3, 2), np.array([True, True, False, False]))
    assert (solution.bins, solution.bound, solution.is_optimal) == (None, -np.inf, True)


def test_maximize_solves_constant_model(rng):
    assert_optimal(make_random_model(rng, [1, 3], 4, 0))


def test_maximize_is_identical_on_any_thread_count(rng, monkeypatch):
    monkeypatch.setattr(tree_search, "DIVE_ROUNDS", 2)
    monkeypatch.setattr(tree_search, "DOUBLING_EPOCHS", (2, 3, 4))
    model = make_random_model(rng, [2] * 30, 150, 3, sample_leaf=lambda: float(rng.integers(2)))
    traces = [], []
    first, second = (
        maximize_binned(model, threads=threads, on_progress=lambda *report, trace=trace: trace.append(report))
        for threads, trace in zip((1, 3), traces, strict=True)
    )
    assert (first.bins.tolist(), first.bound) == (second.bins.tolist(), second.bound)
    assert traces[0] == traces[1]
    assert len(traces[0]) > 8
    assert all(value <= first.value <= bound for value, bound in traces[0])


def test_maximize_stops_at_value_limit(rng):
    model = make_random_model(rng, *SHAPES["wide"])
    solution = maximize_binned(model, value_limit=0)
    assert solution.is_optimal
    assert 0 <= solution.value <= enumerate_values(model).max() + 1e-9 < solution.bound


def test_maximize_equals_enumeration_with_small_queue_and_cut_pool(rng, monkeypatch):
    monkeypatch.setattr(node_queue, "MAX_QUEUE_BYTES", 100_000)
    monkeypatch.setattr(tree_search, "DIVE_ROUNDS", 2)
    monkeypatch.setattr(cuts, "MAX_CUT_COUNT", 400)
    monkeypatch.setattr(tree_search, "DOUBLING_EPOCHS", (2, 3, 4))
    monkeypatch.setattr(worker, "ANNEALING_PERIOD", 2)
    for _ in range(3):
        assert_optimal(make_random_model(rng, [2] * 16, 200, 3))


def test_maximize_rejects_model_above_memory_limit(rng, monkeypatch):
    monkeypatch.setattr(batch, "MAX_BATCH_BYTES", 1000)
    with pytest.raises(InputError, match="above its memory limit"):
        maximize_binned(make_random_model(rng, *SHAPES["wide"]))


@pytest.mark.parametrize(
    ("tree_count", "depth", "gurobi_optimum"),
    [(500, 3, 23.422047), (500, 5, 38.748005), (100, 7, 18.357848), (200, 7, 25.655183)],
)
def test_optimize_ensemble_matches_gurobi_on_ox2(reference, tree_count, depth, gurobi_optimum):
    with np.load(reference / f"trees/ox2_models/ox2_500_evodepth{depth}.npz") as saved:
        starts = saved["tree_start"][: tree_count + 2]
        nodes = [saved[key][: starts[-1]] for key in ("feature", "threshold", "left", "right", "value")]
    optimum = optimize_ensemble(Ensemble.from_arrays(starts, *nodes, n_features=5790), "max")
    assert optimum.status == "optimal"
    assert gurobi_optimum * (1 - 1e-4) <= optimum.value <= gurobi_optimum * (1 + 1e-4)
    assert optimum.bound >= gurobi_optimum - 1e-6
