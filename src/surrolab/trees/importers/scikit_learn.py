"""Import of scikit-learn's trees, forests and gradient boosting models."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble as estimators
from sklearn.base import BaseEstimator, is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree

from surrolab.core import Bools, Floats
from surrolab.trees.categories import Categories
from surrolab.trees.ensemble import Ensemble, Link
from surrolab.trees.importers.common import (
    assign_classes,
    attach_category_sets,
    compute_offsets,
    is_in_bitset,
    make_unsupported_model_error,
    prepend_intercept,
    widen_threshold,
)

_FORESTS = (
    estimators.RandomForestRegressor,
    estimators.RandomForestClassifier,
    estimators.ExtraTreesRegressor,
    estimators.ExtraTreesClassifier,
)
_LINKS: dict[str, Link] = {
    "IdentityLink": "identity",
    "LogLink": "log",
    "LogitLink": "logit",
    "HalfLogitLink": "logit",  # of twice the sum
    "MultinomialLogit": "softmax",
}
_HASH_SPLIT = 2  # a node's `split_kind` if a hash of the code decides, as in extra trees


def import_scikit_learn(model: BaseEstimator) -> Ensemble:
    if isinstance(model, estimators.HistGradientBoostingRegressor | estimators.HistGradientBoostingClassifier):
        ensemble = _apply_loss(model, _import_histogram_trees(model), model._baseline_prediction[0])
    elif isinstance(model, estimators.GradientBoostingRegressor | estimators.GradientBoostingClassifier):
        is_prior = isinstance(model.init_, DummyClassifier) and model.init_.strategy != "stratified"
        if not (is_prior or model.init_ == "zero" or isinstance(model.init_, DummyRegressor)):
            raise make_unsupported_model_error(f"boosting whose init is a {type(model.init_).__name__}")
        trees = _import_trees(model, model.estimators_.ravel())
        intercepts = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))[0]
        ensemble = _apply_loss(model, replace(trees, value=model.learning_rate * trees.value), intercepts)
    elif isinstance(model, _FORESTS):
        ensemble = replace(_import_trees(model, model.estimators_), divisor=len(model.estimators_))
    elif isinstance(model, BaseDecisionTree):
        ensemble = _import_trees(model, [model])
    else:
        raise make_unsupported_model_error(f"a {type(model).__name__}")
    return replace(ensemble, feature_names=tuple(getattr(model, "feature_names_in_", ())) or None)


def _apply_loss(model: Any, ensemble: Ensemble, intercepts: Floats) -> Ensemble:
    """Return the boosted trees `ensemble` with the classes, the link and the `intercepts` of `model`."""
    if (link_name := type(model._loss.link).__name__) not in _LINKS:
        raise make_unsupported_model_error(f"a loss with a {link_name}")
    ensemble = replace(ensemble, link=_LINKS[link_name])
    if is_classifier(model):
        ensemble = assign_classes(ensemble, np.arange(len(ensemble)) % len(intercepts), ensemble.link)
    ensemble = prepend_intercept(ensemble, intercepts)
    return replace(ensemble, value=2 * ensemble.value) if link_name == "HalfLogitLink" else ensemble


def _import_trees(model: Any, members: Sequence[BaseDecisionTree]) -> Ensemble:
    """Import a sum of trees, which send a row left if float32(x) <= threshold, with a float64 threshold."""
    if members[0].n_outputs_ != 1:
        raise make_unsupported_model_error(f"a model with {members[0].n_outputs_} outputs")
    trees, categories = [member.tree_ for member in members], _read_categories(model, "categorical")
    feature, threshold, left, right, value, missing_goes_left = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("feature", "threshold", "children_left", "children_right", "value", "missing_go_to_left")
    )
    rounded = threshold.astype(np.float32)
    threshold = widen_threshold(np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded))
    threshold[np.isin(feature, list(categories))] = np.arange(np.isin(feature, list(categories)).sum())
    sets = [
        np.append(
            _evaluate_category_split(tree, node, categories[tree.feature[node]]), tree.missing_go_to_left[node] > 0
        )
        for tree in (trees if categories else ())
        for node in np.flatnonzero(np.isin(tree.feature, list(categories))).tolist()
    ]
    nodes = compute_offsets(tree.node_count for tree in trees), feature, threshold, left, right, value[:, 0, 0]
    ensemble = Ensemble.from_arrays(*nodes, model.n_features_in_, missing_goes_left=missing_goes_left)
    if is_classifier(members[0]):  # The leaves hold the classes' probabilities.
        ensemble = replace(ensemble, value=value[:, 0] * (feature < 0)[:, None], classes=tuple(range(value.shape[2])))
    return attach_category_sets(ensemble, categories, sets)


def _evaluate_category_split(tree: Any, node: int, levels: Categories) -> Bools:
    """Return the mask of the `levels` that `node` sends left."""
    from sklearn.tree._utils import _py_mix_uint32

    words, indices = tree._left_cat_bitset[node], np.arange(len(levels.codes))
    if tree.split_kind[node] == _HASH_SPLIT:
        return np.array([_py_mix_uint32(int(words[0]) ^ index) & 1 for index in indices.tolist()], dtype=bool)
    return is_in_bitset(words, indices)


def _import_histogram_trees(model: Any) -> Ensemble:
    """Import trees that compare in float64 and index the categorical inputs first."""
    trees, categories = [tree for trees in model._predictors for tree in trees], _read_categories(model, "encoder")
    columns = np.array([*categories, *(i for i in range(model.n_features_in_) if i not in categories)])
    nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), dtype=trees[0].nodes.dtype)
    feature = np.where(nodes["is_leaf"], -1, columns[nodes["feature_idx"]])
    tree_start, threshold = compute_offsets(len(tree.nodes) for tree in trees), nodes["num_threshold"].copy()
    set_splits, sets = np.flatnonzero((feature >= 0) & (nodes["is_categorical"] > 0)), []
    threshold[set_splits] = np.arange(len(set_splits))
    for node, tree_index in zip(set_splits, np.searchsorted(tree_start, set_splits, side="right") - 1, strict=True):
        words = trees[tree_index].raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        level_goes_left = is_in_bitset(words, np.arange(len(categories[feature[node]].codes)))
        sets.append(np.append(level_goes_left, nodes["missing_go_to_left"][node] > 0))
    arrays = tree_start, feature, threshold, nodes["left"], nodes["right"], nodes["value"]
    ensemble = Ensemble.from_arrays(*arrays, model.n_features_in_, missing_goes_left=nodes["missing_go_to_left"])
    return attach_category_sets(ensemble, categories, sets)


def _read_categories(model: Any, encoder_name: str) -> dict[int, Categories]:
    """Return each categorical input's levels, in the order of the model's internal ordinal encoder."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    label_arrays = model._preprocessor.named_transformers_[encoder_name].categories_
    return {
        column: Categories.from_labels(labels.tolist())
        for column, labels in zip(np.flatnonzero(model.is_categorical_).tolist(), label_arrays, strict=True)
    }
