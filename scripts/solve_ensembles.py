"""Maximize one data set's ensembles, and record the solve times."""

from pathlib import Path
from typing import Any

import pandas as pd

from surrolab.pipeline.script import run_job
from surrolab.study.trees.models import TrainedEnsembles
from surrolab.study.trees.solves import run_timed_solves


def main(models: Path, solves: Path, *, dataset: str, planned: list[dict[str, Any]]) -> None:
    pd.DataFrame(run_timed_solves(TrainedEnsembles.load(models), planned)).assign(data=dataset).to_csv(
        solves, index=False
    )


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
