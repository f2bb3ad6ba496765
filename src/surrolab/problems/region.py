"""The designs that satisfy a space's constraints: finding them, sampling them, and repairing other points."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from surrolab.core import Bools, Floats, InputError, create_rng
from surrolab.problems.constraints import Constraints
from surrolab.problems.design_set import DesignSet
from surrolab.problems.expression import EQUALITY_TOLERANCE
from surrolab.problems.sampling import BoxDistribution, MetropolisSampler
from surrolab.problems.variables import Limit

_CHAIN_COUNT = 1000
_MAX_ENUMERATED_CELLS = 500_000  # designs times variables
_MIN_ACCEPTANCE_RATE = 0.02  # of rejection sampling, which is slower than the chains below it
_MAX_SEARCH_BATCHES = 50  # of 2 * _CHAIN_COUNT designs each, so that 1e-4 of the box gets 10 on average
_MAX_STALLED_LEVELS = 4
_BISECTION_COUNT = 14


class FeasibleRegion:
    """The designs that satisfy `constraints`. Its methods depend on no random state but their arguments."""

    def __init__(self, constraints: Constraints) -> None:
        self.constraints, self._encoding = constraints, (encoding := constraints.encoding)
        self._box = BoxDistribution(encoding, self.constraints.predicates)
        self._sampler = MetropolisSampler(self._box, self.constraints)
        self._tolerance = 0.0
        self._is_enumerated = math.prod(encoding.count_levels()) * len(encoding) <= _MAX_ENUMERATED_CELLS
        pilot = self._box.sample(2 * _CHAIN_COUNT, create_rng(0, "pilot"))
        self._seeds = pilot[self.is_feasible(pilot)]
        self._acceptance_rate = len(self._seeds) / len(pilot)
        if self._is_enumerated or self._acceptance_rate < _MIN_ACCEPTANCE_RATE:
            self._seeds = found if len(found := self._find_designs(pilot)) else self._seeds
        if not len(self._seeds):  # `sum <= 1` with `sum >= 1` holds only up to rounding error
            self._tolerance = EQUALITY_TOLERANCE
            self._seeds = self._find_designs(pilot) if len(self.constraints.projector.low) else self._seeds

    def check_nonempty(self) -> None:
        """Raise `InputError` with an irreducible subset of conflicting constraints if there is no design."""
        if len(self._seeds):
            return
        conflict = list(self.constraints.limits)
        for removed in self.constraints.limits:
            subset = [limit for limit in conflict if limit is not removed]
            if subset and not len(FeasibleRegion(Constraints(self._encoding, subset))._seeds):
                conflict = subset
        listing = " and ".join(f"`{limit}`" for limit in conflict) + " together" * (len(conflict) > 1)
        is_proven = self._is_enumerated or all(isinstance(limit, Limit) for limit in conflict)
        qualifier = "" if is_proven else ", as far as a global search can tell"
        raise InputError(f"No design within the bounds and steps satisfies {listing}{qualifier}.")

    def is_feasible(self, x: Floats) -> Bools:
        """Return whether each design of `x` (n, d) satisfies the constraints in floating point."""
        return self.constraints.is_satisfied(x, self._tolerance)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Return `n` uniform random designs (n, d)."""
        if self._is_enumerated:
            return np.asarray(rng.choice(self._seeds, n, p=self._enumerated_probabilities))
        if self._acceptance_rate >= _MIN_ACCEPTANCE_RATE:
            x = self._sample_by_rejection(n, rng)
        else:
            x = self._population[rng.choice(_CHAIN_COUNT, n, replace=n > _CHAIN_COUNT)]
            step_count = 12 if n <= _CHAIN_COUNT else 12 + 6 * len(self._sampler.columns)  # separates the copies
            x = self._sampler.advance_chains(x, self._population, step_count, self.is_feasible, rng)
            x = np.where(self.constraints.is_involved, x, self._box.sample(n, rng))
        return self._finalize_designs(x)

    def repair(self, x: Floats) -> Floats:
        """Return feasible designs near the points `x` (n, d)."""
        designs = self.constraints.project_designs(x)
        if (is_infeasible := ~self.is_feasible(designs)).any():
            designs[is_infeasible] = self._repair_from_anchors(designs[is_infeasible])
        return self._finalize_designs(designs)

    def _finalize_designs(self, x: Floats) -> Floats:
        if (self.constraints.projector.low == self.constraints.projector.high).any():
            polished = self._encoding.round_to_grid(self.constraints.polish_equalities(x))
            x = np.where(self.is_feasible(polished)[:, None], polished, x)
        return self._encoding.reset_inactive(x)

    def _repair_from_anchors(self, x: Floats) -> Floats:
        """Return the boundary point between each infeasible design of `x` (n, d) and the nearest known feasible one."""
        encoding, constraints = self._encoding, self.constraints
        anchors = self._anchors.find_nearest(x)
        if self._is_enumerated:
            return anchors
        anchors = np.where(constraints.is_involved, anchors, x)
        is_pinned = (encoding.categorical | self._box.is_atom(anchors)) & constraints.is_involved
        direction = constraints.project_designs(x, np.where(is_pinned, anchors, np.nan)) - anchors
        designs, fractions = anchors.copy(), np.zeros((len(x), 1))
        for increment in 0.5 ** np.arange(_BISECTION_COUNT):
            trials = encoding.round_to_grid(anchors + np.minimum(fractions + increment, 1) * direction)
            is_feasible = self.is_feasible(trials)
            designs[is_feasible] = trials[is_feasible]
            fractions[is_feasible] += increment
            if (fractions >= 1).all():
                break
        for j in self._sampler.columns:  # restores the variables that did not need to change
            trials = np.where(np.arange(len(encoding)) == j, x, designs)
            designs = np.where(self.is_feasible(trials)[:, None], trials, designs)
        return designs

    @cached_property
    def _anchors(self) -> DesignSet:
        if self._is_enumerated:
            return DesignSet(self._encoding, self._seeds)
        return DesignSet(self._encoding, self._encoding.reset_inactive(self._population), self.constraints.is_involved)

    @cached_property
    def _enumerated_probabilities(self) -> Floats:
        """The volume of the unit cube that each enumerated design represents, normalized."""
        encoding, x = self._encoding, self._seeds
        widths = encoding.to_unit(x + encoding.step / 2) - encoding.to_unit(np.maximum(x - encoding.step / 2, x / 2))
        widths = np.where(encoding.log & (encoding.step > 0), widths, 1 / np.array(encoding.count_levels()))
        volumes = np.where(encoding.is_active(x), widths, 1).prod(axis=1)
        return np.asarray(volumes / volumes.sum())

    @cached_property
    def _population(self) -> Floats:
        """`_CHAIN_COUNT` uniform random designs."""
        rng = create_rng(0, "population")
        if self._acceptance_rate >= _MIN_ACCEPTANCE_RATE:
            return self._sample_by_rejection(_CHAIN_COUNT, rng)
        return self._disperse_designs(self._seeds, self.is_feasible, rng)

    def _disperse_designs(self, x: Floats, accepts: Callable[[Floats], Bools], rng: np.random.Generator) -> Floats:
        """Return `_CHAIN_COUNT` uniform designs after a burn-in from `x`, with fewer chains in high dimensions."""
        dimension = max(len(self._sampler.columns), 1)
        x = np.resize(rng.permutation(x), (min(max(4000 // dimension, 100), _CHAIN_COUNT), x.shape[1]))
        for _ in range(4 + 2 * dimension):
            x = self._sampler.advance_chains(x, x, 18, accepts, rng)
        return self._sampler.advance_chains(
            np.resize(x, (_CHAIN_COUNT, x.shape[1])), x, 6 * min(dimension, 15), accepts, rng
        )

    def _sample_by_rejection(self, n: int, rng: np.random.Generator) -> Floats:
        batches = [np.empty((0, len(self._encoding)))]
        while (missing_count := n - sum(map(len, batches))) > 0:
            x = self._box.sample(min(int(1.2 * (missing_count + 2) / self._acceptance_rate), 20_000), rng)
            batches.append(x[self.is_feasible(x)])
        return np.vstack(batches)[:n]

    def _find_designs(self, pilot: Floats) -> Floats:
        """Return all feasible designs if they are enumerated, and otherwise some. The result may be empty."""
        if self._is_enumerated:
            x = self._encoding.enumerate_grid()
            return x[self.is_feasible(x)]
        rng, constraints = create_rng(0, "search"), self.constraints
        x = self._find_linear_designs(pilot[:_CHAIN_COUNT])
        if not constraints.predicates or not len(x):
            return x
        if len(constraints.projector.low):
            if len(found := x[self.is_feasible(x)]) >= _CHAIN_COUNT / 2:
                return found
            x = self._disperse_designs(x, self._satisfies_linear, rng)
        else:
            batches = (self._box.sample(2 * _CHAIN_COUNT, rng) for _ in range(_MAX_SEARCH_BATCHES))
            found = np.vstack([batch[self.is_feasible(batch)] for batch in batches])
        return np.vstack([found, self._simulate_subsets(x, rng)])

    def _satisfies_linear(self, x: Floats) -> Bools:
        return self.constraints.satisfies_linear(x, self._tolerance)

    def _find_linear_designs(self, x: Floats) -> Floats:
        """Return designs that satisfy the linear constraints: projections of `x` (n, d) or, if few succeed, by MILP."""
        constraints, projector = self.constraints, self.constraints.projector
        designs = constraints.project_designs(x)
        is_unconditional = ~projector.weights[:, list(self._encoding.conditions)].any(axis=1)
        if self._satisfies_linear(designs).sum() < 30 and is_unconditional.any():
            for row in range(8):
                if (solution := projector.select_constraints(is_unconditional).solve_nearest_design(x[row])) is None:
                    return x[:0]
                rounded = self._encoding.round_to_grid(solution[None])
                designs = np.vstack([designs, rounded, constraints.project_designs(rounded)])
        return designs[self._satisfies_linear(designs)]

    def _simulate_subsets(self, x: Floats, rng: np.random.Generator) -> Floats:
        """Return feasible designs by subset simulation (Au and Beck 2001) from `x`, or none if it stalls.

        At each level, the chains restart from the third with the least violation and stay below its largest value.
        """
        scales: dict[object, float] = {}
        threshold, stalled_count = np.inf, 0

        def is_below_threshold(designs: Floats) -> Bools:
            violations = self.constraints.compute_violation(designs, self._tolerance, scales)
            return self._satisfies_linear(designs) & (violations <= threshold)

        while True:
            violations = self.constraints.compute_violation(x, self._tolerance, scales)
            level = float(np.quantile(violations, 1 / 3, method="lower"))
            if level == violations.max() > violations.min():  # a plateau, such as a count
                level = violations[violations < level].max()
            stalled_count, threshold = stalled_count + 1 if level > 0.98 * threshold else 0, level
            if threshold == 0 or stalled_count == _MAX_STALLED_LEVELS:
                return np.asarray(x[violations == 0])
            x = np.resize(x[violations <= threshold], (_CHAIN_COUNT, x.shape[1]))
            x = self._sampler.advance_chains(x, x, 24 + len(self._sampler.columns), is_below_threshold, rng)
