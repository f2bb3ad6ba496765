"""Maximization of the trained ensembles: timed solves, and optima within a trust region."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numba.core import event

from surrolab.core import Floats
from surrolab.study.trees.models import TrainedEnsembles
from surrolab.trees.optimize import optimize_ensemble
from surrolab.trees.search import Optimum
from surrolab.trees.trust_region import compute_row_distances

SOLVER_OPTIONS: dict[str, dict[str, Any]] = {
    "branch_cut": {"solver": "branch_cut"},
    "cvxpy": {"solver": "cvxpy"},
    "cvxpy_rows": {"solver": "cvxpy", "generate_rows": True},
}


def run_timed_solves(trained: TrainedEnsembles, solves: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, object]]:
    """Yield a result row with the wall time of each of `solves`. A warm-up solve first loads the solver."""
    for solve in solves:
        maximize_model = partial(
            optimize_ensemble, sense="max", bounds=trained.bounds, **SOLVER_OPTIONS[solve["solver"]]
        )
        maximize_model(model=trained.models[min(trained.models)].head(10))
        model = trained.models[solve["learner"], solve["depth"]].head(solve["trees"])
        optimum, seconds = _time_solve(partial(maximize_model, model=model, time_limit=solve["time_limit"]))
        assert optimum.x is not None
        yield {
            **solve,
            "status": optimum.status,
            "seconds": seconds,
            "value": optimum.value,
            "bound": optimum.bound,
            "distance": _compute_distance_to_data(trained, optimum.x),
            "observed": trained.y.max(),
        }


def _time_solve(solve: Callable[[], Optimum]) -> tuple[Optimum, float]:
    """Return the optimum and the wall time. Repeat after JIT compilation, and once if load time could dominate."""
    for attempt in itertools.count():
        with event.install_recorder("numba:compile") as compilations:
            start = time.perf_counter()
            optimum, seconds = solve(), time.perf_counter() - start
        if not compilations.buffer and (attempt or seconds > 0.3):
            break
    return optimum, seconds


def compute_optima(trained: TrainedEnsembles, trees: int, depth: int, distances: Sequence[float]) -> dict[str, object]:
    """Return a boosted model's maximum at gap 0, and its maximum within each of `distances` of a training row."""
    model, rows = trained.models["boosting", depth].head(trees), trained.x.toarray()
    optimum = optimize_ensemble(model, "max", trained.bounds, gap=0)
    assert optimum.x is not None
    return {
        "trees": trees,
        "depth": depth,
        "value": optimum.value,
        "distance": _compute_distance_to_data(trained, optimum.x),
        "observed": trained.y.max(),
        "distances": distances,
        "near": [optimize_ensemble(model, "max", near=rows, distance=distance).value for distance in distances],
    }


def _compute_distance_to_data(trained: TrainedEnsembles, x: Floats) -> float:
    """Return the distance from `x` to the nearest training row, densifying one block of rows at a time."""
    ranges = np.ptp(trained.bounds, axis=1)
    blocks = (trained.x[start : start + 1000].toarray() for start in range(0, trained.x.shape[0], 1000))
    return min(float(compute_row_distances(x, block, ranges).min()) for block in blocks)
