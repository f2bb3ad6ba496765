import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from typer.testing import CliRunner

from surrolab import InputError
from surrolab.campaign.analysis import CampaignAnalysis
from surrolab.campaign.plan import apply_plan
from surrolab.cli.main import app
from surrolab.config.bundle import BUNDLE
from surrolab.config.models import SuggestPlan
from surrolab.data import Table, read_table


def run_suggest(*arguments):
    return CliRunner().invoke(app, ["suggest", *map(str, arguments)], catch_exceptions=False).output


def get_suggestions(*arguments):
    return pd.DataFrame(json.loads(run_suggest(*arguments, "--json"))["suggestions"])


def read_with_plan(path, plan):
    return apply_plan(read_table(path), SuggestPlan(**plan))


def compute_true_yield(rows):
    return 90 - 0.02 * (rows["heat"] - 70) ** 2 - 30 * (rows["dose"] - 1.2) ** 2 - 8 * (rows["solvent"] == "water")


@pytest.fixture
def table(tmp_path, rng):
    rows = pd.DataFrame({"heat": rng.integers(20, 100, 30), "dose": rng.uniform(0, 2, 30).round(2)})
    rows["solvent"] = rng.choice(["water", "=ethanol"], 30)
    rows["yield"] = (compute_true_yield(rows) + rng.normal(0, 1, 30)).round(1)
    rows.to_csv(tmp_path / "lab.csv", index=False)
    return tmp_path / "lab.csv"


def test_suggest_satisfies_steps_and_constraints_of_cheapest_example():
    mixes = get_suggestions("concrete", "--plan", BUNDLE / "examples/lab/cheapest.yaml")
    assert_allclose(mixes.loc[:, "cement":"fine_aggregate"].sum(axis=1), 2350, rtol=1e-12)
    assert (mixes["water"] >= 0.3 * mixes[["cement", "blast_furnace_slag", "fly_ash"]].sum(axis=1) - 1e-9).all()
    assert (mixes["age"] == 28).all()
    assert not (mixes["cement"] % 5).any()
    assert ((mixes["fly_ash"] == 0) | (mixes["fly_ash"] >= 25)).all()
    assert_allclose(mixes["cost"], mixes.iloc[:, :7] @ [0.11, 0.06, 0.055, 0.0002, 2.9, 0.01, 0.006])
    assert mixes["compressive_strength predicted"].median() > 35


def test_suggest_spreads_batch_along_pareto_front():
    mixes = get_suggestions("concrete", "--plan", BUNDLE / "examples/lab/tradeoff.yaml")
    assert mixes["cost"].max() > 1.2 * mixes["cost"].min()
    assert mixes["cost"].corr(mixes["compressive_strength predicted"]) > 0.5


def test_suggest_finds_optimum_and_intervals_cover_true_values(table):
    rows = get_suggestions(table, "--maximize", "Yield")
    assert compute_true_yield(rows).max() > 89
    assert compute_true_yield(rows).between(rows["yield low"], rows["yield high"]).sum() >= 4
    assert rows["heat"].dtype == int


def test_suggest_keeps_batch_diverse_near_certain_optimum(tmp_path, rng):
    rows = pd.DataFrame(rng.random((60, 2)).round(3), columns=["a", "b"])
    rows.assign(y=rows.sum(axis=1) + rng.normal(0, 0.01, 60)).to_csv(tmp_path / "plane.csv", index=False)
    batch = get_suggestions(tmp_path / "plane.csv", "--maximize", "y")[["a", "b"]]
    assert pdist(batch / np.ptp(rows, axis=0)).min() > 0.099
    assert batch.sum(axis=1).max() > 1.9


def test_suggest_treats_pasted_suggestions_as_pending(table, tmp_path):
    run_suggest(table, "--maximize", "yield", "--out", tmp_path / "next.csv")
    first = pd.read_csv(tmp_path / "next.csv")
    assert "'=ethanol" in set(first["solvent"])
    pd.concat([pd.read_csv(table), first]).to_csv(table, index=False)
    assert "30 rows with results, 5 pending" in run_suggest(table, "--maximize", "yield")
    first["solvent"] = first["solvent"].str.lstrip("'")
    assert get_suggestions(table, "--maximize", "yield").merge(first, on=["heat", "dose", "solvent"]).empty
    with pytest.raises(InputError, match="exists"):
        run_suggest(table, "--maximize", "yield", "--out", table)


def test_suggest_accepts_header_only_table(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c,y\n")
    plan = "variables: {a: [0, 1], b: [0, 1], c: {choices: [u, v]}}\nlimits: [a + b = 1]\nobjectives: {y: minimize}"
    (tmp_path / "plan.yaml").write_text(plan)
    rows = get_suggestions(tmp_path / "t.csv", "--plan", tmp_path / "plan.yaml")
    assert_allclose(rows["a"] + rows["b"], [1] * 5)
    assert (rows["a"] == rows["a"].round(2)).all()


def test_suggest_marks_extrapolation(table):
    assert set(get_suggestions(table, "--maximize", "yield", "--fix", "heat=150")["remark"]) == {"far from the data"}


def test_suggest_accepts_batch_size_one(table):
    assert "yield predicted" in run_suggest(table, "--maximize", "yield", "--batch", 1)


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["2024-01-05", "6.1.24"] * 15, "contains dates"), ("", "is empty"), ([*range(101, 130), 135], "is a row index")],
)
def test_suggest_rejects_undeclared_date_empty_or_index_column(table, cells, message):
    pd.read_csv(table).assign(extra=cells).to_csv(table, index=False)
    with pytest.raises(InputError, match=f"'extra' .*{message}"):
        run_suggest(table, "--maximize", "yield")


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"limits": ["heat + dose >= 90", "heat <= 50"]}, "`heat \\+ dose >= 90` and `heat <= 50` together"),
        ({"variables": {"solvent": "oil"}}, "fixed at 'oil'"),
        ({"variables": {"haet": 3}}, "Did you mean 'heat'"),
        ({"formulas": {"cost": "2 * solvent"}}, "categorical input 'solvent'"),
        ({"formulas": {"cost": "heat"}, "constraints": ["cost <= 1"]}, "`heat <= 1`"),
    ],
)
def test_apply_plan_names_cause_of_invalid_plan(table, plan, message):
    with pytest.raises(InputError, match=message):
        read_with_plan(table, {"objectives": {"yield": "maximize"}} | plan)


@pytest.mark.parametrize(
    ("plan", "total"),
    [
        ({}, 100),
        ({"formulas": {"cost": "flour + 2 * cane_sugar + 3 * fat"}, "constraints": ["cost <= 200"]}, 100),
        ({"limits": ["flour + cane_sugar + fat = 90"]}, 90),
    ],
)
def test_apply_plan_preserves_constant_sum_unless_overridden(tmp_path, rng, plan, total):
    rows = pd.DataFrame(100 * rng.dirichlet([3, 2, 1], 20), columns=["flour", "Cane sugar", "fat"]).round(1)
    assert np.ptp(rows.sum(axis=1)) > 0.05
    rows.insert(1, "heat", rng.integers(150, 220, 20))
    rows.assign(taste=1).to_csv(tmp_path / "t.csv", index=False)
    space = read_with_plan(tmp_path / "t.csv", {"objectives": {"taste": "maximize"}} | plan).space
    assert_allclose(space.sample(20, rng)[:, [0, 2, 3]].sum(axis=1), total)


def test_suggest_names_every_problem_in_one_message(table):
    rows = pd.read_csv(table).astype({"dose": object})
    rows.loc[3, "dose"], rows.loc[4, "solvent"] = "a little", "Water."
    rows.assign(Date="2024-05-01", Round=[1, 2] * 15, purity=99.5).to_csv(table, index=False)
    with pytest.raises(InputError) as error:
        run_suggest(table, "--maximize", "yeild")
    for fragment in "Did you mean 'yield'", "--ignore Date --ignore Round --ignore purity", "'a little'", "'Water.'":
        assert fragment in str(error.value)


def test_apply_plan_counts_inputs_but_not_descriptors_towards_limit(table, rng):
    rows, plan = pd.read_csv(table), {"objectives": {"yield": "maximize"}}
    descriptors = pd.DataFrame(rng.random((2, 210))).add_prefix("d").take(rows["solvent"].factorize()[0])
    rows.join(descriptors.reset_index(drop=True)).to_csv(table, index=False)
    assert read_with_plan(table, plan).space.descriptors[2].shape == (2, 210)
    rows.join(pd.DataFrame(rng.random((30, 210))).add_prefix("d")).to_csv(table, index=False)
    with pytest.raises(InputError, match="212 inputs; the limits"):
        read_with_plan(table, plan)


def test_suggest_rejects_input_named_like_prediction(table, rng):
    pd.read_csv(table).assign(**{"yield high": rng.random(30)}).to_csv(table, index=False)
    with pytest.raises(InputError, match="'yield high' is the name of a prediction"):
        run_suggest(table, "--maximize", "yield")


def test_suggest_avoids_rows_with_failed_beside_number(tmp_path):
    rows = pd.DataFrame({"heat": range(20, 101, 10), "y": [10, 21, 29, 41, 50, 59, *["failed"] * 3], "bar": range(9)})
    rows.to_csv(tmp_path / "t.csv", index=False)
    batch = get_suggestions(tmp_path / "t.csv", "--maximize", "y", "--require", "bar <= 20", "--batch", 2)
    assert batch["heat"].max() < 80


def test_suggest_writes_workbook_that_reads_back_as_typed(tmp_path):
    labels = ["=A1", "+IPTG", "010", "3:1"]
    rows = pd.DataFrame(
        {"label": labels * 2, "load": [f"{load}%" for load in (5, 9, 2, 7, 3, 1.5, 8, 4)], "y": range(8)}
    )
    rows.to_csv(tmp_path / "t.csv", index=False)
    batch = get_suggestions(tmp_path / "t.csv", "--maximize", "y", "--batch", 8, "--out", tmp_path / "next.xlsx")
    written = read_table(tmp_path / "next.xlsx")
    assert written.get_text("label") == batch["label"].tolist()
    assert set(batch["label"]) <= set(labels)
    assert written.get_text("load") == [f"{load:g}%" for load in batch["load"]]


def test_suggest_ranks_every_candidate_and_proposes_only_candidates(table, tmp_path, rng):
    scope = pd.DataFrame(
        {"heat": rng.integers(20, 100, 200), "dose": rng.uniform(0, 2, 200).round(2), "solvent": "water"}
    )
    scope = pd.concat([scope, pd.read_csv(table)[list(scope)].head(1)], ignore_index=True)
    scope.assign(vial=[f"{index:03}" for index in scope.index]).to_csv(tmp_path / "scope.csv", index=False)
    options = ["--maximize", "yield", "--candidates", tmp_path / "scope.csv", "--ranking", tmp_path / "ranked.csv"]
    batch, ranking = get_suggestions(table, *options), pd.read_csv(tmp_path / "ranked.csv")
    assert batch[list(scope)].values.tolist() == scope.loc[batch["vial"].astype(int)].values.tolist()
    assert sorted(ranking["vial"]) == list(scope.index)
    assert ranking["predicted rank"].corr(compute_true_yield(ranking), method="spearman") < -0.9
    assert ranking["remark"].value_counts().to_dict() == {"suggested": 5, "measured": 1}


def test_suggest_predicts_optimum_of_large_candidate_table_as_enumeration_does(table, rng):
    scope = pd.DataFrame(
        {"heat": rng.integers(20, 100, 25_000), "dose": rng.uniform(0, 2, 25_000), "solvent": "=ethanol"}
    )
    plan = SuggestPlan(objectives={"yield": "maximize"}, limits=["heat <= 60"])
    experiments = apply_plan(read_table(table), plan, candidates=Table("scope", scope.astype("str")))
    analysis = CampaignAnalysis(experiments, np.empty((0, 3)))
    expected = analysis.predict(experiments.space.candidates)["yield"].max()
    assert analysis.predicted_optimum["yield"].item() == pytest.approx(expected)


def test_suggest_transfers_optimum_from_related_campaign(table, tmp_path):
    rows = pd.read_csv(table)
    rows.head(6).assign(**{"yield": rows["yield"] - 20}).to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "plan.yaml").write_text("objectives: {yield: maximize}\nvariables: {heat: [20, 100], dose: [0, 2]}")
    batch = get_suggestions(tmp_path / "new.csv", "--plan", tmp_path / "plan.yaml", "--related", table)
    assert compute_true_yield(batch).max() > 88


def test_suggest_runs_round_of_reaction_example(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(BUNDLE / "examples/lab", tmp_path / "lab"))
    answer = json.loads(run_suggest("reactions.csv", "--plan", "plan.yaml", "--out", "round1.csv", "--json"))
    batch = pd.DataFrame(answer["suggestions"])
    assert answer["best"][0]["yield"] == 52.5  # the row with 67.2 has too much impurity
    assert batch["temperature"].nunique() == 1
    assert batch["water"].isna().equals(batch["solvent"] == "toluene")
    assert batch.query("solvent in ['THF', 'ethanol'] and temperature > 60").empty
    subprocess.run([sys.executable, "simulate.py", "round1.csv"], check=True)
    assert len(read_table("reactions.csv")) == 17
