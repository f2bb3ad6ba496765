import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.image import imread
from typer.testing import CliRunner

from surrolab.campaign.analysis import analyze_journal
from surrolab.campaign.simulator.activity import Activity
from surrolab.cli.main import app
from surrolab.optimizers import read_journal
from surrolab.optimizers.journal.state import JournalState
from surrolab.report.campaign_figures import plot_progress
from surrolab.report.status import estimate_remaining_seconds, format_summary
from tests.campaign.simulator.helpers import Job

EXAMPLE = Path(__file__).parents[2] / "examples" / "simulator"


@pytest.mark.parametrize(("name", "budget"), [("job", 12), ("trade_off", 10)])
def test_status_reports_example_job(tmp_path, name, budget):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    runner = CliRunner()
    assert runner.invoke(app, ["optimize", str(tmp_path / f"{name}.yaml"), f"--budget={budget}"]).exit_code == 0
    output = runner.invoke(app, ["status", str(tmp_path / f"{name}.jsonl")], catch_exceptions=False).output
    table = pd.read_csv(tmp_path / f"{name}-status" / "evaluations.csv")
    lightest = table.query("safety >= 2" + " and deflection <= 5" * (name == "job")).sort_values("mass").iloc[0]
    assert f"Not running: {budget} of {budget}" in output
    assert output.split("safety\n")[1].split()[:2] == [str(lightest.id), f"{lightest.width:.6g}"]
    assert imread(tmp_path / f"{name}-status" / "progress.png").std() > 0
    assert "Predicted optimum" in output
    assert "Effects on mass" in (tmp_path / f"{name}-status" / "report.html").read_text()
    journal = read_journal(tmp_path / f"{name}.jsonl")
    points = (
        plot_progress(analyze_journal(journal, journal.space, journal.output_spec)).axes[0].get_lines()[0].get_ydata()
    )
    assert min(points) == pytest.approx(lightest.mass)


@pytest.mark.parametrize(
    ("constraint", "expected"), [("y <= 1.25", "y <= 1.25: margin 0.25 (20.0%)"), ("y >= 4", "violated by 3 (75.0%)")]
)
def test_summary_gives_margins_of_best_design(tmp_path, constraint, expected):
    (job := Job(tmp_path, constraints=[constraint], first=[{"x": -1}], budget=1)).run_cli()
    assert f"{expected}\n  at the lower bound: x" in format_summary(read_journal(job.journal), job.journal)


def test_summary_lists_running_evaluation(tmp_path):
    run, _ = (job := Job(tmp_path, "if call == 2: block()")).start_blocked_run()
    summary = format_summary(read_journal(job.journal), job.journal)
    job.unblock_simulator()
    assert run.wait(60) == 0
    assert re.search(r"Time remaining: about 0:00:\d\d.*Running \(1\):\n  #2  for 0:00:\d\d  x=", summary, re.DOTALL)


def test_remaining_time_follows_run_and_queue_times():
    journal = JournalState()
    journal.add_event("start", settings={"budget": 4})
    journal.add_event("ask", designs=[{"id": i, "x": {}} for i in (1, 2, 3)], time="2026-01-01T10:00:00Z")
    journal.add_event("result", id=1, x={}, y={"y": 1}, error=None, seconds=100, time="2026-01-01T10:02:00Z")
    activities = {2: Activity("running", 70), 3: Activity("queued", 5)}
    assert estimate_remaining_seconds(journal, activities) == 30 + 20 + 100
