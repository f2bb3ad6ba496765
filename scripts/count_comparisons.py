"""Count the incorrect and the undetermined comparisons in one block of NSGA-II repetitions."""

from pathlib import Path

import pandas as pd

from surrolab.pipeline.script import run_job
from surrolab.problems.multi import mlakar
from surrolab.study.uncertainty.comparisons import compare_models
from surrolab.study.uncertainty.published import read_published


def main(
    published: Path, counts: Path, *, block: str, size: int, sizes: list[int], trees: int, generations: int, seed: int
) -> None:
    widths = read_published(published).loc["gp", "width"]
    rows = [
        row
        for repetition in range(int(block) * size, (int(block) + 1) * size)
        for problem in mlakar()
        for row in compare_models(
            problem,
            repetition,
            sizes=sizes,
            trees=trees,
            generations=generations,
            seed=seed,
            published_widths=widths[problem.name].to_dict(),
        )
    ]
    pd.DataFrame(rows).to_csv(counts, index=False)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
