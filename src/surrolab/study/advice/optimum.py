"""The optimum of boosted trees within a trust region around the data."""

from collections.abc import Mapping

import numpy as np

from surrolab.experiments.table import ExperimentTable
from surrolab.surrogates.protocol import Regressor
from surrolab.surrogates.validation import INTERVAL_STD_COUNT, predict_with_std
from surrolab.trees.loading import fit_ensemble
from surrolab.trees.optimize import optimize_ensemble


def find_optimum_near_data(
    experiments: ExperimentTable, surrogates: Mapping[str, Regressor], *, distance: float, time_limit: float
) -> tuple[dict[str, object], dict[str, list[str]]]:
    """Fit boosted trees to `experiments`, and optimize them within `distance` of a row.

    Return the facts of the optimum, with the predictions of the fitted `surrogates` there, and table columns with the
    inputs of the optimum, of its row and of the best row within the bounds.
    """
    space, designs, y = experiments.space, experiments.designs, experiments.target_values
    trees, sense = fit_ensemble(experiments), "max" if experiments.is_maximized else "min"
    optimum = optimize_ensemble(trees.ensemble, sense, space, time_limit=time_limit, near=designs, distance=distance)
    in_bounds = np.flatnonzero(((designs >= space.lower) & (designs <= space.upper)).all(axis=1)).tolist()
    select_best = max if experiments.is_maximized else min
    row_indices = {"near": optimum.row, "best": select_best(in_bounds, key=y.item, default=None)}
    columns, predictions = {}, {}
    if optimum.x is not None:
        columns["optimum"] = experiments.format_design(optimum.x)
        for label, surrogate in surrogates.items():
            (mean,), (std,) = predict_with_std(surrogate, np.array([optimum.x]))
            predictions[label] = {"value": mean, "margin": INTERVAL_STD_COUNT * std}
    facts: dict[str, object] = {
        "trees": len(trees.ensemble),
        "r2": trees.cv_r2,
        "status": optimum.status,
        "value": optimum.value,
        "bound": optimum.bound,
        "opinions": predictions,
        "tried": optimum.row is not None and bool((designs[optimum.row] == optimum.x).all()),
        **dict.fromkeys(row_indices),
    }
    for key, index in row_indices.items():
        if index is not None:
            facts[key] = {"row": experiments.row_numbers[index], "value": y[index]}
            columns[f"row {experiments.row_numbers[index]}"] = experiments.format_design(designs[index])
    return facts, columns
