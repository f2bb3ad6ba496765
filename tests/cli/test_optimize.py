import sys

import pytest

from surrolab import InputError
from tests.campaign.simulator.helpers import Job


def test_optimize_stops_at_target_of_maximized_output(tmp_path):
    job = Job(
        tmp_path,
        objectives={"y": "maximize"},
        constraints=["y <= 0.9"],
        target=0.5,
        first=[{"x": x} for x in (0.1, 1, 0.8, 0.9)],
        budget=9,
    )
    assert "target is reached" in job.run_cli()
    assert job.evaluated_designs == [0.1, 1, 0.8]


def test_check_evaluates_one_design_and_keeps_result(tmp_path):
    with pytest.raises(InputError, match=r"write \{here\}/simulator.py"):
        Job(tmp_path, command=[sys.executable, "simulator.py"]).run_cli("--check")
    job = Job(tmp_path, workers=3)
    assert "works" in job.run_cli("--check")
    assert len(job.evaluated_designs) == 1
    job.run_cli()
    assert len(job.evaluated_designs) == 3
    assert "budget is spent" in job.run_cli("--check")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"worker": 2}, "Did you mean 'workers'"),
        ({"command": "sh {y}"}, "placeholder"),
        ({"command": "sh run > log"}, "needs a shell"),
        ({"command": "sh run 2>/dev/null"}, "needs a shell"),
        ({"command": "job.yaml"}, "write ./job.yaml"),
        ({"command": "./simulator.py"}, "executable"),
        ({"template": "."}, "does not contain"),
        ({"outputs": {"yy": {"pattern": "y"}}}, "Did you mean 'y'"),
        ({"outputs": {"y": {"pattern": "(a)(b)"}}}, "at most one group"),
        ({"outputs": {"y": {"column": "y"}}}, "or a CSV `file`"),
        ({"timeout": "soon"}, "timeout: expected seconds"),
        ({"constraints": ["y < 3"]}, "<= or >="),
        ({"first": [{"z": 0}]}, "Unknown variable 'z'"),
        ({"objectives": {"x": "minimize"}}, "both a variable and an output"),
    ],
)
def test_optimize_rejects_invalid_job_before_writing(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        (job := Job(tmp_path, **settings)).run_cli()
    assert not job.journal.exists()
