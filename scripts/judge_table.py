"""Read the table, and assess whether kriging models it well enough for an optimum and a benchmark."""

from pathlib import Path
from typing import Any

from surrolab.data.locate import data_path
from surrolab.pipeline.script import run_job
from surrolab.study.advice.model_quality import assess_model
from surrolab.study.advice.table import read_experiments, save_experiments
from surrolab.study.claims import write_facts


def main(record: Path, trust: Path, *, plan: dict[str, Any], seed: int) -> None:
    experiments = read_experiments(data_path(plan["table"]), plan)
    save_experiments(experiments, record)
    write_facts(assess_model(experiments, seed), trust)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
