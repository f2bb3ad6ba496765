"""Run the poster's optimizer on Branin, and write its weights, selections and surrogate surfaces."""

from pathlib import Path

import numpy as np

from surrolab.pipeline.script import run_job
from surrolab.study.mixtures.trace import trace_branin


def main(steps: Path, surfaces: Path, *, seed: int) -> None:
    table, arrays = trace_branin(seed)
    table.to_csv(steps, index=False)
    np.savez_compressed(surfaces, allow_pickle=False, **arrays)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
