"""Cross-validate the surrogates on the concrete data set and on the test problems."""

from pathlib import Path

import numpy as np

from surrolab.core import create_rng
from surrolab.data.table import read_table
from surrolab.pipeline.script import run_job
from surrolab.study.uncertainty.accuracy import sample_problems, validate_surrogates


def main(concrete: Path, scores: Path, *, surrogates: list[str], rows: int, points: int, folds: int, seed: int) -> None:
    table = read_table(concrete)
    shuffled = create_rng(seed, "concrete").permutation(
        np.column_stack([table.numbers(name) for name in table.columns])
    )
    data_sets = {"concrete": (shuffled[:rows, :-1], shuffled[:rows, -1]), **dict(sample_problems(points, seed))}
    validate_surrogates(surrogates, data_sets, folds=folds, seed=seed).to_csv(scores, index=False)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
