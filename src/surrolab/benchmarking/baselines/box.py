"""A problem as the box-constrained function that continuous optimizers expect."""

from collections.abc import Callable

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space

_FAILURE_VALUE = 1e30  # these optimizers have no failure state


def build_box_function(problem: Problem) -> tuple[Callable[[Floats], Floats], Floats, Floats]:
    """Return a function that evaluates the valid design nearest to a point, and the points' lower and upper bounds.

    A space with log-scale or ordinal variables is searched in the unit cube.
    """
    if problem.objectives != 1:
        raise InputError(f"expected one objective, got {problem.objectives}")
    space = problem.space
    margin = np.where(space.upper > space.lower, space.step, 1) / 2  # gives the end levels a full interval
    lower, upper = space.lower - margin, space.upper + margin
    to_design: Callable[[Floats], Floats] = space.repair
    if space.log.any() or space.levels:
        to_design, lower, upper = space.from_unit, np.zeros(len(space)), np.ones(len(space))
    elif not margin.any() and _is_box(space):  # clipping is many times faster than `repair`
        to_design = lambda x: np.minimum(np.maximum(x, lower), upper)  # noqa: E731
    return lambda x: np.fmin(problem(to_design(x)), _FAILURE_VALUE), lower, upper


def _is_box(space: Space) -> bool:
    has_gaps = any(variable.active_if or getattr(variable, "or_zero", False) for variable in space.variables)
    return not space.is_constrained and not has_gaps
