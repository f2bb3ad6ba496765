"""Rewrites of an ensemble's splits: new inputs, more category codes, and values that count as missing."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from surrolab.core import Floats, InputError, Ints
from surrolab.formatting import normalize_column_name
from surrolab.trees.categories import Categories
from surrolab.trees.ensemble import Ensemble

UNKNOWN_CODE = -1.5  # no library's category has this code
_MAX_EXPANDED_NODE_COUNT = 1_000_000


def remap_inputs(
    ensemble: Ensemble, sources: Ints, categories: Mapping[int, Categories], tables: Mapping[int, Floats]
) -> Ensemble:
    """Return `ensemble` over new inputs with the given `categories`, where its input i reads the input sources[i].

    If that input is categorical, tables[i] has the value of input i at each level, and then at an unknown code.
    """
    threshold, sets, offset = ensemble.threshold.copy(), [np.zeros(0, dtype=bool)], 0
    for column, values in tables.items():
        splits = np.flatnonzero(ensemble.feature == column)
        sets.append(ensemble.evaluate_splits(splits[:, None], ensemble.find_levels(column, values)).ravel())
        threshold[splits], offset = offset + len(values) * np.arange(len(splits)), offset + len(sets[-1])
    feature = np.where(ensemble.feature < 0, -1, sources[ensemble.feature])
    return replace(
        ensemble, feature=feature, threshold=threshold, goes_left=np.concatenate(sets), categories=categories
    )


def replace_categories(ensemble: Ensemble, categories: Mapping[int, Categories]) -> Ensemble:
    """Return an equivalent ensemble with `categories` for some inputs, which may be numeric now. Codes keep meaning."""
    if not categories:
        return ensemble
    categories = {**ensemble.categories, **categories}
    tables = {column: np.append(levels.codes, UNKNOWN_CODE) for column, levels in categories.items()}
    return remap_inputs(ensemble, np.arange(ensemble.n_features), categories, tables)


def add_category_codes(ensemble: Ensemble, extra_codes: Mapping[int, Floats]) -> Ensemble:
    """Return an equivalent ensemble with levels for `extra_codes`, by input, which an array's model may not store."""
    extended = {}
    for column, levels in ensemble.categories.items():
        codes = np.union1d(levels.codes, extra_codes.get(column, []))
        codes = codes[np.isin(codes, levels.codes) | ((codes >= 0) & (codes % 1 == 0))]
        if levels.labels_are_codes and levels.label_dtype is None and len(codes) > len(levels.codes):
            extended[column] = Categories(codes, tuple(int(c) if c.is_integer() else c for c in codes.tolist()))
    return replace_categories(ensemble, extended)


def align_inputs(ensembles: Sequence[Ensemble]) -> tuple[list[Ensemble], dict[int, Floats]]:
    """Return `ensembles` over the union of their inputs, and the codes that all of them know, by categorical input.

    The first ensemble's inputs come first. Inputs are matched by name or, if a model has no names, by position.
    """
    first, names, sources = ensembles[0], list(ensembles[0].names), []
    for ensemble in ensembles:
        if first.feature_names and ensemble.feature_names and ensemble is not first:
            keys = list(map(normalize_column_name, names))
            names += [name for name in ensemble.names if normalize_column_name(name) not in keys]
            sources.append(replace(first, feature_names=tuple(names)).find_columns(ensemble.names))
        elif ensemble.n_features == first.n_features:
            sources.append(np.arange(first.n_features))
        else:
            raise InputError(
                f"Expected models with named inputs or with the same inputs, got {first.n_features} and "
                f"{ensemble.n_features} inputs. Fit both models on data frames."
            )
    categories: dict[int, Categories] = {}
    for ensemble, columns in zip(ensembles, sources, strict=True):
        for column, levels in ensemble.categories.items():
            is_numeric_in_first = columns[column] < first.n_features and not first.categorical[columns[column]]
            categories.setdefault(
                int(columns[column]), Categories.from_labels(levels.labels) if is_numeric_in_first else levels
            )
    aligned, known_codes = [], {column: levels.codes for column, levels in categories.items()}
    for ensemble, columns in zip(ensembles, sources, strict=True):
        tables = {}
        for column in np.flatnonzero(np.isin(columns, list(categories))).tolist():
            if column in ensemble.dropped_inputs:
                continue
            source = int(columns[column])
            values = _translate_labels(categories[source], ensemble, column)
            known_codes[source] = np.intersect1d(known_codes[source], categories[source].codes[~np.isnan(values)])
            tables[column] = np.append(values, UNKNOWN_CODE)
        dropped_inputs = frozenset(columns[list(ensemble.dropped_inputs)].tolist())
        remapped = replace(remap_inputs(ensemble, columns, categories, tables), dropped_inputs=dropped_inputs)
        aligned.append(replace(remapped, n_features=len(names), feature_names=first.feature_names and tuple(names)))
    return aligned, known_codes


def _translate_labels(levels: Categories, ensemble: Ensemble, column: int) -> Floats:
    """Return the value of each of `levels` in the input `column` of `ensemble`, or NaN for an unknown label."""
    if column in ensemble.categories:
        values = np.array([ensemble.categories[column].find_code(label) for label in levels.labels], dtype=float)
    else:
        values = np.array([None if isinstance(label, str) else label for label in levels.labels], dtype=float)
    if np.isnan(values).all():
        raise InputError(
            f"Expected the models to share values of {ensemble.names[column]}, but only one has {list(levels.labels)}."
        )
    return values


def fix_inputs_as_missing(ensemble: Ensemble, columns: Ints) -> Ensemble:
    """Return the ensemble that reads the inputs `columns` as missing, whatever their values."""
    is_affected = np.isin(ensemble.feature, columns)
    is_set_split, threshold = is_affected & ensemble.categorical[ensemble.feature], ensemble.threshold.copy()
    level_count = 1 + max((len(levels.codes) for levels in ensemble.categories.values()), default=0)
    threshold[is_affected] = np.where(ensemble.missing_goes_left, np.inf, -np.inf)[is_affected]
    threshold[is_set_split] = len(ensemble.goes_left) + level_count * ensemble.missing_goes_left[is_set_split]
    constant_sets = np.repeat([False, True], level_count * is_set_split.any())
    return replace(ensemble, threshold=threshold, goes_left=np.append(ensemble.goes_left, constant_sets))


def read_interval_as_missing(ensemble: Ensemble, columns: Collection[int], low: float, high: float) -> Ensemble:
    """Return the ensemble that routes the values in (low, high] of the inputs `columns` like missing values.

    A split that sends missing values against the interval's side is not a threshold. So splits at `low` and `high` are
    inserted above it, each side with its own copy of the reachable subtree.
    """
    goes_left = ensemble.goes_left.copy()
    for column in set(columns) & set(ensemble.categories):
        splits, codes = np.flatnonzero(ensemble.feature == column), ensemble.categories[column].codes
        entries = ensemble.threshold[splits, None].astype(np.int64) + np.flatnonzero((codes > low) & (codes <= high))
        goes_left[entries] = ensemble.missing_goes_left[splits, None]
    is_affected = np.isin(ensemble.feature, list(set(columns) - set(ensemble.categories))).tolist()
    feature, threshold, missing_goes_left = (
        array.tolist() for array in (ensemble.feature, ensemble.threshold, ensemble.missing_goes_left)
    )
    nodes: list[list[float]] = []  # the source node, threshold, missing direction, and left and right child

    def copy_subtree(root: int, node: int, ranges: dict[int, tuple[float, float]]) -> int:
        column, cut, sends_missing_left = feature[node], threshold[node], missing_goes_left[node]
        left, right = root + int(ensemble.left[node]), root + int(ensemble.right[node])
        start, stop = ranges.get(column, (-math.inf, math.inf))
        if is_affected[node]:
            if low <= start and stop <= high:
                return copy_subtree(root, left if sends_missing_left else right, ranges)
            if start < high and low < stop and sends_missing_left != (cut >= high):
                cut, sends_missing_left, left, right = low if start < low else high, start >= low, node, node
            elif not start < cut < stop:
                return copy_subtree(root, left if cut >= stop else right, ranges)
        if (index := len(nodes)) > _MAX_EXPANDED_NODE_COUNT:
            raise InputError(
                f"The model reads the value {high:.3g} as missing, and representing that takes more than "
                f"{_MAX_EXPANDED_NODE_COUNT:,} nodes. Fit it on dense data, with NaN for missing values."
            )
        nodes.append([node, cut, sends_missing_left, tree_start[-1], tree_start[-1]])
        if column >= 0:
            nodes[index][3] = copy_subtree(root, left, ranges | {column: (start, cut)})
            nodes[index][4] = copy_subtree(root, right, ranges | {column: (cut, stop)})
        return index

    tree_start = [0]
    for root in ensemble.tree_start[:-1].tolist():
        copy_subtree(root, root, {})
        tree_start.append(len(nodes))
    table = np.array(nodes)
    sources, roots = table[:, 0].astype(np.int64), np.repeat(tree_start[:-1], np.diff(tree_start))
    return replace(
        ensemble,
        tree_start=np.array(tree_start),
        feature=ensemble.feature[sources],
        value=ensemble.value[sources],
        threshold=table[:, 1],
        missing_goes_left=table[:, 2] > 0,
        left=table[:, 3].astype(np.int64) - roots,
        right=table[:, 4].astype(np.int64) - roots,
        goes_left=goes_left,
    )
