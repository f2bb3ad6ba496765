"""The overhead of a benchmark's evaluations against ioh's logger, and a BBOB study from `init` to the paper."""

import harness  # isort: split

import argparse
import json
import os
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ioh
import numpy as np

from surrolab.benchmarking.runner import run_block
from surrolab.benchmarking.runs import write_runs
from surrolab.benchmarking.specs import parse_optimizer_specs, parse_problem_specs
from surrolab.config.bundle import BUNDLE
from surrolab.pipeline.scaffold import write_study
from workflow import measure_command, sum_cpu_seconds_by_rule

DIMENSION, BUDGET, REPETITION_COUNT = 5, 20_000, 5
OPTIMIZERS = """
def sample_singly(problem, budget, rng):
    for x in rng.uniform(-5, 5, (budget, len(problem.space))):
        problem(x)

def sample_batches(task, rng):
    while True:
        yield rng.uniform(-5, 5, (100, len(task.space)))
"""
# Vectorized optimizers, so that the study measures the workflow. They sample around their best point.
STUDY_OPTIMIZERS = """
import numpy as np

def sample_around_best(task, rng, decay):
    center, best, step = task.space.sample(1, rng)[0], np.inf, 2.0
    while True:
        designs = np.clip(center + step * rng.standard_normal((10, len(center))), -5, 5)
        values = (yield designs)[:, 0]
        if values.min() < best:
            center, best = designs[values.argmin()], values.min()
        else:
            step *= decay
"""


def measure_total_cpu_seconds(function):
    """Return the CPU time of one call of `function`, including its child processes."""

    def get_cpu_seconds():
        return sum(sum(resource.getrusage(scope)[:2]) for scope in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    start = get_cpu_seconds()
    function()
    return get_cpu_seconds() - start


def run_bare_loop(directory, **logger_options):
    """Evaluate random points with ioh's logger, which by default writes only the improvements, without designs."""
    problem, logger = ioh.get_problem(1, 1, DIMENSION), ioh.logger.Analyzer(root=str(directory), **logger_options)
    problem.attach_logger(logger)
    for repetition in range(REPETITION_COUNT):
        for x in np.random.default_rng(repetition).uniform(-5, 5, (BUDGET, DIMENSION)):
            problem(x)
        problem.reset()
    logger.close()


def measure_overhead(directory) -> Iterator[harness.Row]:
    (directory / "loops.py").write_text(OPTIMIZERS)
    problem_entry = {"source": "bbob", "options": {"functions": 1, "dimension": DIMENSION}}
    (problem,) = parse_problem_specs([problem_entry], "").values()
    for name, description in [("sample_singly", "one at a time"), ("sample_batches", "in batches of 100")]:
        (optimizer,) = parse_optimizer_specs([f"{directory}/loops.py:{name}"], "").values()

        def run_and_store(optimizer=optimizer):
            runs = run_block(optimizer, problem, range(REPETITION_COUNT), budget=BUDGET, seed=0, timeout=600)
            assert [len(run.x) for run in runs] == [BUDGET] * REPETITION_COUNT
            write_runs(runs, directory / "runs.parquet")

        functions = [run_and_store, lambda: run_bare_loop(directory)]
        functions += [lambda: run_bare_loop(directory, triggers=[ioh.logger.trigger.ALWAYS], store_positions=True)]
        seconds = [[measure_total_cpu_seconds(function) for function in functions] for _ in range(3)]
        ours, peer, complete_peer = 1e6 * np.min(seconds, axis=0) / (BUDGET * REPETITION_COUNT)
        yield harness.Row(
            what=f"an evaluation of the sphere in {DIMENSION}-D, {description}, recorded and stored",
            ours=f"{ours:.2f} µs",
            peer=f"bare loop with ioh's logger: {peer:.2f} µs; logging every design: {complete_peer:.2f} µs",
            result=f"{ours / peer:.2f}x",
            must="2x",
            aim="1x",
            met=bool(ours <= 2 * peer),
        )


def measure_study(directory, functions) -> Iterator[harness.Row]:
    write_study(directory, None)
    (directory / "cheap.py").write_text(STUDY_OPTIMIZERS)
    (directory / "src").symlink_to(BUNDLE / "src")
    variants = {"name": "local", "method": "cheap.py:sample_around_best", "grid": {"decay": [0.3, 0.5, 0.7, 0.9]}}
    race = {
        "optimizers": [variants, "random"],
        "problems": [
            {"source": "bbob", "options": {"functions": functions, "dimension": [2, 5, 10], "instance": "1-15"}}
        ],
        "budget": "100 * dimension",
        "repetitions": 1,
    }
    study = {"study": "bbob", "sections": ["race"], "manuscript": "paper.typ", "race": race}
    (directory / "study.yaml").write_text(json.dumps(study))
    start = os.times()
    seconds, megabytes = measure_command(["run", "--cores", "2"], directory)
    cpu_seconds = sum(os.times()[2:4]) - sum(start[2:4])
    rule_seconds = sum_cpu_seconds_by_rule(directory / "results/bbob/logs")
    yield harness.Row(
        what=f"5 optimizers on BBOB functions {functions}, 15 instances, 3 dimensions, to the paper",
        ours=f"{seconds:.0f} s, {megabytes:.0f} MB; {cpu_seconds:.0f} s of CPU",
        result=", ".join(f"{rule} {value:.0f}" for rule, value in rule_seconds.most_common()),
        must="600 s, 2 GB",
        aim="180 s",
        met=seconds < 600 and megabytes < 2048,
    )


def measure_parts(parts, functions, root) -> Iterator[harness.Row]:
    root.mkdir(parents=True, exist_ok=True)
    if "overhead" in parts:
        yield from measure_overhead(root)
    if "study" in parts:
        yield from measure_study(root / "study", functions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=["overhead", "study"], default=["overhead", "study"])
    parser.add_argument("--functions", default="1-24", help="the study's BBOB functions")
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep the study")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = options.keep or Path(temporary_directory)
        harness.write_results("bbob_study", measure_parts(options.parts, options.functions, output_directory))
