import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from surrolab import InputError
from surrolab.cli.main import app
from surrolab.stats import RunHistory, write_iohprofiler

NAMES = ["=cmd|' /C'!A0", "$x_1$ & 50% #2", "../Žiga"]


@pytest.fixture
def runs(tmp_path, monkeypatch, rng):
    """Three algorithms whose values increase in the order of NAMES."""
    monkeypatch.chdir(tmp_path)
    rows = [
        (name, f"f{p}", run, rng.normal(10 * a)) for a, name in enumerate(NAMES) for p in range(12) for run in range(6)
    ]
    return pd.DataFrame(rows, columns=["algorithm", "problem", "run", "value"])


def run_compare(table, *options, name="runs.csv"):
    table.to_csv(name, index=False)
    return CliRunner().invoke(app, ["compare", name, *options], catch_exceptions=False).stdout


def test_compare_prints_conclusion_and_escapes_names_in_files(runs, tmp_path):
    stdout = " ".join(run_compare(runs, "--control", NAMES[1]).split())
    assert f"{NAMES[1]} is better than {NAMES[2]}; it is worse than {NAMES[0]}" in stdout
    medians = pd.read_csv("comparison/medians.csv")
    assert medians.columns.tolist() == ["problem", f"'{NAMES[0]}", NAMES[1], NAMES[2]]
    assert medians.iloc[-1, 1:].tolist() == ["12 / 0 / 0", "control", "0 / 12 / 0"]
    assert r"\$x\_1\$ \& 50\% \#2" in (tmp_path / "comparison/medians.tex").read_text()
    assert {path.stem for path in tmp_path.glob("comparison/*.pdf")} == {"rank_heat_map", "critical_difference"}
    assert {path.name for path in tmp_path.iterdir()} == {"runs.csv", "comparison"}


@pytest.mark.parametrize(
    ("column", "options", "ranks"),
    [
        ("value", [], [1, 2, 3]),
        ("value", ["--maximize"], [3, 2, 1]),
        ("Hypervolume", [], [3, 2, 1]),
        ("Hypervolume", ["--indicator", "hypervolume:min"], [1, 2, 3]),
        ("value", ["--epsilon", "100"], [2, 2, 2]),
    ],
)
def test_compare_json_ranks_follow_objective_sense(runs, column, options, ranks):
    result = json.loads(run_compare(runs.rename(columns={"value": column}), "--json", *options))
    assert result["ranks"] == {f"f{p}": dict(zip(NAMES, ranks, strict=True)) for p in range(12)}


def test_compare_uses_ensemble_for_several_indicators(runs):
    table = runs.assign(hv=runs["value"], igd=runs["value"], gd=runs["value"]).drop(columns="value")
    result = json.loads(run_compare(table, "--json"))
    assert (result["scheme"], [result["mean_ranks"][name] for name in NAMES]) == ("average", [1, 2, 3])
    assert json.loads(run_compare(table, "--json", "--scheme", "HV"))["mean_ranks"][NAMES[0]] == 3


def test_compare_uses_modsc_for_points(runs):
    points = runs[runs["problem"] == "f0"].rename(columns={"value": "mass"})
    points = pd.concat(points.assign(mass=points["mass"] + t, drag=points["mass"] - t) for t in np.arange(3.0))
    result = json.loads(run_compare(points, "--json"))
    assert (result["scheme"], result["ranks"]["f0"]) == ("moDSC", dict(zip(NAMES, [1, 2, 3], strict=True)))
    result = json.loads(run_compare(points, "--json", "--indicator", "HV", "--indicator", "IGD+"))
    assert result["maximized"] == {"hypervolume": True, "igd_plus": False}


def test_compare_does_not_overwrite_input(runs):
    with pytest.raises(InputError, match="overwrite the input"):
        run_compare(runs, "--output", ".", name="ranks.csv")
    assert len(pd.read_csv("ranks.csv")) == len(runs)


def test_compare_json_avoids_slow_imports(runs):
    runs.to_csv("runs.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-c", "from surrolab.cli.main import main; main()"]
    imports = subprocess.run(
        [*command, "compare", "runs.csv", "--json"], capture_output=True, text=True, check=True
    ).stderr
    assert [name for name in ("pandas", "matplotlib", "scipy.stats", "numba") if f" {name}" in imports] == ["pandas"]


def test_compare_replaces_only_files_of_previous_comparison(runs, tmp_path, monkeypatch):
    monkeypatch.setattr("surrolab.report.comparison_files.save_figure", lambda *_: None)
    run_compare(runs.assign(hv=runs["value"]), "--indicator", "value", "--indicator", "hv")
    (tmp_path / "comparison/medians_final.csv").write_text("mine")
    run_compare(runs[runs["problem"] == "f0"])
    stems = {path.stem for path in tmp_path.glob("comparison/*.csv")}
    assert stems == {"ranks", "medians", "effects", "medians_final"}


def test_compare_writes_anytime_measures_for_logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"suite": "bbob", "function": "f1", "function_id": 1, "optimum": 0, "seconds": 0.5}
    histories = [
        RunHistory(
            algorithm=name,
            problem=f"{d}",
            dimension=d,
            values=[5, final],
            evaluations=[1, n * d],
            budget=100,
            **settings,
        )
        for name, n, final in [(NAMES[0], 10, 3e-11), (NAMES[1], 20, 1e-14)]
        for d in (2, 5)
        for _ in range(6)
    ]
    write_iohprofiler(histories, "logs")
    result = json.loads(CliRunner().invoke(app, ["compare", "logs", "--json", "--output", "out"]).stdout)
    assert set(result["mean_ranks"].values()) == {1.5}
    assert [row["ert"] for row in result["anytime"]["ert"] if row["target"] == 1e-8] == [40, 20, 100, 50]
    assert r"& 1e$-$08 & \textbf{20 (6/6)} & 40 (6/6) \\" in (tmp_path / "out/ert.tex").read_text()
    assert pd.read_csv("out/cpu_time.csv").iloc[0].tolist() == [2, 25, 12.5]
    assert {"ecdf", "scaling", "budget_ranks"} < {path.stem for path in tmp_path.glob("out/*.png")}
