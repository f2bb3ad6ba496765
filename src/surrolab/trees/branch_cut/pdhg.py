"""The primal-dual hybrid gradient method (PDHG) with reflection and Halpern averaging.

With columns z, duals a, objective c and rows Az <= b, step k from the anchor (z0, a0) is

    z' = project(z + tau (c - A'a))        a' = max(0, a + sigma (A (2z' - z) - b))
    (z, a) = h (2z' - z, 2a' - a) + (1 - h) (z0, a0),    h = k / (k + 1)

The projection keeps z in [0, 1] and each chain of thresholds nondecreasing. float32 suffices, because `pricing`
computes a valid dual bound from any nonnegative duals.
"""

from typing import NamedTuple

import numpy as np

from surrolab.core import Floats
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.batch import Batch, is_free, negate_literal
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL, select_max
from surrolab.trees.branch_cut.isotonic import project_isotonic
from surrolab.trees.branch_cut.lanes import (
    LANE_COUNT,
    Floats32,
    Vector,
    allocate_lanes,
    broadcast32,
    broadcast64,
    count_true,
    load_row,
    maximum,
    minimum,
    store_row,
    where,
)
from surrolab.trees.branch_cut.matrix import Matrix
from surrolab.trees.branch_cut.working_set import WorkingSet

BASE_WEIGHT = 0.5  # A preconditioning weight is this plus the fraction of nodes in which the row or column is active.
FIXED_WEIGHT = 1e-3  # Replaces BASE_WEIGHT for a fixed threshold, which must not shorten the steps of its rows.
MIN_ROW_NORM = 1e-2
FIXING_GAIN = 1e15  # An objective coefficient that projects a fixed column onto its bound.


class Iterate(NamedTuple):
    """The PDHG state, indexed like the working set."""

    point: Floats32  # 2z' - z, and a.
    anchor: Floats32
    gain: Floats32  # The objective coefficient of each column in each lane.
    constant: Floats32  # c and b.
    weight: Floats32
    step_size: Floats32  # tau and sigma.
    target: Floats32  # The thresholds during the isotonic projection.
    scratch: Floats32


class PdhgSolver:
    """Runs PDHG on buffers that are reused across rounds."""

    def __init__(self, threshold_count: int) -> None:
        self._threshold_buffers = [allocate_lanes(threshold_count) for _ in range(2)]
        self._state_buffer = allocate_lanes(0)

    def improve_duals(
        self,
        batch: Batch,
        working_set: WorkingSet,
        constant: Floats32,
        scale: Floats32,
        node_count: int,
        step_count: int,
    ) -> Floats:
        """Take `step_count` steps on `batch.state`, and return an estimate of each lane's LP optimum."""
        row_count = len(working_set.state_indices)
        if len(self._state_buffer) < 3 * row_count:
            self._state_buffer = allocate_lanes(4 * row_count)
        point, anchor, gain = self._state_buffer[: 3 * row_count].reshape(3, row_count, LANE_COUNT)
        iterate = Iterate(point, anchor, gain, constant, scale, np.empty_like(scale), *self._threshold_buffers)
        estimate = np.empty((1, point.shape[1]))
        _initialize_iterate(batch, working_set, iterate, node_count)
        _run_steps(working_set, iterate, step_count)
        _store_iterate(batch, working_set, iterate, estimate)
        return estimate.ravel()


@jit_compile(**KERNEL)
def _initialize_iterate(batch: Batch, working_set: WorkingSet, iterate: Iterate, node_count: int) -> None:
    """Copy `batch.state`, and set the step sizes by weighted diagonal preconditioning (Pock and Chambolle, 2011)."""
    for row in range(len(working_set.state_indices)):
        state_index = working_set.state_indices[row]
        state, constant = load_row(batch.state, state_index), broadcast32(iterate.constant[row])
        store_row(iterate.point, row, state)
        store_row(iterate.anchor, row, state)
        is_active, base_weight = state > 0, BASE_WEIGHT
        if state_index < len(iterate.target):
            is_active = is_active & (state < 1)
            base_weight = BASE_WEIGHT if count_true(is_free(batch, state_index)) else FIXED_WEIGHT
            may_be_false = load_row(batch.is_allowed, negate_literal(batch, state_index))
            fixing_gain = FIXING_GAIN * (load_row(batch.is_allowed, state_index) - may_be_false)
            store_row(iterate.gain, row, constant + fixing_gain)
        elif row < working_set.column_count:
            store_row(
                iterate.gain, row, where(load_row(batch.reduced_gain, state_index) > -np.inf, constant, -FIXING_GAIN)
            )
        iterate.weight[row] *= base_weight + count_true(is_active) / node_count
    start, neighbor, coefficient = working_set.matrix
    for row in range(len(working_set.state_indices)):
        total = 0.0
        for entry in range(start[row], start[row + 1]):
            total += abs(coefficient[entry]) * iterate.weight[neighbor[entry]]
        iterate.step_size[row] = iterate.weight[row] / select_max(
            total, 1e-6 if row < working_set.column_count else MIN_ROW_NORM
        )


@jit_compile(**HELPER)
def _subtract_product(total: Vector, matrix: Matrix, row: int, point: Floats32) -> Vector:
    for entry in range(matrix.start[row], matrix.start[row + 1]):
        total -= load_row(point, matrix.column[entry]) * matrix.value[entry]
    return total


@jit_compile(**KERNEL)
def _run_steps(working_set: WorkingSet, iterate: Iterate, step_count: int) -> None:
    point, anchor, gain, constant, _, step_size, target, scratch = iterate
    chained_count = working_set.chain_start[len(working_set.chain_start) - 1]
    for k in range(1, step_count + 1):
        previous_h, h, reflect = np.float32((k - 1) / k), np.float32(k / (k + 1)), np.float32(k < step_count)
        for row in range(chained_count):
            z = previous_h * load_row(point, row) + (1 - previous_h) * load_row(anchor, row)
            unprojected = z + step_size[row] * _subtract_product(load_row(gain, row), working_set.matrix, row, point)
            store_row(point, row, z)
            store_row(target, row, unprojected)
        project_isotonic(working_set.chain_start, target, step_size, scratch)
        for row in range(chained_count):
            updated = load_row(target, row)
            store_row(point, row, updated + reflect * (updated - load_row(point, row)))
        for row in range(chained_count, working_set.column_count):
            z = previous_h * load_row(point, row) + (1 - previous_h) * load_row(anchor, row)
            unprojected = z + step_size[row] * _subtract_product(load_row(gain, row), working_set.matrix, row, point)
            updated = minimum(maximum(unprojected, 0), 1)
            store_row(point, row, updated + reflect * (updated - z))
        for row in range(working_set.column_count, len(point)):
            dual = load_row(point, row)
            updated = maximum(
                dual - step_size[row] * _subtract_product(broadcast32(constant[row]), working_set.matrix, row, point), 0
            )
            store_row(
                point,
                row,
                h * (updated + updated - dual) + (1 - h) * load_row(anchor, row) if k < step_count else updated,
            )


@jit_compile(**KERNEL)
def _store_iterate(batch: Batch, working_set: WorkingSet, iterate: Iterate, estimate: Floats) -> None:
    """Write `batch.state`, and set `estimate` to the Lagrangian, which converges faster than the dual bound."""
    total = broadcast64(0)
    for row in range(len(working_set.state_indices)):
        state_index = working_set.state_indices[row]
        state, constant = load_row(iterate.point, row), broadcast32(iterate.constant[row])
        state = where(state > 1e-7 * iterate.weight[row] if row >= working_set.column_count else state > 1e-7, state, 0)
        store_row(iterate.point, row, state)
        store_row(batch.state, state_index, state)
        total += state * (
            constant
            if row < working_set.column_count
            else _subtract_product(constant, working_set.matrix, row, iterate.point)
        )
    store_row(estimate, 0, total)
