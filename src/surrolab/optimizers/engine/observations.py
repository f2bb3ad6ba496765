"""The finished and pending designs of a run, with their results."""

from dataclasses import astuple

import numpy as np
from scipy.spatial.distance import cdist

from surrolab.core import Bools, Floats
from surrolab.problems.dominance import compute_violation
from surrolab.problems.outputs import Measurement
from surrolab.problems.problem import Task
from surrolab.problems.space import Space
from surrolab.surrogates.output_model import TrainingData

_RESOLUTION = 1e-9  # designs whose unit-cube coordinates round to the same multiples of this are duplicates
_MAX_MAGNITUDE = 1e100  # squares of values up to this magnitude are finite
_PENALTY_RATIO = 1e4  # a constant this many times larger than all other values is a penalty, not a measurement
_PENALTY_TOLERANCE = 1e-3  # the relative variation of such a constant, as in 1e9 + violation
_REPLICATE_DISTANCE = 1e-4  # in the unit cube; designs this close have nearly equal outputs, unless there is noise


class Observations:
    """One row for each trial, indexed by trial id. An output that has not been measured is NaN."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.result_count = 0
        self._size = 0
        self._x, self._unit, self._repaired_x = np.empty((3, 0, len(task.space)))
        self._raw_values = np.empty((0, 4, task.objectives + task.constraints))  # the values, then the `Measurement`
        self._is_pending = np.empty(0, dtype=bool)
        self._keys: set[bytes] = set()
        self._cached_values: Floats | None = None
        self._replicates: list[tuple[int, int, float]] = []  # a row, its nearest earlier row, and their distance

    def __len__(self) -> int:
        return self._size

    def add_design(self, x: Floats) -> int:
        """Append the pending design `x` (d,), and return its row index."""
        if (row := self._size) == len(self._x):
            self._x, self._unit, self._raw_values, self._is_pending = (
                np.resize(array, (2 * row + 16, *array.shape[1:]))
                for array in (self._x, self._unit, self._raw_values, self._is_pending)
            )
        self._x[row], self._unit[row] = x, self.task.space.to_unit(x)
        self._raw_values[row], self._is_pending[row] = np.nan, True
        self._keys.update(_compute_keys(self._unit[row : row + 1]))
        distances = np.linalg.norm(self.unit - self._unit[row], axis=1)
        if distances.min(initial=np.inf) < _REPLICATE_DISTANCE:
            self._replicates.append((row, int(distances.argmin()), distances.min()))
        self._size, self._cached_values = row + 1, None
        return row

    def set_result(self, row: int, values: Floats, measurement: Measurement | None = None) -> None:
        """Store the outputs `values` (objectives + constraints,) of `row`. Non-finite values become NaN."""
        result = np.array(
            [values, *astuple(measurement)] if measurement else [values, values, *np.zeros((2, len(values)))]
        )
        self._raw_values[row], self._is_pending[row] = np.where(np.isfinite(result), result, np.nan), False
        self.result_count, self._cached_values = self.result_count + 1, None

    def is_new(self, x: Floats) -> Bools:
        """Return whether each design of `x` (m, d) differs from all stored designs."""
        return np.array([key not in self._keys for key in _compute_keys(self.task.space.to_unit(x))], dtype=bool)

    def get_training_data(self, column: int) -> TrainingData:
        """Return the measurements of output `column` in all rows: for a target objective, the output itself."""
        _, values, stds, censoring = self._raw_values[: self._size, :, column].T
        values = np.where(self.is_failed, np.nan, np.maximum(values, -_MAX_MAGNITUDE))
        return TrainingData.from_arrays(self.x, values, stds, censoring)

    def detect_noise(self) -> bool | None:
        """Return whether a noise level is known or most (near) replicates disagree, or None without any replicate.

        A model cannot tell a rugged function from noise, but over a short distance an exact output changes by less
        than its scale times the square root of that distance. The scale comes from the first results, because later
        ones cluster around a minimum.
        """
        if (self._raw_values[: self._size, 2] > 0).any():
            return True
        values, is_measured = self.values, ~np.isnan(self.values).any(axis=1)
        if not (pairs := [pair for pair in self._replicates if is_measured[pair[0]] and is_measured[pair[1]]]):
            return None
        rows, other_rows, distances = map(np.array, zip(*pairs, strict=True))
        initial_median = np.median(values[is_measured][: 10 + 2 * len(self.task.space)], axis=0)
        scales = np.maximum(values[rows], initial_median) - np.nanmin(values, axis=0)
        tolerances = scales * np.sqrt(distances[:, None]) + 1e-12 * np.abs(values[rows])
        return bool((np.abs(values[rows] - values[other_rows]) > tolerances).mean(axis=0).max() > 0.5)

    @property
    def x(self) -> Floats:
        return self._x[: self._size]

    @property
    def unit(self) -> Floats:
        """The designs (n, d) in unit-cube coordinates."""
        return self._unit[: self._size]

    @property
    def is_pending(self) -> Bools:
        return self._is_pending[: self._size]

    @property
    def values(self) -> Floats:
        """The outputs (n, objectives + constraints). A row with a penalty is NaN like a failure.

        A penalty is a value of 1e100 or more, or a huge constant in every objective while another row is feasible.
        """
        if self._cached_values is None:
            values, objective_count = (
                np.maximum(self._raw_values[: self._size, 0], -_MAX_MAGNITUDE),
                self.task.objectives,
            )
            values[(values >= _MAX_MAGNITUDE).any(axis=1)] = np.nan
            is_penalty = np.all([_find_penalties(column) for column in values.T[:objective_count]], axis=0)
            if is_penalty.any() and (compute_violation(values[~is_penalty], objective_count) == 0).any():
                values[is_penalty] = np.nan
            self._cached_values = values
        return self._cached_values

    @property
    def repaired_x(self) -> Floats:
        """The nearest valid design (n, d) for each row. It differs from `x` only for external trials."""
        if len(new_designs := self.x[len(self._repaired_x) :].copy()):
            if (is_invalid := ~self.task.space.contains(new_designs)).any():
                new_designs[is_invalid] = self.task.space.repair(new_designs[is_invalid])
            self._repaired_x = np.vstack([self._repaired_x, new_designs])
        return self._repaired_x

    @property
    def is_outside(self) -> Bools:
        """Whether each design lies outside the space. Such a row is training data, but cannot be the incumbent."""
        return np.asarray((self.repaired_x != self.x).any(axis=1))

    @property
    def is_failed(self) -> Bools:
        return np.asarray(np.isnan(self.values).all(axis=1) & ~self.is_pending)


def compute_distances(space: Space, a: Floats, b: Floats) -> Floats:
    """Return the distances (m, n) between unit-cube points `a` (m, d) and `b` (n, d). Categories are 1 apart."""
    is_categorical = space.categorical
    if not is_categorical.any():
        return np.asarray(cdist(a, b))
    mismatches = cdist(a[:, is_categorical], b[:, is_categorical], "hamming") * is_categorical.sum()
    return np.asarray(np.sqrt(cdist(a * ~is_categorical, b * ~is_categorical, "sqeuclidean") + mismatches))


def _compute_keys(unit: Floats) -> list[bytes]:
    """Return a hashable key for each point of `unit` (m, d), rounded to `_RESOLUTION`."""
    rounded = np.ascontiguousarray(np.rint(unit / _RESOLUTION) + 0.0)  # adding zero turns -0.0 into 0.0
    keys: list[bytes] = rounded.view(f"V{rounded.shape[1] * rounded.itemsize}").ravel().tolist()
    return keys


def _find_penalties(values: Floats) -> Bools:
    """Return whether each of an objective's `values` (n,) is a constant that dwarfs the magnitude of all others."""
    is_largest = values >= (1 - _PENALTY_TOLERANCE) * np.nanmax(values, initial=0)
    others = np.abs(values[~is_largest & ~np.isnan(values)])
    if len(others) < 2 or others.max() == 0:
        return np.zeros(len(values), dtype=bool)
    return np.asarray(is_largest & (values > _PENALTY_RATIO * others.max()))
