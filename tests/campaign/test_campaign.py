import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from surrolab import Campaign, Categorical, InputError, Integer, Real, Space, minimize
from surrolab.cli.main import app
from surrolab.report.status import format_best_designs

SPACE = Space([Real("a", 0, 1), Integer("n", 1, 5), Categorical("kind", ["u", "v"])])


def measure_outputs(designs):
    return designs.assign(y=-((designs.a - 0.3) ** 2) - 0.1 * designs.n + (designs.kind == "v"), z=designs.a)


def create_campaign(**arguments):
    return Campaign(SPACE, {"y": "maximize"}, constraints=["z >= 0.2"], **arguments)


def run_rounds(campaign, round_count):
    for _ in range(round_count):
        campaign.tell(measure_outputs(campaign.ask(3)))
    return campaign


def test_campaign_proposes_same_designs_as_minimize():
    campaign = Campaign([(-1, 1)] * 2, {"f": "minimize"}, seed=3)
    for _ in range(15):
        batch = campaign.ask()
        campaign.tell(batch.assign(f=abs(batch.x1) + abs(batch.x2 - 0.5)))
    expected = minimize(lambda x: abs(x[0]) + abs(x[1] - 0.5), [(-1, 1)] * 2, budget=15, seed=3).history
    assert_frame_equal(campaign.history.reset_index(drop=True), expected)


def test_get_best_applies_direction_and_constraint():
    campaign = create_campaign()
    campaign.tell(pd.DataFrame({"a": [0.1, 0.5, 0.9], "n": 1, "kind": "u", "y": [9, 2, 1], "z": [0.1, 0.5, 0.9]}))
    assert campaign.get_best().to_dict("index") == {2: {"a": 0.5, "n": 1, "kind": "u", "y": 2, "z": 0.5}}


def test_get_best_is_empty_without_feasible_trial():
    campaign = create_campaign()
    assert campaign.get_best().empty
    campaign.tell({"a": 0.1, "n": 1, "kind": "u", "y": 1, "z": 0})
    assert campaign.get_best().empty


def test_get_best_returns_pareto_front():
    campaign = Campaign([(0, 1)], {"gain": "maximize", "cost": "minimize"})
    campaign.tell(pd.DataFrame({"x1": [0.1, 0.2, 0.3], "gain": [1, 2, 1.5], "cost": [1, 3, 4]}))
    assert sorted(campaign.get_best().index) == [1, 2]


@pytest.mark.parametrize(
    "transform",
    [
        lambda table: table[::-1],
        lambda table: table.reset_index(),
        lambda table: table.reset_index(drop=True)[::-1],
        lambda table: pd.read_csv(io.StringIO(table.to_csv(index=False, float_format="%.8f"))),
    ],
)
def test_tell_completes_pending_trials_by_id_or_design(transform):
    campaign = create_campaign()
    results = measure_outputs(campaign.ask(4))
    campaign.tell(transform(results))
    assert campaign.pending.empty
    assert_frame_equal(campaign.history.sort_index().drop(columns="error"), results)


def test_tell_does_not_mistake_row_numbers_for_ids():
    campaign = create_campaign()
    batch = campaign.ask(2)
    campaign.tell(measure_outputs(pd.DataFrame({"a": [0.11, 0.22, 0.33], "n": 2, "kind": "v"})))
    assert_frame_equal(campaign.pending, batch)
    assert list(campaign.history.index) == [3, 4, 5]


def test_tell_records_design_that_departs_from_proposal(tmp_path):
    campaign = create_campaign(journal=tmp_path / "run.jsonl")
    campaign.tell(measure_outputs(campaign.ask(1).assign(a=0.123)))
    campaign.ask(1)
    assert create_campaign(journal=tmp_path / "run.jsonl").history.a.to_dict() == {1: 0.123}


def test_tell_ignores_repeated_row_and_keeps_replicate():
    campaign = create_campaign()
    results = measure_outputs(campaign.ask(2))
    for table in results, results, results.assign(y=results.y + 1):
        campaign.tell(table)
    assert list(campaign.history.y) == [*results.y, *results.y + 1]


@pytest.mark.parametrize("method", [None, "random"])
def test_tell_keeps_failures_and_partial_results(tmp_path, method):
    campaign = create_campaign(journal=tmp_path / "run.jsonl", method=method)
    campaign.tell(campaign.ask(3).assign(y=[np.nan, 1, 2], z=[None, pd.NA, 1]))
    reopened = create_campaign(journal=tmp_path / "run.jsonl", method=method)
    assert list(reopened.history.error.notna()) == [True, False, False]
    assert (reopened.history.y[2], list(reopened.get_best().index), len(reopened.ask(2))) == (1, [3], 2)
    assert "NaN," not in (tmp_path / "run.jsonl").read_text()


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"kind": ["u", "w"]}, "Unknown choice"), ({"a": [0, np.nan]}, "finite a"), ({"y": [1, "high"]}, "'high'")],
)
def test_tell_records_nothing_from_invalid_table(changes, message):
    campaign = create_campaign()
    with pytest.raises(InputError, match=message):
        campaign.tell(measure_outputs(campaign.ask(2)).assign(**changes))
    assert (len(campaign.pending), len(campaign.history)) == (2, 0)


def test_campaigns_sharing_journal_equal_single_campaign(tmp_path):
    campaigns = [create_campaign(journal=tmp_path / "run.jsonl") for _ in range(2)]
    for _ in range(5):
        campaigns[0].tell(measure_outputs(campaigns[1].ask(3)))
        campaigns.reverse()
    assert_frame_equal(campaigns[0].history, run_rounds(create_campaign(), 5).history)


def test_other_process_completes_pending_trials(tmp_path):
    campaign = Campaign([(0, 1)], {"y": "minimize"}, journal=tmp_path / "run.jsonl")
    batch = campaign.ask(2)
    program = "import surrolab; c = surrolab.Campaign([(0, 1)], {'y': 'minimize'}, journal='run.jsonl')"
    subprocess.run([sys.executable, "-c", f"{program}; c.tell(c.pending.eval('y = 2 * x1'))"], cwd=tmp_path, check=True)
    assert list(campaign.history.y) == list(2 * batch.x1)
    output = CliRunner().invoke(app, ["status", str(tmp_path / "run.jsonl")], catch_exceptions=False).output
    assert output.startswith("Not running: 2 evaluations")


def test_predict_returns_intervals_in_user_units():
    campaign = run_rounds(create_campaign(), 8)
    designs = pd.DataFrame({"a": [0.35, 0.6], "n": [1, 2], "kind": "v"}, index=["p", "q"])
    predictions = campaign.predict(designs)
    assert list(predictions) == ["y", "y low", "y high", "z", "z low", "z high", "probability"]
    assert_frame_equal(predictions[["y", "z"]], measure_outputs(designs)[["y", "z"]], atol=0.05)
    assert (predictions["y low"] < predictions.y).all()
    assert (predictions.y < predictions["y high"]).all()


def test_ask_returns_fewer_designs_when_space_is_exhausted():
    campaign = Campaign(Space([Integer("n", 1, 3)]), {"y": "minimize"})
    assert (sorted(campaign.ask(5).n), len(campaign.ask())) == ([1, 2, 3], 0)


@pytest.mark.parametrize(
    ("objectives", "message"), [({"y": "max"}, "Did you mean 'maximize'"), ("y", "expected a dict")]
)
def test_campaign_rejects_invalid_objectives(objectives, message):
    with pytest.raises(InputError, match=message):
        Campaign(SPACE, objectives)


def test_campaign_reaches_target_value():
    campaign = Campaign([(0, 1)] * 2, {"pH": {"target": 7.0}})
    for _ in range(6):
        campaign.tell(campaign.ask(3).eval("pH = 2 + 9 * x1 * x1 + x2"))
    assert campaign.get_best().pH.item() == pytest.approx(7, abs=0.05)


def test_journal_keeps_censoring_and_known_noise(tmp_path):
    results = pd.DataFrame({"x1": [0.1, 0.2], "y": [1, 2], "y std": [0.3, None], "z": ["<0.05", ">0.1"]})
    arguments = {"objectives": {"y": "maximize"}, "constraints": ["z <= 0.5"], "journal": tmp_path / "run.jsonl"}
    Campaign([(0, 1)], **arguments).tell(results)
    reopened = Campaign([(0, 1)], **arguments)
    assert list(reopened.get_best().index) == [1]  # ">0.1" may violate the constraint
    np.testing.assert_array_equal(reopened.analyze().experiments.stds["y"], [0.3, np.nan])


def test_get_best_accepts_weighing_errors_in_mixture(tmp_path):
    space = Space([Real("a", 0, 1), Real("b", 0, 1)], ["a + b == 1"])
    campaign = Campaign(space, {"y": "maximize"}, journal=tmp_path / "run.jsonl")
    campaign.tell(pd.DataFrame({"a": [0.5, 0.333, 0.3], "b": [0.5, 0.666, 0.3], "y": [1, 2, 3]}))
    assert list(campaign.get_best().index) == list(campaign.analyze().best.index) == [2]
    assert "0.333 0.666" in format_best_designs(campaign.journal)


def test_get_best_returns_best_measurement_despite_detected_noise():
    campaign = Campaign([(0, 1)], {"y": "maximize"})
    campaign.tell(pd.DataFrame({"x1": [0.1, 0.1, 0.1, 0.5, 0.8, 0.9, 1], "y": [0, 6, 0, 3, 5, 5, 5]}))
    assert list(campaign.get_best().index) == list(campaign.analyze().best.index) == [2]


def test_tell_matches_rounded_candidates_and_counts_other_rows(rng):
    space = Space.from_candidates(pd.DataFrame({"a": np.linspace(0, 1, 15) + rng.random(15) / 100}))
    campaign = Campaign(space, {"y": "maximize"})
    batch = campaign.ask(3)
    campaign.tell(batch.round(3).assign(y=[1, 2, 3]))
    assert campaign.get_best().a.item() == batch.a[3]
    campaign.tell({"a": 0.54, "y": 4})
    assert campaign.get_best().a.item() == 0.54
    assert len(campaign.ask(15)) == 12


def test_ask_keeps_choice_none():
    campaign = Campaign(Space([Categorical("additive", [None, "A"])]), {"y": "maximize"})
    assert set(campaign.ask(2).additive) == {None, "A"}


def test_tell_reads_word_failed_as_failure():
    campaign = Campaign([(0, 1)], {"y": "maximize"})
    campaign.tell(pd.DataFrame({"x1": [0.1, 0.2], "y": ["Failed", "3.5"]}))
    assert campaign.history.error.notna().tolist() == [True, False]


def test_get_best_returns_choice_that_is_not_scalar():
    campaign = Campaign(Space([Categorical("layers", [(8,), (8, 4)])]), {"y": "maximize"})
    campaign.tell([{"layers": (8,), "y": 1}, {"layers": (8, 4), "y": 2}])
    assert campaign.get_best().layers.item() == (8, 4)


def test_predict_keeps_output_named_probability():
    campaign = Campaign([(0, 1)], {"y": "maximize"}, constraints=["probability <= 5"])
    table = pd.DataFrame({"x1": np.linspace(0, 1, 8)}).eval("y = x1\nprobability = 10 * x1")
    campaign.tell(table)
    assert campaign.predict(table).iloc[-1][["probability", "probability_"]].tolist() == pytest.approx([10, 0], abs=0.1)


def test_related_table_may_lack_output(rng):
    related = measure_outputs(SPACE.decode_table(SPACE.sample(8, rng)))
    assert len(create_campaign(related=related.drop(columns="z")).ask(1)) == 1
    with pytest.raises(InputError, match="no column for y, z"):
        create_campaign(related=related.drop(columns=["y", "z"]))


def test_tell_records_fractional_reading_of_integer_variable():
    campaign = Campaign(Space([Integer("minutes", 1, 60)]), {"y": "maximize"})
    campaign.tell({"minutes": 29.9, "y": 1})
    assert campaign.get_best().minutes.item() == campaign.analyze().best.minutes.item() == 29.9
