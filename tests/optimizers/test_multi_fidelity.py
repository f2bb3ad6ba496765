import numpy as np
import pytest
from typer.testing import CliRunner

from surrolab import Categorical, InputError, Ordinal, Real, Space, minimize
from surrolab.campaign.analysis import analyze_journal
from surrolab.cli.main import app
from surrolab.optimizers import read_journal

SPACE = Space([Real("a", 0, 1), Categorical("mesh", ["fine", "coarse"]), Real("b", 0, 1)])
FIDELITY = {"variable": "mesh", "target": "fine", "costs": {"coarse": 0.1, "fine": 1}}


def simulate_optimistically(x):
    """Minimize a + b subject to a >= 0.5. The coarse mesh underestimates both outputs."""
    bias = 0.2 * (x["mesh"] == "coarse")
    return x["a"] + (x["b"] - 0.3) ** 2 - bias, 0.5 - x["a"] - bias


@pytest.mark.parametrize("batch", [1, 3])
def test_minimize_reports_target_level_within_cost_budget(tmp_path, batch):
    path = tmp_path / "run.jsonl"
    result = minimize(
        simulate_optimistically, SPACE, constraints=1, budget=10.5, fidelity=FIDELITY, batch=batch, journal=path
    )
    assert 9.5 < result.history.mesh.map(FIDELITY["costs"]).sum() <= 10.5 + 1e-9
    assert (result.x["mesh"], result.success, result.message) == ("fine", True, "Stopped because the budget is spent.")
    assert 0.5 <= result.fun < 0.53
    journal = read_journal(path)
    assert analyze_journal(journal, journal.space, journal.output_spec).best.f.item() == result.fun


def test_minimize_resumes_multi_fidelity_run_without_repeats(tmp_path):
    def simulate(x):
        calls.append(tuple(x.values()))
        return simulate_optimistically(x)[0]

    calls = []
    for budget in 7, 7, 9:
        result = minimize(simulate, SPACE, budget=budget, fidelity=FIDELITY, journal=tmp_path / "run.jsonl")
    assert len(set(calls)) == len(calls) == len(result.history)
    assert 8 < result.history.mesh.map(FIDELITY["costs"]).sum() <= 9 + 1e-9


def test_job_file_counts_cost(tmp_path):
    (tmp_path / "simulate.sh").write_text('echo "{\\"y\\": $1}" > result.json')
    (tmp_path / "job.yaml").write_text(
        "command: sh {here}/simulate.sh {a}\nvariables: {a: [0, 1], cells: {levels: [10, 100]}}\n"
        "objectives: {y: maximize}\nbudget: 3\nfidelity: {variable: cells, target: 100, costs: {10: 0.25, 100: 1}}"
    )
    CliRunner().invoke(app, ["optimize", str(tmp_path / "job.yaml")], catch_exceptions=False)
    output = CliRunner().invoke(app, ["status", str(tmp_path / "job.jsonl")], catch_exceptions=False).output
    assert "cost 2.25 of 3 in 6 evaluations" in output
    assert sorted(read_journal(tmp_path / "job.jsonl").table().cells) == [10] * 5 + [100]


def test_minimize_stops_using_misleading_level():
    def simulate(x):
        return ((x["a"] - 0.3) ** 2 + x["b"]) * (1 if x["mesh"] == "fine" else -1)

    assert (minimize(simulate, SPACE, budget=12, fidelity=FIDELITY).history.mesh == "coarse").sum() == 5


def test_minimize_uses_three_ordinal_levels():
    space = Space([Real("a", 0, 1), Ordinal("cells", [10, 100, 1000])])
    fidelity = {"variable": "cells", "target": 1000, "costs": {10: 1, 100: 5, 1000: 50}}
    result = minimize(lambda x: np.sin(5 * x["a"]) + 3 * x["a"] / x["cells"], space, budget=450, fidelity=fidelity)
    assert (result.x["cells"], set(result.history.cells)) == (1000, {10, 100, 1000})
    assert result.x["a"] == pytest.approx(0.3 * np.pi, abs=0.02)


def test_target_value_is_not_met_at_lower_level():
    result = minimize(lambda x: x["a"] + (x["mesh"] == "fine"), SPACE, budget=6, target=0.9, fidelity=FIDELITY)
    assert "budget is spent" in result.message


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"variable": "a"}, "categorical or ordinal"),
        ({"costs": {"fine": 1}}, "a positive cost for each"),
        ({"target": "coarse"}, "the most expensive level"),
        ({"cost": 1}, "expected the keys"),
        ({"costs": {"coarse": 1, "fine": 20}}, "at least the target's cost"),
    ],
)
def test_minimize_rejects_invalid_fidelity(changes, message):
    with pytest.raises(InputError, match=message):
        minimize(lambda x: pytest.fail("evaluated"), SPACE, budget=10, fidelity=FIDELITY | changes)
