"""The problems and the peers of benchmarks/pareto.py. As a script, it records one peer's runs."""

import harness  # isort: split

import json
import sys
import time
import warnings
from dataclasses import replace

import numpy as np

from surrolab.problems.external import load_pymoo_suite
from surrolab.problems.multi import mlakar

BUDGET = 100
TRAINING_PROBLEMS = ["poloni", "srn", "osy", "zdt1", "dtlz2"]
HELD_OUT_PROBLEMS = ["zdt3", "tnk", "kursawe", "welded_beam", "dtlz7", "carside"]
PROBLEMS = {
    problem.name: problem
    for problem in [
        *mlakar(),
        *load_pymoo_suite(names=["zdt1", "zdt3"], n_var=5),
        *load_pymoo_suite(names=["dtlz2", "dtlz7"], n_var=5, n_obj=3),
        *load_pymoo_suite(names=["tnk", "kursawe", "welded_beam", "carside"]),
    ]
}


def run_optuna_gp(problem, seed):
    import optuna

    def evaluate_trial(trial):
        values = problem([trial.suggest_float(real.name, real.low, real.high) for real in problem.space.variables])
        for i, value in enumerate(values[problem.objectives :]):
            trial.set_constraint(f"g{i}", value)
        return values[: problem.objectives].tolist()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.GPSampler(seed=seed, deterministic_objective=True)
    optuna.create_study(directions=["minimize"] * problem.objectives, sampler=sampler).optimize(evaluate_trial, BUDGET)


def run_pysamoo(problem, seed):
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize
    from pysamoo.algorithms.ssansga2 import SSANSGA2

    class PymooAdapter(Problem):
        def _evaluate(self, x, out, *args, **kwargs):
            out["F"], constraints = np.hsplit(problem(x), [problem.objectives])
            if problem.constraints:
                out["G"] = constraints

    space = problem.space
    sizes = {"n_var": len(space), "n_obj": problem.objectives, "n_ieq_constr": problem.constraints}
    minimize(
        PymooAdapter(xl=space.lower, xu=space.upper, **sizes), SSANSGA2(n_initial_doe=20), ("n_eval", BUDGET), seed=seed
    )


def run_surrolab(problem, seed):
    import surrolab

    bounds = list(zip(problem.space.lower, problem.space.upper, strict=True))
    sizes = {"objectives": problem.objectives, "constraints": problem.constraints}
    surrolab.minimize_pareto(problem, bounds, budget=BUDGET, seed=seed, **sizes)


OPTIMIZERS = {"optuna_gp": run_optuna_gp, "pysamoo": run_pysamoo, "surrolab": run_surrolab}


def get_trace_path(optimizer, name, seed):
    return harness.RESULTS / "pareto" / f"{optimizer}-{name}-{seed}.json"


def record_trace(optimizer, name, seed):
    """Run `optimizer`, and return the evaluated outputs and the CPU seconds spent outside evaluations."""
    problem, values, evaluation_seconds = PROBLEMS[name], [], []

    def evaluate_and_record(x):
        start = time.process_time()
        values.extend(problem(x).tolist())
        evaluation_seconds.append(time.process_time() - start)
        return values[-len(x) :]

    start = time.process_time()
    OPTIMIZERS[optimizer](replace(problem, function=evaluate_and_record), seed)
    return {"values": values[:BUDGET], "seconds": time.process_time() - start - sum(evaluation_seconds)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    optimizer, seed_count = sys.argv[1], int(sys.argv[2])
    __import__({"optuna_gp": "torch", "pysamoo": "pysamoo.algorithms.ssansga2"}[optimizer])  # not timed
    for seed in range(seed_count):
        for name in PROBLEMS:
            if not (path := get_trace_path(optimizer, name, seed)).exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(record_trace(optimizer, name, seed)))
