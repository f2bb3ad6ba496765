import json
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from surrolab import Campaign, Categorical, InputError, Ordinal, Real, Space, minimize
from surrolab.cli.main import app
from surrolab.optimizers import read_journal

SPACE = Space(
    [
        Ordinal("t", [60, 90, 120]),
        Categorical("solvent", ["THF", "water", "none"]),
        Real("loading", 0.5, 5, active_if="solvent != 'none'"),
    ],
    ["loading * t <= 400", "solvent != 'THF' or t <= 66"],
)
METHODS = ["kriging", "random", "nsga2", "demo", "gec", "hill_climber", "evolution", "mixture"]


@pytest.mark.parametrize("method", METHODS)
def test_method_proposes_only_valid_designs(method):
    designs = []
    budget = {"mixture": 7, "kriging": 20}.get(method, 40)
    minimize(lambda x: designs.append(x) or -x["t"] * x.get("loading", 0), SPACE, budget=budget, method=method)
    assert len(designs) >= min(budget, 9)  # a small DEMO population may converge early
    for x in designs:
        assert ("loading" in x) == (x["solvent"] != "none")
        assert x["t"] in ((60,) if x["solvent"] == "THF" else (60, 90, 120))
        assert x["t"] * x.get("loading", 0) <= 400


@pytest.mark.parametrize("method", METHODS)
def test_method_proposes_only_candidates(method, rng):
    table = pd.DataFrame({"a": rng.random(30), "b": rng.choice(list("xyz"), 30), "c": rng.choice(list("uv"), 30)})
    history = minimize(lambda x: x["a"], Space.from_candidates(table), budget=10, method=method).history
    assert len(history.merge(table)) == 10


def test_campaign_rejects_method_that_varies_shared_variable():
    campaign = Campaign(Space([Real("t", 0, 1, shared=True)]), {"y": "maximize"}, method="random")
    with pytest.raises(InputError, match="shared variable t"):
        campaign.ask(2)
    assert campaign.pending.empty


def test_minimize_reaches_optimum_on_nonlinear_boundary():
    space = Space([Real("a", 0, 5), Real("b", 0, 5)], ["a * b <= 4"])
    result = minimize(lambda x: (x["a"] - 3) ** 2 + (x["b"] - 3) ** 2, space, budget=30)
    assert 2 <= result.fun < 2.01


def test_campaign_resumes_with_inactive_cells_and_readings(tmp_path):
    Campaign(SPACE, {"y": "maximize"}, journal=tmp_path / "run.jsonl").ask(8).to_csv(tmp_path / "batch.csv")
    batch = pd.read_csv(tmp_path / "batch.csv", index_col="id")
    campaign = Campaign(SPACE, {"y": "maximize"}, journal=tmp_path / "run.jsonl")
    campaign.tell(batch.assign(t=batch["t"] + 0.4, y=range(8)).reset_index(drop=True))
    assert batch["loading"].isna().any()
    assert campaign.pending.empty
    pd.testing.assert_frame_equal(campaign.history[list(batch)], batch)
    assert read_journal(tmp_path / "run.jsonl").space == SPACE


def test_optimize_runs_candidates_with_inactive_placeholder(tmp_path):
    (tmp_path / "rows.csv").write_text("solvent,loading,t\nnone,,60\nTHF,2,60\nTHF,2,90\nnone,3,60\n")
    (tmp_path / "run.py").write_text(
        "import json, sys\njson.dump({'y': float(sys.argv[1] or -1)}, open('result.json', 'w'))\n"
    )
    job = {
        "command": [sys.executable, "{here}/run.py", "{loading}"],
        "variables": {
            "solvent": {"choices": ["none", "THF"], "descriptors": {"none": {"bp": 0}, "THF": {"bp": 66}}},
            "loading": {"low": 1, "high": 5, "active_if": "solvent != 'none'"},
            "t": {"levels": [60, 90]},
        },
        "limits": ["solvent != 'THF' or t <= 66"],
        "candidates": "rows.csv",
        "objectives": {"y": "maximize"},
        "budget": 5,
    }
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    result = CliRunner().invoke(app, ["optimize", str(tmp_path / "job.yaml")])
    assert result.exit_code == 0, result.output
    assert sorted(read_journal(tmp_path / "job.jsonl").table()["y"]) == [-1, 2]
