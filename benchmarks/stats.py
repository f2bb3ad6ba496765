"""Deep Statistical Comparison: speed against scipy and dcor, and the type I error rate and power of its tests.

The approximation sets are moocore's `wrots` files, in formats/moocore under the directory SURROLAB_REFERENCE.
"""

from harness import Row, measure_cpu_seconds, write_results  # isort: skip

import itertools
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from surrolab.stats import compare, dsc_rank, energy_test, modsc_rank
from surrolab.stats.formats.read import read_results

COMMAND = "from surrolab.cli.main import main; main()"
DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "20% ones": lambda rng, shape: rng.random(shape) < 0.2,
    "80% at the optimum": lambda rng, shape: np.maximum(rng.normal(-0.84, size=shape), 0),
    "constant": lambda rng, shape: np.zeros(shape),
}


def to_long_table(values):
    """Return the long table of runs for `values`, shape (problems, algorithms, runs)."""
    problem, algorithm, _ = np.indices(values.shape).reshape(3, -1).astype(str)
    names = {"algorithm": np.char.add("optimizer ", algorithm), "problem": np.char.add("f", problem)}
    return pd.DataFrame(names | {"value": values.ravel()})


def generate_runs(problem_count, algorithm_count, run_count):
    """Return shuffled runs, with heavy ties on a quarter of the problems."""
    rng = np.random.default_rng(1)
    values = rng.normal(
        rng.integers(3, size=(problem_count, algorithm_count, 1)) * 2, 1, (problem_count, algorithm_count, run_count)
    )
    values[::4] = values[::4].round()
    return to_long_table(values).sample(frac=1, random_state=0)


def measure_subprocess(*arguments):
    """Return the CPU seconds and peak RSS in MB of a new interpreter. A wrapper process isolates its rusage."""
    wrapper_code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    output = subprocess.check_output([sys.executable, "-c", wrapper_code, sys.executable, "-c", *map(str, arguments)])
    seconds, peak_rss = map(float, output.split())
    return seconds, peak_rss / (2**20 if sys.platform == "darwin" else 2**10)


def benchmark_ranking() -> Iterator[Row]:
    runs = generate_runs(100, 10, 30)
    cells = [[cell.to_numpy() for _, cell in rows.groupby("algorithm")["value"]] for _, rows in runs.groupby("problem")]
    pairs = [pair for samples in cells for pair in itertools.combinations(samples, 2)]
    for test, peer in [("ks", stats.ks_2samp), ("ad", lambda x, y: stats.anderson_ksamp([x, y]))]:
        first_call_seconds, seconds = (
            measure_cpu_seconds(lambda test=test: dsc_rank(runs, test=test), repeats) for repeats in (1, 5)
        )
        with warnings.catch_warnings(action="ignore"):
            peer_seconds = measure_cpu_seconds(lambda peer=peer: [peer(*pair) for pair in pairs], 2)
        yield Row(
            what=f"ranking 10 x 100 x 30 by {test.upper()}, from the DataFrame",
            ours=f"{1000 * seconds:.1f} ms (first call {1000 * first_call_seconds:.0f} ms)",
            peer=f"scipy's tests alone {peer_seconds:.2f} s",
            result=f"{peer_seconds / seconds:.0f}x",
            must="20x",
            aim="50x",
            met=peer_seconds / seconds >= 20,
        )


def benchmark_energy_test() -> Iterator[Row]:
    from dcor.homogeneity import energy_test as peer

    x, y = np.random.default_rng(0).normal(size=(2, 500, 3))
    assert np.isclose(peer(x, y, num_resamples=1).statistic, energy_test(x, y).statistic)
    seconds, peer_seconds = (
        measure_cpu_seconds(lambda: energy_test(x, y), 5),
        measure_cpu_seconds(lambda: peer(x, y, num_resamples=999), 2),
    )
    yield Row(
        what="energy test, 2 x 500 points, 999 permutations",
        ours=f"{1000 * seconds:.0f} ms",
        peer=f"dcor {peer_seconds:.2f} s",
        result=f"{peer_seconds / seconds:.0f}x",
        must="40x",
        aim="70x",
        met=peer_seconds / seconds >= 40,
    )


def benchmark_end_to_end() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        csv_path, parquet_path = Path(directory, "runs.csv"), Path(directory, "runs.parquet")
        library_code = "import sys, pandas, surrolab.stats as s; s.dsc_rank(pandas.read_parquet(sys.argv[1]))"
        for shape, has_target in [((20, 4, 30), False), ((1000, 50, 51), True)]:
            runs = generate_runs(*shape)
            runs.to_csv(csv_path, index=False)
            runs.to_parquet(parquet_path)
            for label, arguments in {
                "`dsc_rank`": (library_code, parquet_path),
                "`surrolab compare --json`": (COMMAND, "compare", csv_path, "--json"),
                "`surrolab compare`, with figures": (COMMAND, "compare", csv_path, "--output", directory),
            }.items():
                seconds, megabytes = measure_subprocess(*arguments)
                yield Row(
                    what=f"{label}, {shape[1]} x {shape[0]:,} x {shape[2]}, in a new process",
                    ours=f"{seconds:.1f} s, {megabytes:,.0f} MB",
                    must="30 s, 2 GB" * has_target,
                    met=seconds <= 30 and megabytes <= 2000 if has_target else None,
                )


def measure_type_i_error() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for name, sample in DISTRIBUTIONS.items():
        runs = to_long_table(sample(rng, (10_000, 2, 51)))
        ks, ad, dsctool = (
            np.mean(dsc_rank(runs, test=test, convention=convention).ranks.iloc[:, 0] != 1.5)
            for test, convention in [("ks", "standard"), ("ad", "standard"), ("ad", "dsctool")]
        )
        yield Row(
            what=f"type I error rate at 5% in 10,000 pairs of 51 runs: {name}",
            ours=f"KS {ks:.1%}, AD {ad:.1%}",
            peer=f"DSCTool's AD {dsctool:.1%}",
            must="5%, within Monte Carlo error",
            met=max(ks, ad) <= stats.binom.isf(0.01, 10_000, 0.05) / 10_000,
        )
    rate = np.mean([compare(to_long_table(rng.normal(size=(100, 4, 20)))).omnibus.rejected for _ in range(300)])
    label = "omnibus type I error rate at 5% in 300 comparisons of 4 x 100 x 20"
    yield Row(what=label, ours=f"{rate:.1%}", must="5%", met=rate <= 0.05)


def measure_modsc_error_rates(split_count=1000, run_count=7) -> Iterator[Row]:
    files = sorted(Path(os.environ["SURROLAB_REFERENCE"], "formats", "moocore").glob("wrots_*"))
    points, rng = read_results(files).runs, np.random.default_rng(0)
    sets = [[run[[0, 1]].to_numpy() for _, run in rows.groupby("run")] for _, rows in points.groupby("algorithm")]

    def compute_rejection_rate(differ):
        rows = []
        for split in range(split_count):
            for index, run in enumerate(rng.permutation(100)[: 2 * run_count]):
                group = index % 2
                rows += [(group, split, run, *point) for point in sets[group if differ else split % 2][run]]
        table = pd.DataFrame(rows, columns=["algorithm", "problem", "run", "f1", "f2"])
        return np.mean(modsc_rank(table).p_values[:, 0, 1] < 0.05)

    type_i_error, power = compute_rejection_rate(differ=False), compute_rejection_rate(differ=True)
    condition = f"at 5% over {split_count:,} draws of {run_count} runs per sample from `wrots`"
    yield Row(
        what=f"moDSC type I error rate {condition}", ours=f"{type_i_error:.1%}", must="6.5%", met=type_i_error <= 0.065
    )
    yield Row(what=f"moDSC power {condition}", ours=f"{power:.1%}", must="95%", met=power >= 0.95)


if __name__ == "__main__":
    write_results(
        "stats",
        itertools.chain(
            benchmark_ranking(),
            benchmark_energy_test(),
            benchmark_end_to_end(),
            measure_type_i_error(),
            measure_modsc_error_rates(),
        ),
    )
