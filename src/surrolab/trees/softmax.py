"""Exact optimization of one class's probability under a softmax of three or more sums of trees.

The class's log-odds are -log(sum(exp(-m))), where m has its margin over each other class: a concave function of m. So
both directions are outer approximations, in which each solve optimizes one weighted sum of the margins.
"""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.trees.ensemble import invert_link
from surrolab.trees.expressions import Constraint, Expression
from surrolab.trees.options import SolverOptions, SolverResult
from surrolab.trees.prediction_limits import Prediction, linearize_log_odds
from surrolab.trees.region import Region, SearchResult

ANY_VALUE = -1e300  # the `value_limit` at which a solve ends with its first feasible point
_MIN_TOLERANCE = 1e-8  # in the log-odds
_MAX_OTHER_CLASS_COUNT = 12  # when minimizing, because the first polytope has 2 ** count vertices


def compute_required_score(prediction: Prediction, sign: int, score: float, gap: float) -> float:
    """Return the value of sign * log-odds that improves on `score` by more than `gap` in the probability."""
    if score == -math.inf:
        return score
    probability = prediction.convert_score(sign * score)
    required = sign * invert_link("logit", probability + sign * gap * max(probability, 0.01))
    return max(required if gap else score, score + _MIN_TOLERANCE)


def maximize_log_odds(region: Region, prediction: Prediction, options: SolverOptions) -> SearchResult:
    """Search above the tangent at the incumbent. A point that does not improve adds its own tangent as a constraint."""
    best, row, bound, tangents = SolverResult(), None, math.inf, list[tuple[Expression, float]]()
    objective, offset = _build_tangent(region, prediction, np.zeros(len(prediction.ensemble.classes) - 1))
    while (required := compute_required_score(prediction, 1, best.value, options.gap)) < math.inf:
        cuts = [Constraint(tangent, required + tangent_offset) for tangent, tangent_offset in tangents]
        first_improvement = math.nextafter(required + offset, math.inf)
        inner_options = _replace_tolerances(options, best.value, bound, value_limit=first_improvement)
        result, result_row = region.maximize(objective, inner_options, required + offset, cuts)
        bound = min(bound, max(required, result.bound - offset))
        if result.x is not None:
            margins = prediction.compute_margins(result.x)
            if (value := -float(np.logaddexp.reduce(-margins))) > best.value:
                best, row = replace(result, value=value), result_row
                objective, offset = _build_tangent(region, prediction, margins)
            else:
                tangents.append(_build_tangent(region, prediction, margins))
        if result.x is None or not result.is_optimal or time.monotonic() > options.deadline:
            return replace(best, bound=bound, is_optimal=result.x is None and result.is_optimal), row
    return replace(best, bound=bound, is_optimal=True), row


def minimize_log_odds(region: Region, prediction: Prediction, options: SolverOptions) -> SearchResult:
    """Maximize the negated log-odds over the vertices of a polytope of margins, and cut off the best vertex."""
    other_class_count = len(prediction.ensemble.classes) - 1
    if other_class_count > _MAX_OTHER_CLASS_COUNT:
        raise InputError(
            f"Expected at most {_MAX_OTHER_CLASS_COUNT + 1} classes to minimize a boosted model's probability, "
            f"got {other_class_count + 1}."
        )
    leaves = np.where(prediction.ensemble.feature[:, None] < 0, prediction.ensemble.value, np.nan)
    leaf_margins, roots = (
        leaves @ prediction.margin_weights.T / prediction.ensemble.divisor,
        prediction.ensemble.tree_start[:-1],
    )
    low, high = np.fmin.reduceat(leaf_margins, roots).sum(axis=0), np.fmax.reduceat(leaf_margins, roots).sum(axis=0)
    is_high = np.arange(2**other_class_count)[:, None] >> np.arange(other_class_count) & 1 > 0
    vertices, facets = np.where(is_high, high + 1, low), np.hstack([is_high, ~is_high])
    best, row, is_complete = SolverResult(), None, True
    while True:
        values = np.logaddexp.reduce(-vertices, axis=1)
        required = compute_required_score(prediction, -1, best.value, options.gap)
        if values.max() <= required or not is_complete:
            return replace(best, bound=float(values.max()), is_optimal=values.max() <= required), row
        weights, offset = linearize_log_odds(vertices[values.argmax()])
        objective = Expression(region.cells.discretize(prediction.build_margin(weights), -1))
        # The first solve only finds a point, which decides the tolerance of the others.
        tolerance, limit = (0, ANY_VALUE) if best.x is None else ((required - best.value) / 2, options.value_limit)
        inner_options = _replace_tolerances(
            options, best.value, values.max(), absolute_gap=tolerance, value_limit=limit - offset
        )
        result, result_row = region.maximize(objective, inner_options)
        if result.x is None and result.is_optimal:
            return result, None
        if result.x is not None:
            value = float(np.logaddexp.reduce(-prediction.compute_margins(result.x)))
            best, row = (replace(result, value=value), result_row) if value > best.value else (best, row)
        vertices, facets = _cut_polytope(vertices, facets, vertices @ weights + result.bound)
        is_complete = result.is_optimal and time.monotonic() < options.deadline


def _build_tangent(region: Region, prediction: Prediction, margins: Floats) -> tuple[Expression, float]:
    weights, offset = linearize_log_odds(margins)
    return Expression(region.cells.discretize(prediction.build_margin(weights))), offset


def _replace_tolerances(
    options: SolverOptions, value: float, bound: float, *, value_limit: float, absolute_gap: float = 0
) -> SolverOptions:
    """Return the options of one inner solve, which reports the outer `value` and `bound` as its progress."""
    report: Callable[[float, float], None] = options.on_progress or (lambda *_: None)
    return replace(
        options, gap=0, absolute_gap=absolute_gap, value_limit=value_limit, on_progress=lambda *_: report(value, bound)
    )


def _cut_polytope(vertices: Floats, facets: Bools, slacks: Floats) -> tuple[Floats, Bools]:
    """Return the vertices and their facet incidence after removing the part in which the affine `slacks` are negative.

    Two vertices of a simple polytope are adjacent if they share all of their facets but one.
    """
    kept, removed = np.flatnonzero(slacks >= 0), np.flatnonzero(slacks < 0)
    shared_counts = facets[kept].astype(np.float32) @ facets[removed].T.astype(np.float32)
    kept_bounds, removed_bounds = np.nonzero(shared_counts >= vertices.shape[1] - 1)
    starts, stops = kept[kept_bounds], removed[removed_bounds]
    fractions = slacks[starts] / (slacks[starts] - slacks[stops])
    new_vertices = vertices[starts] + fractions[:, None] * (vertices[stops] - vertices[starts])
    is_new = np.arange(len(kept) + len(starts)) >= len(kept)
    return np.r_[vertices[kept], new_vertices], np.c_[np.r_[facets[kept], facets[starts] & facets[stops]], is_new]
