"""End-to-end tests of the steps in docs/benchmarking.md."""

import json
import shutil
import subprocess

import pandas as pd
import pytest

from surrolab.benchmarking.scores import read_result_table
from surrolab.config.bundle import BUNDLE

SPECIAL_NAMES = ['=HYPERLINK("x")', "../../a_b #1 $5$ 10% {c}", "#panic() *é* [x] \\input", "NA", "007"]


def test_run_schedules_only_affected_jobs_after_study_edit(workspace):
    workspace.run_surrolab("init", ".")
    assert "study.yaml" in workspace.run_surrolab("init", ".", exit_code=1)
    workspace.run_surrolab("run", "--cores", "2")
    assert r"\cite{hansen2021}" in (workspace.path / "reports/mystudy/latex/paper.tex").read_text()
    facts = json.loads((workspace.path / "results/mystudy/races/main/facts.json").read_bytes())
    assert facts["mean_ranks"]["kriging"] < facts["mean_ranks"]["random"]
    assert pd.read_csv(workspace.path / "reports/mystudy/claims.csv").empty
    assert b"/Type3" not in (workspace.path / "reports/mystudy/figures/race_main_progress.pdf").read_bytes()

    def list_planned_runs():
        return [log.split("/")[2:] for log in workspace.list_planned_jobs() if log.startswith("run_optimizer")]

    with workspace.edit_temporarily("my_optimizers.py", '"""', '"""Edited docstring. '):
        assert not workspace.list_planned_jobs()
    with workspace.edit_temporarily("paper.typ", "= Method", "= Algorithm"):
        assert workspace.list_planned_jobs() == {"write_paper"}
    with workspace.edit_temporarily("my_problems.py", "100 *", "10 *"):
        assert [problem for _, problem, _ in list_planned_runs()] == ["valley"] * 5
    with workspace.edit_temporarily("study.yaml", "    - random\n", "    - random\n    - evolution\n"):
        assert [optimizer for optimizer, _, _ in list_planned_runs()] == ["evolution"] * 3
    with workspace.edit_temporarily("study.yaml", "repetitions: 10", "repetitions: 12"):
        assert [block for _, _, block in list_planned_runs()] == ["1"] * 15
    with workspace.edit_temporarily("study.yaml", "    - random\n", ""):
        assert workspace.list_planned_jobs() == {
            "score_runs/main",
            "rank_optimizers/main",
            "draw_race/main",
            "analyze_runs/main",
            "export_runs/main",
            "write_paper",
        }
    with workspace.edit_temporarily("study.yaml", "budget:", "bugdet:"):
        message = workspace.run_surrolab("run", exit_code=1)
        assert "Did you mean 'budget'" in message
        assert "Traceback" not in message


def test_run_completes_optuna_example(workspace):
    shutil.copytree(BUNDLE / "examples/optuna", workspace.path, dirs_exist_ok=True)
    workspace.run_surrolab("run", "--cores", "2", "results/optuna/races/main/scores.csv")
    scores = read_result_table(workspace.path / "results/optuna/races/main/scores.csv")
    assert (len(scores), set(scores["status"]), set(scores["evaluations"])) == (60, {"finished"}, {30})


def test_run_escapes_special_characters_in_names(workspace):
    (workspace.path / "mine.py").write_text("def broken(task, rng):\n    raise RuntimeError('#panic() $x$')\n")
    optimizers = [{"name": name, "method": "random"} for name in SPECIAL_NAMES[1:]]
    optimizers.append({"name": SPECIAL_NAMES[0], "method": "mine.py:broken"})
    race = {
        "optimizers": optimizers,
        "problems": [{"source": "srn", "name": SPECIAL_NAMES[1]}],
        "repetitions": 3,
        "budget": 9,
    }
    (workspace.path / "study.yaml").write_text(
        json.dumps({"study": "s", "title": SPECIAL_NAMES[2], "sections": ["race"], "race": race})
    )
    workspace.run_surrolab("run", "--cores", "2")
    assert {path.name for path in workspace.path.iterdir()} == {
        ".snakemake",
        "mine.py",
        "reports",
        "results",
        "study.yaml",
    }
    assert set(read_result_table(workspace.path / "results/s/races/main/scores.csv")["algorithm"]) == set(SPECIAL_NAMES)
    assert f"'{SPECIAL_NAMES[0]}" in pd.read_csv(workspace.path / "reports/s/tables/race_main_medians.csv")
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("the remaining assertions need pdflatex and pdftotext")
    latex_directory = workspace.path / "reports/s/latex"
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=latex_directory, check=True, capture_output=True)
    (workspace.path / "submission.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\input{reports/s/numbers}\begin{document}"
        r"Budget \result{races/main/budget}, rank \result{races/main/mean_ranks/007}. \result{races/main/conclusion}"
        r"\par\includegraphics{reports/s/figures/race_main_final}\par"
        r"\tiny\input{reports/s/tables/race_main_medians}\end{document}"
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "submission.tex"], cwd=workspace.path, check=True, capture_output=True
    )
    assert "Budget 9, rank 3." in subprocess.check_output(
        ["pdftotext", workspace.path / "submission.pdf", "-"], text=True
    )
    paper = subprocess.check_output(["pdftotext", workspace.path / "reports/s/paper.pdf", "-"], text=True)
    assert all(name in paper for name in SPECIAL_NAMES)
