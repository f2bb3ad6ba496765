"""Measure one landscape and the test functions fitted to it, and save the instances for the benchmark."""

from itertools import batched
from pathlib import Path

import pandas as pd

from surrolab.core import create_rng
from surrolab.landscapes.analysis import read_landscape
from surrolab.pipeline.script import run_job
from surrolab.study.simulation.case_study import (
    KINDS,
    TRUTH,
    InstanceGenerator,
    build_measures_row,
    choose_suffix,
    measure_instances,
)


def main(
    table: Path,
    measures: Path,
    raced: list[Path],
    *,
    name: str,
    training: list[int],
    sets: int,
    instances: int,
    points: int,
    raced_training: int,
    seed: int,
) -> None:
    """Write `measures`, and the instance files `raced`, which are ordered by training set and then by kind."""
    truth, notes = read_landscape(table)
    print(*notes, sep="\n")
    subspace = truth.select_subspace(choose_suffix(truth))
    rows = [{"training": 0, "set": 0, "kind": TRUTH} | build_measures_row(truth, subspace)]
    for size in sorted(training):
        for number in range(1, sets + 1):
            generator = InstanceGenerator(truth, size, points, create_rng(seed, name, size, number))
            rows += [{"training": size, "set": number} | row for row in measure_instances(truth, generator, instances)]
    pd.DataFrame(rows).assign(landscape=name).to_parquet(measures)

    for number, paths in enumerate(batched(raced, len(KINDS), strict=True), 1):
        generator = InstanceGenerator(truth, raced_training, points, create_rng(seed, name, raced_training, number))
        for kind, path in zip(KINDS, paths, strict=True):
            (truth if kind == TRUTH else generator.generate_instance(kind)).save(path)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
