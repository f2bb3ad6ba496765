"""Sparse matrices in coordinate (COO) and compressed sparse row (CSR) format, for use in kernels."""

from typing import NamedTuple

import numpy as np

from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL
from surrolab.trees.branch_cut.lanes import Floats32, Indices


class Entries(NamedTuple):
    row: Indices
    column: Indices
    value: Floats32

    @classmethod
    def allocate(cls, capacity: int) -> Entries:
        return cls(
            np.empty(capacity, dtype=np.uint32),
            np.empty(capacity, dtype=np.uint32),
            np.empty(capacity, dtype=np.float32),
        )


class Matrix(NamedTuple):
    """CSR format: row i has the entries start[i] to start[i + 1] - 1."""

    start: Indices
    column: Indices
    value: Floats32


@jit_compile(**HELPER)
def append_entry(entries: Entries, entry_count: int, row: int, column: int, value: float) -> int:
    """Write an entry at index `entry_count`, and return the new count."""
    entries.row[entry_count], entries.column[entry_count], entries.value[entry_count] = row, column, value
    return entry_count + 1


@jit_compile(**KERNEL)
def count_entries(entries: Entries, entry_count: int, row_lengths: Indices) -> None:
    """Add to `row_lengths` the number of nonzeros in each row of the symmetric matrix."""
    for entry in range(entry_count):
        row_lengths[entries.row[entry]] += 1
        row_lengths[entries.column[entry]] += 1


def build_symmetric_matrix(entries: Entries, entry_count: int, row_lengths: Indices, order: Indices) -> Matrix:
    """Return A + A' for the first `entry_count` entries of A, with row and column order[i] permuted to i."""
    start, new_index = np.zeros(len(order) + 1, dtype=np.uint32), np.zeros_like(row_lengths)
    np.cumsum(row_lengths[order], out=start[1:])
    new_index[order] = np.arange(len(order), dtype=np.uint32)
    matrix = Matrix(start, np.empty(2 * entry_count, dtype=np.uint32), np.empty(2 * entry_count, dtype=np.float32))
    _scatter_entries(entries, entry_count, new_index, start[new_index], matrix)
    return matrix


@jit_compile(**KERNEL)
def _scatter_entries(entries: Entries, entry_count: int, new_index: Indices, cursor: Indices, matrix: Matrix) -> None:
    for entry in range(entry_count):
        row, column, value = entries.row[entry], entries.column[entry], entries.value[entry]
        matrix.column[cursor[row]], matrix.value[cursor[row]] = new_index[column], value
        matrix.column[cursor[column]], matrix.value[cursor[column]] = new_index[row], value
        cursor[row] += 1
        cursor[column] += 1
