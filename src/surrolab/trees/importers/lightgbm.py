"""Import of LightGBM models from the text format, which is several times faster to export than JSON."""

import json
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from surrolab.core import Bools, Floats, Ints
from surrolab.trees.categories import Categories
from surrolab.trees.ensemble import Ensemble, Link
from surrolab.trees.importers.common import (
    Samples,
    assign_classes,
    attach_category_sets,
    compute_offsets,
    is_in_bitset,
    make_unsupported_model_error,
)
from surrolab.trees.importers.lightgbm_labels import attach_frame_labels
from surrolab.trees.transforms import read_interval_as_missing

_CLASSIFIER_LINKS: dict[str, Link] = {"binary": "logit", "multiclassova": "logit", "multiclass": "softmax"}
_LINKS: dict[str, Link] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape", "custom"], "identity"),
    **dict.fromkeys(["lambdarank", "rank_xendcg"], "identity"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "log"),
    "cross_entropy": "logit",
    **_CLASSIFIER_LINKS,
}
_ZERO_THRESHOLD = float(np.float32(1e-35))  # LightGBM treats inputs up to this magnitude as 0
_INFINITE_THRESHOLD = 1e300  # marks a split that separates missing values from all numbers


def import_lightgbm(text: str, samples: Samples) -> Ensemble:
    """Parse a model string. Each tree lists its splits, then its leaves, and encodes the child leaf l as ~l."""
    trees_start, trees_end = text.find("\nTree=0\n"), text.rindex("\nend of trees")
    if trees_start < 0:
        raise make_unsupported_model_error("a LightGBM model without trees")
    header = {key: value for key, _, value in (line.partition("=") for line in text[:trees_start].split("\n"))}
    trees_text, objective_text = text[trees_start:trees_end], header.get("objective", "custom")
    (objective, *options), class_count = objective_text.split(), int(header["num_tree_per_iteration"])
    if objective not in _LINKS or "sqrt" in options or (class_count > 1 and objective not in _CLASSIFIER_LINKS):
        raise make_unsupported_model_error(f"a LightGBM model with the objective {objective_text!r}")
    if "\nis_linear=1" in trees_text:
        raise make_unsupported_model_error("LightGBM's linear trees")
    split_counts = _parse_integers(trees_text, "num_leaves") - 1
    tree_start = compute_offsets(2 * split_counts + 1)
    split_tree = np.repeat(np.arange(len(split_counts)), split_counts)
    is_split = np.zeros(tree_start[-1], dtype=bool)
    is_split[np.arange(len(split_tree)) + (tree_start - compute_offsets(split_counts))[split_tree]] = True
    feature, left, right = np.full((3, len(is_split)), -1)
    threshold, value = np.zeros((2, len(is_split)))
    feature[is_split] = _parse_integers(trees_text, "split_feature")
    value[~is_split] = _parse_floats(trees_text, "leaf_value")
    for children, key in ((left, "left_child"), (right, "right_child")):
        child = _parse_integers(trees_text, key)
        children[is_split] = np.where(child < 0, split_counts[split_tree] + ~child, child)
    decision_type, raw_thresholds = _parse_integers(trees_text, "decision_type"), _parse_floats(trees_text, "threshold")
    is_set_split = decision_type & 1 > 0
    threshold[is_split] = np.where(is_set_split, np.cumsum(is_set_split) - 1, _convert_thresholds(raw_thresholds))
    missing_type, missing_goes_left = decision_type >> 2 & 3, np.zeros(len(is_split), dtype=bool)
    # A categorical split sends NaN right. A numeric one reads it as 0 if the training data had no missing values.
    missing_goes_left[is_split] = ~is_set_split & np.where(missing_type, decision_type & 2 > 0, raw_thresholds >= 0)
    names, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    categories = {column: _parse_codes(info) for column, info in enumerate(infos) if info[0] not in "[n"}
    sets = _parse_category_sets(
        trees_text,
        split_tree[is_set_split],
        raw_thresholds[is_set_split],
        [categories[i].codes for i in feature[is_split][is_set_split]],
    )
    value *= float(dict(option.split(":") for option in options).get("sigmoid", 1))
    ensemble = Ensemble.from_arrays(
        tree_start, feature, threshold, left, right, value, len(names), missing_goes_left=missing_goes_left
    )
    spellings = {name.replace(" ", "_"): name for name in samples}  # LightGBM stores a space as an underscore
    ensemble = replace(
        attach_category_sets(ensemble, categories, sets),
        feature_names=None if names[0] == "Column_0" else tuple(spellings.get(name, name) for name in names),
        divisor=len(split_counts) // class_count if "average_output" in header else 1,
        link=_LINKS[objective],
    )
    if objective in _CLASSIFIER_LINKS:
        ensemble = assign_classes(ensemble, np.arange(len(ensemble)) % class_count, ensemble.link)
    label_lists = json.loads(text[trees_end:].partition("\npandas_categorical:")[2] or "null") or []
    ensemble = attach_frame_labels(ensemble, label_lists, infos, samples)
    if zero_as_missing := set(feature[is_split][(missing_type == 1) & ~is_set_split].tolist()):
        return read_interval_as_missing(ensemble, zero_as_missing, np.nextafter(-_ZERO_THRESHOLD, -1), _ZERO_THRESHOLD)
    return ensemble


def _find_field_values(text: str, key: str) -> list[str]:
    return re.findall(f"\n{key}=(.+)", text)


def _parse_integers(text: str, key: str) -> Ints:
    return np.fromstring(" ".join(_find_field_values(text, key)), dtype=np.int64, sep=" ")


def _parse_floats(text: str, key: str) -> Floats:
    return np.fromstring(" ".join(_find_field_values(text, key)), sep=" ")


def _convert_thresholds(raw_thresholds: Floats) -> Floats:
    """Return thresholds for which x <= threshold reproduces LightGBM's decision, including near zero."""
    around_zero = np.where(raw_thresholds < 0, np.nextafter(-_ZERO_THRESHOLD, -1), _ZERO_THRESHOLD)
    return np.select(
        [np.abs(raw_thresholds) <= _ZERO_THRESHOLD, np.abs(raw_thresholds) >= _INFINITE_THRESHOLD],
        [around_zero, np.copysign(np.inf, raw_thresholds)],
        raw_thresholds,
    )


def _parse_codes(info: str) -> Categories:
    """Return the levels in an entry of `feature_infos`, which omits rare codes and has -1 for all others."""
    codes = sorted(code for code in map(int, info.split(":")) if code >= 0)
    return Categories(np.array(codes, dtype=float), tuple(codes))


def _parse_category_sets(
    trees_text: str, tree_indices: Ints, bitset_indices: Floats, codes: list[Floats]
) -> list[Bools]:
    """Return a `goes_left` mask per categorical split: the codes in its bitset go left, and all others go right."""
    bitsets: dict[int, list[NDArray[np.uint32]]] = {}
    lines = zip(
        np.unique(tree_indices),
        _find_field_values(trees_text, "cat_boundaries"),
        _find_field_values(trees_text, "cat_threshold"),
        strict=True,
    )
    for tree_index, boundaries, words in lines:
        bitsets[tree_index] = np.split(
            np.array(words.split(), dtype=np.uint32), [int(boundary) for boundary in boundaries.split()[1:]]
        )
    return [
        np.append(is_in_bitset(bitsets[tree_index][int(bitset_index)], split_codes.astype(np.int64)), False)
        for tree_index, bitset_index, split_codes in zip(tree_indices, bitset_indices, codes, strict=True)
    ]
