"""Import of XGBoost models from the JSON format."""

import itertools
import json
import re
from dataclasses import replace
from typing import Any

import numpy as np
import xgboost

from surrolab.trees.categories import Categories
from surrolab.trees.ensemble import Ensemble, Link
from surrolab.trees.importers.common import (
    Samples,
    assign_classes,
    attach_category_sets,
    compute_offsets,
    describe_lost_labels,
    make_unsupported_model_error,
    prepend_intercept,
    select_samples,
    widen_threshold,
)
from surrolab.trees.transforms import read_interval_as_missing, replace_categories

_CLASSIFIER_LINKS: dict[str, Link] = {
    "binary:logistic": "logit",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
}
_LOSSES = ("squared", "squaredlog", "pseudohuber", "absolute", "quantile", "expectile")
_LINKS: dict[str, Link] = {
    **{f"reg:{loss}error": "identity" for loss in _LOSSES},
    **dict.fromkeys(["rank:pairwise", "rank:ndcg", "rank:map", "binary:logitraw"], "identity"),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox"], "log"),
    "reg:logistic": "logit",
    **_CLASSIFIER_LINKS,
}
_MIN_CONCLUSIVE_SPLIT_COUNT = 20  # with fewer splits on an input, an existing code may be in none of their sets
# Earlier versions truncate non-ASCII labels, because they count characters instead of bytes.
_UNICODE_VERSION = (3, 4, 1)
_VERSION_PATTERN = rb'(?s)"version":\s*\[\s*(\d+),\s*(\d+),\s*(\d+)|version\[#L.{8}i(.)i(.)i(.)'  # JSON or UBJSON


def import_xgboost(model: xgboost.Booster | xgboost.XGBModel, samples: Samples) -> Ensemble:
    """Import the trees that `predict` uses: up to the best iteration for an estimator, and all for a booster."""
    if isinstance(model, xgboost.Booster):
        return _import_booster(model, samples)
    booster = model.get_booster()
    ensemble = _import_booster(
        booster[: model.best_iteration + 1] if hasattr(model, "best_iteration") else booster, samples
    )
    if model.missing is None or np.isnan(model.missing):
        return ensemble
    low, high = widen_threshold(np.array([np.nextafter(np.float32(model.missing), -np.inf), model.missing], np.float32))
    return read_interval_as_missing(ensemble, range(ensemble.n_features), low, high)


def import_xgboost_file(content: bytes, samples: Samples) -> Ensemble:
    booster = xgboost.Booster(model_file=bytearray(content))
    if {"scikit_learn", "best_iteration"} <= set(booster.attributes()):
        booster = booster[: booster.best_iteration + 1]
    fields = [*re.findall(_VERSION_PATTERN, content), [b""] * 6][0]
    version = (*(int(field) for field in fields[:3] if field), *(ord(field) for field in fields[3:] if field))
    return _import_booster(booster, samples, supports_unicode=version >= _UNICODE_VERSION)


def _import_booster(booster: xgboost.Booster, samples: Samples, *, supports_unicode: bool = True) -> Ensemble:
    """Import trees that send a row left if float32(x) < threshold, or if its category is not in the split's set."""
    learner = json.loads(booster.save_raw("json"))["learner"]
    model, parameters = learner["gradient_booster"], learner["learner_model_param"]
    if (objective := learner["objective"]["name"]) not in _LINKS:
        raise make_unsupported_model_error(f"an XGBoost model with the objective {objective!r}")
    output_count = max(int(parameters["num_target"]), int(parameters["num_class"]))
    if output_count > 1 and _LINKS[objective] != "softmax":
        raise make_unsupported_model_error(f"an XGBoost model with {output_count} outputs")
    forest = model.get("gbtree", model)["model"]
    if not (trees := forest.get("trees")):
        raise make_unsupported_model_error(f"an XGBoost model without trees ({model['name']})")
    if int(trees[0]["tree_param"]["size_leaf_vector"]) > 1:
        raise make_unsupported_model_error("an XGBoost model with multi_strategy='multi_output_tree'")
    feature, split_conditions, left, right, default_left = (
        np.array(list(itertools.chain.from_iterable(tree[key] for tree in trees)))
        for key in ("split_indices", "split_conditions", "left_children", "right_children", "default_left")
    )
    split_conditions = split_conditions.astype(np.float32)
    tree_start = compute_offsets(len(tree["left_children"]) for tree in trees)
    threshold = widen_threshold(np.nextafter(split_conditions, np.float32(-np.inf)))
    dropout = model.get("weight_drop") or forest.get("weight_drop")  # the location depends on the saving version
    weights = np.array(dropout or [1] * len(trees), dtype=np.float32)
    value = split_conditions * np.repeat(weights, np.diff(tree_start))
    right_codes = {
        start + node: tree["categories"][offset : offset + size]
        for start, tree in zip(tree_start, trees, strict=False)
        for node, offset, size in zip(
            *(tree[f"categories_{key}"] for key in ("nodes", "segments", "sizes")), strict=True
        )
        if left[start + node] >= 0
    }
    threshold[list(right_codes)] = np.arange(len(right_codes))
    code_counts = {column: 1 for column, feature_type in enumerate(learner["feature_types"]) if feature_type == "c"}
    for node, codes in right_codes.items():
        code_counts[int(feature[node])] = max(code_counts.get(feature[node], 1), max(codes, default=0) + 1)
    categories = {column: Categories.from_labels(range(count)) for column, count in code_counts.items()}
    sets = [~np.isin(np.append(categories[feature[node]].codes, -1), codes) for node, codes in right_codes.items()]
    feature, feature_count = np.where(left < 0, -1, feature), int(parameters["num_feature"])
    ensemble = Ensemble.from_arrays(
        tree_start, feature, threshold, left, right, value, feature_count, missing_goes_left=default_left
    )
    ensemble = replace(
        attach_category_sets(ensemble, categories, sets),
        feature_names=tuple(learner["feature_names"]) or None,
        link=_LINKS[objective],
        single_precision=True,
    )
    if objective in _CLASSIFIER_LINKS:
        ensemble = assign_classes(ensemble, np.array(forest["tree_info"]), ensemble.link)
    base_score = np.array(parameters["base_score"].strip("[]").split(","), dtype=np.float32)
    if ensemble.link in ("log", "logit"):
        base_score = np.log(base_score) if ensemble.link == "log" else -np.log(1 / base_score - 1)
    ensemble = prepend_intercept(ensemble, np.broadcast_to(base_score.astype(float), output_count))
    return _attach_labels(ensemble, forest.get("cats", {}).get("enc", []), samples, supports_unicode=supports_unicode)


def _attach_labels(
    ensemble: Ensemble, encodings: list[dict[str, Any]], samples: Samples, *, supports_unicode: bool
) -> Ensemble:
    """Return `ensemble` with the labels of its training data frame, which XGBoost stores since version 3.1."""
    categories = {}
    for column, sample in enumerate(select_samples(samples, ensemble.names)):
        if column not in ensemble.categories:
            continue
        encoding = encodings[column] if encodings else {}
        if offsets := encoding.get("offsets"):
            text = bytes(byte % 256 for byte in encoding["values"])
            labels = [text[start:end].decode(errors="replace") for start, end in itertools.pairwise(offsets)]
            labels, dtype = labels if supports_unicode or text.isascii() else [], ""
        elif labels := encoding.get("values", []):  # The types from 9 to 16 are int8, uint8, ..., uint64.
            dtype = f"{'int' if encoding['type'] % 2 else 'uint'}{8 << (encoding['type'] - 9) // 2}"
        if not labels and hasattr(sample, "cat"):
            labels, dtype = sample.cat.categories.tolist(), str(sample.cat.categories.dtype)
        codes = range(max(len(offsets or ()) - 1, _count_used_codes(ensemble, column)))
        if len(labels) >= len(ensemble.categories[column].codes):
            categories[column] = Categories(np.arange(float(len(labels))), tuple(labels), dtype)
        elif ensemble.feature_names is None or (len(sample) and _are_codes(sample, len(codes))):
            categories[column] = replace(Categories.from_labels(codes), is_open_ended=True)
        else:
            categories[column] = replace(Categories.from_unlabeled_codes(codes), is_open_ended=not offsets)
    unlabeled = [ensemble.names[column] for column, levels in categories.items() if levels.is_unlabeled]
    caveats = [describe_lost_labels(unlabeled)] * bool(unlabeled) + [
        f"XGBoost does not store how many codes {ensemble.names[column]} had, and its few splits show only 0 to "
        f"{levels.codes[-1]:.0f}. Higher codes are searched if the bounds or the data include them."
        for column, levels in categories.items()
        if levels.is_open_ended and 0 < np.sum(ensemble.feature == column) < _MIN_CONCLUSIVE_SPLIT_COUNT
    ]
    return replace(replace_categories(ensemble, categories), caveats=tuple(caveats))


def _are_codes(sample: Any, min_count: int) -> bool:
    """Return whether the labels in `sample` are 0, 1, ..., with at least `min_count` of them."""
    labels = {label for label in sample if label == label}
    levels = Categories.from_labels(range(max(len(labels), min_count)))
    return {levels.find_code(label) for label in labels} == set(levels.codes)


def _count_used_codes(ensemble: Ensemble, column: int) -> int:
    """Return the number of codes that the training data had for certain, which XGBoost does not store for an array.

    A code that is in no split's set always goes left. It existed if a node cannot be reached by any of the other codes.
    """
    levels = np.arange(float(len(ensemble.categories[column].codes)))
    nodes = roots = ensemble.tree_start[:-1]
    reaches_node = np.ones((len(nodes), len(levels)), dtype=bool)
    while len(nodes) and reaches_node.any(axis=1).all():
        is_split = ensemble.feature[nodes] >= 0
        nodes, roots, reaches_node = nodes[is_split], roots[is_split], reaches_node[is_split]
        is_tested, sides = ensemble.feature[nodes] == column, np.stack([reaches_node, reaches_node])
        goes_left = ensemble.evaluate_splits(nodes[is_tested, None], levels)
        sides[:, is_tested] &= np.stack([goes_left, ~goes_left])
        nodes, roots = np.r_[roots + ensemble.left[nodes], roots + ensemble.right[nodes]], np.tile(roots, 2)
        reaches_node = np.concatenate(sides)
    return len(levels) + bool(len(nodes))
