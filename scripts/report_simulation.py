"""Evaluate the claims on simulated test functions, and write the section's figures and tables."""

from pathlib import Path

import pandas as pd

from surrolab.benchmarking.scores import read_result_table
from surrolab.pipeline.script import run_job
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.claims import write_claims, write_facts
from surrolab.study.simulation import figures
from surrolab.study.simulation.case_study import (
    compute_log_ranks,
    compute_prediction_errors,
    simulate_example,
    summarize_performance,
)
from surrolab.study.simulation.claims import (
    evaluate_conditioning_claim,
    evaluate_landscape_claims,
    evaluate_performance_claim,
    summarize_fidelity,
)


def main(
    measured: list[Path],
    instances: list[Path],
    scores: Path,
    example: Path,
    fidelity: Path,
    prediction: Path,
    measures: Path,
    ranks: Path,
    errors: Path,
    facts: Path,
    claims: Path,
    *,
    problems: list[tuple[str, str, str]],
    points: int,
    test: str,
    alpha: float,
    seed: int,
) -> None:
    """Write the section's outputs. `problems` has the name, landscape and kind of each of the `instances`."""
    rows, curves = pd.concat(map(pd.read_parquet, measured), ignore_index=True), simulate_example(seed)
    sources = {problem: (name, kind, path) for (problem, name, kind), path in zip(problems, instances, strict=True)}
    performance = summarize_performance(compute_log_ranks(read_result_table(scores), sources), test=test, alpha=alpha)
    prediction_errors, run_count = compute_prediction_errors(performance), int(performance["size"].min())
    save_figure(figures.plot_example(curves), example)
    save_figure(figures.plot_fidelity(rows), fidelity)
    save_figure(figures.plot_performance(performance), prediction)
    save_table(figures.build_measures_table(rows), measures)
    save_table(figures.build_ranks_table(performance), ranks)
    save_table(figures.build_errors_table(prediction_errors), errors)
    write_claims(
        [
            evaluate_conditioning_claim(curves),
            *evaluate_landscape_claims(rows, points),
            evaluate_performance_claim(prediction_errors, run_count),
        ],
        claims,
    )
    write_facts(
        {
            "landscapes": rows["landscape"].unique().tolist(),
            "fidelity": summarize_fidelity(rows),
            "predictions": prediction_errors.to_dict("index"),
            "runs": run_count,
        },
        facts,
    )


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
