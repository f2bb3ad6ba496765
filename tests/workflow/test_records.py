"""Which jobs rerun, by the records that are stored with the results."""

import json
import os
import shutil

import pytest

PROBLEM = """
import importlib
from pathlib import Path

def shifted(x):
    import tiny
    Path("calls.log").open("a").write(".")
    return x[0] + float(Path("shift.txt").read_text()) + importlib.import_module("helper").OFFSET
"""
RACE = {"optimizers": ["random", "hill_climber"], "problems": [{"source": "mine.py:shifted", "bounds": [[0, 1]]}]}
STUDY = {"study": "s", "sections": ["race"], "seed": 7, "race": RACE | {"budget": 12, "repetitions": 2, "timeout": 50}}
TARGET = "results/s/races/main/scores.csv"
ALL_JOBS = {"run_optimizer/main/random/shifted/0", "run_optimizer/main/hill_climber/shifted/0", "score_runs/main"}


@pytest.fixture(scope="module")
def study(module_workspace):
    """A finished study without .snakemake/, whose files have modification times in reverse order, as after a copy."""
    root = module_workspace.path
    files = {"mine.py": PROBLEM, "helper.py": "OFFSET = 1", "shift.txt": "1", "study.yaml": json.dumps(STUDY)}
    files |= {"site-packages/tiny.py": "", "site-packages/tiny-1.dist-info/RECORD": "tiny.py,,"}
    files |= {"site-packages/tiny-1.dist-info/METADATA": "Name: tiny\nVersion: 1.0\n"}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    search_path = [str(root / "site-packages"), *filter(None, [os.environ.get("PYTHONPATH")])]
    module_workspace.environment = {"PYTHONPATH": os.pathsep.join(search_path)}
    module_workspace.run_surrolab("run", TARGET, "--cores", "1")
    shutil.rmtree(root / ".snakemake")
    for path in root.rglob("*.parquet"):
        path.touch()
    return module_workspace


def test_run_schedules_nothing_after_edits_that_determine_no_run(study):
    with (
        study.edit_temporarily("mine.py", "def shifted", "def unused(): pass\ndef shifted"),
        study.edit_temporarily("calls.log", ".", ""),
        study.edit_temporarily("study.yaml", '"timeout": 50', '"timeout": 90'),
    ):
        assert not study.list_planned_jobs(TARGET)


def test_run_only_scores_again_after_optimizer_is_renamed(study):
    with study.edit_temporarily("study.yaml", '"random"', '{"method": "random", "name": "Baseline"}'):
        assert study.list_planned_jobs(TARGET) == {"score_runs/main"}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("shift.txt", "1", "2"),
        ("helper.py", "1", "2"),
        ("site-packages/tiny-1.dist-info/METADATA", "1.0", "1.1"),
    ],
)
def test_run_schedules_jobs_after_undeclared_dependency_changes(study, name, old, new):
    with study.edit_temporarily(name, old, new):
        assert study.list_planned_jobs(TARGET) == ALL_JOBS


def test_run_schedules_jobs_after_two_values_swap(study):
    with (
        study.edit_temporarily("study.yaml", '"seed": 7', '"seed": 12'),
        study.edit_temporarily("study.yaml", '"budget": 12', '"budget": 7'),
    ):
        assert study.list_planned_jobs(TARGET) == ALL_JOBS
