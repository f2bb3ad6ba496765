"""Per-site alphabets, and the conversions between sequences, codes and flat indices.

The *codes* of a sequence are the indices of its letters in their sites' alphabets, and form its design in the `Space`.
Its *flat index* is its position among all sequences in row-major order (the last site varies fastest).
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surrolab.core import Floats, InputError, Ints

MAX_SEQUENCE_COUNT = 2**26  # 4^13, slightly more than 20^6: 0.5 GB of fitness values


@dataclass(frozen=True)
class Alphabets:
    """The allowed letters of each site."""

    letters: tuple[str, ...]

    def __post_init__(self) -> None:
        for site, letters in enumerate(self.letters, 1):
            if not letters or len(set(letters)) < len(letters):
                raise InputError(f"alphabet: expected one or more distinct letters for site {site}, got {letters!r}.")

    @classmethod
    def from_sequences(cls, sequences: Sequence[str], alphabet: str | Sequence[str] | None = None) -> Alphabets:
        """Build from `alphabet`: one string for all sites, one per site, or None for each site's observed letters."""
        code_points = _convert_to_code_points(sequences)
        if alphabet is None:
            return cls(tuple("".join(map(chr, np.flatnonzero(np.bincount(column)))) for column in code_points.T))
        return cls((alphabet,) * code_points.shape[1] if isinstance(alphabet, str) else tuple(map("".join, alphabet)))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.letters))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def check_size(self) -> None:
        """Raise InputError if the space has more than `MAX_SEQUENCE_COUNT` sequences."""
        if self.size > MAX_SEQUENCE_COUNT:
            powers = " × ".join(f"{base}^{power}" for base, power in sorted(Counter(self.shape).items()) if base > 1)
            size_text = f"{self.size:,}" if self.size < 10**18 else f"about 10^{math.log10(self.size):.0f}"
            raise InputError(
                f"The space has {powers} = {size_text} sequences; the maximum is {MAX_SEQUENCE_COUNT:,}. Simulate at "
                "m points and interpolate, as Zaefferer et al. do (`TableModel.interpolate`), or sample a function "
                "that is not tabulated (`TableModel.simulate`)."
            )

    def encode_sequences(self, sequences: Sequence[str]) -> Ints:
        """Return the codes (n, sites) of n `sequences`."""
        code_points = _convert_to_code_points(sequences)
        if code_points.shape[1] != len(self.letters):
            raise InputError(f"Expected sequences of {len(self.letters)} letters, got {sequences[0]!r}.")
        codes = np.empty(code_points.shape, dtype=np.int64, order="F")
        for site, letters in enumerate(self.letters):
            lookup = np.full(max(int(code_points[:, site].max()), *map(ord, letters)) + 1, -1)
            lookup[list(map(ord, letters))] = range(len(letters))
            codes[:, site] = lookup[code_points[:, site]]
            if codes[row := int(codes[:, site].argmin()), site] < 0:
                raise InputError(f"Expected one of {letters!r} at site {site + 1}, got {str(sequences[row])!r}.")
        return codes

    def ravel_codes(self, codes: Ints | Floats) -> Ints:
        """Return the flat indices (n,) of `codes` (n, sites)."""
        return np.asarray(codes @ self._strides, dtype=np.int64)

    def unravel_indices(self, indices: Ints) -> Ints:
        """Return the codes (n, sites) of the flat `indices` (n,)."""
        return indices[:, None] // self._strides % self.shape

    def decode_indices(self, indices: Ints) -> list[str]:
        """Return the sequences at the flat `indices`."""
        code_points = np.empty((len(indices), len(self.letters)), dtype=np.uint32)
        for site, (letters, stride) in enumerate(zip(self.letters, self._strides, strict=True)):
            code_points[:, site] = np.array(list(map(ord, letters)))[indices // stride % len(letters)]
        return list(code_points.view(f"U{len(self.letters)}").ravel().tolist())

    def average_replicates(self, sequences: Sequence[str], fitness: ArrayLike) -> tuple[Ints, Floats]:
        """Return the sorted flat indices of the distinct `sequences` and their mean `fitness`, skipping NaN."""
        self.check_size()
        try:
            values = np.asarray(fitness, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"fitness: expected a number for each sequence: {error}.") from None
        if values.shape != (len(sequences),):
            raise InputError(f"fitness: expected one for each of {len(sequences)} sequences, got shape {values.shape}.")
        if rows := np.flatnonzero(np.isinf(values)).tolist():
            raise InputError(f"Expected a finite fitness for {str(sequences[rows[0]])!r}, got {values[rows[0]]}.")
        if not (is_measured := ~np.isnan(values)).any():
            raise InputError(f"fitness: expected at least one number, but all {len(values):,} values are missing.")
        indices, groups = np.unique(
            self.ravel_codes(self.encode_sequences(sequences))[is_measured], return_inverse=True
        )
        return indices, np.asarray(np.bincount(groups, values[is_measured]) / np.bincount(groups))

    @cached_property
    def _strides(self) -> Ints:
        return self.size // np.cumprod(self.shape)


def validate_sequences(sequences: Iterable[str]) -> list[str]:
    """Return `sequences` as a list. Raise InputError unless it is an iterable of strings."""
    if isinstance(sequences, str):
        raise InputError(f"sequences: expected a list of strings, got the single string {sequences!r}.")
    items = list(sequences)
    if not all(issubclass(item_type, str) for item_type in set(map(type, items))):
        invalid = next(item for item in items if not isinstance(item, str))
        raise InputError(
            f"sequences: expected strings, got {invalid!r}. Read them with dtype=str, keep_default_na=False."
        )
    return items


def _convert_to_code_points(sequences: Sequence[str]) -> NDArray[np.uint32]:
    """Return the Unicode code points (n, sites) of n `sequences` of equal length."""
    length_counts = Counter(map(len, sequences))
    if not any(length_counts):
        raise InputError("Expected one or more sequences, got none.")
    [(length, _)] = length_counts.most_common(1)
    if len(length_counts) > 1:
        outlier = next(str(sequence) for sequence in sequences if len(sequence) != length)
        hint = " A spreadsheet may have dropped leading zeros." if outlier.isdigit() else ""
        raise InputError(
            f"Expected sequences of equal length, but most have {length} letters and {outlier!r} has "
            f"{len(outlier)}.{hint}"
        )
    return np.frombuffer("".join(sequences).encode("utf-32-le"), dtype="<u4").reshape(-1, length)
