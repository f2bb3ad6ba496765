"""A trained ensemble as a benchmark problem with a proven optimum."""

from functools import partial

import numpy as np

from surrolab.core import Floats, InputError, Ints
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Real
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.models import as_ensemble
from surrolab.trees.optimize import SIGNS, optimize_ensemble
from surrolab.trees.separable import encode_level


def ensemble_problem(name: str, model: object, sense: str, space: Space, *, optimum: float | None = None) -> Problem:
    """Create the problem of minimizing the prediction or, for `sense="max"`, its negative.

    The optimum is computed with a zero gap, unless `optimum` gives the best prediction from an earlier solve.
    """
    if (ensemble := as_ensemble(model, space)).classes:
        raise InputError(f"Expected a regressor for the problem {name}, got a classifier.")
    if missing := sorted(set(range(ensemble.n_features)) - set(ensemble.find_columns(space.names))):
        raise InputError(f"The space of {name} lacks the model's input {ensemble.names[missing[0]]}.")
    columns, codes = ensemble.find_columns(space.names).tolist(), {}
    for column, variable in zip(columns, space.variables, strict=True):
        if isinstance(variable, Categorical):
            codes[column] = np.array([encode_level(ensemble, ensemble.names[column], v) for v in variable.choices])
        elif column in ensemble.categories and not (
            ensemble.categories[column].labels_are_codes
            and isinstance(variable, Real)
            and variable.low == variable.high
        ):
            raise InputError(f"Expected a Categorical in space for the categorical input {ensemble.names[column]}.")
    if optimum is None:
        best = optimize_ensemble(ensemble, sense, space, gap=0)
        if best.status != "optimal":
            raise InputError(f"The space of {name} is infeasible: no design satisfies all of its limits.")
        optimum = best.value
    function = partial(_evaluate_designs, ensemble, -SIGNS[sense], np.argsort(columns), codes)
    return Problem(name, space, function, optimum=-SIGNS[sense] * optimum, negated=sense == "max")


def _evaluate_designs(
    ensemble: Ensemble, sign: int, column_order: Ints, choices: dict[int, Floats], designs: Floats
) -> Floats:
    x = designs[:, column_order]
    for column, codes in choices.items():
        x[:, column] = codes[x[:, column].astype(int)]
    return sign * ensemble.predict(x)
