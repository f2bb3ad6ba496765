"""Assess whether a table can be modeled. Only kriging is assessed, since the simulated problems are drawn from it."""

import math

import numpy as np
from scipy.special import stdtrit

from surrolab.core import create_rng
from surrolab.experiments.diagnostics import is_extrapolation
from surrolab.experiments.table import ExperimentTable
from surrolab.surrogates.kriging import Kriging
from surrolab.surrogates.likelihood import fit_kriging
from surrolab.surrogates.validation import cross_validate

_MIN_R2, _GOOD_R2, _SIGNIFICANCE_LEVEL = 0.25, 0.75, 0.01


def assess_model(experiments: ExperimentTable, seed: int) -> dict[str, object]:
    """Cross-validate kriging on `experiments`, and return its scores and grade as the facts of trust.json.

    The grade depends on the partial R², which is relative to a model of the fixed inputs and equals R² without any.
    """
    space, designs, y = experiments.space, experiments.designs, experiments.target_values
    kriging, design_count = Kriging(categorical=space.categorical), len(np.unique(designs, axis=0))
    scores = cross_validate(kriging, space.to_unit(designs), y, create_rng(seed, "folds")).scores()
    partial_r2 = 1 - scores["rmse"] ** 2 / _compute_baseline_mse(experiments)
    required_r2 = compute_required_r2(design_count)
    return {
        "grade": "poor" if partial_r2 < required_r2 else "fair" if partial_r2 < _GOOD_R2 else "good",
        "skill": partial_r2,
        "needed": required_r2,
        "designs": design_count,
        **{name: scores[name] for name in ("r2", "rmse", "coverage")},
        # the extrapolated fraction of the space
        "far": float(is_extrapolation(designs, space.sample(200, create_rng(seed, "far")), space).mean()),
    }


def compute_required_r2(design_count: int) -> float:
    """Return the squared one-sided critical correlation of `design_count` pairs, but at least `_MIN_R2`."""
    t = float(stdtrit(design_count - 2, 1 - _SIGNIFICANCE_LEVEL))
    return max(_MIN_R2, t**2 / (t**2 + design_count - 2))


def _compute_baseline_mse(experiments: ExperimentTable) -> float:
    """Return the leave-one-out MSE of a model of the fixed inputs, whose effect an optimizer cannot exploit."""
    space, y = experiments.space, experiments.target_values
    if not (is_covariate := experiments.is_covariate).any():
        return float(y.var())
    unit = space.to_unit(experiments.designs)[:, is_covariate]
    model = fit_kriging(unit, y, categorical=space.categorical[is_covariate])
    return float(np.clip(np.mean((model.leave_one_out()[0] - y) ** 2), math.ulp(y.var()), y.var()))
