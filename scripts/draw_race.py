"""Plot a benchmark's convergence curves and final scores."""

from pathlib import Path

from surrolab.benchmarking.scores import read_result_table
from surrolab.pipeline.script import run_job
from surrolab.report.benchmark import plot_convergence, plot_final_scores
from surrolab.report.style import save_figure


def main(scores: Path, curves: Path, fronts: Path, progress: Path, final: Path, *, narrow: bool) -> None:
    save_figure(plot_convergence(read_result_table(curves), narrow=narrow), progress)
    save_figure(plot_final_scores(read_result_table(scores), read_result_table(fronts), narrow=narrow), final)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
