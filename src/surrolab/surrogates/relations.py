"""Dominance relations under uncertainty (Mlakar, Tušar and Filipič 2014), for solutions with interval-valued outputs.

Objectives are minimized. A feasible solution dominates an infeasible one, and between infeasible solutions the smaller
constraint violation dominates. If the intervals contain the true outputs, every determined relation is correct.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surrolab.core import Bools, Floats, InputError
from surrolab.problems.dominance import compute_violation

type Relations = NDArray[np.uint8]


class Relation(IntEnum):
    """The probable dominance relation of one solution to another. Equal solutions are incomparable."""

    UNDETERMINED = 0
    DOMINATES = 1
    DOMINATED = 2
    INCOMPARABLE = 3


@dataclass(frozen=True)
class Boxes:
    """An array of solutions with interval objectives [lower, upper] and total constraint violation [least, most]."""

    lower: Floats  # (objectives, ...)
    upper: Floats
    least: Floats  # (...)
    most: Floats

    @classmethod
    def around(cls, centres: ArrayLike, half_widths: ArrayLike = 0.0, *, constraints: int = 0) -> Boxes:
        """Build the intervals `centres` +- `half_widths`, both broadcast to (..., objectives + `constraints`).

        An exact output has half-width 0, and a NaN center marks a failed evaluation.
        """
        centres, half_widths = np.asarray(centres, dtype=float), np.asarray(half_widths, dtype=float)
        if not (half_widths >= 0).all():
            raise InputError(f"half_widths must be 0 or more, got {half_widths.min()}.")
        lower, upper = centres - half_widths, centres + half_widths
        if lower.ndim == 0 or not 0 < (objective_count := lower.shape[-1] - constraints) <= lower.shape[-1]:
            raise InputError(
                f"centres must have one or more objectives followed by constraints={constraints} columns, "
                f"got shape {lower.shape}."
            )
        low, high = (np.array([bound[..., i] for i in range(objective_count)]) for bound in (lower, upper))
        return cls(low, high, compute_violation(lower, objective_count), compute_violation(upper, objective_count))

    def __getitem__(self, index: object) -> Boxes:
        """Index the solutions as numpy does: `relate(boxes[:, None], boxes)` compares all pairs."""
        key = index if isinstance(index, tuple) else (index,)
        # Contiguous arrays make the broadcast comparisons faster.
        lower, upper = (np.ascontiguousarray(bound[:, *key]) for bound in (self.lower, self.upper))
        return Boxes(lower, upper, self.least[key], self.most[key])

    @property
    def is_exact(self) -> Bools:
        """Whether all intervals of a solution have width 0."""
        return np.asarray((self.least == self.most) & (self.lower == self.upper).all(axis=0))


def relate(a: Boxes, b: Boxes) -> Relations:
    """Return the `Relation` of each solution in `a` to the one in `b`, with broadcasting. One pair gives a scalar."""
    a_better, b_better = _is_better_in_any(a, b), _is_better_in_any(b, a)
    a_no_worse, b_no_worse = _is_no_worse_in_all(a, b), _is_no_worse_in_all(b, a)
    a_feasible, b_feasible = a.most == 0, b.most == 0
    a_dominates = (a.most < b.least) | (a_feasible & a_better & a_no_worse)
    b_dominates = (b.most < a.least) | (b_feasible & b_better & b_no_worse)
    incomparable = a_feasible & b_feasible & ((a_better & b_better) | (a_no_worse & b_no_worse))
    incomparable |= _get_exact_violation(a) == _get_exact_violation(b)
    # Bit 0 is DOMINATES and bit 1 is DOMINATED; INCOMPARABLE sets both.
    relations: Relations = (a_dominates | incomparable).view(np.uint8) + np.uint8(2) * (
        b_dominates | incomparable
    ).view(np.uint8)
    return relations


def evaluate_first(a: Boxes, b: Boxes) -> Bools:
    """Return, for undetermined pairs, whether to evaluate `a` rather than `b` exactly (an interval reduction).

    In order of priority: the only inexact solution; the one that may dominate; one of uncertain feasibility; `a`.
    """
    a_maybe_feasible, b_maybe_feasible = ((boxes.least == 0) & (boxes.most > 0) for boxes in (a, b))
    a_preferred = _is_better_in_any(a, b) | (~_is_better_in_any(b, a) & (a_maybe_feasible | ~b_maybe_feasible))
    return np.asarray(~a.is_exact & (b.is_exact | a_preferred))


def _is_better_in_any(a: Boxes, b: Boxes) -> Bools:
    """Return whether the interval of `a` is strictly below that of `b` in at least one objective."""
    return np.asarray(reduce(np.logical_or, (high < low for high, low in zip(a.upper, b.lower, strict=True))))


def _is_no_worse_in_all(a: Boxes, b: Boxes) -> Bools:
    return np.asarray(reduce(np.logical_and, (high <= low for high, low in zip(a.upper, b.lower, strict=True))))


def _get_exact_violation(boxes: Boxes) -> Floats:
    """Return the constraint violation where it is exact and positive, and elsewhere NaN, which compares unequal."""
    return np.where((boxes.least == boxes.most) & (boxes.least > 0), boxes.least, np.nan)
