"""Recommend an optimizer, and collect the facts of the advice section."""

import json
from pathlib import Path

import numpy as np

from surrolab.benchmarking.scores import read_result_table
from surrolab.pipeline.script import run_job
from surrolab.study.advice.recommendation import recommend_optimizer
from surrolab.study.advice.table import load_experiments
from surrolab.study.claims import write_facts


def main(record: Path, trust: Path, ranking: Path, later: list[Path], facts: Path, *, test: str, alpha: float) -> None:
    """Write `facts`. `later` lists the findings and the benchmark's scores, or is empty if the model is poor."""
    experiments = load_experiments(record)
    space = experiments.space
    lower_bounds = experiments.format_design(space.lower)
    section_facts = json.loads(ranking.read_bytes()) | {
        "target": experiments.target,
        "rows": len(experiments.designs),
        "unmeasured": experiments.skipped_row_numbers,
        "free": experiments.is_free.sum(),
        "held": {space.names[index]: lower_bounds[index] for index in np.flatnonzero(experiments.is_covariate)},
        "limits": [str(limit) for limit in space.limits],
        "trust": json.loads(trust.read_bytes()),
    }
    if later:
        findings, scores = later
        section_facts |= json.loads(findings.read_bytes())
        section_facts["choice"] = recommend_optimizer(read_result_table(scores), test=test, alpha=alpha)
    write_facts(section_facts, facts)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
