"""Speed and fidelity of simulated landscapes, against GPy's dense sampling and the published m-point simulation."""

from harness import Row, measure_cpu_seconds, write_results  # isort: skip

import argparse
import functools
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import GPy
import numpy as np
import pandas as pd

from surrolab.core import create_rng
from surrolab.data.locate import data_path
from surrolab.landscapes import Landscape, SequenceModel
from surrolab.landscapes.alphabets import Alphabets
from surrolab.landscapes.analysis import read_landscape
from surrolab.optimizers.evolutionary.discrete import evolution, hill_climber
from surrolab.optimizers.random_search import random_search
from surrolab.study.simulation.case_study import ESTIMATION, FULL_SPACE, INTERPOLATION, InstanceGenerator

OPTIMIZERS = [
    random_search,
    hill_climber,
    evolution,
    functools.partial(evolution, population=1, offspring=5),
    functools.partial(evolution, population=5, offspring=10, mutations=2),
    functools.partial(evolution, population=5, offspring=10, mutations=4),
]
LARGE_SPACE_SCRIPT = """
import numpy as np
from surrolab.landscapes import SequenceModel
letters = np.random.default_rng(0).choice(list("ACGT"), (1000, 12))
fitness = (letters == "G").sum(axis=1) + np.random.default_rng(1).normal(size=1000)
SequenceModel("ACGT").fit(map("".join, letters), fitness).simulate().measures()
"""


def sample_nk(letter_count, site_count, k, rng):
    """Return a standardized NK landscape (Kauffman) with random neighborhoods. With k = 0 it is additive."""
    table = np.zeros((letter_count,) * site_count)
    for site in range(site_count):
        neighborhood = [site, *rng.choice(np.delete(np.arange(site_count), site), k, replace=False)]
        table += rng.random([letter_count if axis in neighborhood else 1 for axis in range(site_count)])
    return (table - table.mean()) / table.std()


def build_landscape(table):
    return Landscape(Alphabets(tuple("ACGTDEFHIKLMNPQRSVWY"[:q] for q in table.shape)), table.ravel())


def build_synthetic_landscapes():
    rng = create_rng(0, "families")

    def add_noise(table, std):
        return table + std * rng.normal(size=table.shape)

    tables = {
        "NK, 4^8, K = 2": sample_nk(4, 8, 2, rng),
        "NK, 2^15, K = 4": sample_nk(2, 15, 4, rng),
        "Mount Fuji, 4^8": add_noise(sample_nk(4, 8, 0, rng), 0.5),
        "sigmoid, 4^8": add_noise(np.tanh(sample_nk(4, 8, 0, rng) + sample_nk(4, 8, 1, rng) / 2 - 1), 0.1),
        "noisy floor, 20^4": add_noise(
            np.logaddexp(0, 3 * sample_nk(20, 4, 0, rng) + sample_nk(20, 4, 1, rng) - 4), 0.1
        ),
    }
    return {name: build_landscape(table) for name, table in tables.items()}


def measure_subprocess(*arguments):
    """Return the CPU seconds and peak memory in GB of a new Python process with `arguments`."""
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def benchmark_speed() -> Iterator[Row]:
    rng = create_rng(0, "speed")
    truth = build_landscape(sample_nk(4, 10, 2, rng) + rng.normal(0, 0.3, (4,) * 10))
    seconds = measure_cpu_seconds(truth.measures)
    yield Row(what="three measures on 4^10", ours=f"{seconds:.2f} s", must="1 s", met=seconds <= 1)
    seconds, peak_gb = measure_subprocess("-c", LARGE_SPACE_SCRIPT)
    yield Row(
        what="fit, simulate and measure 4^12", ours=f"{peak_gb:.2f} GB, {seconds:.1f} s", must="2 GB", met=peak_gb <= 2
    )
    with tempfile.TemporaryDirectory() as directory:
        truth.to_table().to_csv(Path(directory, "large.csv"), index=False)
        for name, file in {"4^8": "six6_tf8", "4^10": f"{directory}/large.csv"}.items():
            command = "from surrolab.cli.main import main; main()"
            seconds, _ = measure_subprocess("-c", command, "landscape", file, "--out", directory)
            yield Row(what=f"`surrolab landscape` on a table of {name}", ours=f"{seconds:.1f} s")
    for size in (1000, 100):
        indices = rng.choice(len(truth), size + 1000, replace=False)
        model, sequences, fitness = (
            SequenceModel("ACGT"),
            truth.alphabets.decode_indices(indices[:size]),
            truth.fitness[indices[:size]],
        )
        fit_seconds = measure_cpu_seconds(functools.partial(model.fit, sequences, fitness), 1)
        # On one-hot codes the Gaussian kernel is the exponential one of the Hamming distance.
        codes = np.eye(4)[truth.alphabets.unravel_indices(indices)].reshape(len(indices), -1)
        peer = GPy.models.GPRegression(codes[:size], fitness[:, None], GPy.kern.RBF(40, lengthscale=2), noise_var=0.1)
        peer_seconds = measure_cpu_seconds(functools.partial(peer.posterior_samples_f, codes[size:], size=1))
        first_seconds, seconds = measure_cpu_seconds(model.simulate, 1), measure_cpu_seconds(model.simulate, 5)
        yield Row(
            what=f"conditional instance on 4^10, {size:,} data",
            ours=f"{seconds * 1e3:.0f} ms (first {first_seconds * 1e3:.0f} ms, fit {fit_seconds:.1f} s)",
            peer=f"GPy at 1,000 points: {peer_seconds * 1e3:.0f} ms",
            result=f"{peer_seconds / seconds:.0f}x",
            must="10x",
            aim="30x",
            met=peer_seconds >= 10 * seconds,
        )


def find_best_fitness(method, problem, rng):
    """Return the best fitness in 300 evaluations. Unlike the run loop, this evaluates each batch in one call."""
    batches = method(problem.create_task(300), rng)
    values = [problem(next(batches))]
    evaluation_count = len(values[0])
    while evaluation_count < 300:
        values.append(problem(batches.send(values[-1])))
        evaluation_count += len(values[-1])
    return -np.nanmin(np.vstack(values)[:300])


def compute_log_ranks(instances, run_count, rng):
    """Return each optimizer's mean log10 rank of its best sequence, dividing `run_count` runs among `instances`."""
    log_ranks = []
    for instance in instances:
        problem = instance.problem()
        best = [
            [find_best_fitness(method, problem, rng) for method in OPTIMIZERS]
            for _ in range(run_count // len(instances))
        ]
        log_ranks.append(np.log10(instance.compute_ranks(np.array(best))))
    return np.vstack(log_ranks).mean(axis=0)


def compute_errors(name, truth, set_count, run_count):
    """Yield the errors of the median measures, for each training set of 1,000 sequences and each kind."""
    true_measures = truth.measures()
    true_log_ranks = compute_log_ranks([truth], 3 * run_count, create_rng(0, name)) if run_count else None
    for number in range(set_count):
        generator = InstanceGenerator(truth, 1000, 1000, rng := create_rng(0, name, number))
        for kind, count in {ESTIMATION: 1, INTERPOLATION: 3, FULL_SPACE: 10}.items():
            instances = [generator.generate_instance(kind) for _ in range(count)]
            median = pd.DataFrame([instance.measures() for instance in instances]).median()
            is_benchmarked = run_count and kind != INTERPOLATION
            yield {
                "landscape": name,
                "kind": kind,
                "factor": abs(np.log(median["local_optima"] / true_measures.local_optima)),
                "length": abs(median["correlation_length"] / true_measures.correlation_length - 1),
                "fdc": abs(median["fdc"] - true_measures.fdc),
                "performance": np.abs(compute_log_ranks(instances, run_count, rng) - true_log_ranks).mean()
                if is_benchmarked
                else np.nan,
            }


def benchmark_fidelity(group, truths, set_count, run_count) -> Iterator[Row]:
    rows = pd.DataFrame(
        [row for name, truth in truths.items() for row in compute_errors(name, truth, set_count, run_count)]
    )
    means = rows.groupby(["kind", "landscape"], sort=False).mean()
    simulated, interpolated, estimated = means.loc[FULL_SPACE], means.loc[INTERPOLATION], means.loc[ESTIMATION]
    for name in truths:
        simulated_text, interpolated_text = (
            f"{np.exp(row.factor):.2f}, {row.length:.1%}, {row.fdc:.2f}"
            for row in (simulated.loc[name], interpolated.loc[name])
        )
        performance = (
            f"{simulated.performance[name]:.2f} against {estimated.performance[name]:.2f}" if run_count else ""
        )
        yield Row(
            what=f"{name}: optima, length, FDC; performance",
            ours=simulated_text,
            peer=interpolated_text,
            result=performance,
        )
    factor, length = np.exp(simulated.factor.mean()), simulated.length.mean()
    yield Row(
        what=f"{group}: factor in the count of optima",
        ours=f"{factor:.2f}, and {np.exp(simulated.factor.max()):.2f} at worst",
        peer=f"m-point simulation: {np.exp(interpolated.factor.mean()):.1f}",
        must="1.7",
        aim="1.3, and 2 at worst",
        met=bool(factor <= 1.7),
    )
    yield Row(
        what=f"{group}: error in correlation length",
        ours=f"{length:.1%}",
        peer=f"m-point simulation: {interpolated.length.mean():.0%}",
        must="10%",
        aim="5%",
        met=bool(length <= 0.1),
    )
    if run_count:
        error, baseline = simulated.performance.mean(), estimated.performance.mean()
        yield Row(
            what=f"{group}: error in predicted performance",
            ours=f"{error:.3f}",
            peer=f"estimation: {baseline:.3f}",
            result=f"{error / baseline:.2f} of it",
            must="half",
            aim="a third",
            met=bool(error <= baseline / 2),
        )


def run_benchmarks(options) -> Iterator[Row]:
    if "speed" in options.parts:
        yield from benchmark_speed()
    if "measured" in options.parts:
        reference_files = Path(os.environ.get("SURROLAB_REFERENCE", "."), "landscapes").glob("*.csv.gz")
        files = options.files or [data_path("six6_tf8"), data_path("intron_30C"), *reference_files]
        truths = {file.name.partition(".")[0]: read_landscape(file)[0] for file in files}
        yield from benchmark_fidelity("measured", truths, options.sets, options.runs)
    if "synthetic" in options.parts:
        yield from benchmark_fidelity("synthetic", build_synthetic_landscapes(), options.sets, options.runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["speed", "measured", "synthetic"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--files", nargs="+", type=Path, help="other measured landscapes")
    parser.add_argument("--sets", type=int, default=3, help="training sets for each landscape")
    parser.add_argument(
        "--runs", type=int, default=200, help="runs per optimizer and kind of test function: a multiple of 10, or 0"
    )
    write_results("landscapes", run_benchmarks(parser.parse_args()))
