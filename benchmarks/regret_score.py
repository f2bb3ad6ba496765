"""One run of an optimizer on a problem of the regret benchmark, and its score.

Regret is the noise-free regret of the best feasible design evaluated, divided by that of the median random design.
It is at most 1, and 1 while no design is feasible. With several objectives it is the missing fraction of the Pareto
front's hypervolume. A run's score is the mean of its regrets after half of the budget and after all of it.
"""

import time
from functools import cache

import moocore
import numpy as np
from regret_problems import FAMILIES, build_problem, get_family_name


@cache
def sample_objectives(problem_name):
    problem = build_problem(problem_name)
    return problem.evaluate(problem.sample_designs(20_000, np.random.default_rng(0)))[:, : problem.objective_count]


class Run:
    """What an optimizer receives. It records the noise-free outputs of every evaluation."""

    def __init__(self, problem_name, seed):
        family = FAMILIES[get_family_name(problem_name)]
        self.problem, self.seed = build_problem(problem_name), seed
        self.budget, self.batch_size = family.budget, family.batch_size
        objectives = sample_objectives(problem_name)
        self.noise_deviations = self.problem.noise_fraction * objectives.std(axis=0)
        self._median_objective = np.median(objectives)
        self._rng = np.random.default_rng([seed, 1])
        self._outputs = []
        self.evaluation_seconds = 0.0

    @property
    def remaining_count(self):
        return self.budget - len(self._outputs)

    def measure(self, design):
        """The objectives of `design` with noise, and then its constraints."""
        start = time.process_time()
        outputs = self.problem.evaluate(np.array([design], dtype=float))[0]
        self._outputs.append(outputs.copy())
        outputs[: self.problem.objective_count] += self._rng.normal(0, self.noise_deviations)
        self.evaluation_seconds += time.process_time() - start
        return outputs

    def compute_regret(self, evaluation_count):
        problem = self.problem
        objectives, constraints = np.hsplit(np.array(self._outputs[:evaluation_count]), [problem.objective_count])
        # SQP methods converge to active constraints from either side, so a violation of 1e-6 counts as feasible.
        objectives = objectives[(constraints <= 1e-6).all(axis=1)]
        if problem.objective_count > 1:
            return 1 - moocore.hypervolume(objectives, ref=problem.reference_point) / problem.optimum
        best = objectives.min(initial=self._median_objective)
        return max(best - problem.optimum, 0) / (self._median_objective - problem.optimum)


def warm_up_optimizer(optimize, problem_name):
    """Make a short run, so that imports and compilation are not timed."""
    run = Run(problem_name, 0)
    run.budget //= 3
    optimize(run)


def score_run(optimize, problem_name, seed):
    """Call `optimize(run)`, and return a row with its regrets and its CPU time without the evaluations."""
    run = Run(problem_name, seed)
    start = time.process_time()
    optimize(run)
    cpu_seconds = time.process_time() - start - run.evaluation_seconds
    return {
        "problem": problem_name,
        "seed": seed,
        "half_regret": float(f"{run.compute_regret(run.budget // 2):.4g}"),
        "final_regret": float(f"{run.compute_regret(run.budget):.4g}"),
        "cpu_seconds": round(cpu_seconds, 3),
    }
