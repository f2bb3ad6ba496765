"""Evaluation of the claims about GP-DEMO on the benchmark results."""

from collections.abc import Iterator

import pandas as pd

from surrolab.study.claims import Claim
from surrolab.study.uncertainty.claims import PAPER, format_range

# Optimizer names that the benchmark configuration must use.
DEMO, GP_DEMO, GP_DEMO_FOREST, GEC = "DEMO", "GP-DEMO", "GP-DEMO (forest)", "GEC"
_GP_DEMO_PAPER = "Mlakar, Petelin, Tušar and Filipič (2015)"


def compute_medians(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the median evaluation count and hypervolume by optimizer and problem. No feasible point scores 0."""
    return scores.groupby(["algorithm", "problem"], sort=False)[["evaluations", "hypervolume"]].median().clip(lower=0)


def evaluate_benchmark_claims(scores: pd.DataFrame, curves: pd.DataFrame, budget: int) -> Iterator[Claim]:
    """Yield the claims that compare GP-DEMO with its forest variant, with DEMO and with GEC."""
    medians, is_testable = compute_medians(scores), budget == 10_000 and scores["repetition"].nunique() >= 10

    def compute_ratios(baseline: str) -> tuple[str, pd.DataFrame]:
        ratios = medians.loc[GP_DEMO] / medians.loc[baseline]
        return f"{format_range(ratios['hypervolume'])} times its hypervolume", ratios

    def compare_with_demo() -> tuple[str, pd.Series]:
        (text, ratios), evaluation_counts = compute_ratios(DEMO), medians.loc[GP_DEMO, "evaluations"]
        holds = (ratios["hypervolume"] >= 0.97) & (evaluation_counts <= 0.3 * budget)
        return f"{text}, in {evaluation_counts.min():,.0f}–{evaluation_counts.max():,.0f} evaluations", holds

    def compare_with_forest() -> tuple[str, pd.Series]:
        text, ratios = compute_ratios(GP_DEMO_FOREST)
        holds = (ratios["hypervolume"] >= 0.97) & (ratios["evaluations"] < 1)
        return f"{text}, in {format_range(ratios['evaluations'])} times its evaluations", holds

    def compare_with_gec() -> tuple[str, pd.Series]:
        gp_demo_medians, gec_curves = medians.loc[GP_DEMO], curves[curves["algorithm"] == GEC]
        later_points = gec_curves[
            gec_curves["evaluations"] >= gec_curves["problem"].map(gp_demo_medians["evaluations"])
        ]
        gec_hypervolumes = (
            later_points.groupby(["problem", "evaluations"])["hypervolume"].median().groupby("problem").first()
        )
        ratios = gp_demo_medians["hypervolume"] / gec_hypervolumes.clip(lower=0)
        return f"{format_range(ratios)} at equal cost; {compute_ratios(GEC)[0]} at the end", ratios > 1

    for paper, text, criterion, baseline, compare_optimizers in [
        (
            PAPER,
            "A Gaussian process suits GP-DEMO better than a forest.",
            "Fewer evaluations and 97% of the forest version's hypervolume on every problem (medians).",
            GP_DEMO_FOREST,
            compare_with_forest,
        ),
        (
            _GP_DEMO_PAPER,
            "GP-DEMO matches DEMO with far fewer exact evaluations.",
            "97% of DEMO's hypervolume with at most 30% of 10,000 evaluations on every problem (medians).",
            DEMO,
            compare_with_demo,
        ),
        (
            _GP_DEMO_PAPER,
            "GP-DEMO does better than generational evolution control.",
            "A larger hypervolume than GEC has after at least as many evaluations, on every problem (medians).",
            GEC,
            compare_with_gec,
        ),
    ]:
        measured, holds, reason = "–", None, f"Needs {GP_DEMO} and {baseline} in 10 runs of 10,000 evaluations."
        if {GP_DEMO, baseline} <= set(scores["algorithm"]):
            measured, holds_by_problem = compare_optimizers()
            if is_testable:
                holds = bool(holds_by_problem.all())
                reason = "" if holds else f"Not on {', '.join(holds_by_problem.index[~holds_by_problem])}."
        yield Claim(
            paper=paper,
            claim=text,
            published="in words",
            measured=measured,
            criterion=criterion,
            holds=holds,
            reason=reason,
        )
