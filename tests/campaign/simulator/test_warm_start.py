import numpy as np
import pytest

from surrolab import InputError
from surrolab.campaign.job_file import read_job

from .helpers import Job

VARIABLES = {"x": [-1, 1], "alloy": {"choices": ["steel", "brass"]}, "n": {"choices": [8, 16]}, "load": 5}


def read_rows(directory, content):
    (directory / "old.csv").write_text(content)
    return read_job(Job(directory, warm_start="old.csv", variables=VARIABLES).file).settings.warm_start


def test_warm_start_reads_results_and_failures(tmp_path):
    rows = read_rows(
        tmp_path,
        "X;alloy;n;y;state\n0,5;Brass;16,0;0,25;done\n3;gold;8;9;\n0,1;steel;8;;failed\n0,2;steel;8;;pending\n"
        "0,3;steel;8;7;excluded\n",
    )
    assert [row.x.tolist() for row in rows] == [[0.5, 1, 1, 5], [3, 2, 0, 5], [0.1, 0, 0, 5]]
    np.testing.assert_equal([row.values[0] for row in rows], [0.25, 9, np.nan])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,alloy,n,yy\n0,steel,8,1", "Unknown column.*'y'"),
        ("xx,alloy,n,y\n0,steel,8,1", "Unknown column.*'x'"),
        ("x,alloy,n,y\n0,steel,8,1\n,steel,8,1", "row 3, column 'x'"),
    ],
)
def test_warm_start_rejects_incomplete_table(tmp_path, content, message):
    with pytest.raises(InputError, match=f"warm_start: .*{message}"):
        read_rows(tmp_path, content)


def test_warm_start_trains_model_without_using_budget(tmp_path):
    (tmp_path / "old.csv").write_text("x,y\n" + "".join(f"{x},{x * x}\n" for x in np.linspace(-0.9, 0.9, 8)))
    (job := Job(tmp_path, warm_start="old.csv", method="kriging", options={"noisy": False}, budget=2)).run_cli()
    assert len(job.evaluated_designs) == 2
    assert job.table.y.min() < 1e-3
