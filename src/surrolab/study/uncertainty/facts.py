"""The values that the paper's section on uncertainty reads from facts.json."""

import pandas as pd

from surrolab.study.uncertainty.benchmark_claims import DEMO, GP_DEMO, compute_medians
from surrolab.study.uncertainty.claims import find_inconsistent_cells, format_cells
from surrolab.study.uncertainty.published import CELL_COLUMNS


def compute_facts(
    cv_scores: pd.DataFrame, runs: pd.DataFrame, published: pd.DataFrame, scores: pd.DataFrame
) -> dict[str, object]:
    cells, medians = runs.groupby(CELL_COLUMNS).mean(), compute_medians(scores)
    gp, forest = cells.loc["gp"].align(cells.loc["forest"], join="inner", axis=0)
    concrete = cv_scores[cv_scores["data"] == "concrete"].set_index("surrogate")
    facts: dict[str, object] = {
        "concrete": {"rows": concrete["rows"].max(), "best": concrete["rmse"].idxmin(), "rmse": concrete["rmse"].min()},
        "coverage": concrete["coverage"].dropna().to_dict(),
        "objectives": cv_scores["data"].nunique() - 1,
        "comparisons": runs["comparisons"].max(),
        "pairs": len(gp),
        "gp_narrower": (gp["width"] < forest["width"]).sum(),
        "incorrect": (cells["incorrect"] / cells["comparisons"]).mean(),
        "pareto_incorrect": (cells["pareto_incorrect"] / cells["comparisons"]).mean(),
        "least_coverage": cells["coverage"].groupby("model").min().to_dict(),
        "unsound": format_cells(find_inconsistent_cells(cells, published)),
    }
    if {GP_DEMO, DEMO} <= set(scores["algorithm"]):
        ratios = medians.loc[GP_DEMO] / medians.loc[DEMO]
        facts["gp_demo"] = {"hypervolume": ratios["hypervolume"].min(), "evaluations": ratios["evaluations"].max()}
    return facts
