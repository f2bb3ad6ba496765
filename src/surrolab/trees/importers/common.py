"""Helpers that the importers share."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surrolab.core import Bools, Floats, InputError, Ints
from surrolab.formatting import normalize_column_name
from surrolab.trees.categories import Categories
from surrolab.trees.ensemble import Ensemble, Link

type Samples = Mapping[str, Any]  # values of some inputs by name, as a pandas series or a sequence of labels


def make_unsupported_model_error(description: str) -> InputError:
    return InputError(
        f"Cannot optimize {description}: expected a sum of trees with constant leaves, and one output or class label."
    )


def widen_threshold(threshold: NDArray[np.float32]) -> Floats:
    """Return the float64 t for which x <= t exactly when float32(x) <= `threshold`."""
    with np.errstate(over="ignore"):
        midpoint = (threshold.astype(float) + np.nextafter(threshold, np.float32(np.inf))) / 2
    return np.asarray(np.where(midpoint.astype(np.float32) <= threshold, midpoint, np.nextafter(midpoint, -np.inf)))


def compute_offsets(sizes: Iterable[int]) -> Ints:
    return np.cumsum([0, *sizes])


def is_in_bitset(words: NDArray[np.uint32], codes: Ints) -> Bools:
    """Return whether each code's bit is set. Codes beyond the last word are not set."""
    return np.asarray((words.take(codes >> 5, mode="clip") >> (codes & 31) & 1 > 0) & (codes < 32 * len(words)))


def assign_classes(ensemble: Ensemble, tree_classes: Ints, link: Link) -> Ensemble:
    """Return the classifier in which each tree adds to its class's score. A single score is that of class 1."""
    class_count = int(tree_classes.max()) + 1
    signs = np.eye(class_count) if class_count > 1 else np.array([[-1, 1]])
    value = ensemble.value[:, None] * signs[np.repeat(tree_classes, np.diff(ensemble.tree_start))]
    return replace(ensemble, value=value, classes=tuple(range(max(class_count, 2))), link=link)


def select_samples(samples: Samples, names: Iterable[str]) -> list[Any]:
    """Return the sample of each input in `names`, which is empty if `samples` has none."""
    sample_by_key = {normalize_column_name(name): sample for name, sample in samples.items()}
    return [sample_by_key.get(normalize_column_name(name), ()) for name in names]


def describe_lost_labels(names: Iterable[str]) -> str:
    return (
        f"The model does not store which labels the codes of {', '.join(names)} stand for, so the result has codes, "
        "which count from 0 in the order of the training categories. To recover the labels, pass the training data "
        "frame to `as_ensemble`."
    )


def prepend_intercept(ensemble: Ensemble, intercepts: Floats) -> Ensemble:
    """Return `ensemble` with a single-leaf tree inserted first. `intercepts` has an entry for each score."""
    leaf = np.r_[-intercepts, intercepts] if len(ensemble.classes) > len(intercepts) else intercepts
    return replace(
        ensemble,
        tree_start=np.append(0, ensemble.tree_start + 1),
        feature=np.append(-1, ensemble.feature),
        threshold=np.append(0, ensemble.threshold),
        left=np.append(0, ensemble.left),
        right=np.append(0, ensemble.right),
        value=np.insert(ensemble.value, 0, leaf, axis=0),
        missing_goes_left=np.append(False, ensemble.missing_goes_left),
        has_intercept=True,
    )


def attach_category_sets(ensemble: Ensemble, categories: Mapping[int, Categories], sets: list[Bools]) -> Ensemble:
    """Return `ensemble` with categorical splits. On input, the thresholds of these splits are indices into `sets`."""
    ensemble = replace(ensemble, categories=categories, goes_left=np.concatenate([ensemble.goes_left, *sets]))
    is_set_split = (ensemble.feature >= 0) & ensemble.categorical[ensemble.feature]
    threshold = ensemble.threshold.copy()
    threshold[is_set_split] = compute_offsets(map(len, sets))[threshold[is_set_split].astype(np.int64)]
    return replace(ensemble, threshold=threshold)
