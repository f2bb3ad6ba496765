"""Rank a benchmark's optimizers by Deep Statistical Comparison, and test the ranks across its problems."""

from pathlib import Path

from surrolab.benchmarking.ranking import build_benchmark_facts, rank_optimizers
from surrolab.benchmarking.scores import read_result_table
from surrolab.pipeline.script import run_job
from surrolab.report.benchmark import describe_figures
from surrolab.report.comparison import describe_ranks, plot_critical_difference, plot_rank_heat_map
from surrolab.report.comparison_tables import EFFECT_CAPTION, build_effect_table, build_median_table
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.claims import write_facts


def main(
    scores: Path,
    ranking: Path,
    facts: Path,
    ranks: Path,
    differences: Path,
    medians: Path,
    effects: Path,
    *,
    budget: int | str,
    control: str | None,
    test: str,
    alpha: float,
) -> None:
    final_scores = read_result_table(scores)
    comparison = rank_optimizers(final_scores, test=test, alpha=alpha, control=control)
    rank_table = comparison.ranks.rename_axis(index="problem", columns="algorithm").stack().rename("rank")
    rank_table.to_csv(ranking)
    save_figure(plot_rank_heat_map(comparison), ranks)
    save_figure(plot_critical_difference(comparison), differences)
    save_table(median_table := build_median_table(comparison.summary), medians)
    save_table(effect_table := build_effect_table(comparison.summary), effects)
    layout = {
        "captions": {"ranks": describe_ranks(comparison), "effects": EFFECT_CAPTION} | describe_figures(final_scores),
        "bold": {"medians": median_table.attrs["bold"], "effects": effect_table.attrs["bold"]},
    }
    write_facts(build_benchmark_facts(final_scores, comparison, budget) | layout, facts)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
