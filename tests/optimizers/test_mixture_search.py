import itertools

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import surrolab
from surrolab.core import InputError
from surrolab.evidence import RULES
from surrolab.optimizers.mixture_search import MAX_STALLED_STEPS
from surrolab.problems.single import branin

UNIT_SQUARE = [(0, 1)] * 2


def run_search(function, bounds=UNIT_SQUARE, *, budget=25, batch=1, **options):
    """Return the result and the `Blend` of each step."""
    steps = []
    options |= {"watch": steps.append}
    return surrolab.minimize(function, bounds, budget=budget, batch=batch, method="mixture", options=options), steps


def compute_objective(x):
    return 1 + (x[0] - 0.3) ** 2 + abs(x[1] - 0.6) ** 3


@pytest.mark.parametrize("rule", RULES)
def test_search_solves_branin_with_each_rule(rule):
    problem = branin()
    result, _ = run_search(lambda x: problem(x)[0], [(-5, 10), (0, 15)], budget=45, rule=rule)
    assert result.fun < 1.01 * problem.optimum


def test_search_reports_weights_and_evaluates_surrogate_minimizer():
    result, steps = run_search(compute_objective, budget=9, rule="yager")
    rows, x = [step.summary() for step in steps], result.history[["x1", "x2"]].to_numpy()
    assert [row["evaluations"] for row in rows] == [4, 5, 6, 7, 8]
    for row in rows:
        assert sum(row[f"weight_{name}"] for name in row["choice"].split("+")) == pytest.approx(1)
    grid = np.array(list(itertools.product(np.linspace(0, 1, 101), repeat=2)))
    assert steps[-1].predict(x[-1:])[0] <= steps[-1].predict(grid).min() + 1e-6


def test_hybrid_form_switches_from_mixtures_to_single_models_after_stalling():
    (mixed, _), (hybrid, steps) = (
        run_search(compute_objective, budget=60, form=form) for form in ("mixture", "hybrid")
    )
    is_single = [len(step.candidates) == 4 for step in steps]
    switch_index = len(steps[is_single.index(True)].cv_predictions)
    assert is_single == sorted(is_single)
    assert hybrid.history[:switch_index].equals(mixed.history[:switch_index])
    best = hybrid.history["f"].cummin()
    assert best[switch_index - MAX_STALLED_STEPS - 1] < best[switch_index - MAX_STALLED_STEPS - 2]
    assert best[switch_index - 1] == pytest.approx(best[switch_index - MAX_STALLED_STEPS - 1], rel=3e-3)


def test_single_form_selects_only_listed_models():
    assert {step.choice for step in run_search(compute_objective, form="single", models=["rbf", "mars"])[1]} <= {
        "rbf",
        "mars",
    }


def test_cap_clips_training_values_at_median():
    result, steps = run_search(compute_objective, budget=12, cap=True, models=["rbf"])
    training_data = result.history[:-1]
    fitted = steps[-1].predict(training_data[["x1", "x2"]].to_numpy())
    assert fitted == pytest.approx(training_data["f"].clip(upper=training_data["f"].median()).to_numpy())


@pytest.mark.parametrize("failure_value", [np.nan, np.inf, 1e300])
@pytest.mark.parametrize("batch", [1, 4])
def test_search_converges_without_duplicates_despite_failures(failure_value, batch):
    result, _ = run_search(lambda x: failure_value if x[0] > 0.7 else compute_objective(x), budget=32, batch=batch)
    assert result.fun < 1.02
    assert pdist(result.history[["x1", "x2"]]).min() > 1e-3


@pytest.mark.parametrize(("function", "minimum"), [(lambda x: 5.0, 5), (sum, 0)])
def test_search_avoids_duplicates_for_constant_function_or_corner_minimum(function, minimum):
    result, _ = run_search(function)
    assert result.fun == minimum
    assert len(result.history.drop_duplicates(["x1", "x2"])) == 25


def test_search_finds_minimum_on_active_linear_constraint():
    limit = surrolab.Limit({"a": 1, "b": 1}, high=1)
    space = surrolab.Space([surrolab.Real("a", 0, 1), surrolab.Real("b", 0, 1)], [limit])
    result, _ = run_search(lambda x: (x["a"] - 0.8) ** 2 + 3 * (x["b"] - 0.8) ** 2, space, budget=15)
    assert result.x == pytest.approx({"a": 0.35, "b": 0.65}, abs=0.01)


def test_search_enumerates_finite_space():
    space = surrolab.Space([surrolab.Integer("n", 1, 4), surrolab.Categorical("kind", ["a", "b", "c"])])
    result, _ = run_search(lambda x: x["n"] + (x["kind"] == "a"), space)
    assert len(result.history) == len(result.history.drop_duplicates(["n", "kind"])) == 12


def test_search_rejects_invalid_options_before_evaluating():
    for options, message in [({"rule": "pcr"}, "Unknown rule"), ({"form": "hybird"}, "Did you mean 'hybrid'")]:
        with pytest.raises(InputError, match=message):
            run_search(pytest.fail, **options)
    with pytest.raises(InputError, match="no constraints"):
        surrolab.minimize(pytest.fail, UNIT_SQUARE, constraints=1, method="mixture")
