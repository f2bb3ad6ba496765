"""Suites with several dimensions and instances, from the runs to their scores, histories and logs."""

import shutil

import ioh
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surrolab.benchmarking.adapters import load_problems
from surrolab.benchmarking.histories import build_histories
from surrolab.benchmarking.imported_runs import read_imported_runs
from surrolab.benchmarking.ranking import build_benchmark_facts, rank_optimizers
from surrolab.benchmarking.runner import run_block
from surrolab.benchmarking.runs import pool_runs
from surrolab.benchmarking.scores import score_runs
from surrolab.benchmarking.specs import parse_optimizer_specs, parse_problem_specs, split_suites
from surrolab.stats import write_coco, write_iohprofiler

BUDGET = "10 * dimension"
BBOB = {"source": "bbob", "options": {"functions": [1, 8], "dimension": [2, 3], "instance": "1-3"}}


def execute_runs(optimizers, problems, budget=BUDGET, repetition_count=2):
    return pool_runs(
        [
            run
            for optimizer in parse_optimizer_specs(optimizers, "").values()
            for problem in split_suites(parse_problem_specs(problems, ""), "").values()
            for run in run_block(optimizer, problem, range(repetition_count), budget=budget, seed=0, timeout=60)
        ]
    )


@pytest.fixture(scope="module")
def runs():
    return execute_runs(["random", "hill_climber"], [BBOB])


def test_score_runs_pools_instances_with_their_own_optima(runs):
    final = score_runs(runs, BUDGET, {}).final
    assert final.groupby(["algorithm", "problem"])["repetition"].agg(list).tolist() == [list(range(6))] * 8
    assert (final["evaluations"] == 10 * final["dimension"]).all()
    for run, regret in zip(runs, final["regret"], strict=True):
        problem = ioh.get_problem(run.bbob_id, run.instance, run.dimension)
        assert regret == pytest.approx(min(map(problem, run.x)) - problem.optimum.y)


@pytest.mark.parametrize("write_logs", [write_iohprofiler, write_coco])
def test_read_imported_runs_restores_exported_regrets(runs, tmp_path, write_logs):
    own, exported = ([run for run in runs if run.algorithm == name] for name in ("random", "hill_climber"))
    write_logs(build_histories(exported), tmp_path / "logs")
    archive = tmp_path / shutil.make_archive(str(tmp_path / "logs"), "gztar", tmp_path / "logs")
    expected = score_runs(own + exported, BUDGET, {}).curves
    actual = score_runs(own + read_imported_runs(archive, own, BUDGET), BUDGET, {}).curves
    assert_array_equal(actual["problem"], expected["problem"])
    assert_allclose(actual["regret"], expected["regret"], rtol=1e-6)


def test_pool_runs_distinguishes_equal_problem_names_by_entry():
    entries = [
        {"name": f"{n}D", "source": "pymoo", "options": {"names": ["ackley", "sphere"], "n_var": n}} for n in (2, 5)
    ]
    names = {run.problem for run in execute_runs(["random"], entries)}
    assert names == {"ackley (2D)", "ackley (5D)", "sphere (2D)", "sphere (5D)"}


def test_load_problems_names_each_pymoo_problem_of_list(tmp_path):
    (tmp_path / "suite.py").write_text(
        "from pymoo.problems import get_problem\ndef make(): return [get_problem(f'zdt{i}') for i in (1, 2, 2)]"
    )
    (spec,) = parse_problem_specs([f"{tmp_path}/suite.py:make"], "").values()
    assert [problem.name for problem in load_problems(spec)] == ["ZDT1", "ZDT2 #2", "ZDT2 #3"]


def test_rank_optimizers_ties_bbob_runs_below_final_target():
    optimizers = [{"method": "cobyqa", "name": "coarse", "options": {"final_radius": 1e-5}}, "cma_es"]
    problems = [{"source": "bbob", "options": {"functions": 1, "dimension": 2}}]
    runs = execute_runs(optimizers[1:], problems, 500, 5) + execute_runs(optimizers[:1], problems, 20, 5)
    scores = score_runs(runs, 500, {}).final
    assert np.all(scores["regret"] < 1e-8)
    comparison = rank_optimizers(scores, test="ks", alpha=0.05, control="cma_es")
    assert comparison.ranks.iloc[0].tolist() == [1.5, 1.5]
    assert build_benchmark_facts(scores, comparison, 500)["control"] == "cma_es"
