"""Evaluation of the claims based on Tables 1-6. A *cell* is a combination of model, problem and training size."""

from collections.abc import Iterator

import pandas as pd

from surrolab.study.claims import Claim
from surrolab.study.uncertainty.published import CELL_COLUMNS, PROBLEM_LABELS

PAPER = "Mlakar, Tušar and Filipič (2014)"
_COMPARISONS_PER_RUN = 3_940_200  # 99 selections of 200 * 199 ordered pairs


def evaluate_table_claims(runs: pd.DataFrame, published: pd.DataFrame) -> Iterator[Claim]:
    """Yield the claims on Tables 1-6, given one row of `runs` per cell and repetition."""
    cells, repetitions = runs.groupby(CELL_COLUMNS).mean(), runs["repetition"].nunique()
    has_paper_settings = published.index.isin(cells.index).all() and (runs["comparisons"] == _COMPARISONS_PER_RUN).all()

    def make_claim(
        text: str,
        published_text: str,
        measured: str,
        criterion: str,
        holds: bool,
        failure_reason: str = "",
        min_repetitions: int = 5,
    ) -> Claim:
        is_testable = has_paper_settings and repetitions >= min_repetitions
        return Claim(
            paper=PAPER,
            claim=text,
            published=published_text,
            measured=measured,
            criterion=criterion,
            holds=bool(holds) if is_testable else None,
            reason=("" if holds else failure_reason)
            if is_testable
            else f"Needs {min_repetitions} runs of 100 generations at all the paper's sizes.",
        )

    published_statements = _evaluate_statements(published)
    for text, (criterion, required_fraction, holds_by_cell) in _evaluate_statements(cells).items():
        yield make_claim(
            text,
            _format_count(published_statements[text][2]),
            _format_count(holds_by_cell),
            criterion,
            holds_by_cell.all() if required_fraction == 1 else holds_by_cell.mean() > required_fraction,
            f"Not so for {format_cells(~holds_by_cell)}.",
        )

    has_coverage = cells["coverage"] >= 0.9
    yield make_claim(
        "Intervals of two standard deviations hold about 95% of the values.",
        "assumed",
        f"{cells['coverage'].min():.0%} to {cells['coverage'].max():.0%}",
        "Coverage of 90% or more in every cell.",
        has_coverage.all(),
        f"Lower for {format_cells(~has_coverage)}.",
    )
    ratios = (cells / published)[["reductions", "width"]].dropna()
    forest, gp = (ratios[ratios.index.get_level_values("model") == model] for model in ("forest", "gp"))
    forest_matches = ((forest - 1).abs() <= [0.1, 0.25]).all(axis=1)
    yield make_claim(
        "The forest's reductions and widths (Tables 4–6).",
        "18 cells",
        f"reductions {format_range(forest['reductions'])} and "
        f"widths {format_range(forest['width'])} times the published",
        "Reductions within 10% and widths within 25% in every cell.",
        forest_matches.all(),
        f"Outside for {format_cells(~forest_matches.droplevel('model'))}.",
        min_repetitions=30,
    )
    gp_matches = gp["reductions"].between(0.5, 2)
    yield make_claim(
        "The Gaussian process's reductions (Tables 1–3).",
        "15 cells",
        f"{format_range(gp['reductions'])} times the published; near in {_format_count(gp_matches)}",
        "Within a factor of 2 in every cell.",
        gp_matches.all(),
        f"Outside for {format_cells(~gp_matches.droplevel('model'))}."
        f"{_explain_inconsistency(find_inconsistent_cells(cells, published))}",
    )
    yield Claim(
        paper=PAPER,
        claim="A forest is quicker to build than a Gaussian process.",
        published="no times given",
        measured="–",
        criterion="–",
        holds=None,
        reason="It concerns the authors' own programs. The table of surrogates gives our times.",
    )


def _evaluate_statements(cells: pd.DataFrame) -> dict[str, tuple[str, float, pd.Series]]:
    """Return each statement's criterion, the fraction of cells that must satisfy it, and a mask of those that do."""
    gp, forest = cells.loc["gp"].align(cells.loc["forest"], join="inner", axis=0)
    widths = cells["width"].groupby(["model", "problem"])
    return {
        "Relations under uncertainty make fewer incorrect comparisons than Pareto dominance.": (
            "Fewer on average in every cell in which either errs.",
            1,
            (cells["incorrect"] < cells["pareto_incorrect"])[cells["incorrect"] + cells["pareto_incorrect"] > 0],
        ),
        "The forest's intervals are wider than the Gaussian process's.": (
            "At every problem and size.",
            1,
            forest["width"] > gp["width"],
        ),
        "The forest needs more reductions.": ("At every problem and size.", 1, forest["reductions"] > gp["reductions"]),
        "The forest is less accurate.": (
            "More errors of Pareto dominance at every problem and size.",
            1,
            forest["pareto_incorrect"] > gp["pareto_incorrect"],
        ),
        "The forest gains less from more data.": (
            "On every problem, its width falls by a smaller factor from the least to the most data.",
            1,
            (width_ratios := widths.first() / widths.last()).loc["forest"] < width_ratios.loc["gp"],
        ),
        "Under uncertainty the forest errs a little less.": (
            "No more incorrect comparisons at over half of the problems and sizes.",
            0.5,
            forest["incorrect"] <= gp["incorrect"],
        ),
    }


def find_inconsistent_cells(cells: pd.DataFrame, published: pd.DataFrame) -> pd.Series:
    """Return a mask of the GP cells whose published reductions exceed 5 times those implied by the published width."""
    implied = cells.get("implied", float("nan")) * _COMPARISONS_PER_RUN / cells["comparisons"]
    return (published["reductions"] / implied).dropna().droplevel("model") > 5


def _explain_inconsistency(is_inconsistent: pd.Series) -> str:
    return bool(is_inconsistent.any()) * (
        f" No sound Gaussian process gives the cells {format_cells(is_inconsistent)}: boxes of their published width "
        "need under a fifth of their reductions. The likely cause is variances that rounding made negative, whose NaN "
        "widths leave comparisons undetermined but are missing from the mean width."
    )


def _format_count(holds: pd.Series) -> str:
    return f"{holds.sum()} of {len(holds)}"


def format_range(ratios: pd.Series) -> str:
    return f"{ratios.min():.3f}–{ratios.max():.3f}" if len(ratios) else "–"


def format_cells(mask: pd.Series) -> str:
    """Format the cells where `mask` is true, such as "GP Poloni at 100, 200; GP SRN at 30"."""
    sizes_by_name: dict[str, list[str]] = {}
    for cell in mask.index[mask].to_frame().to_dict("records"):
        model = {"gp": "GP ", "forest": "forest "}.get(cell.get("model", ""), "")
        sizes_by_name.setdefault(model + PROBLEM_LABELS[cell["problem"]], []).append(str(cell.get("n_train", "")))
    return "; ".join(f"{name} at {', '.join(sizes)}".removesuffix(" at ") for name, sizes in sizes_by_name.items())
