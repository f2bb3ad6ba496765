"""Evaluate the claims of Mlakar, Tušar and Filipič, and write the figures, tables and facts of their section."""

from pathlib import Path

import pandas as pd

from surrolab.benchmarking.scores import read_result_table
from surrolab.pipeline.script import run_job
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.claims import write_claims, write_facts
from surrolab.study.uncertainty import figures
from surrolab.study.uncertainty.benchmark_claims import evaluate_benchmark_claims
from surrolab.study.uncertainty.claims import evaluate_table_claims
from surrolab.study.uncertainty.facts import compute_facts
from surrolab.study.uncertainty.published import read_published


def main(
    published: Path,
    validation: Path,
    counts: list[Path],
    scores: Path,
    curves: Path,
    accuracy: Path,
    surrogates: Path,
    comparisons: Path,
    tables: list[Path],
    cost: Path,
    facts: Path,
    claims: Path,
    *,
    repetitions: int,
    budget: int,
) -> None:
    published_cells, cv_scores, benchmark_scores = (
        read_published(published),
        pd.read_csv(validation),
        read_result_table(scores),
    )
    runs = pd.concat(map(pd.read_csv, counts))
    runs = runs[runs["repetition"] < repetitions]
    save_figure(figures.plot_accuracy(cv_scores), accuracy)
    save_table(figures.build_accuracy_table(cv_scores), surrogates)
    save_figure(figures.plot_comparisons(runs, published_cells), comparisons)
    for table, path in zip(figures.build_comparison_tables(runs, published_cells), tables, strict=True):
        save_table(table, path)
    save_table(figures.build_cost_table(benchmark_scores), cost)
    write_claims(
        [
            *evaluate_table_claims(runs, published_cells),
            *evaluate_benchmark_claims(benchmark_scores, read_result_table(curves), budget),
        ],
        claims,
    )
    write_facts(compute_facts(cv_scores, runs, published_cells, benchmark_scores), facts)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
