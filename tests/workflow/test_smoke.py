"""The smoke study from a cold start, and the jobs that rerun after an edit."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from surrolab.benchmarking.scores import read_result_table
from surrolab.config.bundle import BUNDLE
from surrolab.report.style import assign_line_styles

SMOKE = ("--configfile", "config/smoke.yaml")


@pytest.fixture(scope="module")
def smoke(clone):
    clone.run_surrolab("run", "--cores", "2", *SMOKE)
    return clone


def read_pixels(path):
    """Return the RGB values of a PNG file, of shape (height, width, 3), in [0, 1]."""
    return imread(path)[..., :3]


def test_paper_evaluates_only_claims_that_smoke_scale_can_test(smoke):
    claims = pd.read_csv(smoke.path / "reports/smoke/claims.csv")
    authors = set(claims["paper"].str.extract(r"^(\w+)")[0])
    assert authors == {"Mlakar", "Müller", "Reijonen", "Zaefferer", "Eftimov"}
    is_testable = claims["verdict"] != "not testable"
    # The other claims need more runs or larger models than config/smoke.yaml has.
    overhead, interpolation = claims[is_testable].itertuples()
    assert overhead.paper.startswith("Müller")
    assert "time" in overhead.claim  # its verdict depends on the machine
    assert "training data" in interpolation.claim
    assert interpolation.verdict == "reproduced"
    assert claims.loc[~is_testable, "reason"].notna().all()
    assert (smoke.path / "reports/smoke/paper.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("benchmark", "run_count"),  # optimizers * problems * repetitions
    [
        ("uncertainty", 2 * 3 * 4),
        ("mixtures", 4 * 6 * 2),
        ("trees", 2 * 4),
        ("simulation", 2 * 4 * 4),
        ("statistics", 2 * 3 * 4),
    ],
)
def test_benchmark_finishes_every_configured_run(smoke, benchmark, run_count):
    scores = read_result_table(smoke.path / f"results/smoke/races/{benchmark}/scores.csv")
    assert list(scores["status"]) == ["finished"] * run_count


def test_figures_contain_plotted_data(smoke):
    """Axes and labels are black or gray, so a figure without data has no colored pixels."""
    paths = list(smoke.path.glob("reports/smoke/figures/*.png"))
    assert len(paths) == 30
    colored_counts = {path.stem: (np.ptp(read_pixels(path), axis=2) > 0.1).sum() for path in paths}
    assert [name for name, count in colored_counts.items() if count < 50] == []


@pytest.mark.parametrize("benchmark", ["uncertainty", "mixtures", "trees", "statistics"])
def test_progress_figure_has_curve_for_each_optimizer(smoke, benchmark):
    pixels = read_pixels(smoke.path / f"reports/smoke/figures/race_{benchmark}_progress.png")
    optimizers = read_result_table(smoke.path / f"results/smoke/races/{benchmark}/scores.csv")["algorithm"]
    for optimizer, style in assign_line_styles(optimizers).items():
        has_color = np.isclose(pixels, to_rgb(style["color"]), atol=0.003).all(axis=2)
        # A legend entry alone spans under 50 pixel columns.
        assert has_color.any(axis=0).sum() > 100, optimizer


def test_report_includes_captions(smoke):
    smoke.run_surrolab("run", "--report", "report.html", *SMOKE)
    caption_start = " ".join((BUNDLE / "workflow/captions/paper.rst").read_text().split()[:5])
    assert caption_start in (smoke.path / "report.html").read_text()


def test_run_schedules_nothing_after_comment_or_docstring_edit(smoke):
    with (
        smoke.edit_temporarily(
            "src/surrolab/problems/space.py", "import numpy as np", "import numpy as np  # a comment"
        ),
        smoke.edit_temporarily("scripts/score_runs.py", '"""', '"""Edited docstring. '),
    ):
        assert not smoke.list_planned_jobs(*SMOKE)


@pytest.mark.parametrize(
    ("name", "old", "new", "rerun_pattern", "unaffected_pattern"),
    [
        ("src/surrolab/optimizers/random_search.py", "256", "128", "run_optimizer/.*/random/", ".*/nsga2|train_"),
        ("src/surrolab/report/style.py", "dpi=200", "dpi=100", "draw_race", "run_optimizer|score_runs|train_"),
        ("src/surrolab/data/bundled/concrete.csv", "79.99", "79.98", "train_", ".*/mixtures"),
        ("config/config.yaml", "alpha: 0.05", "alpha: 0.01", "rank_optimizers", "run_optimizer|train_"),
    ],
)
def test_run_schedules_only_dependent_jobs_after_edit(smoke, name, old, new, rerun_pattern, unaffected_pattern):
    with smoke.edit_temporarily(name, old, new):
        planned = smoke.list_planned_jobs(*SMOKE)
    assert "write_paper" in planned
    assert [log for log in planned if re.match(rerun_pattern, log)]
    assert not [log for log in planned if re.match(unaffected_pattern, log)]


def test_dry_run_plans_more_jobs_for_full_preset(clone):
    assert len(clone.list_planned_jobs("--configfile", "config/full.yaml")) > len(clone.list_planned_jobs()) > 0


def test_rules_fingerprint_their_scripts():
    text = "".join(path.read_text() for path in (BUNDLE / "workflow/rules").iterdir())
    rules = re.findall(r'(?:rule|checkpoint) (\w+):.*?scripts/(\w+)\.py"', text, flags=re.DOTALL)
    assert {script for _, script in rules} == {path.stem for path in (BUNDLE / "scripts").glob("*.py")}
    for rule, script in rules:
        assert rule == script
        assert re.search(rf'fingerprint_script\(\s*"{script}"', text)
    assert len(re.findall(r"^ +code=", text, flags=re.MULTILINE)) == len(rules)
