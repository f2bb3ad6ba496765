"""Rank the surrogates by cross-validation on the table."""

from pathlib import Path

from surrolab.benchmarking.specs import ComponentSpec
from surrolab.pipeline.script import run_job
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.advice.figures import build_surrogates_table, plot_predictions
from surrolab.study.advice.surrogates import rank_surrogates
from surrolab.study.advice.table import load_experiments
from surrolab.study.claims import write_facts


def main(
    record: Path,
    surrogates: Path,
    predictions: Path,
    ranking: Path,
    *,
    entries: dict[str, ComponentSpec],
    timeout: float,
    seed: int,
) -> None:
    experiments = load_experiments(record)
    result = rank_surrogates(entries.values(), experiments, seed, timeout=timeout)
    save_table(build_surrogates_table(result.scores), surrogates)
    save_figure(plot_predictions(result, experiments.target), predictions)
    write_facts({"surrogates": result.scores.to_dict("records"), "leading": result.best_names}, ranking)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
