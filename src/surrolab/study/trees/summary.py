"""Aggregation of the ensemble grid's results, and the values that the paper's text reads."""

import numpy as np
import pandas as pd

R2_TOLERANCE = 0.01  # A model within this mean test R² of the best counts as equally accurate.


def aggregate_accuracy(accuracy: pd.DataFrame) -> pd.DataFrame:
    """Return a row per model and split type, with the mean and standard deviation of R² over the splits."""
    models = accuracy.groupby(["data", "learner", "split", "depth", "trees"], sort=False)
    summary = models.agg(r2=("r2", "mean"), sd=("r2", "std"), leaves=("leaves", "mean"), seconds=("seconds", "median"))
    return summary.assign(splits=models.size()).reset_index()


def select_smallest_accurate(mean_scores: pd.DataFrame) -> pd.DataFrame:
    """Return the model with the fewest leaves within R2_TOLERANCE of the best, per data set, learner and split type."""
    keys = ["data", "learner", "split"]
    mean_scores = mean_scores.assign(best=mean_scores.groupby(keys)["r2"].transform("max"))
    return mean_scores.loc[
        mean_scores[mean_scores["r2"] >= mean_scores["best"] - R2_TOLERANCE]
        .groupby(keys, sort=False)["leaves"]
        .idxmin()
    ]


def build_tree_facts(mean_scores: pd.DataFrame, solves: pd.DataFrame) -> dict[str, object]:
    dataset_facts = {
        name: _build_dataset_facts(rows, mean_scores[mean_scores["data"] == name], solves[solves["data"] == name])
        for name, rows in select_smallest_accurate(mean_scores).groupby("data", sort=False)
    }
    branch_cut_solves = solves[(solves["solver"] == "branch_cut") & (solves["status"] == "optimal")]
    paired_solves = solves[solves["solver"] == "cvxpy"].merge(
        branch_cut_solves, on=["data", "learner", "depth", "trees"], suffixes=("", "_branch_cut")
    )
    return {
        "as_accurate": R2_TOLERANCE,
        "data": dataset_facts,
        "solvers": {
            solver: {
                "models": len(rows),
                "proven": (rows["status"] == "optimal").sum(),
                "seconds": rows["seconds"].sum(),
            }
            for solver, rows in solves.groupby("solver")
        },
        "speedup": {
            "factor": np.exp(np.log(paired_solves["seconds"] / paired_solves["seconds_branch_cut"]).mean()),
            "models": len(paired_solves),
            "timed_out": (paired_solves["status"] != "optimal").sum(),
        },
    }


def _build_dataset_facts(
    selected_models: pd.DataFrame, mean_scores: pd.DataFrame, solves: pd.DataFrame
) -> dict[str, object]:
    """Return one data set's facts, based on the model selected for its first learner and split type."""
    selected, highest_solve = selected_models.iloc[0], solves.loc[solves["value"].idxmax()]
    selected_scores = mean_scores[
        (mean_scores[["learner", "depth", "trees"]] == selected[["learner", "depth", "trees"]]).all(axis=1)
    ]
    return {
        "chosen": selected.drop("seconds").to_dict(),
        "grouped_r2": selected_scores["r2"][selected_scores["split"] == "grouped"].mean(),
        "best_r2": selected_models[selected_models["split"] == selected["split"]]
        .set_index("learner")["best"]
        .to_dict(),
        "sizes": mean_scores["trees"].unique(),
        "depths": mean_scores["depth"].unique(),
        "highest": highest_solve[["learner", "trees", "depth", "value", "status", "distance", "observed"]].to_dict(),
    }
