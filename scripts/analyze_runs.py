"""Compute a benchmark's anytime measures, and write their figures and tables."""

from pathlib import Path

from matplotlib.figure import Figure

from surrolab.benchmarking.histories import build_histories
from surrolab.benchmarking.imported_runs import read_all_runs
from surrolab.benchmarking.ranking import get_precisions
from surrolab.benchmarking.scores import read_result_table
from surrolab.pipeline.script import run_job
from surrolab.report import anytime as anytime_report
from surrolab.report.style import COLUMN_WIDTH, save_figure
from surrolab.report.tables import save_table
from surrolab.stats.anytime import analyze_anytime
from surrolab.study.claims import write_facts


def main(
    runs: list[Path],
    imported: list[Path],
    scores: Path,
    ecdf: Path,
    scaling: Path,
    budget_ranks: Path,
    ert: Path,
    aocc: Path,
    cpu_time: Path,
    running_times: Path,
    areas: Path,
    facts: Path,
    *,
    budget: int | str,
    repetitions: int,
    labels: dict[str, str],
    test: str,
    alpha: float,
) -> None:
    anytime = analyze_anytime(build_histories(read_all_runs(runs, imported, repetitions, budget, labels)))
    anytime.ert.to_csv(running_times, index=False)
    anytime.runs.to_csv(areas, index=False)
    mean_ranks = anytime.rank_budgets(test=test, alpha=alpha, precision=get_precisions(read_result_table(scores)))
    save_figure(anytime_report.plot_ecdf(anytime), ecdf)
    save_figure(anytime_report.plot_budget_ranks(mean_ranks), budget_ranks)
    placeholder = Figure(figsize=(COLUMN_WIDTH, 0.4))
    placeholder.text(0.5, 0.5, "No function was run in several dimensions.", ha="center", va="center")
    save_figure(anytime_report.plot_scaling(anytime) if anytime.has_scaling else placeholder, scaling)
    tables = {
        "ert": (anytime_report.build_ert_table(anytime), ert),
        "aocc": (anytime_report.build_aocc_table(anytime), aocc),
        "cpu_time": (anytime_report.build_cpu_time_table(anytime), cpu_time),
    }
    for table, path in tables.values():
        save_table(table, path)
    problem_means = anytime.runs.groupby(["algorithm", "problem"])["aocc"].mean()
    final_fractions = anytime.compute_ecdf([anytime.runs["budget"].max()]).iloc[0]
    anytime_facts = {
        "aocc": problem_means.groupby("algorithm").mean()[anytime.algorithms].to_dict(),
        "targets_reached": final_fractions[anytime.algorithms].to_dict(),
        "has_scaling": anytime.has_scaling,
        "captions": anytime_report.describe_anytime(anytime),
        "bold": {name: table.attrs["bold"] for name, (table, _) in tables.items()},
    }
    write_facts(anytime_facts, facts)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
