"""Reijonen's grid of ensemble sizes and depths: data sets, train-test splits and training."""

import itertools
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from surrolab.core import Bools, Floats, create_rng, make_unknown_name_error
from surrolab.data.merck import read_merck
from surrolab.data.table import read_table
from surrolab.study.trees.models import TrainedEnsembles
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.models import as_ensemble
from surrolab.trees.training import train_boosting

_TEST_FRACTION = 0.25  # Of the rows, or of the groups.


@dataclass(frozen=True, eq=False)
class Dataset:
    """A regression data set, with its publisher's test rows if it defines any."""

    x: csr_matrix
    y: Floats
    names: list[str]
    published_test_mask: Bools | None = None


def read_dataset(path: Path, settings: Mapping[str, Any]) -> Dataset:
    """Read the table or the Merck set that `settings`, an item of `trees.data`, names."""
    if "merck" in settings:
        x, y, published_test_mask = read_merck(path, settings["merck"])
        return Dataset(x, y, [], published_test_mask)
    table = read_table(path, holding=[settings["target"]])
    names = [column for column in table.columns if column != table.find_column(settings["target"])]
    x = np.column_stack([table.numbers(name) for name in names])
    return Dataset(csr_matrix(x), table.numbers(settings["target"]), names)


def generate_splits(dataset: Dataset, settings: Mapping[str, Any], seed: int) -> Iterator[tuple[str, int, Bools]]:
    """Yield the type, index and test mask of each split.

    The rows of a group are equal, after rounding to integers, in all inputs outside `groups_vary_in`.
    """
    if dataset.published_test_mask is not None:
        yield "given", 0, dataset.published_test_mask
    groups = {"random": np.arange(len(dataset.y))}
    if varying_inputs := settings.get("groups_vary_in"):
        if unknown_inputs := set(varying_inputs) - set(dataset.names):
            raise make_unknown_name_error("input in groups_vary_in:", unknown_inputs.pop(), dataset.names)
        group_keys = dataset.x.toarray()[:, ~np.isin(dataset.names, varying_inputs)].round()
        groups["grouped"] = np.unique(group_keys, axis=0, return_inverse=True)[1].ravel()
    for (split_type, group_index), split_index in itertools.product(groups.items(), range(settings["splits"])):
        order = create_rng(seed, settings["name"], split_type, split_index).permutation(group_index.max() + 1)
        yield split_type, split_index, order[group_index] < _TEST_FRACTION * len(order)


def train_grid(dataset: Dataset, settings: Mapping[str, Any], seed: int) -> tuple[pd.DataFrame, TrainedEnsembles]:
    """Return each model's test R² and CPU seconds, and the first split's models.

    Each smaller model consists of the first trees of the largest one.
    """
    rows, models = [], dict[tuple[str, int], Ensemble]()
    for split_type, split_index, test_mask in generate_splits(dataset, settings, seed):
        learners = ["boosting"] if split_type == "grouped" else settings["learners"]
        for learner, depth in itertools.product(learners, settings["depths"]):
            forest_seed = int(create_rng(seed, settings["name"], "forest", split_index).integers(2**31))
            ensemble, scores = _train_and_score(
                dataset, test_mask, settings, depth, forest_seed if learner == "forest" else None
            )
            rows += [
                {"learner": learner, "split": split_type, "number": split_index, "depth": depth} | row for row in scores
            ]
            models.setdefault((learner, depth), ensemble)
    train_mask = ~next(generate_splits(dataset, settings, seed))[2]
    return pd.DataFrame(rows).assign(data=settings["name"]), TrainedEnsembles(models, dataset.x[train_mask], dataset.y)


def _train_and_score(
    dataset: Dataset, test_mask: Bools, settings: Mapping[str, Any], depth: int, forest_seed: int | None
) -> tuple[Ensemble, list[dict[str, Any]]]:
    x, y, sizes = dataset.x[~test_mask], dataset.y[~test_mask], sorted(settings["sizes"])
    timestamps = [time.process_time()]
    booster = train_boosting(
        x,
        y,
        tree_count=sizes[-1],
        depth=depth,
        bin_count=settings["bins"],
        forest_seed=forest_seed,
        on_tree_added=lambda: timestamps.append(time.process_time()),
    )
    ensemble, y_test, prediction_sum, scores = as_ensemble(booster), dataset.y[test_mask], np.zeros(test_mask.sum()), []
    for previous_tree_count, tree_count in itertools.pairwise([0, *sizes]):
        if previous_tree_count < len(ensemble):  # Training stops early if no split has a positive gain.
            prediction_sum += booster.predict(
                dataset.x[test_mask],
                previous_tree_count,
                tree_count - previous_tree_count,
                raw_score=True,
                num_threads=1,
            )
        truncated = ensemble.head(tree_count)
        r2 = 1 - np.mean((prediction_sum / truncated.divisor - y_test) ** 2) / y_test.var()
        scores.append(
            {
                "trees": tree_count,
                "leaves": np.sum(truncated.feature < 0),
                "r2": r2,
                "seconds": timestamps[tree_count] - timestamps[0],
            }
        )
    return ensemble, scores
