"""Benchmark the comparison counts behind Tables 1-6, and GP-DEMO's evaluation count at its published settings."""

import harness  # isort: split

import argparse
import itertools
from collections.abc import Iterator

import moocore
import numpy as np

from surrolab.campaign.loop import run_serially
from surrolab.core import create_rng
from surrolab.optimizers.history import History
from surrolab.optimizers.protocol import as_optimizer
from surrolab.optimizers.registry import find_method
from surrolab.problems.dominance import find_pareto_indices
from surrolab.problems.multi import mlakar, osy
from surrolab.problems.problem import Problem
from surrolab.study.uncertainty.comparisons import count_comparisons, trace_nsga2

REFERENCE_POINTS = {"poloni": (18, 30), "srn": (250, 50), "osy": (0, 80)}  # as used by GP-DEMO's authors


def measure_comparisons() -> harness.Row:
    trajectory = trace_nsga2(osy(), 100, create_rng(0))
    half_widths = np.zeros_like(trajectory.values)
    half_widths[:, :2] = 5
    centers = trajectory.values + half_widths * create_rng(1).standard_normal(half_widths.shape)
    seconds = harness.measure_cpu_seconds(lambda: count_comparisons(trajectory, centers, half_widths))
    return harness.Row(what="3,940,200 comparisons", ours=f"{seconds:.3f} s", must="0.2 s", met=seconds < 0.2)


def run_method(method: str, problem: Problem, repetition: int) -> tuple[int, float]:
    history = History(problem.create_task(10_000))
    run_serially(
        as_optimizer(find_method(method)(history.task, create_rng(0, problem.name, repetition))), problem, history
    )
    values = history.values
    return len(history), moocore.hypervolume(
        values[find_pareto_indices(values, 2), :2], ref=REFERENCE_POINTS[problem.name]
    )


def measure_savings(repetitions: int) -> Iterator[harness.Row]:
    for problem in mlakar(free_constraints=True):
        (evaluation_count, hypervolume), (demo_evaluation_count, demo_hypervolume) = (
            np.median([run_method(method, problem, repetition) for repetition in range(repetitions)], axis=0)
            for method in ("gp_demo", "demo")
        )
        yield harness.Row(
            what=f"GP-DEMO on {problem.name}, median of {repetitions}",
            ours=f"{evaluation_count:,.0f} evaluations",
            peer=f"{demo_evaluation_count:,.0f} (DEMO)",
            result=f"{hypervolume / demo_hypervolume:.1%} of its hypervolume",
            must="97% in 3,000",
            met=bool(hypervolume >= 0.97 * demo_hypervolume and evaluation_count <= 3000),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=10)
    harness.write_results(
        "uncertainty", itertools.chain([measure_comparisons()], measure_savings(parser.parse_args().repetitions))
    )
