"""A tabulated fitness landscape on a space of sequences."""

from __future__ import annotations  # so that `inspect.signature` needs no lazily imported name

import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from surrolab.core import Floats, InputError, Ints
from surrolab.landscapes.alphabets import Alphabets, validate_sequences
from surrolab.landscapes.measures import Measures, compute_measures
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space

if TYPE_CHECKING:
    import pandas as pd
    from ioh.iohcpp.problem import IntegerSingleObjective

MIN_COVERAGE = 0.5  # below this fraction of the space, the missing sequences dominate the measures
_FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Landscape:
    """A fitness landscape, to be maximized. `fitness` is flat, in row-major order, and NaN for a missing sequence."""

    alphabets: Alphabets
    fitness: Floats

    @classmethod
    def from_sequences(
        cls, sequences: Iterable[str], fitness: ArrayLike, *, alphabet: str | Sequence[str] | None = None
    ) -> Landscape:
        """Build from `sequences` in any order, averaging duplicates. `alphabet` defaults to each site's letters."""
        sequences = validate_sequences(sequences)
        alphabets = Alphabets.from_sequences(sequences, alphabet)
        indices, mean_fitness = alphabets.average_replicates(sequences, fitness)
        flat_fitness = np.full(alphabets.size, np.nan)
        flat_fitness[indices] = mean_fitness
        return cls(alphabets, flat_fitness)

    def __len__(self) -> int:
        return len(self.fitness)

    def __call__(self, sequences: Iterable[str]) -> Floats:
        """Return the fitness of each of `sequences`."""
        return self._get_fitness(self.alphabets.encode_sequences(validate_sequences(sequences)))

    @property
    def measured_indices(self) -> Ints:
        """The flat indices of the sequences that have a fitness."""
        return np.flatnonzero(~np.isnan(self.fitness))

    @property
    def measured_count(self) -> int:
        """The number of sequences that have a fitness."""
        return len(self) - int(np.count_nonzero(np.isnan(self.fitness)))

    @property
    def coverage(self) -> float:
        """The fraction of all sequences that have a fitness."""
        return self.measured_count / len(self)

    @property
    def optimum(self) -> float:
        """The maximum fitness."""
        return float(np.nanmax(self.fitness))

    @property
    def best(self) -> str:
        """The first sequence with the maximum fitness."""
        return self.alphabets.decode_indices(np.argmax(self.fitness == self.optimum, keepdims=True))[0]

    def measures(self) -> Measures:
        """Compute the measures of the sequences that have a fitness, which must be at least half of the space."""
        if self.coverage < MIN_COVERAGE:
            raise InputError(
                f"The table has {self.measured_count:,} of its space's {len(self):,} sequences; measures "
                f"require at least {MIN_COVERAGE:.0%}. Estimate them with "
                "SequenceModel().fit(...).simulate().measures()."
            )
        return compute_measures(self.fitness, self.alphabets.shape)

    def compute_ranks(self, fitness: Floats) -> Ints:
        """Return the rank of each value in `fitness`: 1 plus the number of sequences with a higher fitness."""
        return 1 + np.searchsorted(np.sort(-self.fitness), -fitness).astype(np.int64)

    def select_subspace(self, suffix: str) -> Landscape:
        """Return the landscape of the sequences that end with `suffix`."""
        prefix_length = len(self.alphabets.letters) - len(suffix)
        suffix_alphabets = Alphabets(self.alphabets.letters[max(prefix_length, 0) :])
        [offset] = suffix_alphabets.ravel_codes(suffix_alphabets.encode_sequences([suffix]))
        return Landscape(
            Alphabets((*self.alphabets.letters[:prefix_length], *suffix)),
            self.fitness[offset :: suffix_alphabets.size].copy(),
        )

    def problem(self, name: str = "landscape") -> Problem:
        """Return the problem of minimizing the negated fitness. The evaluation of a missing sequence fails."""
        return Problem(
            name, Space.sequences(self.alphabets.letters), self._evaluate_objective, optimum=-self.optimum, negated=True
        )

    def to_table(self, block: slice = slice(0, None)) -> pd.DataFrame:
        """Return the columns `sequence` and `fitness` of a `block` of flat indices, without the missing sequences."""
        import pandas as pd

        indices = block.start + np.flatnonzero(~np.isnan(self.fitness[block]))
        return pd.DataFrame({"sequence": self.alphabets.decode_indices(indices), "fitness": self.fitness[indices]})

    def to_ioh(self, name: str) -> IntegerSingleObjective:
        """Return an IOHexperimenter maximization problem whose integer variables are the letter indices."""
        try:
            from ioh import ProblemClass, iohcpp, wrap_problem
        except ImportError:
            raise InputError("IOHexperimenter is not installed. Install surrolab[ioh].") from None

        if self.coverage < 1:
            raise InputError(f"to_ioh requires a fitness for all {len(self):,} sequences, got {self.measured_count:,}.")
        shape, best_codes = np.array(self.alphabets.shape), self.alphabets.encode_sequences([self.best])[0].tolist()
        problem = wrap_problem(
            # Some IOH algorithms use the same bounds for all variables, so codes are taken modulo the alphabet size.
            lambda x: float(self._get_fitness(np.asarray(x) % shape)),
            name,
            problem_class=ProblemClass.INTEGER,
            dimension=len(shape),
            optimization_type=iohcpp.OptimizationType.MAX,
            lb=0,
            ub=int(shape.max()) - 1,
            calculate_objective=lambda instance, dimension: iohcpp.IntegerSolution(best_codes, self.optimum),
        )
        assert isinstance(problem, iohcpp.problem.IntegerSingleObjective)
        problem.bounds.ub = shape - 1
        return problem

    def save(self, path: str | Path) -> None:
        """Write the landscape to `path` as an NPZ file, at full precision."""
        with Path(path).open("wb") as file:
            np.savez(file, format=_FORMAT_VERSION, alphabets=np.array(self.alphabets.letters), fitness=self.fitness)

    @classmethod
    def load(cls, path: str | Path) -> Landscape:
        """Read an NPZ file written by `save`."""
        try:
            with Path(path).open("rb") as file, np.load(file) as arrays:
                if arrays["format"] != _FORMAT_VERSION:
                    raise ValueError(f"expected format {_FORMAT_VERSION}, got {arrays['format']}")
                alphabets = Alphabets(tuple(arrays["alphabets"].tolist()))
                return cls(alphabets, np.asarray(arrays["fitness"], dtype=float).reshape(alphabets.size))
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a valid landscape file: {error}") from None

    def _get_fitness(self, codes: Ints | Floats) -> Floats:
        return self.fitness[self.alphabets.ravel_codes(codes)]

    def _evaluate_objective(self, designs: Floats) -> Floats:
        is_invalid = (designs < 0) | (designs >= self.alphabets.shape) | (designs != np.floor(designs))
        if is_invalid.any():
            raise InputError(
                f"Expected zero-based letter indices below {self.alphabets.shape}, "
                f"got the design {designs[is_invalid.any(axis=-1)][0].tolist()}."
            )
        return -self._get_fitness(designs)
