"""Train the grid of ensembles on one data set, and score each model on the test rows."""

from pathlib import Path
from typing import Any

from surrolab.pipeline.script import run_job
from surrolab.study.trees.grid import read_dataset, train_grid


def main(source: Path, accuracy: Path, models: Path, *, settings: dict[str, Any], seed: int) -> None:
    scores, trained = train_grid(read_dataset(source, settings), settings, seed)
    scores.to_csv(accuracy, index=False)
    trained.save(models)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
