"""Combination rules for mass functions, which differ in how they redistribute the conflict between the sources.

A *tuple* consists of one focal set from each source, and has the product of their masses. The conjunction q(C) sums the
tuples whose sets intersect in C, and the conflict K sums those whose intersection is empty.
"""

import functools
import itertools
import math
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from surrolab.core import Bools, Floats, InputError, Ints, make_unknown_name_error
from surrolab.evidence.mass import FocalMasses, Mass

RULES = ("dempster", "yager", "inagaki", "pcr5", "pcr6")
MAX_TUPLES = 4_000_000  # stored or enumerated in one combination step
MAX_PCR_SOURCES = 32


class TotalConflictError(InputError):
    """The sources have conflict K = 1, so Dempster's rule is undefined."""


class _Conjunction(NamedTuple):
    """q = agreement * normalized_masses, factored so that thousands of sources do not underflow the masses."""

    normalized_masses: FocalMasses
    agreement: float
    conflict: float


def combine(sources: Iterable[Mass], rule: str = "dempster", *, sequential: bool = False, share: float = 0.5) -> Mass:
    """Combine all `sources` jointly by `rule`, so that the result is independent of their order.

    With `sequential`, combine them pairwise from left to right; only Dempster's rule is then order independent. `share`
    is Inagaki's k as a fraction of its maximum: the fraction of the conflict that is not assigned to the entire frame.
    """
    if rule not in RULES:
        raise make_unknown_name_error("rule", rule, RULES)
    if not 0 <= share <= 1:
        raise InputError(f"share must be between 0 and 1, got {share}.")
    masses, frame = _check_common_frame(sources)
    if sequential:
        return functools.reduce(lambda combined, source: combine((combined, source), rule, share=share), masses)
    if rule in ("pcr5", "pcr6"):
        return Mass(_apply_pcr(masses, by_product=rule == "pcr5"), frame=frame)
    conjunction = _compute_conjunction(masses)
    if rule != "dempster":
        return Mass(_apply_inagaki(conjunction, frame, share if rule == "inagaki" else 0.0), frame=frame)
    if not conjunction.normalized_masses:
        raise TotalConflictError(
            "The sources are in total conflict: no hypothesis is possible under all of them, so Dempster's rule is "
            "undefined. Assign some mass to the entire frame, or use another rule."
        )
    return Mass(conjunction.normalized_masses, frame=frame)


def conflict(sources: Iterable[Mass]) -> float:
    """Return the conflict K of `sources`: 0 if every tuple of focal sets intersects, and 1 if none does."""
    return _compute_conjunction(_check_common_frame(sources)[0]).conflict


def _check_common_frame(sources: Iterable[Mass]) -> tuple[list[Mass], frozenset[str]]:
    masses = list(sources)
    if len(frames := {source.frame for source in masses}) != 1:
        raise InputError(
            f"sources must be one or more mass functions on one frame, got frames {sorted(map(sorted, frames))}."
        )
    return masses, frames.pop()


def _compute_conjunction(sources: Sequence[Mass]) -> _Conjunction:
    normalized_masses, agreement, total_conflict = sources[0].focal, 1.0, 0.0
    for source in sources[1:]:
        if (pair_count := len(normalized_masses) * len(source.focal)) > MAX_TUPLES:
            raise InputError(
                f"sources may have at most {MAX_TUPLES:,} pairs of focal sets in one step, got {pair_count:,}."
            )
        intersection_masses: FocalMasses = defaultdict(float)
        for first, first_mass in normalized_masses.items():
            for second, second_mass in source.focal.items():
                intersection_masses[first & second] += first_mass * second_mass
        step_conflict = intersection_masses.pop(frozenset(), 0.0)
        step_agreement = sum(intersection_masses.values())  # 1 - step_conflict would cancel when the conflict is high
        normalized_masses = {subset: mass / step_agreement for subset, mass in intersection_masses.items() if mass}
        agreement, total_conflict = agreement * step_agreement, total_conflict + agreement * step_conflict
    return _Conjunction(normalized_masses, agreement, total_conflict)


def _apply_inagaki(conjunction: _Conjunction, frame: frozenset[str], share: float) -> FocalMasses:
    """Apply Inagaki's rule (1991) with k = share / (1 - K - q(frame)). With `share` 0 it is Yager's rule (1987)."""
    normalized_masses, agreement, total_conflict = conjunction
    committed_mass = sum(mass for subset, mass in normalized_masses.items() if subset != frame)
    if not committed_mass:
        return {frame: 1.0}
    combined = {
        subset: mass * (agreement + share * total_conflict / committed_mass)
        for subset, mass in normalized_masses.items()
    }
    return combined | {frame: agreement * normalized_masses.get(frame, 0.0) + (1 - share) * total_conflict}


def _apply_pcr(sources: Sequence[Mass], *, by_product: bool) -> FocalMasses:
    """Apply proportional conflict redistribution: PCR5 if `by_product`, else PCR6.

    The mass of a conflicting tuple is divided among its focal sets, in proportion to the product (PCR5) or the sum
    (PCR6) of the masses that each set has in the tuple. The arrays have one axis per source, so one element per tuple.
    """
    tuple_count = math.prod(len(source.focal) for source in sources)
    if tuple_count > MAX_TUPLES or len(sources) > MAX_PCR_SOURCES:
        raise InputError(
            f"A PCR rule takes at most {MAX_PCR_SOURCES} sources and {MAX_TUPLES:,} tuples of focal sets, got "
            f"{len(sources)} and {tuple_count:,}. Use sequential=True, or another rule."
        )
    masses = np.ix_(*(list(source.focal.values()) for source in sources))
    weights = _compute_pcr5_weights(sources, masses) if by_product else masses
    conflict_per_weight = math.prod(masses) / sum(weights) * _find_conflicting_tuples(sources)
    normalized_masses, agreement, _ = _compute_conjunction(sources)
    combined = {subset: agreement * mass for subset, mass in normalized_masses.items()}
    axes = string.ascii_letters[: len(sources)]
    for axis, source, weight in zip(axes, sources, weights, strict=True):
        redistributed = np.einsum(f"{axes},{axes}->{axis}", conflict_per_weight, weight)
        for subset, mass in zip(source.focal, redistributed.tolist(), strict=True):
            combined[subset] = combined.get(subset, 0.0) + mass
    return combined


def _compute_pcr5_weights(sources: Sequence[Mass], masses: Sequence[Floats]) -> list[Floats]:
    """Return each source's PCR5 weight in each tuple.

    Among sources with the same focal set, the first gets the product of their masses and the others get 0.
    """
    set_ids: dict[frozenset[str], int] = {}
    id_grids = np.ix_(*([set_ids.setdefault(subset, len(set_ids)) for subset in source.focal] for source in sources))
    weights = list(masses)
    for earlier, later in itertools.combinations(range(len(sources)), 2):
        is_same_set = id_grids[earlier] == id_grids[later]
        weights[earlier] = weights[earlier] * np.where(is_same_set, masses[later], 1.0)
        weights[later] = weights[later] * ~is_same_set
    return weights


def _find_conflicting_tuples(sources: Sequence[Mass]) -> Bools:
    """Return a mask of the tuples whose focal sets have an empty intersection."""
    intersections = list(sources[0].focal)
    indices: Ints = np.arange(len(intersections))  # index into `intersections` of each partial tuple
    for source in sources[1:]:
        index_by_set: dict[frozenset[str], int] = {}
        table = [
            [index_by_set.setdefault(first & second, len(index_by_set)) for second in source.focal]
            for first in intersections
        ]
        intersections, indices = list(index_by_set), np.array(table)[indices]
    return np.asarray(np.array([not intersection for intersection in intersections])[indices])
