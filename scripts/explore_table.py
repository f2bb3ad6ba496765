"""Plot each input's partial dependence, and find the optimum of boosted trees near the data."""

import json
from pathlib import Path

import pandas as pd

from surrolab.benchmarking.specs import ComponentSpec, make_slug
from surrolab.pipeline.script import run_job
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.study.advice.exploration import explore_experiments
from surrolab.study.advice.figures import plot_effects
from surrolab.study.advice.surrogates import compute_effect_sizes
from surrolab.study.advice.table import load_experiments
from surrolab.study.claims import write_facts


def main(
    record: Path,
    ranking: Path,
    effects: Path,
    optimum: Path,
    findings: Path,
    *,
    entries: dict[str, ComponentSpec],
    distance: float,
    time_limit: float,
    timeout: float,
    seed: int,
) -> None:
    experiments = load_experiments(record)
    specs = [entries[make_slug(name)] for name in json.loads(ranking.read_bytes())["leading"]]
    curves, facts, columns = explore_experiments(
        specs, experiments, seed, distance=distance, time_limit=time_limit, timeout=timeout
    )
    save_figure(plot_effects(curves, experiments), effects)
    save_table(pd.DataFrame({"input": experiments.space.names, **columns}), optimum)
    write_facts({"effects": compute_effect_sizes(curves).to_dict(), "optimum": facts}, findings)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
