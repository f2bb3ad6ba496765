"""Transfer learning: the regret on buchwald_b with 100 rows of buchwald_a as a related campaign, against none.

regret_score.py defines the score. The tables need SURROLAB_REFERENCE.
"""

from harness import Row, write_results  # isort: skip

import argparse
from functools import partial

import numpy as np
from regret import build_space
from regret_problems import read_lab_file
from regret_score import score_run

from surrolab import Campaign

RELATED_ROW_COUNT = 100
TARGETS = {"related": (0.7, 0.5), "shuffled": (1.2, 1.0)}  # (must, aim)


def run_campaign(source, run):
    """Optimize `run.problem` with the related rows that `source` names: "none", "related" or "shuffled"."""
    table = read_lab_file("buchwald_a.csv.gz").sample(RELATED_ROW_COUNT, random_state=run.seed)
    if source == "shuffled":
        table["yield"] = np.random.default_rng(run.seed).permutation(table["yield"])
    related = () if source == "none" else table
    campaign = Campaign(build_space(run.problem), {"yield": "maximize"}, seed=run.seed, related=related)
    while run.remaining_count:
        batch = campaign.ask(run.batch_size)
        designs = np.column_stack([batch[v.name].map(v.levels.index) for v in run.problem.variables])
        campaign.tell(batch.assign(**{"yield": [-run.measure(design)[0] for design in designs]}))


def measure_scores(source, seed_count):
    runs = [score_run(partial(run_campaign, source), "lab/buchwald_b", seed) for seed in range(seed_count)]
    scores = np.array([(run["half_regret"] + run["final_regret"]) / 2 for run in runs])
    return scores.mean(), scores.std(ddof=1) / np.sqrt(seed_count)


def generate_rows(seed_count):
    baseline, baseline_error = measure_scores("none", seed_count)
    for source, (must, aim) in TARGETS.items():
        score, error = measure_scores(source, seed_count)
        yield Row(
            what=f"regret with {RELATED_ROW_COUNT} {source} rows",
            ours=f"{score:.4f} ± {error:.4f}",
            peer=f"without them {baseline:.4f} ± {baseline_error:.4f}",
            result=f"{score / baseline:.2f}x",
            must=f"{must}x",
            aim=f"{aim}x",
            met=bool(score / baseline <= must),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    write_results("transfer", generate_rows(parser.parse_args().seeds))
