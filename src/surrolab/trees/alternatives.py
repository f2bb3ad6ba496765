"""The constraint that a further solution differs from an earlier one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.trees.cells import Cells
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.expressions import Constraint, Expression


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """The points with each numeric input in (lower, upper], and each categorical input in its mask of levels."""

    lower: Floats
    upper: Floats
    level_masks: dict[int, Bools]

    @classmethod
    def from_point(cls, ensembles: Sequence[Ensemble], x: Floats, radius: Floats) -> Neighborhood:
        """Return the points whose every input is less than `radius` from `x`, or passes the same splits as `x`."""
        lower, upper, levels = np.full(len(x), -np.inf), np.full(len(x), np.inf), ensembles[0].categories
        level_masks = {column: np.ones(len(categories.codes), dtype=bool) for column, categories in levels.items()}
        for ensemble in ensembles:
            visited: list[Ints] = [np.zeros(0, dtype=np.int64)]
            ensemble.find_leaves(x[None], visited)
            splits = np.concatenate(visited)
            columns, thresholds = ensemble.feature[splits], ensemble.threshold[splits]
            np.minimum.at(upper, columns, np.where(x[columns] <= thresholds, thresholds, np.inf))
            np.maximum.at(lower, columns, np.where(x[columns] > thresholds, thresholds, -np.inf))
            for column, mask in level_masks.items():
                goes_left = ensemble.evaluate_splits(splits[columns == column, None], np.arange(float(len(mask))))
                mask &= (goes_left == goes_left[:, levels[column].find_indices(x[[column]])]).all(axis=0)
        return cls(np.minimum(lower, x - radius), np.maximum(upper, np.nextafter(x + radius, -np.inf)), level_masks)

    def list_breakpoints(self) -> list[tuple[int, float]]:
        return [*enumerate(self.lower.tolist()), *enumerate(self.upper.tolist())]

    def build_exclusion(self, cells: Cells) -> Constraint:
        """Return the constraint that at least one input is outside the neighborhood."""
        edges = cells.upper_edge
        is_outside = (edges <= self.lower[cells.bin_feature]) | (edges > self.upper[cells.bin_feature])
        for column, mask in self.level_masks.items():
            is_outside[cells.bin_feature == column] = ~mask
        return Constraint(Expression(constants=is_outside.astype(float)), low=1)
