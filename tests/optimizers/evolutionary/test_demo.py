"""The contract of `Population`, through DEMO and its two surrogate-assisted variants."""

import moocore
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LinearRegression

from surrolab.core import InputError
from surrolab.optimizers.evolutionary.demo import Population, demo
from surrolab.optimizers.evolutionary.gec import gec
from surrolab.optimizers.evolutionary.gp_demo import gp_demo
from surrolab.problems.dominance import find_pareto_indices
from surrolab.problems.multi import srn
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Integer, Real

parametrize_methods = pytest.mark.parametrize("method", [demo, gp_demo, gec])


def run_generator(steps, problem):
    """Return every design that the generator `steps` requests. No budget is enforced externally."""
    requests, values = [], None
    try:
        while True:
            requests.append(steps.send(values))
            values = problem(requests[-1])
    except StopIteration:
        return np.vstack(requests)


def run_method(method, problem, budget, **options):
    return run_generator(method(problem.create_task(budget), np.random.default_rng(0), **options), problem)


def compute_hypervolume_ratio(x):
    """Return the hypervolume of the designs `x` on SRN, relative to that of a 1201^2 grid."""
    values = srn()(x)
    return moocore.hypervolume(values[find_pareto_indices(values, 2), :2], ref=[250, 50]) / 42_675


@pytest.mark.parametrize("free_constraints", [True, False])
def test_gp_demo_nearly_matches_demo_with_fewer_evaluations(free_constraints):
    problem, options = srn(free_constraints=free_constraints), {"population": 30, "batch": 10}
    demo_designs, gp_demo_designs = (
        run_method(demo, problem, 1000, **options),
        run_method(gp_demo, problem, 1000, candidates=1000, **options),
    )
    assert len(gp_demo_designs) < 0.3 * len(demo_designs)
    assert compute_hypervolume_ratio(gp_demo_designs) > 0.97 * compute_hypervolume_ratio(demo_designs) > 0.95


def test_gec_evaluates_mainly_exact_generations():
    x = run_method(gec, srn(), 2000, population=20, candidates=800, batch=10)
    assert 0.25 * 800 < len(x) <= 0.4 * 800
    assert compute_hypervolume_ratio(x) > 0.9


@pytest.mark.parametrize(
    ("surrogate", "options"), [("forest", {"trees": 5}), ("rbf", {}), (LinearRegression(), {})], ids=str
)
def test_gp_demo_accepts_any_surrogate(surrogate, options):
    x = run_method(
        gp_demo, srn(free_constraints=True), 200, surrogate=surrogate, surrogate_options=options, batch=10, refit=5
    )
    assert compute_hypervolume_ratio(x) > 0.85


@parametrize_methods
@pytest.mark.parametrize("budget", [1, 9, 45])
def test_method_respects_budget_without_duplicate_evaluations(method, budget):
    x = run_method(method, srn(), budget, batch=4)
    assert budget * 0.8 <= len(np.unique(x, axis=0)) == len(x) <= budget
    assert_array_equal(x, run_method(method, srn(), budget, batch=4))


@parametrize_methods
def test_method_avoids_failures_with_mixed_variables_and_three_objectives(method):
    def compute_objectives(x):
        values = np.column_stack([np.log(x[:, 0]) ** 2, x[:, 1] + x[:, 0], (x[:, 2] == 1) - x[:, 1]])
        return np.where(x[:, :1] > 2, np.nan, values)

    space = Space([Real("a", 0.01, 100, log=True), Integer("b", 0, 5), Categorical("c", "xyz")])
    x = run_method(method, Problem("mixed", space, compute_objectives, objectives=3), 120, population=12, batch=6)
    assert space.contains(x).all()
    assert np.mean(x[-60:, 0] > 2) < np.mean(x[:12, 0] > 2)


@parametrize_methods
def test_method_terminates_when_every_evaluation_fails(method):
    problem = Problem("failing", Space.box([(0, 1)] * 2), lambda x: np.full((len(x), 2), np.nan), objectives=2)
    assert len(run_method(method, problem, 40)) == 40


@pytest.mark.parametrize("budget", [60, 1000])
def test_population_evaluates_final_front_when_predictions_have_zero_width(budget, rng):
    problem = srn()
    population = Population(problem.create_task(budget), rng, size=20, candidates=400, batch=1)

    def generate_steps():
        yield from population.evaluate_initial_members()
        while not population.is_finished:
            yield from population.run_generation(lambda x: (problem(x), 0))
        yield from population.evaluate_final_front()

    x, final_designs = run_generator(generate_steps(), problem), population.x[population.members]
    assert len(x) <= 40
    assert {tuple(design) for design in final_designs[find_pareto_indices(problem(final_designs), 2)]} <= set(
        map(tuple, x)
    )


@pytest.mark.parametrize(
    "options", [{"population": 3}, {"batch": 0}, {"window": 1}, {"refit": 0}, {"surrogate": "krigging"}]
)
def test_gp_demo_rejects_invalid_options_before_evaluating(options, rng):
    with pytest.raises(InputError):
        next(gp_demo(srn().create_task(100), rng, **options))
