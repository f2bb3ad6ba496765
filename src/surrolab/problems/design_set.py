"""A finite set of designs, with membership and nearest-neighbor queries that scale to millions of rows."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surrolab.core import Bools, Floats
from surrolab.problems.encoding import TOLERANCE, Encoding

_MAX_EXACT_SEARCH_SIZE = 10_000  # in a larger set, a neighbor may be up to three times as far as the nearest


class DesignSet:
    """The distinct rows of `designs` (m, d), in their order. Distances use the columns `is_relevant` (d,)."""

    def __init__(self, encoding: Encoding, designs: Floats, is_relevant: Bools | bool = True) -> None:
        self._encoding = encoding
        self._keys, first_rows = np.unique(self._hash_designs(designs), return_index=True)
        self.designs = designs[np.sort(first_rows)]
        # Different choices are at least 1 apart, which is the whole range of a numeric variable.
        self._column_scales = np.where(encoding.categorical, encoding.upper + 1, 1) * is_relevant

    def contains(self, x: Floats) -> Bools:
        """Return whether each design of `x` (n, d) is in the set, up to rounding error."""
        keys = self._hash_designs(x)
        return np.asarray(self._keys.take(np.searchsorted(self._keys, keys), mode="clip") == keys)

    def find_nearest(self, x: Floats) -> Floats:
        """Return the member (n, d) that is nearest to each point of `x` (n, d) in the unit cube."""
        approximation = 2 * (len(self.designs) > _MAX_EXACT_SEARCH_SIZE)
        _, rows = self._tree.query(self._encoding.to_unit(x) * self._column_scales, eps=approximation)
        return np.asarray(self.designs[rows])

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        points = self._encoding.to_unit(self.designs) * self._column_scales
        return KDTree(points, leafsize=32, balanced_tree=False, compact_nodes=False)

    def _hash_designs(self, x: Floats) -> NDArray[np.uint64]:
        """Return 64-bit keys (n,). The probability of any collision among a million designs is 3e-8."""
        keys = np.zeros(len(x), dtype=np.uint64)
        for column in (np.rint(self._encoding.to_unit(x) / TOLERANCE) + 0.0).view(np.uint64).T:
            keys ^= column
            for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # the mixing constants of SplitMix64
                keys ^= keys >> 31
                keys *= np.uint64(multiplier)
        return keys
