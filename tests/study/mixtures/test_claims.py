import json

import numpy as np
import pandas as pd
import pytest

from surrolab.benchmarking.runs import Run, write_runs
from surrolab.benchmarking.specs import parse_optimizer_specs
from surrolab.problems.single import BRANIN_MINIMA, dixon_szego
from surrolab.study.mixtures.claims import STEEP_PROBLEMS, compute_findings, evaluate_claims, summarize_runs

VARIANTS = {
    "dempster": {},
    "yager": {"rule": "yager"},
    "single": {"form": "single"},
    "alone": {"models": ["kriging"]},
}
OPTIMIZER_CONFIGS = [{"method": "mixture", "name": name, "options": options} for name, options in VARIANTS.items()]
OPTIMIZERS = list(parse_optimizer_specs([*OPTIMIZER_CONFIGS, "random"], "race").values())


def make_runs(get_error, *, basin_count=3, seconds=0.1, repetitions=10):
    """Return runs of three evaluations near `get_error(optimizer, problem)`, in `basin_count` basins of Branin."""
    rng = np.random.default_rng(0)
    return [
        Run(
            algorithm=spec["label"],
            problem=problem.name,
            repetition=repetition,
            objectives=1,
            optimum=problem.optimum,
            negated=False,
            status="finished",
            reason="",
            seconds=seconds,
            spent=np.arange(1, 4),
            x=BRANIN_MINIMA[np.arange(3) % basin_count],
            values=problem.optimum
            + abs(problem.optimum) * get_error(spec["label"], problem.name) * rng.uniform(1, 2, (3, 1)),
        )
        for spec in OPTIMIZERS
        for problem in dixon_szego()
        for repetition in range(repetitions)
    ]


def get_published_error(optimizer, problem):
    return (0.1 if problem in STEEP_PROBLEMS else 1e-4) * {"yager": 2, "single": 10}.get(optimizer, 1)


def compute_verdicts(runs, budget=80):
    return [claim.holds for claim in evaluate_claims(compute_findings(summarize_runs(runs, OPTIMIZERS), budget), 0.05)]


def test_claims_hold_on_results_like_poster():
    assert compute_verdicts(make_runs(get_published_error)) == [True] * 6


def test_claims_fail_on_opposite_results():
    def get_error(optimizer, problem):
        return (1e-4 if problem in STEEP_PROBLEMS else 0.5) / (10 if optimizer == "single" else 1)

    assert compute_verdicts(make_runs(get_error, seconds=10)) == [False] * 6


def test_basin_claim_fails_with_two_basins():
    assert compute_verdicts(make_runs(get_published_error, basin_count=2))[1] is False


def test_claims_are_untestable_with_small_benchmark_or_missing_variant():
    runs = make_runs(get_published_error)
    assert (
        compute_verdicts(runs, budget=30)
        == compute_verdicts(make_runs(get_published_error, repetitions=3))
        == [None] * 5 + [True]
    )
    assert compute_verdicts([run for run in runs if run.algorithm == "dempster"]) == [
        True,
        True,
        True,
        None,
        None,
        True,
    ]
    assert compute_verdicts([run for run in runs if run.algorithm in ("alone", "random")]) == [None] * 6


def test_scripts_write_mixtures_section(script, tmp_path):
    steps, surfaces, runs = tmp_path / "steps.csv", tmp_path / "surfaces.npz", tmp_path / "runs.parquet"
    script("trace_mixtures")(steps, surfaces, seed=0)
    table, trace = pd.read_csv(steps), np.load(surfaces)
    assert table.groupby("rule")["evaluations"].agg(list).tolist() == [list(range(4, 74))] * 4
    assert table.filter(like="weight_").sum(axis=1).to_numpy() == pytest.approx(1)
    errors = np.abs(trace["surfaces"] - trace["truth"]).mean(axis=(1, 2))
    assert errors[2] < errors[1] < errors[0]

    write_runs(make_runs(get_published_error), runs)
    output_paths = [
        tmp_path / name for name in ("branin.pdf", "weights.pdf", "success.csv", "facts.json", "claims.csv")
    ]
    settings = {"optimizers": OPTIMIZERS, "budget": 80, "repetitions": 10, "alpha": 0.05}
    script("report_mixtures")([runs], steps, surfaces, *output_paths, **settings)
    assert all(path.read_bytes().startswith(b"%PDF") for path in output_paths[:2])
    success_rates = pd.read_csv(output_paths[2], index_col="optimizer")
    assert success_rates.loc["single", ["camel", "shekel10", "all"]].tolist() == [100, 0, 67]
    assert json.loads(output_paths[3].read_text())["missed"]["first"] == pytest.approx(1 / 3)
    assert pd.read_csv(output_paths[4])["verdict"].tolist() == ["reproduced"] * 6
