"""The problems of the single-objective benchmark, and its peers: pySOT's DYCORS and Optuna's GP sampler.

Peer runs are cached under results/benchmarks/, because Optuna needs several seconds for each.
"""

from harness import RESULTS  # isort: skip

import json
import time
import warnings

import ioh
import numpy as np

from surrolab.problems.problem import Problem
from surrolab.problems.space import Space

BUDGET = 100
DIMENSIONS = (2, 3, 5, 7, 10)
TRAINING_FUNCTIONS = tuple(range(1, 25, 2))  # the only BBOB functions that the default optimizer was developed on
HELD_OUT_FUNCTIONS = tuple(range(2, 25, 2))


def make_bbob_problem(function, seed):
    """Return BBOB `function`. Seeds cycle through ten instances, two in each dimension."""
    dimension = DIMENSIONS[seed % len(DIMENSIONS)]
    instance = ioh.get_problem(function, instance=1 + seed % 10, dimension=dimension)
    return Problem(
        f"f{function}",
        Space.box([(-5, 5)] * dimension),
        lambda x: instance(x.tolist()),
        optimum=instance.optimum.y,
    )


def run_dycors(function, lower, upper, seed):
    """Run DYCORS: a cubic RBF with a linear tail on values capped at their median, from 2(d + 1) initial points."""
    from poap.controller import SerialController
    from pySOT.experimental_design import SymmetricLatinHypercube
    from pySOT.optimization_problems import OptimizationProblem
    from pySOT.strategy import DYCORSStrategy
    from pySOT.surrogate import RBFInterpolant, median_capping

    np.random.seed(seed)  # noqa: NPY002 (pySOT draws from the global state)
    d, pysot_problem = len(lower), OptimizationProblem()
    pysot_problem.dim, pysot_problem.lb, pysot_problem.ub = d, lower, upper
    pysot_problem.int_var, pysot_problem.cont_var = np.array([]), np.arange(d)
    controller = SerialController(function)
    controller.strategy = DYCORSStrategy(
        max_evals=BUDGET,
        opt_prob=pysot_problem,
        exp_design=SymmetricLatinHypercube(dim=d, num_pts=2 * (d + 1)),
        surrogate=RBFInterpolant(dim=d, lb=lower, ub=upper, output_transformation=median_capping),
        asynchronous=False,
        batch_size=1,
    )
    controller.run()


def run_optuna_gp(function, lower, upper, seed):
    import optuna

    def evaluate_trial(trial):
        return function(np.array([trial.suggest_float(f"x{i}", lower[i], upper[i]) for i in range(len(lower))]))

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    sampler = optuna.samplers.GPSampler(seed=seed, deterministic_objective=True)
    optuna.create_study(sampler=sampler).optimize(evaluate_trial, n_trials=BUDGET)


def record_trace(optimizer, problem, seed):
    """Run `optimizer`, and return each evaluation's error and the CPU seconds spent outside evaluations."""
    errors, evaluation_seconds = [], []

    def evaluate_design(x):
        start = time.process_time()
        value = float(problem(x)[0])
        errors.append(value - problem.optimum)
        evaluation_seconds.append(time.process_time() - start)
        return value

    start = time.process_time()
    optimizer(evaluate_design, problem.space.lower, problem.space.upper, seed)
    return {"errors": errors[:BUDGET], "seconds": time.process_time() - start - sum(evaluation_seconds)}


def load_or_record_trace(peer, problem, seed):
    """Return the result of `record_trace`, from the disk cache if the run exists."""
    path = RESULTS / "minimize_peers" / f"{peer.__name__.removeprefix('run_')}-{problem.name}-{seed}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record_trace(peer, problem, seed)))
    return json.loads(path.read_text())
