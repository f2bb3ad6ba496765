import itertools
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from threading import Barrier, Event

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from surrolab import Categorical, InputError, Integer, Real, Space, Trial, minimize, minimize_pareto
from surrolab.optimizers import read_journal

BOX = [(-1, 1), (-1, 1)]


def sphere(x):
    return ((x - 0.25) ** 2).sum()


def record_calls(fun):
    def wrapper(x):
        wrapper.calls.append(x)
        return fun(x)

    wrapper.calls = []
    return wrapper


def test_minimize_returns_best_feasible_evaluation():
    fun = record_calls(lambda x: (sphere(x), [0.5 - x[0]]))
    result = minimize(fun, BOX, constraints=1, budget=30, method="random", batch=7)
    best = min((x for x in fun.calls if x[0] >= 0.5), key=sphere)
    assert (result.success, result.fun, len(fun.calls)) == (True, sphere(best), 30)
    assert_array_equal(result.x, best)
    assert_array_equal(result.history[["x1", "x2"]], fun.calls)
    assert list(result.history) == ["x1", "x2", "f", "g1", "error"]


def test_minimize_pareto_returns_nondominated_feasible_evaluations():
    fun = record_calls(lambda x: (x[0], x[1], -x.sum()))
    result = minimize_pareto(fun, BOX, constraints=1, budget=60, method="random")
    feasible = [x for x in fun.calls if x.sum() >= 0]
    front = sorted((x for x in feasible if not any((other < x).all() for other in feasible)), key=tuple)
    assert_array_equal(result.x, front)
    assert_array_equal(result.fun, front)


def test_minimize_stops_when_named_space_is_exhausted():
    space = Space([Integer("n", 1, 3), Categorical("kind", ["a", "b"]), Real("fixed", 2, 2)])
    result = minimize(lambda x: x["n"] + (x["kind"] == "a"), space, budget=20)
    assert result.x == {"n": 1, "kind": "b", "fixed": 2.0}
    assert len(result.history) == 6
    assert "no design left" in result.message


def test_minimize_returns_smallest_violation_when_infeasible():
    result = minimize(lambda x: (x[1], 2 + x[0]), BOX, constraints=1, budget=10, method="random")
    assert not result.success
    assert result.x[0] == result.history.x1.min()


@pytest.mark.parametrize("failure", [None, np.nan, np.inf, 1e300, (1.0, np.nan), (1j, 0), "crash"])
def test_minimize_pareto_records_failures_outside_front(failure):
    def fun(x):
        if x[0] < 0 and failure == "crash":
            raise RuntimeError("mesh")
        return failure if x[0] < 0 else x

    result = minimize_pareto(fun, BOX, budget=20, method="random")
    assert_array_equal(result.history.error.notna(), result.history.x1 < 0)
    assert_array_equal(result.history.f1.isna(), result.history.x1 < 0)
    assert (result.x[:, 0] >= 0).all()


def test_minimize_stops_with_first_error_when_all_evaluations_fail():
    fun = record_calls(lambda x: {}[f"call {len(fun.calls)}"])
    with pytest.warns(RuntimeWarning, match="KeyError: 'call 1'"):
        result = minimize(fun, BOX, budget=100)
    assert (result.success, result.x, len(fun.calls), len(result.history)) == (False, None, 20, 20)
    assert "'call 1'" in result.message


def test_minimize_rejects_wrong_output_count_only_before_first_success():
    fun = record_calls(lambda x: (1, 2))
    with pytest.raises(InputError, match=r"1 number\(s\), f, got \(1, 2\)"):
        minimize(fun, BOX)
    assert len(fun.calls) == 1
    fun = record_calls(lambda x: x if len(fun.calls) != 3 else 999)
    assert minimize_pareto(fun, BOX, budget=5, method="random").history.error.notna().sum() == 1


def test_minimize_stops_at_first_feasible_design_meeting_target():
    history = minimize(lambda x: (x[0], x[1]), BOX, constraints=1, target=-0.9, method="random", batch=8).history
    assert np.flatnonzero((history.f <= -0.9) & (history.g1 <= 0)).tolist() == [len(history) - 1]


def test_minimize_starts_no_evaluation_after_time_limit(monkeypatch):
    fun = record_calls(sphere)
    monkeypatch.setattr(time, "monotonic", lambda: 10.0 * len(fun.calls))
    assert "time" in minimize(fun, BOX, time_limit=35, method="random").message
    assert len(fun.calls) == 4


def test_minimize_evaluates_x0_first():
    history = minimize(sphere, BOX, budget=4, x0=[[0.25, 0.25], [1, 0]], method="nsga2").history
    assert history[["x1", "x2"]][:2].to_numpy().tolist() == [[0.25, 0.25], [1, 0]]


def test_minimize_uses_warm_start_without_budget():
    warm_start = minimize(sphere, BOX, budget=20, method="random").history
    fun = record_calls(sphere)
    result = minimize(fun, BOX, budget=3, warm_start=warm_start)
    assert (len(fun.calls), len(result.history)) == (3, 23)
    assert result.fun < warm_start.f.min() / 10
    pair = minimize(sphere, BOX, budget=3, warm_start=(warm_start[["x1", "x2"]].to_numpy(), list(warm_start.f)))
    assert pair.history.equals(result.history)


def test_minimize_does_not_return_warm_start_outside_bounds():
    assert minimize(sphere, [(0.5, 1)], budget=2, warm_start=([0.25], [0.0])).x[0] >= 0.5


def test_minimize_returns_model_estimate_when_noisy(rng):
    result = minimize(lambda x: sphere(x) + 0.3 * rng.normal(), BOX, budget=40, noisy=True)
    assert abs(result.fun - sphere(result.x)) < abs(result.history.f.min() - sphere(result.x)) / 2


def test_minimize_evaluates_batch_concurrently_on_executor():
    barrier = Barrier(4, timeout=20)
    with ThreadPoolExecutor(4) as executor:
        result = minimize(lambda x: barrier.wait() + x[0], BOX, budget=8, batch=4, executor=executor, method="random")
    assert result.history.error.isna().sum() == 8


@pytest.mark.filterwarnings("ignore:.*fork")
def test_minimize_supports_process_pool(tmp_path):
    with ProcessPoolExecutor(2) as pool:
        for _ in range(2):  # the pool's processes must not keep the journal's lock
            result = minimize(sum, BOX, budget=4, batch=2, executor=pool, method="random", journal=tmp_path / "j")
    assert_array_equal(result.history.f, result.history.x1 + result.history.x2)


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_minimize_limits_threads_only_in_optimizer():
    def count_threads():
        return max(pool["num_threads"] for pool in threadpool_info())

    def method(task, rng):
        while True:
            yield np.array([[float(count_threads())]])

    with threadpool_limits(2):
        history = minimize(lambda x: count_threads(), [(0, 9)], budget=3, method=method).history
    assert (set(history.x1), set(history.f)) == ({1}, {2})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 0}, "budget: expected an integer of at least 1"),
        ({"batch": 1.5}, "batch: expected"),
        ({"method": "krigging"}, "Did you mean 'kriging'"),
        ({"method": "nsga2", "options": {"populaton": 4}}, "Did you mean 'population'"),
        ({"method": "random", "noisy": True}, "noisy"),
        ({"method": "random", "warm_start": ([[0, 0]], [1])}, "does not accept a warm start"),
        ({"warm_start": ([[0, 0]], [1, 2])}, "1 designs, and outputs of shape"),
        ({"x0": [0, 0, 0]}, "x0: expected designs with values for x1, x2"),
        ({"x0": [0, 2]}, "x2=2.0 violates the bounds"),
        ({"x0": [0, 0], "method": "demo", "options": {"population": 1}}, "population"),
        ({"method": 3}, "method: expected"),
        ({"target": "0.1"}, "target: expected"),
        ({"executor": 4}, "executor: expected"),
    ],
)
def test_minimize_rejects_invalid_argument_before_evaluating(arguments, message):
    with pytest.raises(InputError, match=message):
        minimize(lambda x: pytest.fail("evaluated"), BOX, **arguments)


def test_minimize_pareto_rejects_single_objective_method_before_evaluating():
    with pytest.raises(InputError, match="kriging_pareto"):
        minimize_pareto(lambda x: pytest.fail("evaluated"), BOX, method="kriging", x0=[0, 0])


def test_minimize_refills_free_worker_during_slow_evaluation():
    last_has_started = Event()

    def fun(x):
        if (call_index := next(call_indices)) == 5:
            last_has_started.set()
        return x[0] if call_index or last_has_started.wait(20) else None

    call_indices = itertools.count()
    with ThreadPoolExecutor(2) as executor:
        history = minimize(fun, BOX, budget=6, batch=2, executor=executor, method="random").history
    assert history.error.isna().sum() == 6


def test_minimize_records_running_evaluations_when_optimizer_raises(tmp_path):
    class FailingOptimizer:
        def __init__(self, task, rng):
            self.trials = [Trial(0, np.array([0.0])), Trial(1, np.array([1.0]))]

        def ask(self, n):
            if trials := self.trials:
                self.trials = []
                return trials
            has_raised.set()
            raise KeyboardInterrupt

        def tell(self, trial, values):
            pass

    def fun(x):
        both_running.wait()
        return x[0] and float(has_raised.wait(20))

    has_raised, both_running, path = Event(), Barrier(2, timeout=20), tmp_path / "run.jsonl"
    with ThreadPoolExecutor(2) as executor, pytest.raises(KeyboardInterrupt):
        minimize(fun, [(0, 1)], batch=2, executor=executor, method=FailingOptimizer, journal=path)
    assert list(read_journal(path).table().f) == [0, 1]


@pytest.mark.parametrize("wrap", [lambda series: series, lambda series: [series], lambda series: series.to_frame().T])
def test_minimize_reads_named_x0_by_name(wrap):
    history = minimize(sphere, BOX, budget=1, x0=wrap(pd.Series({"x2": 0.9, "x1": 0.1}))).history
    assert (history.x1[0], history.x2[0]) == (0.1, 0.9)


def test_minimize_reads_warm_start_outputs_by_name():
    warm_start = pd.DataFrame({"x1": [0.5], "x2": [0.0]}), pd.DataFrame({"g1": [-1.0], "f": [-9.0]})
    assert minimize(lambda x: (1, 0), BOX, constraints=1, budget=1, warm_start=warm_start).fun == -9


def test_minimize_accepts_history_with_none_and_removed_choices():
    def fun(x):
        return x["rate"] + (x["depth"] or 5)

    history = minimize(fun, Space([Categorical("depth", [None, 1, 8]), Real("rate", 0, 1)]), budget=9).history
    result = minimize(fun, Space([Categorical("depth", [None, 8]), Real("rate", 0, 1)]), budget=2, warm_start=history)
    assert result.x["depth"] is None
    assert result.history.depth[:9].equals(history.depth)


@pytest.mark.parametrize("factor", [1e-6, 1, 1e6])
def test_minimize_smallest_violation_is_independent_of_units(factor):
    excesses = [(-1.0, 19.0), (0.2, 0.01), (200.0, 9.0)]
    result = minimize(
        lambda x: (0, factor * excesses[x["i"]][0], excesses[x["i"]][1]), Space([Integer("i", 0, 2)]), constraints=2
    )
    assert result.x == {"i": 1}
