"""Ensemble training as in Reijonen's thesis, where the depth includes the root: depth 5 has four levels of splits."""

import itertools
from collections.abc import Callable, Sequence

import lightgbm
import numpy as np
from scipy.sparse import csr_matrix

from surrolab.core import Floats
from surrolab.surrogates.replicates import assign_folds

type Inputs = Floats | csr_matrix
_BOOSTING_PARAMETERS = {
    "learning_rate": 0.1,
    "min_data_in_leaf": 1,
    "min_data_in_bin": 1,
    "min_data_per_group": 1,
    "cat_smooth": 1,
    "num_threads": 1,
    "force_col_wise": True,  # LightGBM would otherwise choose by a run-time measurement
    "deterministic": True,
    "verbose": -1,
}
# A bootstrap sample contains 63.2% of the rows; a third of the inputs is the usual choice for regression.
_FOREST_PARAMETERS = {"boosting": "rf", "bagging_fraction": 0.632, "bagging_freq": 1, "feature_fraction_bynode": 1 / 3}


def train_boosting(
    x: Inputs,
    y: Floats,
    *,
    tree_count: int,
    depth: int,
    bin_count: int = 32,
    categorical: Sequence[int] = (),
    forest_seed: int | None = None,
    on_tree_added: Callable[[], object] = lambda: None,
) -> lightgbm.Booster:
    """Train gradient boosting without regularization or sampling or, with `forest_seed`, a random forest."""
    parameters = _BOOSTING_PARAMETERS | {
        "max_depth": depth - 1,
        "num_leaves": min(2 ** (depth - 1), len(y)),
        "max_bin": bin_count,
    }
    if forest_seed is not None:
        parameters |= _FOREST_PARAMETERS | {"seed": forest_seed}
    dataset = lightgbm.Dataset(x, y, categorical_feature=list(categorical))
    return lightgbm.train(parameters, dataset, tree_count, callbacks=[lambda _: on_tree_added()])


def tune_boosting(
    x: Floats, y: Floats, rng: np.random.Generator, *, categorical: Sequence[int] = ()
) -> tuple[lightgbm.Booster, float]:
    """Return a booster trained on all rows, with tree count and depth chosen by cross-validation, and its CV R²."""
    tree_counts, depths, fold_indices = (25, 50, 100, 200), (2, 3, 5), assign_folds(x, 5, rng)
    squared_errors = dict.fromkeys(itertools.product(tree_counts, depths), 0.0)
    for fold_index, depth in itertools.product(np.unique(fold_indices), depths):
        test_mask = fold_indices == fold_index
        booster = train_boosting(
            x[~test_mask], y[~test_mask], tree_count=tree_counts[-1], depth=depth, categorical=categorical
        )
        for tree_count in tree_counts:
            squared_errors[tree_count, depth] += np.sum(
                (booster.predict(x[test_mask], num_iteration=tree_count, num_threads=1) - y[test_mask]) ** 2
            )
    tree_count, depth = min(squared_errors, key=squared_errors.__getitem__)
    booster = train_boosting(x, y, tree_count=tree_count, depth=depth, categorical=categorical)
    return booster, 1 - squared_errors[tree_count, depth] / (len(y) * float(y.var()))
