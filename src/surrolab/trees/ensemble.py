"""A library-independent representation of tree ensembles, with one exact split rule."""

from __future__ import annotations  # so that `inspect.signature` needs no lazily imported name

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from surrolab.core import Bools, Floats, InputError, Ints, make_unknown_name_error
from surrolab.formatting import normalize_column_name
from surrolab.problems.variables import Level
from surrolab.trees.categories import Categories

if TYPE_CHECKING:
    import pandas as pd

type Rows = ArrayLike | pd.DataFrame | Mapping[str, Level]
type Link = Literal["identity", "log", "logit", "softmax"]
NODE_FIELDS = ("feature", "threshold", "left", "right", "value", "missing_goes_left")
_BLOCK_SIZE = 2**18  # (row, tree) pairs that `predict` traverses at once


@dataclass(frozen=True, kw_only=True, eq=False)
class Ensemble:
    """A sum of regression trees. Build one with `from_arrays`, or from a library's model with `as_ensemble`.

    The nodes are laid out as `from_arrays` describes. At a split on a categorical input, `threshold` indexes
    `goes_left`, which has an entry for each level and a final entry for unknown codes. A classifier's `value` has a
    column for each of its `classes`.
    """

    tree_start: Ints
    feature: Ints
    threshold: Floats
    left: Ints
    right: Ints
    value: Floats
    missing_goes_left: Bools
    n_features: int
    feature_names: tuple[str, ...] | None = None
    categories: Mapping[int, Categories] = field(default_factory=dict)
    goes_left: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))
    divisor: int = 1  # divides the sum: the tree count of an averaged forest
    link: Link = "identity"  # its inverse maps the sum to the prediction
    classes: tuple[Level, ...] = ()
    has_intercept: bool = False  # the first tree is a constant that the library does not count as a tree
    single_precision: bool = False  # the leaves are summed in float32
    dropped_inputs: frozenset[int] = frozenset()  # by a pipeline; their values may be of any type
    caveats: tuple[str, ...] = ()  # what the importer could not recover, as sentences for the user

    @classmethod
    def from_arrays(
        cls,
        tree_start: ArrayLike,
        feature: ArrayLike,
        threshold: ArrayLike,
        left: ArrayLike,
        right: ArrayLike,
        value: ArrayLike,
        n_features: int | None = None,
        *,
        missing_goes_left: ArrayLike = False,
    ) -> Ensemble:
        """Build an ensemble from node arrays, in which tree t has the nodes tree_start[t] to tree_start[t + 1] - 1.

        A tree's root is its first node, and `left` and `right` are relative to it. A leaf has feature -1 and
        contributes its `value`; a constant is a single-leaf tree. A row goes left if x[feature] <= threshold in
        float64, or if that value is NaN and the node's `missing_goes_left` is true.
        """
        starts, features, lefts, rights = (np.array(a, dtype=np.int64) for a in (tree_start, feature, left, right))
        thresholds, values = np.array(threshold, dtype=float), np.array(value, dtype=float)
        shapes = [array.shape for array in (features, thresholds, lefts, rights, values)]
        if set(shapes) != {(features.size,)}:
            raise InputError(
                f"Expected feature, threshold, left, right and value to be 1-D of equal length, got shapes {shapes}."
            )
        if starts.ndim != 1 or starts.size < 2 or starts[0] or starts[-1] != features.size or min(np.diff(starts)) < 1:
            raise InputError(f"Expected tree_start to increase from 0 to the node count {features.size}, got {starts}.")
        is_reachable = _find_reachable_nodes(starts, features, lefts, rights)
        is_leaf, used_feature_count = features < 0, int(features[is_reachable].max()) + 1
        if n_features is not None and n_features < used_feature_count:
            raise InputError(f"The trees use {used_feature_count} inputs, but n_features is {n_features}.")
        if np.isnan(thresholds[is_reachable & ~is_leaf]).any() or not np.isfinite(values[is_reachable & is_leaf]).all():
            raise InputError("Expected a non-NaN threshold at every split and a finite value at every leaf.")
        new_index, root = np.cumsum(is_reachable) - 1, np.repeat(starts[:-1], np.diff(starts))[is_reachable]
        is_leaf = is_leaf[is_reachable]
        lefts, rights = (
            new_index[root + np.where(is_leaf, 0, children[is_reachable])] - new_index[root]
            for children in (lefts, rights)
        )
        return cls(
            tree_start=np.append(new_index[starts[:-1]], is_reachable.sum()),
            feature=np.where(is_leaf, -1, features[is_reachable]),
            threshold=thresholds[is_reachable],
            left=lefts,
            right=rights,
            value=np.where(is_leaf, values[is_reachable], 0),
            missing_goes_left=np.broadcast_to(missing_goes_left, features.shape)[is_reachable].astype(bool),
            n_features=max(used_feature_count, 1) if n_features is None else int(n_features),
        )

    def __len__(self) -> int:
        return len(self.tree_start) - 1

    def __repr__(self) -> str:
        leaf_count = np.sum(self.feature < 0) - self.has_intercept
        return f"<Ensemble of {self.tree_count} trees with {leaf_count} leaves on {self.n_features} inputs>"

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The feature names that the model was fitted with, or x1, x2, ..."""
        return self.feature_names or tuple([f"x{i}" for i in range(1, self.n_features + 1)])

    @cached_property
    def categorical(self) -> Bools:
        return np.isin(np.arange(self.n_features), list(self.categories))

    @property
    def tree_count(self) -> int:
        """The number of trees that the library trained, which excludes the intercept."""
        return len(self) - self.has_intercept

    def head(self, tree_count: int) -> Ensemble:
        """Return the ensemble of the first `tree_count` trees."""
        first_trees = self.select_trees(np.arange(len(self)) < tree_count)
        return replace(first_trees, divisor=min(self.divisor, tree_count))

    def select_trees(self, mask: Bools) -> Ensemble:
        sizes = np.diff(self.tree_start)
        is_selected = np.repeat(mask, sizes)
        nodes = {name: getattr(self, name)[is_selected] for name in NODE_FIELDS}
        return replace(self, tree_start=np.append(0, np.cumsum(sizes[mask])), **nodes)

    def find_class(self, label: Level) -> int:
        """Return the index of the class `label`, which may be written as text."""
        if label is None or not self.classes:
            expected = f"one of the classes {list(self.classes)}" if self.classes else "None for a regressor"
            raise InputError(f"Expected target_class to be {expected}, got {label!r}.")
        if (code := Categories(np.arange(float(len(self.classes))), self.classes).find_code(label)) is None:
            raise make_unknown_name_error("class", label, map(str, self.classes))
        return int(code)

    def combine_scores(self, weights: Floats) -> Ensemble:
        """Return the regressor whose prediction is the sum of this classifier's scores with the `weights` by class."""
        combined = replace(self, value=self.value @ weights, classes=(), link="identity")
        is_nonzero = np.logical_or.reduceat(combined.value != 0, self.tree_start[:-1])
        return combined.select_trees(is_nonzero | (np.arange(len(self)) == 0))

    def find_columns(self, names: Sequence[str]) -> Ints:
        """Return the input index of each name, ignoring case. If either side has no names, match by position."""
        index_by_name = {name: i for i, name in enumerate(self.names)}
        index_by_key = {normalize_column_name(name): i for name, i in index_by_name.items()}
        indices = [index_by_name.get(name, index_by_key.get(normalize_column_name(name), -1)) for name in names]
        if -1 not in indices:
            return np.array(indices, dtype=np.int64)
        has_default_names = all(name in (str(i), f"x{i + 1}") for i, name in enumerate(names))
        if len(names) == self.n_features and (has_default_names or self.feature_names is None):
            return np.arange(self.n_features)
        raise make_unknown_name_error("input of the model:", names[indices.index(-1)], self.names)

    def find_column(self, name: str) -> int:
        """Return the index of the input `name`, ignoring case."""
        keys, key = list(map(normalize_column_name, self.names)), normalize_column_name(name)
        if key not in keys:
            raise make_unknown_name_error("input of the model:", name, self.names)
        return self.names.index(name) if name in self.names else keys.index(key)

    def encode(self, rows: Rows) -> Floats:
        """Return `rows` as an (n, n_features) array, NaN where missing. Named data is matched by name and label."""
        if (frame := as_frame(rows)) is not None:
            rows = self._encode_frame(frame)
        elif isinstance(rows, np.ndarray) and rows.dtype.kind in "OU" and rows.ndim in (1, 2):  # with labels
            import pandas as pd

            rows = self._encode_frame(pd.DataFrame(np.atleast_2d(rows)))
        try:
            x = np.atleast_2d(np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows, dtype=float))
        except (TypeError, ValueError) as error:
            raise InputError(f"Expected rows of numbers: {error}.") from None
        if x.ndim != 2 or x.shape[1] != self.n_features:
            raise InputError(f"Expected rows of {self.n_features} inputs, got an array of shape {x.shape}.")
        if np.isinf(x).any():
            row, column = np.argwhere(np.isinf(x))[0]
            raise InputError(f"Expected finite inputs, got {x[row, column]} for {self.names[column]} at index {row}.")
        return x

    def _encode_frame(self, frame: pd.DataFrame) -> Any:
        """Return the inputs' columns in order, with codes for labels. Others, such as the target, are dropped."""
        keys = [normalize_column_name(str(name)) for name in frame.columns]
        is_input = np.isin(keys, [normalize_column_name(name) for name in self.names])
        if self.feature_names and 0 < is_input.sum() < self.n_features:
            absent = [name for name in self.names if normalize_column_name(name) not in keys]
            raise InputError(f"Expected a column for each input of the model, got none for {', '.join(absent)}.")
        frame = frame.loc[:, is_input] if is_input.sum() == self.n_features else frame
        if frame.shape[1] == self.n_features:
            frame = frame.iloc[:, np.argsort(self.find_columns([str(name) for name in frame.columns]))].copy()
            for i, levels in self.categories.items():
                labels = frame.iloc[:, i].astype(object)
                frame.isetitem(i, labels.map({label: levels.encode_label(label) for label in labels.dropna().unique()}))
            for i in self.dropped_inputs - self.categories.keys():
                frame.isetitem(i, [value if isinstance(value, Real) else np.nan for value in frame.iloc[:, i]])
        return frame.to_numpy(na_value=np.nan) if frame.isna().to_numpy().any() else frame

    def decode(self, x: Floats) -> dict[str, Level]:
        """Return the row `x` as a dict by input name, with categories by label."""
        values: list[Level] = x.tolist()
        for i, levels in self.categories.items():
            values[i] = (*levels.labels, np.nan)[int(levels.find_indices(x[i]))]
        return dict(zip(self.names, values, strict=True))

    def build_frame(self, x: Floats) -> pd.DataFrame:
        """Return the row `x` as a data frame with the column names and dtypes that the model's library requires."""
        import pandas as pd

        frame = pd.DataFrame([list(self.decode(x).values())], columns=self.feature_names)
        for i, levels in self.categories.items():
            if levels.label_dtype is not None:
                labels = pd.Index(levels.labels, dtype=levels.label_dtype or None)
                frame.isetitem(i, pd.Categorical(frame.iloc[:, i], categories=labels))
        return frame

    def compute_scores(self, rows: Rows) -> Floats:
        """Return the sums of the trees before the link function, added in the source library's order and precision."""
        x = self.encode(rows)
        precision = np.float32 if self.single_precision else np.float64
        blocks = np.array_split(x, len(x) * len(self) * max(len(self.classes), 1) // _BLOCK_SIZE + 1)
        sums = [np.cumsum(self.value[self.find_leaves(block)], axis=1, dtype=precision)[:, -1] for block in blocks]
        return np.asarray(np.divide(np.concatenate(sums), self.divisor))

    def predict(self, rows: Rows) -> Floats:
        """Return the source library's predictions (n,) or, for a classifier, its probabilities (n, classes)."""
        scores = self.compute_scores(rows)
        predictions = apply_link(self.link, scores)
        if self.link == "logit" and len(self.classes) == 2 and (scores[:, 0] == -scores[:, 1]).all():
            predictions[:, 0] = 1 - predictions[:, 1]  # as the libraries round it
        return predictions.astype(float)

    def find_leaves(self, x: Floats, visited: list[Ints] | None = None) -> Ints:
        """Return the leaf index (n, trees) of each encoded row in each tree, and append the splits to `visited`."""
        x = x.copy()
        for column in self.categories:
            x[:, column] = self.find_levels(column, x[:, column])
        roots = np.tile(self.tree_start[:-1], len(x))
        nodes, active = roots.copy(), np.arange(len(roots))
        while (active := active[self.feature[nodes[active]] >= 0]).size:
            splits = nodes[active]
            goes_left_mask = self.evaluate_splits(splits, x[active // len(self), self.feature[splits]])
            nodes[active] = roots[active] + np.where(goes_left_mask, self.left[splits], self.right[splits])
            if visited is not None:
                visited.append(splits)
        return nodes.reshape(len(x), len(self))

    def find_levels(self, column: int, values: Floats) -> Floats:
        """Return `values` of the input `column` as `evaluate_splits` takes them: category codes as level indices."""
        if column not in self.categories:
            return values
        return np.where(np.isnan(values), np.nan, self.categories[column].find_indices(values))

    def evaluate_splits(self, splits: Ints, values: Floats) -> Bools:
        """Return whether the nodes `splits` send `values` left, with broadcasting. Categories are level indices."""
        thresholds, is_missing = self.threshold[splits], np.isnan(values)
        goes_left_mask = np.where(is_missing, self.missing_goes_left[splits], values <= thresholds)
        if self.categories:
            is_set_split = self.categorical[self.feature[splits]] & ~is_missing
            goes_left_mask[is_set_split] = self.goes_left[(thresholds + values)[is_set_split].astype(np.int64)]
        return goes_left_mask


def as_frame(rows: object) -> pd.DataFrame | None:
    """Return named data (a data frame, or one row as a series or a dict) as a pandas data frame, and otherwise None."""
    if not (hasattr(rows, "columns") or hasattr(rows, "items")) or hasattr(rows, "toarray"):
        return None
    import pandas as pd

    named_rows: Any = rows
    if hasattr(rows, "columns"):
        return rows if isinstance(rows, pd.DataFrame) else named_rows.to_pandas()
    return pd.DataFrame([dict(named_rows.items())])


def apply_link(link: Link, scores: Floats) -> Floats:
    """Return the predictions for `scores`, in their precision. The softmax is over the last axis."""
    with np.errstate(over="ignore"):
        if link == "softmax":
            exponentials = np.exp(scores - scores.max(axis=-1, keepdims=True))
            return np.asarray(exponentials / exponentials.sum(axis=-1, keepdims=True))
        return scores if link == "identity" else np.exp(scores) if link == "log" else 1 / (1 + np.exp(-scores))


def invert_link(link: Link, prediction: float) -> float:
    """Return the score of `prediction`, which is infinite outside the link's range. A softmax's is the log-odds."""
    if link == "identity":
        return prediction
    with np.errstate(divide="ignore"):
        return float(np.log(max(prediction, 0)) - (0 if link == "log" else np.log(max(1 - prediction, 0))))


def _find_reachable_nodes(tree_start: Ints, feature: Ints, left: Ints, right: Ints) -> Bools:
    """Return a mask of the nodes reachable from a root. Pruned trees can contain unreachable nodes."""
    sizes = np.diff(tree_start)
    root, size = np.repeat(tree_start[:-1], sizes), np.repeat(sizes, sizes)
    is_reachable, visit_count, nodes = np.zeros(len(feature), dtype=bool), 0, tree_start[:-1]
    while nodes.size and visit_count <= len(feature):
        is_reachable[nodes], visit_count = True, visit_count + nodes.size
        splits = nodes[feature[nodes] >= 0]
        children = np.array([left[splits], right[splits]])
        if ((children < 0) | (children >= size[splits])).any():
            raise InputError("Expected left and right to be relative to their tree's root, got an index out of range.")
        nodes = (root[splits] + children).ravel()
    if visit_count != is_reachable.sum():
        raise InputError("Expected trees, but a node has two parents or is its own ancestor.")
    return is_reachable
