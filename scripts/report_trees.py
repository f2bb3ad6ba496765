"""Evaluate the thesis's claims, and write the figures, table and facts of the tree-ensemble study."""

import json
from pathlib import Path

import pandas as pd

from surrolab.pipeline.script import run_job
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.claims import write_claims, write_facts
from surrolab.study.trees.claims import evaluate_claims
from surrolab.study.trees.figures import build_selection_table, plot_accuracy, plot_optima, plot_times
from surrolab.study.trees.summary import aggregate_accuracy, build_tree_facts, select_smallest_accurate


def main(
    scores: list[Path],
    solves: list[Path],
    optima: Path,
    accuracy: Path,
    times: Path,
    maxima: Path,
    choices: Path,
    facts: Path,
    claims: Path,
    *,
    sources: dict[str, str],
    raced: str,
) -> None:
    mean_scores, solve_results, proofs = (
        aggregate_accuracy(_read_tables(scores)),
        _read_tables(solves),
        json.loads(optima.read_bytes()),
    )
    save_figure(plot_accuracy(mean_scores), accuracy)
    save_figure(plot_times(mean_scores, solve_results), times)
    save_figure(plot_optima(mean_scores, solve_results, raced, proofs), maxima)
    save_table(build_selection_table(select_smallest_accurate(mean_scores), solve_results), choices)
    write_facts(build_tree_facts(mean_scores, solve_results) | {"proofs": proofs}, facts)
    write_claims(evaluate_claims(mean_scores, solve_results, sources), claims)


def _read_tables(paths: list[Path]) -> pd.DataFrame:
    tables = [pd.read_csv(path, dtype={"data": str}, keep_default_na=False, na_values="") for path in paths]
    return pd.concat(tables, ignore_index=True)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
