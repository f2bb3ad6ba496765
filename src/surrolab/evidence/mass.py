"""Dempster-Shafer mass functions, with belief, plausibility and pignistic probability (Shafer 1976; Smets 1990)."""

import math
from collections.abc import Iterable, Mapping

from surrolab.core import InputError, make_unknown_name_error

type Subset = str | Iterable[str]  # a string is one hypothesis, never an iterable of characters
type FocalMasses = dict[frozenset[str], float]

_SUM_TOLERANCE = 1e-6  # maximum difference between 1 and the sum of the masses


class Mass:
    """A mass function: `masses` that sum to 1, on non-empty subsets of a `frame` of mutually exclusive hypotheses.

    >>> Mass({"flu": 0.6, ("flu", "cold"): 0.4}, frame=["flu", "cold", "allergy"]).pignistic("flu")
    0.8
    """

    def __init__[Key: Subset](self, masses: Mapping[Key, float], *, frame: Iterable[str]) -> None:
        self.frame = _to_frozenset(frame)
        self.focal: FocalMasses = {}  # the focal sets: subsets with positive mass
        for key, mass in masses.items():
            subset = self._parse_subset(key)
            if not mass >= 0 or (mass and not subset):
                raise InputError(f"masses must be 0 or more and on non-empty subsets, got {mass} on {sorted(subset)}.")
            if mass:
                self.focal[subset] = self.focal.get(subset, 0.0) + float(mass)
        if abs((total := math.fsum(self.focal.values())) - 1) > _SUM_TOLERANCE:
            raise InputError(f"masses must sum to 1, got {total:.7g}. Assign any remainder to the entire frame.")
        self.focal = {subset: mass / total for subset, mass in self.focal.items()}

    def __repr__(self) -> str:
        masses = {tuple(sorted(subset)): mass for subset, mass in self.focal.items()}
        return f"Mass({masses}, frame={sorted(self.frame)})"

    def __getitem__(self, subset: Subset) -> float:
        """Return the mass of exactly `subset`."""
        return self.focal.get(self._parse_subset(subset), 0.0)

    def belief(self, subset: Subset) -> float:
        """Return Bel: the total mass of the focal sets contained in `subset`."""
        hypotheses = self._parse_subset(subset)
        return math.fsum([mass for focal, mass in self.focal.items() if focal <= hypotheses])

    def plausibility(self, subset: Subset) -> float:
        """Return Pl: the total mass of the focal sets that intersect `subset`."""
        hypotheses = self._parse_subset(subset)
        return math.fsum([mass for focal, mass in self.focal.items() if not focal.isdisjoint(hypotheses)])

    def pignistic(self, subset: Subset) -> float:
        """Return BetP: the probability of `subset` when each mass is divided equally among its hypotheses."""
        hypotheses = self._parse_subset(subset)
        return math.fsum([mass * len(focal & hypotheses) / len(focal) for focal, mass in self.focal.items()])

    def _parse_subset(self, names: Subset) -> frozenset[str]:
        if not (subset := _to_frozenset(names)) <= self.frame:
            raise make_unknown_name_error("hypothesis", min(subset - self.frame), self.frame)
        return subset


def _to_frozenset(names: Subset) -> frozenset[str]:
    return frozenset((names,) if isinstance(names, str) else names)
