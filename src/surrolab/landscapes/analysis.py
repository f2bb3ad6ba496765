"""Landscape analysis of a user's table of sequences."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from surrolab.core import InputError, create_rng
from surrolab.data.table import Table, read_table
from surrolab.landscapes.landscape import Landscape
from surrolab.landscapes.measures import Measures
from surrolab.landscapes.sequence_model import SequenceModel

_SIMULATION_COUNT = 5  # instances from which the measures of an incomplete table are estimated


def read_landscape(
    path: Path,
    *,
    sequence: str | None = None,
    fitness: str | None = None,
    alphabet: str | None = None,
    sheet: str | None = None,
) -> tuple[Landscape, list[str]]:
    """Read a table or an NPZ file. Return the landscape, and notes that count the skipped and the averaged rows.

    `sequence` and `fitness` are column names.
    """
    if path.suffix == ".npz":
        return Landscape.load(path), []
    table = read_table(path, sheet=sheet)
    sequence, fitness = _resolve_columns(table, sequence, fitness)
    sequences, values = table.get_text(sequence), table.numbers(fitness, missing=True)
    if "'" in (letters := set("".join(sequences))):  # undo the formula escaping of an instance saved as CSV
        sequences = [re.sub("^'(?=[-=+@])", "", text) for text in sequences]
    try:
        if alphabet is None and (
            mixed_case := {char for char in letters if char.islower() and char.upper() in letters}
        ):
            example = next(text for text in sequences if mixed_case & set(text))
            raise InputError(f"The sequences mix upper and lower case, as in {example!r}. To allow it, set --alphabet.")
        landscape = Landscape.from_sequences(sequences, values, alphabet=alphabet)
    except InputError as error:
        raise InputError(f"{table.source}, column {table.find_column(sequence)!r}: {error}") from None
    missing_count = int(np.isnan(values).sum())
    row_counts = {
        "Rows without a fitness, skipped": missing_count,
        "Rows with a duplicate sequence, averaged": len(values) - missing_count - landscape.measured_count,
    }
    return landscape, [f"{label}: {count:,}." for label, count in row_counts.items() if count]


def _resolve_columns(table: Table, sequence: str | None, fitness: str | None) -> tuple[str, str]:
    """Return the two column names: the argument, else the default name, else the only remaining column."""
    sequence = sequence or ("sequence" if table.has_column("sequence") else None)
    fitness = fitness or ("fitness" if table.has_column("fitness") else None)
    remaining = [
        name for name in table.columns if name not in map(table.find_column, filter(None, (sequence, fitness)))
    ]
    if not (sequence and fitness) and (len(remaining) != 1 or not (sequence or fitness)):
        raise InputError(
            f"{table.source}: expected the columns 'sequence' and 'fitness', got {', '.join(table.columns)}. "
            "Name them with --sequence and --fitness."
        )
    return sequence or remaining[0], fitness or remaining[0]


@dataclass(frozen=True)
class LandscapeAnalysis:
    """The measures of `landscape`, and a model fitted to a random sample of at most `max_training_size` sequences."""

    landscape: Landscape
    max_training_size: int
    seed: int

    @property
    def is_exact(self) -> bool:
        return self.landscape.coverage == 1

    @cached_property
    def model(self) -> SequenceModel:
        alphabets, rng = self.landscape.alphabets, create_rng(self.seed, "training")
        indices = rng.permutation(self.landscape.measured_indices)[: self.max_training_size]
        return SequenceModel(alphabets.letters).fit(alphabets.decode_indices(indices), self.landscape.fitness[indices])

    @cached_property
    def measures(self) -> list[Measures]:
        """The exact measures, or those of several simulations of the missing sequences."""
        if self.is_exact:
            return [self.landscape.measures()]
        return [self.complete_landscape(number).measures() for number in range(1, _SIMULATION_COUNT + 1)]

    def complete_landscape(self, number: int) -> Landscape:
        """Return the landscape with its missing sequences taken from the instance `number`."""
        instance = self.simulate_instance(number)
        np.copyto(instance.fitness, self.landscape.fitness, where=~np.isnan(self.landscape.fitness))
        return instance

    def simulate_instance(self, number: int) -> Landscape:
        """Return the conditional simulation whose seed derives from `seed` and `number`."""
        return self.model.simulate(int(create_rng(self.seed, "instance", number).integers(2**63)))
