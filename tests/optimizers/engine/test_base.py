import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from surrolab import Categorical, Integer, Ordinal, Real, Space
from surrolab.optimizers.engine.guided import KrigingSearch
from surrolab.optimizers.engine.pareto import ParetoSearch
from surrolab.problems.problem import Task

pytestmark = pytest.mark.filterwarnings("error")

SPACES = {
    "shared": Space([Real("a", 0, 1, shared=True), Categorical("c", "xyz", shared=True), Real("b", 0, 1)]),
    "shared in a total": Space([Real("a", 0, 1, shared=True), Real("b", 0, 1), Real("c", 0, 1)], "a + b + c == 1"),
    "shared and conditional": Space(
        [Categorical("c", "xy"), Real("a", 0, 1, shared=True, active_if="c == 'y'"), Real("b", 0, 1)]
    ),
    "shared in candidates": Space.from_candidates(
        pd.DataFrame({"c": list("xyz") * 40, "a": np.linspace(0, 1, 120)}), [Categorical("c", "xyz", shared=True)]
    ),
    "conditional": Space([Categorical("c", "xy"), Real("a", 0, 1, active_if="c == 'y'"), Ordinal("b", [1, 2, 8])]),
    "tiny region": Space([Real(name, 0, 1) for name in "abc"], "(a - 0.7)**2 + (b - 0.2)**2 + (c - 0.5)**2 <= 0.0008"),
    "product of 1e12": Space(Integer(f"n{index}", 0, 9) for index in range(12)),
}


def run_batches(search, compute_outputs, batch_count, batch_size):
    batches = []
    for _ in range(batch_count):
        trials = search.ask(batch_size)
        for trial in trials:
            search.tell(trial, np.atleast_1d(compute_outputs(trial.x)))
        batches.append([trial.x for trial in trials])
    return np.array(batches)


@pytest.mark.parametrize("objective_count", [1, 2])
@pytest.mark.parametrize("name", SPACES)
def test_ask_returns_full_batches_of_new_valid_designs(name, objective_count, rng):
    space, minimizers = SPACES[name], np.array([[0.3], [0.8]])[:objective_count]
    search = (KrigingSearch, ParetoSearch)[objective_count - 1](Task(space, budget=1, objectives=objective_count), rng)
    batches = run_batches(search, lambda x: ((space.to_unit(x) - minimizers) ** 2).sum(axis=1), 6, 4)
    designs = batches.reshape(24, len(space))
    assert len(np.unique(designs, axis=0)) == 24
    assert space.contains(designs, exact=True).all()
    for batch in batches:
        for values, is_active in zip(batch.T[space.shared], space.is_active(batch).T[space.shared], strict=True):
            assert len(set(values[is_active])) <= 1


def test_ask_optimizes_shared_variables(rng):
    search = KrigingSearch(Task(SPACES["shared"], budget=1), rng)
    batches = run_batches(search, lambda x: (x[0] - 0.7) ** 2 + (x[1] != 1) / 4 + (x[2] - 0.2) ** 2, 14, 3)
    assert np.linalg.norm(batches - [0.7, 1, 0.2], axis=2).min() < 0.05


def test_ask_finds_best_rows_among_many_candidates(rng):
    table = pd.DataFrame(rng.random((30_000, 3)), columns=list("abc"))
    search = KrigingSearch(Task(Space.from_candidates(table), budget=1), rng)
    batches = run_batches(search, lambda x: ((x - 0.3) ** 2).sum(), 6, 5)
    assert ((batches - 0.3) ** 2).sum(axis=2).min() == pytest.approx(((table - 0.3) ** 2).sum(axis=1).min())


@pytest.mark.parametrize(("noisy", "noise_std", "replicate_count"), [(None, 0, 1), (None, 0.02, 1), (True, 0.02, 0)])
def test_ask_detects_noise_from_one_near_replicate(noisy, noise_std, replicate_count, rng):
    search = KrigingSearch(Task(Space.box([(0, 1)] * 3), budget=1), rng, noisy=noisy)
    batches = run_batches(search, lambda x: np.sin(40 * x).sum() + noise_std * rng.normal(), 4, 4)
    assert (pdist(batches.reshape(-1, 3)) < 1e-5).sum() == replicate_count
    assert search.model_fitter.is_noisy == bool(noise_std)


@pytest.mark.parametrize("batch_size", [6, 12])
def test_first_batch_covers_levels_evenly(batch_size, rng):
    space = Space([Categorical("c", "abcd"), Ordinal("t", [1, 2, 5, 7, 9]), Integer("n", 0, 8)])
    for _ in range(10):
        designs = np.array([trial.x for trial in KrigingSearch(Task(space, budget=1), rng).ask(batch_size)])
        for values, level_count in zip(designs.T, space.count_levels(), strict=True):
            counts = np.unique(values, return_counts=True)[1]
            assert len(counts) == min(batch_size, level_count)
            assert np.ptp(counts) <= 1


def test_initial_design_shrinks_toward_center_in_many_variables(rng):
    trials = KrigingSearch(Task(Space.box([(-1, 1)] * 32), budget=1), rng).ask(20)
    assert np.abs([trial.x for trial in trials]).max() == pytest.approx(0.5, abs=0.01)
