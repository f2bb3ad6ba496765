from functools import partial

import numpy as np
import pytest

from surrolab import Categorical, InputError, Integer, Problem, Real, Space
from surrolab.optimizers.evolutionary.discrete import evolution, hill_climber
from surrolab.optimizers.history import Evaluation, History
from surrolab.optimizers.protocol import as_optimizer

METHODS = [hill_climber, evolution, partial(evolution, population=1, offspring=1)]
MIXED_SPACE = Space([Real("a", 0.01, 10, log=True), Integer("b", -5, 5), Categorical("c", "xyz"), Real("fixed", 2, 2)])
parametrize_methods = pytest.mark.parametrize("method", METHODS)


def run_method(method, problem, budget):
    history = History(problem.create_task(budget))
    optimizer = as_optimizer(method(history.task, np.random.default_rng(0)))
    while len(history) < budget and (trials := optimizer.ask(1)):
        history.evaluations.append(Evaluation(trials[0].x, values := problem(trials[0].x)))
        optimizer.tell(trials[0], values)
    return history


def compute_objective(x):
    return np.log(x[:, 0]) ** 2 + (x[:, 1] - 3) ** 2 + (x[:, 2] != 1)


@parametrize_methods
def test_method_enumerates_small_space_without_duplicates(method):
    space = Space([Categorical("a", "xyz"), Categorical("b", "01"), Integer("c", 0, 3), Categorical("fixed", "k")])
    history = run_method(method, Problem("sum", space, lambda x: x.sum(axis=1)), 100)
    assert sorted(history.x.tolist()) == space.enumerate_designs().tolist()


@parametrize_methods
def test_method_solves_additive_landscape_in_600_evaluations(method):
    problem = Problem("mismatches", Space.sequences(["ACGT"] * 12), lambda x: (x != 2).sum(axis=1))
    assert run_method(method, problem, 600).values.min() == 0


@parametrize_methods
def test_method_proposes_distinct_valid_designs_in_mixed_space(method):
    history = run_method(method, Problem("mixed", MIXED_SPACE, compute_objective), 400)
    assert MIXED_SPACE.contains(history.x).all()
    assert len(np.unique(history.x.round(11), axis=0)) == 400
    assert history.values.min() < 0.02


@parametrize_methods
def test_method_prefers_feasible_to_infeasible_and_failed_designs(method):
    def compute_outputs(x):
        return np.where(x[:, 2:3] == 0, np.nan, np.column_stack([compute_objective(x), x[:, 1] - 1]))

    values = run_method(method, Problem("constrained", MIXED_SPACE, compute_outputs, constraints=1), 400).values
    assert values[values[:, 1] <= 0, 0].min() == pytest.approx(4, abs=0.05)


@parametrize_methods
def test_method_rejects_multiple_objectives(method):
    with pytest.raises(InputError, match="one objective"):
        run_method(method, Problem("two", MIXED_SPACE, lambda x: x[:, :2], objectives=2), 10)
