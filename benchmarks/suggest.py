"""Benchmark 10 rounds of 5 suggestions on simulated experiments against random and space-filling designs.

Concrete is simulated by boosted trees of the bundled table, which the suggestions never see, with noise of 2 MPa.
The score of a campaign is the noise-free value of its best design.
"""

import harness  # isort: split

import argparse
import resource
import subprocess
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from surrolab.campaign.plan import apply_plan
from surrolab.campaign.suggest import propose_designs
from surrolab.config.bundle import BUNDLE
from surrolab.config.loading import read_config_file
from surrolab.config.models import SuggestPlan
from surrolab.core import create_rng
from surrolab.data import Table, data_path, read_table
from surrolab.problems.single import hartmann6
from surrolab.stats.comparison import compare
from surrolab.trees.training import train_boosting

ROUND_COUNT, BATCH_SIZE = 10, 5
STRATEGIES = ["suggest", "random", "space-filling"]
EXAMPLES_DIRECTORY = BUNDLE / "examples" / "lab"


class Scenario(NamedTuple):
    plan: SuggestPlan
    output: str  # the measured column
    function: Callable  # its noise-free value at the designs
    noise_std: float
    score: Callable  # of the designs and their noise-free values; lower is better


def build_scenarios() -> dict[str, Scenario]:
    concrete = read_table(data_path("concrete"))
    *inputs, output = concrete.columns
    designs = np.column_stack([concrete.numbers(name) for name in inputs])
    strength = train_boosting(designs, concrete.numbers(output), tree_count=200, depth=5).predict
    example = read_config_file(EXAMPLES_DIRECTORY / "cheapest.yaml", SuggestPlan)
    experiments = apply_plan(concrete, example)
    variables = {
        v.name: {"low": v.low, "high": v.high, "or_zero": v.or_zero, "step": v.step or 1}
        for v in experiments.space.variables
    }
    cheapest = example.model_copy(update={"variables": variables})
    strongest = SuggestPlan(objectives={output: "maximize"}, variables=variables, limits=example.limits)
    hartmann = SuggestPlan(objectives={"y": "minimize"}, variables={f"x{i}": [0, 1] for i in range(6)})

    def find_lowest_feasible_cost(x, y):
        return np.where(y >= 40, experiments.output_spec.compute_formulas(x)["cost"], np.inf).min()

    return {
        "cheapest mix above 40 MPa": Scenario(cheapest, output, strength, 2, find_lowest_feasible_cost),
        "strongest mix (negated)": Scenario(strongest, output, strength, 2, lambda x, y: -y.max()),
        "Hartmann 6, noise 0.05": Scenario(hartmann, "y", hartmann6().function, 0.05, lambda x, y: y.min()),
    }


def run_campaign(strategy: str, seed: int, scenario: Scenario) -> float:
    rng, plan = create_rng(seed, strategy), scenario.plan
    cells = pd.DataFrame(columns=[*plan.variables, scenario.output], dtype="str")
    if strategy == "suggest":
        for _ in range(ROUND_COUNT):
            x = propose_designs(apply_plan(Table("lab", cells), plan), BATCH_SIZE, seed)
            rows = np.column_stack([x, scenario.function(x) + rng.normal(0, scenario.noise_std, len(x))])
            cells = pd.concat([cells, pd.DataFrame(rows.astype(str), columns=cells.columns)], ignore_index=True)
        x = cells.to_numpy(float)[:, :-1]
    else:
        space = apply_plan(Table("lab", cells), plan).space
        x = (space.sample if strategy == "random" else space.latin_hypercube)(ROUND_COUNT * BATCH_SIZE, rng)
    return scenario.score(x, scenario.function(x))


def measure_rows(seed_count: int) -> Iterator[harness.Row]:
    for name, scenario in build_scenarios().items():
        runs = [
            (strategy, name, run_campaign(strategy, seed, scenario))
            for strategy in STRATEGIES
            for seed in range(seed_count)
        ]
        comparison = compare(pd.DataFrame(runs, columns=["algorithm", "problem", "value"]), control="suggest")
        summary, ranks = comparison.summary.set_index("algorithm"), comparison.ranks.iloc[0]
        cells = {
            strategy: f"{summary.loc[strategy, 'median']:.3g}, rank {ranks[strategy]:g}" for strategy in STRATEGIES
        }
        yield harness.Row(
            what=f"{name}: median, DSC rank",
            ours=cells["suggest"],
            peer="; ".join(f"{strategy} {cells[strategy]}" for strategy in STRATEGIES[1:]),
            must="better than both",
            met=bool((summary["mark"] == "−").sum() == 2),
        )
    for plan in EXAMPLES_DIRECTORY / "cheapest.yaml", EXAMPLES_DIRECTORY / "tradeoff.yaml":
        usage_before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = ["-c", "from surrolab.cli.main import main; main()", "suggest", "concrete", "--plan", plan]
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(usage_before[:2])
        yield harness.Row(
            what=f"one call on 1,030 rows, {plan.stem}", ours=f"{seconds:.1f} s", must="10 s", met=seconds < 10
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    harness.write_results("suggest", measure_rows(parser.parse_args().seeds))
