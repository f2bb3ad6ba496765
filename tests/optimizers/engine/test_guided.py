import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surrolab.core import InputError
from surrolab.optimizers.engine.guided import KrigingSearch
from surrolab.optimizers.protocol import Receptive
from surrolab.problems.problem import Known, Task
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Integer, Limit, Real

pytestmark = pytest.mark.filterwarnings("error")


def make_cube(d):
    return Space.box([(0, 1)] * d)


def compute_sphere(x):
    return ((x - 0.3) ** 2).sum()


def run_search(compute_objective, space, budget, *, seed=0, batch=1, noisy=None, **task_options):
    """Return a run's designs and outputs, asserting distinct, valid designs. Each batch is told in reverse order."""
    search = KrigingSearch(Task(space, budget=budget, **task_options), np.random.default_rng(seed), noisy=noisy)
    x, y = [], []
    while len(x) < budget and (trials := search.ask(batch)):
        for trial in reversed(trials):
            x.append(trial.x)
            y.append(np.atleast_1d(np.array(compute_objective(trial.x), dtype=float)))
            search.tell(trial, y[-1])
    assert len(np.unique(x, axis=0)) == len(x)
    assert space.contains(np.array(x)).all()
    return np.array(x), np.array(y)


def test_search_depends_on_seed_but_not_on_budget():
    x, _ = run_search(compute_sphere, make_cube(3), 30)
    assert_array_equal(run_search(compute_sphere, make_cube(3), 25)[0], x[:25])
    assert_array_equal(make_cube(3).latin_hypercube(11, np.random.default_rng(0)), x[:11])
    assert not np.allclose(run_search(compute_sphere, make_cube(3), 30, seed=1)[0], x)


@pytest.mark.parametrize("batch", [1, 4])
def test_search_converges_in_rotated_valley(batch, rng):
    axes = np.linalg.qr(rng.normal(size=(3, 3)))[0] * [1, 10, 100]
    _, y = run_search(lambda x: np.log1p((((x - 0.6) @ axes) ** 2).sum()), make_cube(3), 100, batch=batch)
    assert y.min() < 1e-5


def test_search_restarts_from_shallow_basin_into_narrow_deep_basin():
    def compute_two_basins(x):
        return -np.exp(-8 * ((x - 0.3) ** 2).sum()) - 1.5 * np.exp(-60 * ((x - 0.85) ** 2).sum())

    assert sum(run_search(compute_two_basins, make_cube(2), 60, seed=seed)[1].min() < -1.5 for seed in range(5)) >= 4


def test_search_optimizes_few_active_among_fifty_variables():
    _, y = run_search(lambda x: ((x[[3, 20, 41]] - [0.1, 0.9, 0.3]) ** 2).sum(), make_cube(50), 60, batch=10)
    assert y.min() < 1e-3


@pytest.mark.parametrize("scale", [1e-200, 1e90])
def test_search_converges_at_extreme_objective_scales(scale):
    x, y = run_search(lambda x: scale * (compute_sphere(x) - 5), make_cube(2), 25)
    assert_allclose(x[y.argmin()], 0.3, atol=1e-4)


@pytest.mark.parametrize("failure_value", [np.nan, np.inf, 1e300, 1e9])
def test_search_avoids_region_of_failures_or_penalties(failure_value):
    x, _ = run_search(lambda x: failure_value if x[0] > 0.45 else compute_sphere(x), make_cube(2), 40)
    assert (x[8:, 0] > 0.45).mean() < 0.25
    assert min(map(compute_sphere, x)) < 1e-8


def test_search_approaches_minimum_on_boundary_of_failure_region():
    _, y = run_search(lambda x: np.nan if x.sum() < 1.6 else compute_sphere(x), make_cube(4), 70)
    assert np.nanmin(y) == pytest.approx(0.04, rel=0.02)


@pytest.mark.parametrize("value", [1.0, np.nan])
def test_search_fills_space_when_outputs_are_constant_or_failed(value):
    x, _ = run_search(lambda x: value, make_cube(2), 40)
    assert np.histogram2d(*x.T, bins=3, range=[(0, 1)] * 2)[0].min() >= 2


def test_search_reaches_corner_exactly_and_continues_after_convergence():
    assert run_search(np.sum, make_cube(3), 40)[1].min() == 0
    assert len(run_search(compute_sphere, make_cube(1), 300)[0]) == 300


@pytest.mark.parametrize("batch", [1, 7])
def test_search_enumerates_finite_space_without_duplicates(batch):
    space = Space([Integer("a", 0, 5), Integer("b", 0, 4), Categorical("c", "xy")], [Limit({"a": 1, "b": 1}, high=6)])
    x, _ = run_search(np.sum, space, 100, batch=batch)
    assert_array_equal(np.unique(x, axis=0), space.enumerate_designs())


def test_search_converges_with_mixed_variables():
    def compute_objective(x):
        rate, count, kind, fraction = x
        return (
            (np.log10(rate) + 3) ** 2 + ((count - 37) / 20) ** 2 + [1, 0, 0.5][int(kind)] + (fraction - kind / 3) ** 2
        )

    variables = [Real("rate", 1e-6, 1, log=True), Integer("count", 1, 100), Categorical("kind", "abc"), Real("u", 0, 1)]
    x, y = run_search(compute_objective, Space(variables), 60)
    assert_allclose(x[y.argmin()], [1e-3, 37, 1, 1 / 3], rtol=1e-2)


def test_search_finds_optimum_of_additive_sequence_landscape(rng):
    effects = rng.normal(size=(8, 4))
    _, y = run_search(lambda x: effects[range(8), x.astype(int)].sum(), Space.sequences(["ACGT"] * 8), 70)
    assert y.min() == pytest.approx(effects.min(axis=1).sum())


def test_search_converges_under_linear_equality_constraint():
    space = Space([Real(name, 0, 1) for name in "abcd"], [Limit(dict.fromkeys("abcd", 1), 1, 1)])
    x, y = run_search(compute_sphere, space, 35)
    assert_allclose(x[y.argmin()], 0.25, atol=1e-3)


@pytest.mark.parametrize("known", [None, Known((0,), lambda x: x.sum(axis=1)[:, None])], ids=["modeled", "known"])
def test_search_reaches_boundary_of_small_feasible_region(known):
    _, y = run_search(
        lambda x: (x.sum(), ((x - 0.7) ** 2).sum() - 0.05**2), make_cube(2), 40, constraints=1, known=known
    )
    assert y[y[:, 1] <= 0, 0].min() == pytest.approx(1.4 - 0.05 * np.sqrt(2), abs=2e-3)


def test_search_converges_to_vertex_of_active_constraints():
    def compute_outputs(x):
        return x.sum(), *(0.1 - x * np.roll(x, 1))

    _, y = run_search(compute_outputs, make_cube(5), 40, constraints=5)
    assert y[(y[:, 1:] <= 0).all(axis=1), 0].min() == pytest.approx(5 * np.sqrt(0.1), rel=1e-4)


@pytest.mark.parametrize("noisy", [None, True])
def test_search_concentrates_near_optimum_under_noise(noisy, rng):
    x, _ = run_search(lambda x: compute_sphere(x) + 0.05 * rng.normal(), make_cube(3), 60, batch=4, noisy=noisy)
    assert np.median([compute_sphere(row) for row in x[-20:]]) < 0.05


def test_ask_returns_diverse_feasible_batch_from_incomplete_external_trials(rng):
    """Strength is x1 * x2 * age, with age fixed at 1. Older samples satisfy the constraint almost everywhere."""
    space = Space([Real("x1", 0, 1), Real("x2", 0, 1), Real("age", 1, 1)])
    known = Known((0,), lambda x: x[:, :2].sum(axis=1)[:, None])
    search = KrigingSearch(Task(space, budget=1, constraints=1, known=known), rng, noisy=True)
    assert isinstance(search, Receptive)
    for row, x in enumerate(np.column_stack([rng.random((300, 2)), rng.choice([1, 2, 9], 300)])):
        shortfall = 0.25 - x.prod() + 0.01 * rng.normal() if row % 5 else np.nan
        search.tell(search.adopt(x), np.array([x[:2].sum(), shortfall]))
    batch = np.array([trial.x for trial in search.ask(4)])
    assert space.contains(batch).all()
    assert batch.prod(axis=1).min() > 0.23
    assert batch[:, :2].sum(axis=1).max() < 1.15
    assert np.ptp(batch[:, 0]) > 0.05


def test_search_rejects_multiple_objectives(rng):
    with pytest.raises(InputError, match="one objective, got 2"):
        KrigingSearch(Task(make_cube(2), budget=9, objectives=2), rng)
