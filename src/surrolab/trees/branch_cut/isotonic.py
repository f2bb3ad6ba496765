"""Isotonic regression: the projection of each chain of thresholds onto the nondecreasing sequences in [0, 1]."""

import numpy as np

from surrolab.core import Bools, Ints
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL
from surrolab.trees.branch_cut.lanes import (
    Floats32,
    broadcast32,
    count_true,
    load_row,
    maximum,
    minimum,
    store_row,
    where,
)

MAX_PASS_COUNT = 8  # An inexact projection only slows convergence.


@jit_compile(**HELPER)
def _pool_violators(x: Floats32, step_size: Floats32, first: int, last: int, direction: int, means: Floats32) -> bool:
    """Pool adjacent violators from `first` to `last`, and return whether the clipped result is nondecreasing.

    Each row joins the current block, or starts a new one; earlier blocks are not revisited, so all lanes stay in step.
    """
    total, weight, sign = broadcast32(0), broadcast32(0), np.float32(direction)
    for row in range(first, last + direction, direction):
        value, row_weight = load_row(x, row) * sign, np.float32(1) / step_size[row]
        is_pooled = total >= value * weight
        total = where(is_pooled, total, 0) + value * row_weight
        weight = where(is_pooled, weight, 0) + row_weight
        store_row(means, row, total / weight)
        store_row(x, row, where(is_pooled, broadcast32(1), 0))
    mean, is_pooled, max_decrease, next_clipped = total, weight < 0, broadcast32(0), broadcast32(1)
    for row in range(last, first - direction, -direction):
        mean = where(is_pooled, mean, load_row(means, row))
        is_pooled = load_row(x, row) > 0
        store_row(x, row, mean * sign)
        clipped = minimum(maximum(mean * sign, 0), 1) * sign
        max_decrease, next_clipped = maximum(max_decrease, clipped - next_clipped), clipped
    return count_true(max_decrease > 1e-4) == 0


@jit_compile(**HELPER)
def project_isotonic(chain_start: Ints, x: Floats32, step_size: Floats32, scratch: Floats32) -> None:
    """Replace each chain of `x` by its isotonic regression, with weights 1 / step_size."""
    for chain in range(len(chain_start) - 1):
        start, stop = chain_start[chain], chain_start[chain + 1]
        first, last, direction = start, stop - 1, 1
        for _ in range(MAX_PASS_COUNT):
            if _pool_violators(x, step_size, first, last, direction, scratch):
                break
            first, last, direction = last, first, -direction
        value = broadcast32(0)
        for row in range(start, stop):
            value = maximum(value, minimum(load_row(x, row), 1))
            store_row(x, row, value)


@jit_compile(**KERNEL)
def restore_monotonicity(chain_start: Ints, is_updated: Bools, x: Floats32) -> None:
    """Make each chain of `x` nondecreasing by changing only the thresholds where `is_updated` is false."""
    for chain in range(len(chain_start) - 1):
        low, high = broadcast32(0), broadcast32(1)
        for row in range(chain_start[chain], chain_start[chain + 1]):
            low = load_row(x, row) if is_updated[row] else maximum(low, load_row(x, row))
            store_row(x, row, low)
        for row in range(chain_start[chain + 1] - 1, chain_start[chain] - 1, -1):
            high = load_row(x, row) if is_updated[row] else minimum(high, load_row(x, row))
            store_row(x, row, high)
