import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surrolab import InputError
from surrolab.benchmarking import runner
from surrolab.benchmarking.runs import read_runs, write_runs
from surrolab.benchmarking.specs import parse_optimizer_specs, parse_problem_specs
from surrolab.config.benchmark import ProblemConfig
from surrolab.config.bundle import BUNDLE
from surrolab.problems.single import branin

USER_CODE = """
import os, random, signal, time
from typing import TYPE_CHECKING
import numpy as np

if TYPE_CHECKING:
    from numpy.random import Generator
    from surrolab.problems.problem import Problem, Task

def sample_in_loop(problem: Problem, budget: int, rng: Generator, size: int = 1) -> None:
    problem(problem.space.sample(size, rng))

def yield_samples(task: Task, rng: Generator, size: int = 1):
    yield task.space.sample(size, rng)

def make_problem(template: Problem | None = None, name: str = "") -> Problem:
    import surrolab
    return surrolab.Problem(name, surrolab.Space.box([(0, 1)]), lambda x: 2 * x)

def crash(problem, budget, rng):
    problem(problem.space.sample(3, rng))
    raise RuntimeError("broken")

def exit_abruptly(problem, budget, rng):
    if rng.random() < 0.5:
        os._exit(7)
    problem(problem.space.sample(budget, rng))

def hang(problem, budget, rng):
    problem(problem.space.sample(2, rng))
    time.sleep(60)

def ignore_alarm(problem, budget, rng):
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    time.sleep(60)

def exceed_budget(problem, budget, rng):
    assert problem.optimum is None
    while True:
        try:
            problem(problem.space.sample(7, rng))
        except Exception:
            pass

def violate_bounds(problem, budget, rng):
    problem([[0, 0], [-99, 0]])

def yield_wrong_shape(task, rng):
    yield [np.zeros(2), np.zeros(4)]

class ArrayMutatingOptimizer:
    def __init__(self, task, rng):
        self.x = np.zeros(2)

    def ask(self, n):
        from surrolab import Trial
        self.x[:] = np.random.random(), random.random()
        return [Trial(0, self.x)]

    def tell(self, trial, values):
        values *= -1

def compute_profit(x, data):
    return float(data.read_text()) - (x["size"] - 3) ** 2, x["size"] - 4
"""


@pytest.fixture
def run_benchmark(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(USER_CODE)

    def run_block(optimizer, problem="branin", repetitions=(0,), timeout=60):
        problem = problem if isinstance(problem, str) else ProblemConfig(**problem).model_dump()
        specs = (*parse_optimizer_specs([optimizer], "").values(), *parse_problem_specs([problem], "").values())
        return runner.run_block(*specs, repetitions, budget=20, seed=0, timeout=timeout)

    return run_block


@pytest.mark.parametrize(
    "optimizer",
    [
        "random",
        "mine.py:ArrayMutatingOptimizer",
        f"{BUNDLE}/examples/race/my_optimizers.py:OnePlusOne",
        f"{BUNDLE}/examples/race/my_optimizers.py:nelder_mead",
        f"{BUNDLE}/examples/optuna/samplers.py:sample",
        {"method": "pymoo.algorithms.soo.nonconvex.de:DE", "options": {"pop_size": 6}},
        "mine.py:exceed_budget",
        "cma_es",
        "scipy_de",
        "cobyqa",
        "optuna",
    ],
)
def test_run_block_uses_full_budget_reproducibly(run_benchmark, optimizer, tmp_path):
    first, second = run_benchmark(optimizer, repetitions=[0, 1])
    assert (first.status, first.reason, len(first.x)) == ("finished", "", 20)
    assert_allclose(first.values, branin()(first.x))
    assert not np.array_equal(first.x, second.x)
    write_runs(run_benchmark(optimizer, repetitions=[1, 2]), tmp_path / "runs.parquet")
    (reloaded,) = read_runs([tmp_path / "runs.parquet"], repetitions=2)
    assert_array_equal(reloaded.x, second.x)


@pytest.mark.parametrize(
    ("name", "status", "reason", "valid_count"),
    [
        ("crash", "crashed", "RuntimeError: broken", 3),
        ("hang", "timed out", "stopped after 0.5 s", 2),
        ("ignore_alarm", "timed out", "killed after 0.5 s", 0),
        ("yield_wrong_shape", "crashed", "expected designs of 2 numbers", 1),
        ("violate_bounds", "left the space", "1 designs", 1),
    ],
)
def test_run_block_records_status_of_faulty_optimizer(run_benchmark, monkeypatch, name, status, reason, valid_count):
    monkeypatch.setattr(runner, "_GRACE_PERIOD", 1)
    (run,) = run_benchmark(f"mine.py:{name}", timeout=0.5 if status == "timed out" else 60)
    assert (run.status, np.isfinite(run.values).sum()) == (status, valid_count)
    assert reason in run.reason


def test_run_block_continues_after_process_exit(run_benchmark):
    runs = run_benchmark("mine.py:exit_abruptly", repetitions=range(8))
    assert [run.repetition for run in runs] == list(range(8))
    assert {(run.reason, len(run.x)) for run in runs} == {("", 20), ("its process ended with code 7", 0)}


@pytest.mark.parametrize("name", ["sample_in_loop", "yield_samples"])
def test_run_block_accepts_annotations_imported_under_type_checking(run_benchmark, name):
    optimizer = {"method": f"mine.py:{name}", "options": {"size": 3}}
    (run,) = run_benchmark(optimizer, {"source": "mine.py:make_problem", "options": {"name": "line"}})
    assert (run.status, run.problem, len(run.x)) == ("finished", "line", 3)
    assert_array_equal(run.values, 2 * run.x)


def test_runner_import_starts_no_thread_before_fork():
    code = "import psutil, surrolab.benchmarking.runner; print(psutil.Process().num_threads())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_run_block_records_reason_for_inapplicable_method(run_benchmark):
    (run,) = run_benchmark("hill_climber", "poloni")
    assert run.status == "not applicable"
    assert "objective" in run.reason


def test_run_block_wraps_objective_function(run_benchmark, tmp_path):
    (tmp_path / "top.txt").write_text("5")
    spec = {
        "source": "mine.py:compute_profit",
        "files": {"data": "top.txt"},
        "maximize": True,
        "constraints": 1,
        "optimum": 5,
    }
    (run,) = run_benchmark("random", spec | {"variables": {"size": {"low": 1, "high": 6, "integer": True}}})
    assert_array_equal(run.values, np.hstack([(run.x - 3) ** 2 - 5, run.x - 4]))
    assert (run.problem, run.optimum, run.negated) == ("compute_profit", -5, True)
    with pytest.raises(InputError, match="needs `bounds`"):
        run_benchmark("random", "mine.py:compute_profit")


@pytest.mark.parametrize(
    ("optimizer", "problem"),
    [
        *((name, "branin") for name in ("pymoo_ga", "pymoo_de", "pymoo_pso", "pymoo_es", "pymoo_nelder_mead")),
        *((name, "srn") for name in ("nsga3", "spea2", "sms_emoa", "optuna")),
        ("moead", "poloni"),
    ],
)
def test_run_block_finishes_baseline(run_benchmark, optimizer, problem):
    (run,) = run_benchmark(optimizer, problem)
    assert (run.status, run.reason, len(run.x)) == ("finished", "", 20)


@pytest.mark.parametrize("optimizer", ["scipy_de", "cobyqa", "optuna"])
def test_baseline_stays_in_mixed_constrained_space(run_benchmark, tmp_path, optimizer):
    (tmp_path / "top.txt").write_text("5")
    variables = {"size": {"low": 1, "high": 6, "integer": True}, "rate": {"low": 0.01, "high": 1, "log": True}}
    spec = {"source": "mine.py:compute_profit", "files": {"data": "top.txt"}, "constraints": 1}
    (run,) = run_benchmark(optimizer, spec | {"variables": variables | {"kind": {"choices": ["a", "b"]}}})
    assert (run.status, run.reason, len(run.x)) == ("finished", "", 20)
