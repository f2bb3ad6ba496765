import pytest

from surrolab.campaign.simulator.outputs import read_outputs
from surrolab.config.models import OutputConfig

from .helpers import Job


def read_output(directory, content, **source):
    (directory / "out.txt").write_bytes(content.encode())
    return read_outputs(directory, ["y"], {"y": OutputConfig(file="out.txt", **source)})["y"]


@pytest.mark.parametrize(
    ("content", "source", "expected"),
    [
        ("Cd = nan\nCd = 2\r\nCd: -1.5e-03kg\r\n", {"pattern": "Cd"}, -0.0015),
        ("Cd = 7.\nCd = ***", {"pattern": "Cd", "take": "first"}, 7),
        ("Δp max\n   0.25D+02, 3", {"pattern": "Δp max"}, 25),
        ("a 1 b\na 5 b\nxa 9 b\na 3 b", {"pattern": r"^a (\S+) b", "take": "max"}, 5),
        ("12 4.5\n", {"pattern": r"^12(.*)"}, 4.5),
        ("t,y\n0,1\n1,5\n2,3\n", {}, 3),
        ("t;Stress (MPa)\r\n0;1,5\r\n1;0,5\r\n", {"column": "stress", "take": "min"}, 0.5),
        ("y\n1\n2\n", {"take": "mean"}, 1.5),
    ],
)
def test_read_outputs_returns_selected_value(tmp_path, content, source, expected):
    assert read_output(tmp_path, content, **source) == expected


@pytest.mark.parametrize(
    ("content", "source", "message"),
    [
        ("Cd = 2\nCd = NaN\n", {"pattern": "Cd"}, "gives 'NaN'"),
        ("Cd = 1.5e-03", {"pattern": r"Cd = ([\d.]+)"}, "part of a number"),
        ("Cd = -1.5", {"pattern": r"Cd.*?([\d.]+)"}, "part of a number"),
        ("Cd = 12.5", {"pattern": r"Cd.*(\d+\.\d+)"}, "part of a number"),
        ("Cd = 3,2", {"pattern": "Cd"}, "part of a number"),
        ("Cd = 1.5-100", {"pattern": "Cd"}, "part of a number"),
        ("Cl = 1", {"pattern": "Cd"}, "no match"),
        ("", {"pattern": "Cd"}, "empty"),
        ("t,y\n0,1\n1,nan\n2,3\n", {"take": "max"}, "gives nan"),
        ("t,y\n0,1\n1,\n", {}, "gives nan"),
        ("y\n1\nnan\n", {}, "gives nan"),
        ("t,z\n0,1\n", {}, "Unknown column"),
        ("t,y\n", {}, "rows"),
    ],
)
def test_read_outputs_rejects_invalid_value(tmp_path, content, source, message):
    with pytest.raises(ValueError, match=message):
        read_output(tmp_path, content, **source)


def test_optimize_ignores_output_file_in_template(tmp_path):
    (tmp_path / "template").mkdir()
    (tmp_path / "template" / "out.csv").write_text("y\n-5\n")
    step = "if call == 2: open('out.csv', 'w').write('y\\n7')"
    (job := Job(tmp_path, step, template="template", outputs={"y": {"file": "out.csv"}}, budget=2)).run_cli()
    assert (list(job.table.state), job.table.y[2]) == (["failed", "done"], 7)
