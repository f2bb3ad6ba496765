"""A tree ensemble over integer bins."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from surrolab.core import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class BinnedEnsemble:
    """A sum of trees, in which feature f takes one of the bins 0, ..., n_bins[f] - 1.

    Tree t has the nodes tree_start[t] to tree_start[t + 1] - 1. Its root comes first, and `left` and `right` are
    relative to it. A leaf has feature -1; a constant is a single-leaf tree. A split sends a bin left if bin <= cut, or,
    where the feature is `categorical`, if goes_left[cut + bin].
    """

    tree_start: Ints
    feature: Ints
    cut: Ints
    left: Ints
    right: Ints
    value: Floats
    n_bins: Ints
    categorical: Bools
    goes_left: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))

    @cached_property
    def bin_start(self) -> Ints:
        """The offset of each feature in a flat array of all bins. The last entry is the total bin count."""
        return np.concatenate([[0], np.cumsum(self.n_bins)])

    @cached_property
    def leaf_limits(self) -> Floats:
        """The smallest and the largest leaf value of each tree, shape (2, trees)."""
        leaves, roots = np.where(self.feature < 0, self.value, np.nan), self.tree_start[:-1]
        return np.array([np.fmin.reduceat(leaves, roots), np.fmax.reduceat(leaves, roots)])

    @property
    def value_range(self) -> float:
        """The sum of the trees' leaf value ranges: a scale of the model that is invariant to constant offsets."""
        return float(np.ptp(self.leaf_limits, axis=0).sum())

    @cached_property
    def trees_by_feature(self) -> tuple[Ints, Ints]:
        """The trees that split on each feature, in compressed sparse row format: the offsets and the tree indices."""
        tree_count = len(self.tree_start) - 1
        keys = self.feature * tree_count + np.repeat(np.arange(tree_count), np.diff(self.tree_start))
        keys = np.unique(keys[keys >= 0])
        return np.searchsorted(keys, tree_count * np.arange(len(self.n_bins) + 1)), keys % tree_count

    def find_leaves(self, bins: Ints) -> Ints:
        """Return the node index of the leaf that `bins`, one bin index per feature, reaches in each tree."""
        roots = self.tree_start[:-1]
        nodes = roots.copy()
        while (trees := np.flatnonzero(self.feature[nodes] >= 0)).size:
            splits = nodes[trees]
            features, cuts = self.feature[splits], self.cut[splits]
            goes_left_mask, is_set_split = bins[features] <= cuts, self.categorical[features]
            goes_left_mask[is_set_split] = self.goes_left[(cuts + bins[features])[is_set_split]]
            nodes[trees] = roots[trees] + np.where(goes_left_mask, self.left[splits], self.right[splits])
        return nodes

    def evaluate(self, bins: Ints) -> float:
        """Return the model's value for `bins`, which has one bin index per feature."""
        return float(self.value[self.find_leaves(bins)].sum())


def concatenate_ensembles(models: Sequence[BinnedEnsemble]) -> BinnedEnsemble:
    """Return the sum of `models`, which must have the same bins."""
    if len(models) == 1:
        return models[0]
    mask_offsets = np.cumsum([0, *(len(model.goes_left) for model in models[:-1])])
    cuts = [
        model.cut + offset * model.categorical[model.feature]
        for model, offset in zip(models, mask_offsets, strict=True)
    ]
    return replace(
        models[0],
        tree_start=np.cumsum(np.concatenate([[0], *(np.diff(model.tree_start) for model in models)])),
        cut=np.concatenate(cuts),
        **{
            name: np.concatenate([getattr(model, name) for model in models])
            for name in ("feature", "left", "right", "value", "goes_left")
        },
    )
