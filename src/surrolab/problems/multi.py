"""The two-objective test problems of Mlakar, Tušar and Filipič, in their textbook forms.

With `free_constraints` an optimizer may compute the constraints without using its budget, as in their paper.
"""

from collections.abc import Callable

import numpy as np

from surrolab.core import Floats
from surrolab.problems.problem import Known, Problem
from surrolab.problems.space import Space


def poloni() -> Problem:
    """Return Poloni's problem: two variables and a disconnected Pareto front."""

    def compute_trigonometric_terms(a: Floats, b: Floats) -> Floats:
        return np.array(
            [
                0.5 * np.sin(a) - 2 * np.cos(a) + np.sin(b) - 1.5 * np.cos(b),
                1.5 * np.sin(a) - np.cos(a) + 2 * np.sin(b) - 0.5 * np.cos(b),
            ]
        )

    target = compute_trigonometric_terms(np.array([1.0]), np.array([2.0]))

    def compute_objectives(x: Floats) -> Floats:
        a, b = x.T
        return np.array(
            [1 + ((target - compute_trigonometric_terms(a, b)) ** 2).sum(axis=0), (a + 3) ** 2 + (b + 1) ** 2]
        ).T

    return Problem("poloni", Space.box([(-np.pi, np.pi)] * 2), compute_objectives, objectives=2)


def srn(*, free_constraints: bool = False) -> Problem:
    """Return Srinivas and Deb's problem: two variables and two constraints."""

    def compute_objectives(x: Floats) -> Floats:
        a, b = x.T
        return np.array([2 + (a - 2) ** 2 + (b - 1) ** 2, 9 * a - (b - 1) ** 2]).T

    def compute_constraints(x: Floats) -> Floats:
        a, b = x.T
        return np.array([(a**2 + b**2) / 225 - 1, 1 - (3 * b - a) / 10]).T

    return _build_constrained_problem(
        "srn", Space.box([(-20, 20)] * 2), compute_objectives, compute_constraints, is_analytic=free_constraints
    )


def osy(*, free_constraints: bool = False) -> Problem:
    """Return Osyczka and Kundu's problem: six variables and six constraints."""

    def compute_objectives(x: Floats) -> Floats:
        return np.array([-((x[:, :5] - [2, 2, 1, 4, 1]) ** 2) @ [25, 1, 1, 1, 1], (x**2).sum(axis=1)]).T

    def compute_constraints(x: Floats) -> Floats:
        a, b, c, d, e, f = x.T
        return np.array([2 - a - b, a + b - 6, b - a - 2, a - 3 * b - 2, (c - 3) ** 2 + d - 4, 4 - (e - 3) ** 2 - f]).T

    space = Space.box([(0, 10), (0, 10), (1, 5), (0, 6), (1, 5), (0, 10)])
    return _build_constrained_problem(
        "osy", space, compute_objectives, compute_constraints, is_analytic=free_constraints
    )


def mlakar(*, free_constraints: bool = False) -> list[Problem]:
    """Return the suite of Poloni, SRN and OSY."""
    return [poloni(), srn(free_constraints=free_constraints), osy(free_constraints=free_constraints)]


def _build_constrained_problem(
    name: str,
    space: Space,
    compute_objectives: Callable[[Floats], Floats],
    compute_constraints: Callable[[Floats], Floats],
    *,
    is_analytic: bool,
) -> Problem:
    constraint_count = compute_constraints(space.lower[None]).shape[1]
    return Problem(
        name,
        space,
        lambda x: np.hstack([compute_objectives(x), compute_constraints(x)]),
        objectives=2,
        constraints=constraint_count,
        known=Known(tuple(range(2, 2 + constraint_count)), compute_constraints) if is_analytic else None,
    )
