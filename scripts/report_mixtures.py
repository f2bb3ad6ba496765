"""Evaluate the claims of Müller's poster, and write the figures, table and facts of its section."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.benchmarking.runs import read_runs
from surrolab.benchmarking.specs import ComponentSpec
from surrolab.pipeline.script import run_job
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.claims import write_claims, write_facts
from surrolab.study.mixtures.claims import build_success_table, compute_findings, evaluate_claims, summarize_runs
from surrolab.study.mixtures.figures import plot_branin_surfaces, plot_weights


def main(
    runs: list[Path],
    steps: Path,
    surfaces: Path,
    branin: Path,
    weights: Path,
    success: Path,
    facts: Path,
    claims: Path,
    *,
    optimizers: list[ComponentSpec],
    labels: dict[str, str] | None = None,
    budget: int,
    repetitions: int,
    alpha: float,
) -> None:
    table = summarize_runs(read_runs(runs, repetitions, labels), optimizers)
    findings = compute_findings(table, budget)
    write_claims(evaluate_claims(findings, alpha), claims)
    write_facts(asdict(findings) | {"conclusive": findings.conclusive}, facts)
    save_table(build_success_table(table), success)
    save_figure(plot_branin_surfaces(np.load(surfaces)), branin)
    save_figure(plot_weights(pd.read_csv(steps)), weights)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
