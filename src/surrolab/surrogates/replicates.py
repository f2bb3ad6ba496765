"""Replicated designs: an interpolating model passes through their mean, and cross-validation keeps them together."""

import numpy as np

from surrolab.core import Floats, InputError, Ints
from surrolab.surrogates.scaling import InputScaler

REPLICATE_TOLERANCE = 1e-7  # points closer than this, in scaled coordinates, are replicates


def assign_folds(x: Floats, folds: int, rng: np.random.Generator) -> Ints:
    """Return the fold index (n,) of each row of `x`. Replicates get the same fold, which prevents leakage."""
    unique_designs, design_indices = np.unique(x, axis=0, return_inverse=True)
    if min(folds, len(unique_designs)) < 2:
        raise InputError(
            "Cross-validation needs 2 or more folds and distinct designs, "
            f"got folds={folds} and {len(unique_designs)} distinct design(s)."
        )
    return (rng.permutation(len(unique_designs)) % folds)[design_indices.ravel()]


def average_replicates(x: Floats, y: Floats) -> tuple[Floats, Floats, Ints]:
    """Return the distinct rows of `x` (n, d) in their order, their mean `y`, and the index (n,) of each row in them."""
    keys = np.rint(InputScaler.fit(x)(x) / REPLICATE_TOLERANCE)
    _, first_rows, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    rows, indices = np.unique(first_rows[groups], return_inverse=True)
    return x[rows], np.bincount(indices, y) / np.bincount(indices), indices


def predict_from_replicates(y: Floats, indices: Ints, predictions: Floats) -> Floats:
    """Return the leave-one-out `predictions` (n,), with the mean of its other replicates for each replicated row."""
    other_counts = np.bincount(indices)[indices] - 1
    return np.where(other_counts > 0, (np.bincount(indices, y)[indices] - y) / np.maximum(other_counts, 1), predictions)
