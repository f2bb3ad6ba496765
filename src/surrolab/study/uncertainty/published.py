"""Tables 1-6 as published by Mlakar, Tušar and Filipič."""

from pathlib import Path

import pandas as pd

PROBLEM_LABELS = {"poloni": "Poloni", "osy": "OSY", "srn": "SRN"}  # in the order of the tables
CELL_COLUMNS = ["model", "problem", "n_train"]


def read_published(path: Path) -> pd.DataFrame:
    """Read the published values, indexed by `CELL_COLUMNS`, with the column names of `compare_models`."""
    cells = pd.read_csv(path).replace({"model": {"rf": "forest"}})
    cells.loc[(cells["relation"] == "pareto") & (cells["metric"] == "incorrect"), "metric"] = "pareto_incorrect"
    return cells.drop_duplicates([*CELL_COLUMNS, "metric"]).pivot(index=CELL_COLUMNS, columns="metric", values="value")
