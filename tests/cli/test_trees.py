import json
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from surrolab import InputError
from surrolab.cli.main import app
from surrolab.trees import optima, optimize_ensemble


@pytest.fixture
def frame(rng, tmp_path, monkeypatch):
    """Write data.csv, in which the yield increases with two doses that are never both high."""
    dose_a = rng.random(120).round(3)
    frame = pd.DataFrame({"dose a": dose_a, "dose b": (rng.random(120) * (1 - dose_a)).round(3)})
    frame["runs"], frame["salt"] = rng.integers(0, 3, 120), pd.Categorical(rng.choice(["NaCl", "KCl", "NA"], 120))
    frame["yield"] = 5 * frame["dose a"] + 5 * frame["dose b"] + (frame["runs"] > 0) + (frame["salt"] == "NA")
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


def run_trees(*arguments):
    return CliRunner().invoke(app, ["trees", *arguments, "--sense", "max"], catch_exceptions=False)


def test_trees_reports_optimum_near_data_first(frame):
    result = json.loads(run_trees("data.csv", "--target", "Yield", "--json").stdout)
    near, row = result["near"]["inputs"], frame.iloc[result["near"]["row"] - 2]
    assert (near["salt"], near["runs"]) == (row["salt"], row["runs"])
    assert max(abs(near[dose] - row[dose]) for dose in ("dose a", "dose b")) <= 0.1
    assert result["near"]["value"] < result["unrestricted"]["value"]
    assert (result["unrestricted"]["inputs"]["salt"], result["r2"] > 0.8) == ("NA", True)
    text = run_trees("data.csv", "--target", "yield").stdout
    assert text.index("near the data") < text.index("unrestricted") < text.index("no experiment backs it")


def test_trees_rejects_row_index_column_unless_bounded(frame):
    frame.sort_values("yield", ignore_index=True).to_csv("data.csv", index_label="id")
    with pytest.raises(InputError, match="'id' is a row index"):
        run_trees("data.csv", "--target", "yield")
    result = json.loads(run_trees("data.csv", "--target", "yield", "--bound", "ID=0:50", "--json").stdout)
    assert result["near"]["inputs"]["id"] <= 50


def test_trees_optimum_satisfies_options_and_equals_model_prediction(frame):
    x = frame.drop(columns="yield")
    model = lightgbm.train(
        {"verbose": -1, "min_data_in_leaf": 3, "num_leaves": 5}, lightgbm.Dataset(x, frame["yield"]), 15
    )
    model.save_model("model.txt")
    options = ["--fix", "salt=KCl", "--bound", "dose a=0:0.6:0.1", "--limit", "dose a + dose b <= 0.9", "--json"]
    result = json.loads(run_trees("model.txt", "--data", "data.csv", *options).stdout)
    for optimum in result["near"], result["unrestricted"]:
        point = optimum["inputs"]
        assert (point["salt"], point["dose a"] in np.arange(7) / 10) == ("KCl", True)
        assert point["dose a"] + point["dose b"] <= 0.9
        assert model.predict(pd.DataFrame([point]).astype({"salt": "category"}))[0] == optimum["value"]
    assert "Pass --data" in run_trees("model.txt").stdout
    with pytest.raises(InputError, match="runs needs bounds"):
        run_trees("model.txt", "--integer", "runs")


def test_trees_reports_only_unrestricted_optimum_when_constraints_exclude_data(frame):
    text = run_trees("data.csv", "--target", "yield", "--limit", "dose a + dose b >= 1.5").stdout
    assert "Try a larger --distance" in text
    assert "infeasible proven" in " ".join(text.split())


def test_trees_result_is_independent_of_column_order(frame):
    frame[frame.columns[::-1]].to_csv("reversed.csv", index=False)
    first, second = (run_trees(file, "--target", "yield", "--json").stdout for file in ("data.csv", "reversed.csv"))
    assert json.loads(first)["r2"] == json.loads(second)["r2"]
    assert json.loads(first)["near"]["value"] == json.loads(second)["near"]["value"]


def test_trees_rejects_level_with_two_spellings(frame):
    frame.assign(salt=["kcl", *frame["salt"][1:]]).to_csv("data.csv", index=False)
    with pytest.raises(InputError, match="'KCl' and 'kcl'"):
        run_trees("data.csv", "--target", "yield")


def test_trees_warns_of_poor_fit_on_noise(frame, rng):
    frame.assign(noise=rng.random(120)).to_csv("data.csv", index=False)
    assert "poorly" in run_trees("data.csv", "--target", "noise").stdout


def test_trees_rejects_id_column_unless_ignored(frame):
    frame.assign(sample=[f"S{i}" for i in frame.index]).to_csv("data.csv", index=False)
    with pytest.raises(InputError, match="'sample' is named like an identifier"):
        run_trees("data.csv", "--target", "yield")
    assert run_trees("data.csv", "--target", "yield", "--ignore", "sample").exit_code == 0


def test_trees_accepts_rare_category_code_written_as_float(frame):
    frame = frame.assign(salt=np.r_[7.0, frame["salt"].cat.codes[1:]]).rename(
        columns=lambda name: name.replace(" ", "")
    )
    frame.to_csv("data.csv", index=False)
    rows = lightgbm.Dataset(frame.drop(columns="yield"), frame["yield"], categorical_feature=["salt"])
    lightgbm.train({"verbose": -1, "min_data_per_group": 5}, rows, 5).save_model("model.txt")
    text = run_trees("model.txt", "--data", "data.csv", "--fix", "salt=7").stdout
    assert "row 2" in text
    assert "salt 7 7 7" in " ".join(text.split())


def save_model(path, x, y, **parameters):
    parameters = {"verbose": -1, "min_data_in_leaf": 3, "min_data_per_group": 3, "num_leaves": 5} | parameters
    model = lightgbm.train(parameters, lightgbm.Dataset(x, y), 15)
    model.save_model(path)
    return lambda inputs: model.predict(pd.DataFrame([inputs])[list(x)].astype(x.dtypes.to_dict()))[0]


def ask_trees(*arguments):
    result = CliRunner().invoke(app, ["trees", *arguments, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def test_trees_reports_best_observed_row_that_satisfies_options(frame):
    text = run_trees("data.csv", "--target", "yield", "--fix", "salt=KCl", "--limit", "dose a + runs <= 0.5").stdout
    values = frame["yield"][(frame["salt"] == "KCl") & (frame["dose a"] + frame["runs"] <= 0.5)]
    assert f"within the constraints is {values.max():.6g}, in row {values.idxmax() + 2}." in text


def test_trees_keeps_mixture_total_and_one_hot_group(frame):
    x = pd.get_dummies(frame[["dose a", "dose b", "salt"]]).assign(water=1 - frame["dose a"] - frame["dose b"])
    save_model("model.txt", x, frame["yield"] + 9 * x["water"] ** 0.5 + x["salt_KCl"])
    x.to_csv("data.csv", index=False)
    result = json.loads(run_trees("model.txt", "--data", "data.csv", "--json").stdout)
    for point in pd.Series(result["near"]["inputs"]), pd.Series(result["unrestricted"]["inputs"]):
        assert (point.filter(like="salt").sum(), point[["dose a", "dose b", "water"]].sum()) == pytest.approx((1, 1))
    assert "`dose a + dose b + water = 1` is a constraint" in " ".join(result["notes"])


def test_trees_accepts_missing_values_and_header_with_brace(frame, rng):
    frame = frame.mask(rng.random(frame.shape) < 0.05).rename(columns={"dose a": "{Fe}"})
    frame.to_csv("data.csv", index=False)
    assert json.loads(run_trees("data.csv", "--target", "yield", "--json").stdout)["r2"] > 0.5
    predict = save_model("model.txt", frame.iloc[:, 1:4], frame["yield"].fillna(0))
    near = json.loads(run_trees("model.txt", "--data", "data.csv", "--target", "yield", "--json").stdout)["near"]
    assert predict(near["inputs"]) == near["value"]


def test_trees_unrestricted_optimum_is_at_least_near_optimum_on_timeout(frame, monkeypatch):
    def time_out_without_rows(*arguments, near=None, **options):
        optimum = optimize_ensemble(*arguments, near=near, **options)
        return optimum if near is not None else replace(optimum, value=0, status="time_limit")

    monkeypatch.setattr(optima, "optimize_ensemble", time_out_without_rows)
    result = json.loads(run_trees("data.csv", "--target", "yield", "--json").stdout)
    assert (result["unrestricted"]["value"], result["unrestricted"]["status"]) == (
        result["near"]["value"],
        "time_limit",
    )


def test_trees_answers_cheapest_input_with_second_model(frame):
    predict = save_model("model.txt", frame.drop(columns="yield"), frame["yield"])
    predict_waste = save_model("waste.txt", frame[["salt", "dose a"]], frame["dose a"])
    options = ["--cost", "dose a + 2 * dose b + 9 * (salt == 'NA')", "--reach", "4.5:", "--require", "waste.txt <= 0.5"]
    result = ask_trees("model.txt", "--data", "data.csv", *options, "--solutions", "2")
    for solution in result["near"], result["unrestricted"], *result["unrestricted"]["alternatives"]:
        point = solution["inputs"]
        assert solution["predictions"] == [predict(point), predict_waste(point)]
        assert (predict(point) >= 4.5, predict_waste(point) <= 0.5, point["salt"] != "NA") == (True, True, True)
        assert solution["value"] == pytest.approx(point["dose a"] + 2 * point["dose b"])


def test_trees_cheapest_input_has_no_negligible_amount(frame):
    frame["dose b"] *= frame["dose b"] > 0.2
    frame.assign(**{"yield": 1.0 * (frame["dose b"] > 0)}).to_csv("data.csv", index=False)
    result = ask_trees("data.csv", "--target", "yield", "--cost", "dose b", "--reach", "0.5:")
    assert result["unrestricted"]["value"] == frame["dose b"][frame["dose b"] > 0].min()


def test_trees_fits_second_model_to_required_column(frame):
    result = ask_trees("data.csv", "--target", "yield", "--sense", "max", "--require", "dose b >= 0.5")
    assert (list(result["near"]["inputs"]), result["near"]["predictions"][0] >= 0.5) == (
        ["dose a", "runs", "salt"],
        True,
    )


def test_trees_finds_counterfactual_of_classifier(frame):
    x, row_number = frame.drop(columns="yield"), frame["yield"].idxmin() + 2
    predict = save_model("model.txt", x, frame["yield"] > 4, objective="binary")
    x.iloc[[row_number - 2]].to_csv("row.csv", index=False)
    options = ["--data", "data.csv", "--class", "1", "--keep", "dose a", "--increase", "runs"]
    result, from_file = (ask_trees("model.txt", "--row", row, *options) for row in (str(row_number), "row.csv"))
    point = result["counterfactual"]["inputs"]
    assert (predict(result["start"]) < 0.5 < predict(point), point["dose a"]) == (True, result["start"]["dose a"])
    assert from_file == result
    x.iloc[[frame["yield"].idxmax()]].assign(runs=7.5).to_csv("row.csv", index=False)  # outside the observed range
    assert ask_trees("model.txt", "--row", "row.csv", *options)["counterfactual"]["value"] == 0
    assert "The maximum probability of class 0 from 15 trees" in run_trees("model.txt", "--class", "0").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "exactly one of --sense, --cost and --row"),
        (["--cost", "runs"], "--reach LOW:HIGH"),
        (["--sense", "max", "--keep", "runs"], "go with --row"),
        (["--row", "1", "--reach", "5:"], "from 2 to 121"),
    ],
)
def test_trees_rejects_incomplete_question(frame, options, message):
    with pytest.raises(InputError, match=message):
        ask_trees("data.csv", "--target", "yield", *options)
