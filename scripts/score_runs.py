"""Score all runs of a benchmark on a common scale per problem."""

from pathlib import Path

import pandas as pd

from surrolab.benchmarking.imported_runs import read_all_runs
from surrolab.benchmarking.scores import score_runs
from surrolab.pipeline.script import run_job


def main(
    runs: list[Path],
    imported: list[Path],
    scores: Path,
    curves: Path,
    fronts: Path,
    scales: Path,
    timings: Path,
    *,
    budget: int | str,
    repetitions: int,
    labels: dict[str, str],
    precision: float | None,
    overrides: dict[str, dict[str, list[float]]],
) -> None:
    all_runs = read_all_runs(runs, imported, repetitions, budget, labels)
    tables = score_runs(all_runs, budget, overrides, precision)
    tables.final.to_csv(scores, index=False)
    tables.curves.to_csv(curves, index=False)
    tables.fronts.to_csv(fronts, index=False)
    tables.scales.to_csv(scales, index=False)
    seconds = [(run.algorithm, run.problem, run.repetition, run.seconds) for run in all_runs]
    pd.DataFrame(seconds, columns=["algorithm", "problem", "repetition", "seconds"]).to_csv(timings, index=False)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
