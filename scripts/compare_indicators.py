"""Rank one benchmark by each indicator, by the ensembles and by moDSC, and evaluate the paper's claims."""

from pathlib import Path

import pandas as pd

from surrolab.benchmarking.scores import read_result_table
from surrolab.pipeline.script import run_job
from surrolab.report.comparison_schemes import build_scheme_table, plot_mean_ranks, plot_problem_ranks
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.claims import write_claims, write_facts
from surrolab.study.statistics.claims import collect_facts, evaluate_claims
from surrolab.study.statistics.indicator_choice import analyze_indicator_sensitivity


def main(
    scores: Path,
    fronts: Path,
    scales: Path,
    ranks: Path,
    means: Path,
    problems: Path,
    schemes: Path,
    facts: Path,
    claims: Path,
    *,
    test: str,
    alpha: float,
    seed: int,
) -> None:
    sensitivity = analyze_indicator_sensitivity(
        *map(read_result_table, (scores, fronts, scales)), test=test, alpha=alpha, seed=seed
    )
    ranks_by_scheme = {name: comparison.ranks.stack() for name, comparison in sensitivity.schemes.comparisons.items()}
    pd.concat(ranks_by_scheme, names=["scheme"]).rename("rank").to_csv(ranks)
    save_figure(plot_mean_ranks(sensitivity.schemes), means)
    save_figure(plot_problem_ranks(sensitivity.schemes), problems)
    save_table(build_scheme_table(sensitivity.schemes), schemes)
    write_facts(collect_facts(sensitivity), facts)
    write_claims(evaluate_claims(sensitivity), claims)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
