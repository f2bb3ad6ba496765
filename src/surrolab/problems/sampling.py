"""Uniform random designs: in the box, and by Markov chains within a small part of it.

Uniform refers to the unit cube, so a log-scale variable is log-uniform. An *atom* is a single value of special meaning,
such as the 0 of an optional ingredient. It has no volume, so it is given a probability of its own.
"""

from collections.abc import Callable, Iterable

import numpy as np

from surrolab.core import Bools, Floats
from surrolab.problems.constraints import Constraints
from surrolab.problems.encoding import Encoding
from surrolab.problems.expression import Predicate
from surrolab.problems.limits import solve_least_norm

_ATOM_PROBABILITY = 1 / 3  # at least this much for a variable's atoms together, if a constraint or condition has them
_OR_ZERO_PROBABILITY = 0.1  # at least this much for the 0 of any other semicontinuous variable
# The distribution of log10 of a difference's factor. A factor of 1 jumps between the components of a region, and the
# smallest ones move across a thin, curved one.
_FACTOR_QUANTILES, _FACTOR_EXPONENTS = (0, 0.25, 0.6, 0.9, 1), (-5, -1, 0, 0, 0.3)


class BoxDistribution:
    """Independent uniform variables, with the atoms of `or_zero`, of `active_if` conditions and of `predicates`."""

    def __init__(self, encoding: Encoding, predicates: Iterable[Predicate] = ()) -> None:
        self.encoding = encoding
        atoms = {atom for predicate in (*predicates, *encoding.conditions.values()) for atom in predicate.atoms}
        self._atoms: dict[int, tuple[Floats, float]] = {}  # by variable index, the values and their total probability
        for j, level_count in enumerate(encoding.count_levels()):
            values = {value for i, value in atoms if i == j and encoding.is_on_grid(np.full(len(encoding), value))[j]}
            probability = _ATOM_PROBABILITY if values else _OR_ZERO_PROBABILITY
            if level_count <= 10:  # every level is probable enough
                values, probability = set(), 1 / level_count
            if values := values | ({0.0} if encoding.or_zero[j] else set()):
                self._atoms[j] = np.array(sorted(values)), probability

    def transform_quantiles(self, quantiles: Floats) -> Floats:
        """Return the designs (n, d) at `quantiles` (n, d), which keep the values of their inactive variables."""
        encoding, unit = self.encoding, quantiles.copy()
        for j, (_, probability) in self._atoms.items():
            start = encoding.to_unit(encoding.nonzero_lower - encoding.step / 2)[j] if encoding.or_zero[j] else 0
            unit[:, j] = start + (1 - start) * np.maximum(quantiles[:, j] - probability, 0) / (1 - probability)
        x = encoding.round_to_grid(np.maximum(encoding.scale_from_unit(unit), encoding.nonzero_lower))
        for j, (values, probability) in self._atoms.items():
            rows = quantiles[:, j] < probability
            x[rows, j] = values.take((quantiles[rows, j] / probability * len(values)).astype(int), mode="clip")
        return x

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self.transform_quantiles(rng.random((n, len(self.encoding))))

    def is_atom(self, x: Floats) -> Bools:
        """Return whether each value of `x` (n, d) is an atom of its variable."""
        mask = np.zeros(x.shape, dtype=bool)
        for j, (values, _) in self._atoms.items():
            for value in values:
                mask[:, j] |= x[:, j] == value
        return mask


class MetropolisSampler:
    """Parallel Markov chains whose stationary distribution is `box`, restricted to a subset of the linear equalities.

    A move resamples one variable, or adds the scaled difference of two reference designs to one variable or to all
    (ter Braak 2006), which adapts to the size and the orientation of the region. Randomly chosen dependent variables
    then restore the equalities. The chains keep the values of inactive variables.
    """

    def __init__(self, box: BoxDistribution, constraints: Constraints) -> None:
        self._box, self._constraints, self._encoding = box, constraints, box.encoding
        self.columns = np.flatnonzero(constraints.is_involved & (box.encoding.upper > box.encoding.lower))
        self._is_equality = constraints.projector.low == constraints.projector.high

    def advance_chains(
        self,
        x: Floats,
        references: Floats,
        step_count: int,
        accepts: Callable[[Floats], Bools],
        rng: np.random.Generator,
    ) -> Floats:
        """Return the states `step_count` moves after `x` (n, d), among the designs that `accepts` marks."""
        encoding, (n, d) = self._encoding, x.shape
        is_walkable = self._constraints.is_involved & ~encoding.categorical
        reference_units, x = encoding.to_unit(references), x.copy()
        for step in range(step_count if len(self.columns) else 0):
            is_moved = np.arange(d) == rng.choice(self.columns, (n, 1))
            is_atom = self._box.is_atom(x)
            if step % 3 == 0:
                proposals, is_valid = np.where(is_moved, self._box.sample(n, rng), x), np.ones(n, dtype=bool)
                is_atom = self._box.is_atom(proposals)
            else:
                first, second = rng.integers(len(references), size=(2, n))
                factors = 10 ** np.interp(rng.random((n, 1)), _FACTOR_QUANTILES, _FACTOR_EXPONENTS)
                if step % 3 == 2:
                    is_moved, factors = is_walkable, np.where(factors == 1, 1, factors / np.sqrt(len(self.columns)))
                shifts = factors * (reference_units[first] - reference_units[second]) * (is_moved & ~is_atom)
                proposals, is_valid = self._shift_designs(x, shifts, rng)
            if self._is_equality.any():
                is_valid &= self._restore_equalities(proposals, is_atom | (is_moved & (step % 3 < 2)), rng)
            is_valid &= (self._box.is_atom(proposals) == is_atom).all(axis=1) & accepts(proposals)
            x[is_valid] = proposals[is_valid]
        return x

    def _shift_designs(self, x: Floats, shifts: Floats, rng: np.random.Generator) -> tuple[Floats, Bools]:
        """Return `x` (n, d) moved by `shifts` (n, d) in the unit cube, and whether each row is within the bounds."""
        encoding = self._encoding
        # On a log scale the levels' intervals differ in width, so a move starts anywhere in its interval.
        jitter = encoding.step * encoding.log * rng.uniform(-0.5, 0.5, x.shape) if encoding.log.any() else 0
        unit = encoding.to_unit(x + jitter) + shifts
        points = encoding.scale_from_unit(unit.clip(0, 1))
        is_inside = (unit >= 0) & (unit <= 1) & (points >= encoding.nonzero_lower - encoding.step / 2)
        return np.where(shifts == 0, x, encoding.round_to_grid(points)), (is_inside | (shifts == 0)).all(axis=1)

    def _restore_equalities(self, x: Floats, is_fixed: Bools, rng: np.random.Generator) -> Bools:
        """Solve the equalities in place for variables of `x` (n, d) that are not fixed. Return the accepted rows."""
        encoding, projector, span = (
            self._encoding,
            self._constraints.projector,
            self._encoding.upper - self._encoding.lower,
        )
        masked_x, applies = self._constraints.mask_inactive(x)
        weights, totals = projector.weights[self._is_equality], projector.low[self._is_equality]
        priorities = (1 + rng.random(x.shape)) * (~is_fixed & encoding.is_active(x) & (span > 0))
        is_dependent, rows = np.zeros(x.shape, dtype=bool), np.arange(len(x))
        for row in weights:
            columns = (priorities * (row != 0)).argmax(axis=1)
            is_dependent[rows, columns] |= priorities[rows, columns] * row[columns] != 0
            priorities[rows, columns] = 0
        matrices = weights * is_dependent[:, None] * applies[:, self._is_equality, None]
        norms = np.linalg.norm(matrices, axis=2) + 1e-300
        residuals = (masked_x @ weights.T - totals) * matrices.any(axis=2)
        solved = x - solve_least_norm(matrices / norms[..., None], residuals / norms)
        solved = np.where(is_dependent, encoding.round_to_grid(solved), x)
        density_ratios = (x[:, encoding.log] / solved[:, encoding.log]).prod(axis=1)
        x[:] = solved
        return np.asarray(rng.random(len(x)) < density_ratios)


def select_stratified(samples: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return `count` rows of the random `samples` (m, d) that form nearly a Latin hypercube in their own quantiles."""
    order = np.argsort(samples, axis=0)
    ranks = np.empty(samples.shape, dtype=int)
    for j, column in enumerate(samples.T):  # equal values share the stratum of their first rank
        ranks[:, j] = np.searchsorted(column[order[:, j]], column)
    strata = ranks * count // len(samples)
    capacities = np.column_stack([np.bincount(column, minlength=count)[column] for column in strata.T])
    loads, rows = np.zeros(len(samples)), []
    for _ in range(count):
        rows.append(row := (loads + (0.5 / capacities).sum(axis=1)).argmin())
        loads += ((strata == strata[row]) / capacities).sum(axis=1) + 1e6 * (samples == samples[row]).all(axis=1)
    return np.asarray(samples[rng.permutation(rows)])
