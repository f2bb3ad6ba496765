import re
from html import escape

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from surrolab import Campaign, Categorical, Integer, Real, Space, format_analysis, save_report
from surrolab.report.campaign_figures import plot_effects

SPACE = Space([Real("a", 0, 1), Real("b", 0, 1), Real("unused", 0, 1)])


def sample_designs(count, rng):
    return pd.DataFrame(rng.random((count, 3)), columns=SPACE.names)


def analyze(table, objectives, **arguments):
    campaign = Campaign(SPACE, objectives, **arguments)
    campaign.tell(table)
    return campaign.analyze()


def test_predicted_optimum_is_near_constrained_optimum(rng):
    table = sample_designs(40, rng).eval("y = -(a - 0.8)**2 - (b - 0.3)**2\nz = a")
    analysis = analyze(table, {"y": "maximize"}, constraints=["z <= 0.5"])
    optimum = analysis.predicted_optimum.loc["y"]
    assert (optimum.a, optimum.b, optimum.y) == pytest.approx((0.5, 0.3, -0.09), abs=0.04)
    assert optimum.a <= 0.5
    assert analysis.best.y.item() == table.query("z <= 0.5").y.max()


def test_predicted_optimum_matches_target(rng):
    analysis = analyze(sample_designs(25, rng).eval("y = 10 * a + b"), {"y": {"target": 7}})
    assert analysis.predicted_optimum.eval("10 * a + b").item() == pytest.approx(7, abs=0.1)


def test_predicted_optimum_avoids_failures(rng):
    table = sample_designs(60, rng).assign(y=lambda table: table.a.where(table.a < 0.6))
    assert 0.5 < analyze(table, {"y": "maximize"}).predicted_optimum.a.item() < 0.85


def test_importance_matches_sobol_indices_of_linear_function(rng):
    importance = analyze(sample_designs(30, rng).eval("y = 2 * a + b"), {"y": "minimize"}).importance
    assert importance.y.to_dict() == pytest.approx({"a": 0.8, "b": 0.2, "unused": 0}, abs=0.05)


def test_predict_gives_probability_of_two_sided_constraint(rng):
    table = sample_designs(150, rng).eval("y = a").assign(z=lambda table: table.b + rng.normal(0, 0.1, len(table)))
    analysis = analyze(table, {"y": "minimize"}, constraints=["0.4 <= z <= 0.6"])
    b = np.array([0.1, 0.4, 0.5])
    expected = norm.cdf(0.6, b, 0.1) - norm.cdf(0.4, b, 0.1)
    assert analysis.predict(np.column_stack([b, b, b])).probability.tolist() == pytest.approx(expected, abs=0.1)


def test_improvement_probability_separates_early_from_converged_campaign(rng):
    table = sample_designs(40, rng)
    early = analyze((0.5 * table).eval("y = a + b"), {"y": "maximize"})
    table.loc[0] = 1
    converged = analyze(table.eval("y = a + b"), {"y": "maximize"})
    assert (early.improvement_probability > 0.8, converged.improvement_probability < 0.1) == (True, True)
    assert "may gain" in format_analysis(early)
    assert "unlikely to gain" in format_analysis(converged)


def test_improvement_probability_is_zero_when_space_is_exhausted():
    campaign = Campaign(Space([Integer("n", 1, 8)]), {"y": "minimize"})
    campaign.tell(campaign.ask(8).eval("y = n % 3"))
    assert campaign.analyze().improvement_probability == 0


def test_format_analysis_reports_unreachable_constraint(rng):
    text = format_analysis(
        analyze(sample_designs(20, rng).eval("y = a\nz = b"), {"y": "maximize"}, constraints="z >= 5")
    )
    assert "No experiment satisfies the constraints" in text
    assert "unlikely to gain" in text


@pytest.mark.parametrize("row_count", [0, 1, 24])
def test_save_report_is_self_contained_and_escapes_text(tmp_path, rng, row_count):
    name, level, output = "<script>a</script>", '"><img src=x>', r"$\y$ & <b>"
    space = Space([Real(name, 0, 1), Categorical("kind", [level, "other"])])
    campaign = Campaign(space, {output: "maximize", "cost": "minimize"})
    a = rng.random(row_count)
    y = np.where(a < 0.9, a, np.nan)
    campaign.tell(pd.DataFrame({name: a, "kind": np.resize([level, "other"], row_count), output: y, "cost": y**2}))
    campaign.ask(2)
    save_report(campaign.analyze(), tmp_path / "report.html", title=name)
    page = (tmp_path / "report.html").read_text()
    assert escape(name) in page
    assert not any(text in page for text in (name, level, "<b>", "http:", "https:"))
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]{5})', page))
    assert page.count("<img ") == {0: 0, 1: 1, 24: 6}[row_count]


@pytest.mark.parametrize(("cell", "has_optimum"), [("<0.05", True), (0.0, True), (">0.05", False), (2.0, False)])
def test_predicted_optimum_exists_if_constant_output_meets_constraint(rng, cell, has_optimum):
    table = sample_designs(10, rng).eval("y = a").assign(z=cell)
    analysis = analyze(table, {"y": "maximize"}, constraints=["z <= 0.5"])
    assert ("Predicted optimum" in format_analysis(analysis)) == has_optimum
    assert ("z=<0.05" in format_analysis(analysis)) == (cell == "<0.05")
    if has_optimum:
        optimum = analysis.predicted_optimum.loc["y"]
        assert (optimum.a, optimum.probability) == pytest.approx((1, 11 / 12), abs=0.02)


def test_plot_effects_shows_effect_of_input_that_is_inactive_at_optimum():
    space = Space([Categorical("solvent", ["none", "THF"]), Real("volume", 0, 1, active_if="solvent == 'THF'")])
    campaign = Campaign(space, {"y": "maximize"})
    campaign.tell(
        [{"solvent": "none", "y": 3}, *({"solvent": "THF", "volume": v, "y": v} for v in np.linspace(0, 1, 8))]
    )
    analysis = campaign.analyze()
    (axes,) = (a for a in plot_effects(analysis, analysis.importance, "y").axes if a.get_xlabel() == "volume")
    assert axes.lines[0].get_ydata() == pytest.approx(axes.lines[0].get_xdata(), abs=0.1)
