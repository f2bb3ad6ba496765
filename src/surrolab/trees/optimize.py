"""Global optimization of a tree ensemble's prediction over its inputs."""

from collections.abc import Sequence

from surrolab.core import make_unknown_name_error
from surrolab.problems.variables import Level
from surrolab.trees.domain import Bounds
from surrolab.trees.ensemble import Rows
from surrolab.trees.objectives import PredictionObjective
from surrolab.trees.prediction_limits import Prediction, PredictionLimit
from surrolab.trees.search import Optimum, SearchSettings, build_search_space, run_search

SIGNS = {"max": 1, "min": -1}


def optimize_ensemble(
    model: object,
    sense: str,
    bounds: Bounds = None,
    solver: str = "auto",
    time_limit: float | None = None,
    threads: int = 1,
    *,
    target_class: Level = None,
    constraints: Sequence[PredictionLimit] = (),
    near: Rows | None = None,
    distance: float = 0.1,
    solution_count: int = 1,
    min_distance: float = 0.1,
    gap: float = 1e-4,
    generate_rows: bool = False,
    verbose: bool = True,
) -> Optimum:
    """Find the input that maximizes (`sense="max"`) or minimizes (`"min"`) a tree ensemble's prediction.

    model: any model that `as_ensemble` accepts.
    bounds: (low, high) pairs, in order or by name, or a `Space` of some or all inputs.
    solver: "auto" or "branch_cut"; "cvxpy", which is Mišić's model on HiGHS; or another solver of cvxpy by name.
    time_limit: in seconds, measured from this call.
    target_class: the class of a classifier whose probability is the prediction.
    constraints: limits on the predictions of other models, or of this one.
    near: observed rows. The point is then within `distance` times each input's observed range of one of them.
        Unbounded inputs are restricted to the observed range, and to integers if all observations are integers.
        A sum that is constant in the rows stays constant.
    solution_count: the number of solutions. Each is the best that differs from every earlier one in some input, by at
        least `min_distance` times its range and across a split that the earlier one passes.
    gap: optimality gap, relative to the smaller of the value's magnitude and the model's range.
    generate_rows: whether cvxpy's model starts without the split constraints and adds them when violated.
    verbose: whether a solve that takes more than 2 seconds prints its gap to standard error.
    """
    settings = SearchSettings(
        solver=solver,
        time_limit=time_limit,
        threads=threads,
        gap=gap,
        solution_count=solution_count,
        min_distance=min_distance,
        verbose=verbose,
        generate_rows=generate_rows,
    )
    if sense not in SIGNS:
        raise make_unknown_name_error("sense", sense, SIGNS)
    space = build_search_space(model, constraints, bounds, near, distance)
    objective = PredictionObjective(Prediction.select(space.ensembles[0], target_class), SIGNS[sense])
    return run_search(space, objective, settings)
