import moocore
import numpy as np
import pytest

import surrolab
from surrolab import Categorical, Integer, Real, Space
from surrolab.optimizers.engine.pareto import _build_ehvi
from surrolab.problems.multi import srn


def test_search_approximates_srn_front_in_forty_evaluations():
    problem, reference = srn(), [250, 50]
    grid = problem(np.stack(np.meshgrid(*[np.linspace(-20, 20, 400)] * 2), axis=-1).reshape(-1, 2))
    max_hypervolume = moocore.hypervolume(grid[(grid[:, 2:] <= 0).all(axis=1), :2], ref=reference)
    result = surrolab.minimize_pareto(problem, [(-20, 20)] * 2, constraints=2, budget=40)
    assert moocore.hypervolume(result.fun, ref=reference) > 0.96 * max_hypervolume


@pytest.mark.parametrize("objectives", [3, 4])
def test_search_approaches_pareto_set_with_batches_and_many_objectives(objectives):
    corners = np.eye(objectives)
    result = surrolab.minimize_pareto(
        lambda x: ((x - corners) ** 2).sum(axis=1), [(-1, 1)] * objectives, objectives=objectives, budget=50, batch=5
    )
    assert len(result.x) > 25
    assert np.median(np.abs(result.x.sum(axis=1) - 1)) < 0.1  # the Pareto set is the simplex


def test_search_finds_small_feasible_region_from_infeasible_start():
    result = surrolab.minimize_pareto(
        lambda x: (x[0], x[1], ((x - 0.7) ** 2).sum() - 0.01), [(0, 1)] * 3, constraints=1, budget=40
    )
    assert (result.history["g1"][:7] > 0).all()
    assert len(result.x) > 8
    assert np.hypot(*(result.fun - 0.7).T).mean() > 0.09


def test_search_finds_front_with_mixed_variables_and_failures():
    def compute_objectives(x):
        penalty = (x["n"] - 3) ** 2 + (x["kind"] != "b")
        return None if x["n"] > 6 else (x["t"] + penalty, 1 - x["t"] + penalty)

    space = Space([Real("t", 0, 1), Integer("n", 0, 8), Categorical("kind", "abc")])
    result = surrolab.minimize_pareto(compute_objectives, space, budget=40)
    assert sum((x["n"], x["kind"]) == (3, "b") for x in result.x) > 10
    assert not result.history.duplicated(["t", "n", "kind"]).any()


def test_search_approaches_pareto_set_with_noise_batches_and_category(rng):
    def compute_objectives(x):
        distance = 4 * (x["u"] - 0.3) ** 2 + 0.5 * (x["kind"] != "b")
        return np.array([x["t"], 1 - x["t"]]) + distance + rng.normal(0, 0.05, 2)

    space = Space([Real("t", 0, 1), Real("u", 0, 1), Categorical("kind", "abc")])
    last_rows = surrolab.minimize_pareto(compute_objectives, space, budget=36, batch=4).history[-16:]
    is_on_front = (last_rows["kind"] == "b") & ((last_rows["u"] - 0.3).abs() < 0.1)
    assert is_on_front.sum() >= 10
    assert np.ptp(last_rows["t"][is_on_front]) > 0.5


def compute_certain_improvement(front, point):
    ehvi, ideal, span = _build_ehvi(np.array(front), np.array(front), explore=False)
    return ehvi((np.array([point]) - ideal) / span, np.full((1, len(point)), 1e-9))[0]


def test_reference_point_ignores_front_point_with_negligible_trade_off():
    front = [[0.001, 1], [0.5, 0.5], [1, 0]]
    assert compute_certain_improvement([[0, 3], *front], [0.0005, 2]) < 1e-12
    assert compute_certain_improvement([[-0.5, 3], *front], [-0.25, 2]) > 0.01


def test_minimum_attained_by_several_designs_is_lower_bound():
    front = [[0, 1, 0.0], [0, 0, 1], [1, 0.5, 0.5]]
    assert compute_certain_improvement(front, [-0.2, 1, 1]) < 1e-9
    assert compute_certain_improvement([[0.01, 1, 0], *front[1:]], [-0.2, 1, 1]) > 1e-3


def test_large_front_is_thinned_evenly():
    front = np.column_stack([t := np.linspace(0, 1, 3000), 1 - t])
    improvements = [compute_certain_improvement(front, [position, 1 - position]) for position in (0.1, 0.52, 0.9)]
    assert 1e-7 < max(improvements) < (1 / 256) ** 2  # the whole front would leave at most (1 / 6000)^2
