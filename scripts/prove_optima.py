"""Compute the exact maxima of the benchmark ensembles, unconstrained and within trust regions."""

import json
from pathlib import Path

from surrolab.pipeline.script import run_job
from surrolab.study.trees.models import TrainedEnsembles
from surrolab.study.trees.solves import compute_optima


def main(models: Path, optima: Path, *, chosen: list[dict[str, int]], distances: list[float]) -> None:
    trained = TrainedEnsembles.load(models)
    records = [compute_optima(trained, model["trees"], model["depth"], sorted(distances)) for model in chosen]
    optima.write_text(json.dumps(records, indent=1))


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
