"""Import of a scikit-learn pipeline as an ensemble over its original columns.

Each transformed column must depend on one original column: by an increasing function, which moves the thresholds, or
through an encoder, which makes that column categorical.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from surrolab.core import Floats, InputError
from surrolab.trees.categories import Categories
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.transforms import read_interval_as_missing, remap_inputs

type ColumnFunction = Callable[[Floats], Floats]
_MAX_INPUT = 1e100  # A threshold that no input up to this magnitude crosses becomes infinite.


class _Column(NamedTuple):
    """A transformed column: the `functions`, applied in order to the original column `source`."""

    source: int
    functions: tuple[ColumnFunction, ...] = ()
    imputed_label: object = None


def import_pipeline(pipeline: Pipeline, ensemble: Ensemble, *, sparse_zeros_are_missing: bool) -> Ensemble:
    """Return `ensemble`, which is the last step of `pipeline`, over the inputs of the first step."""
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    if not steps:
        return ensemble
    categories: dict[int, Categories] = {}
    input_count, names = steps[0].n_features_in_, tuple(getattr(steps[0], "feature_names_in_", ())) or None
    columns = _trace_columns(pipeline[:-1], [_Column(i) for i in range(input_count)], categories)
    for index, levels in ensemble.categories.items():
        if columns[index].functions and columns[index].source not in categories:
            raise _make_step_error(f"a scaler before the model's categorical input {ensemble.names[index]}")
        categories.setdefault(columns[index].source, levels)
    sources = np.array([column.source for column in columns])
    template = replace(ensemble, n_features=input_count, feature_names=names, categories=categories)
    rows = _build_probe_rows(template)
    transformed = pipeline[:-1].transform(rows)
    zero_is_missing = sparse_zeros_are_missing and sparse.issparse(transformed)
    if zero_is_missing:
        ensemble = read_interval_as_missing(ensemble, np.flatnonzero(~np.isin(sources, list(categories))), -5e-324, 0)
    encode = partial(_encode_transformed, ensemble, zero_is_missing=zero_is_missing)
    level_values, missing_values = encode(transformed), np.full(len(columns), np.nan)
    for group in [*([source] for source in categories), sorted(set(range(input_count)) - set(categories))]:
        probe = rows.iloc[:1].copy()
        for source in group:
            probe.isetitem(source, probe.iloc[:, source].where([False]))
        try:
            missing_values = np.where(
                np.isin(sources, group), encode(pipeline[:-1].transform(probe))[0], missing_values
            )
        except ValueError:  # An encoder that was fitted without missing values rejects them.
            continue
    threshold, missing_goes_left, tables = ensemble.threshold.copy(), ensemble.missing_goes_left.copy(), {}
    for index, column in enumerate(columns):
        splits, missing_value = np.flatnonzero(ensemble.feature == index), missing_values[[index]]
        missing_goes_left[splits] = ensemble.evaluate_splits(splits, ensemble.find_levels(index, missing_value))
        if column.source in categories:
            tables[index] = np.append(level_values[: len(categories[column.source].codes), index], missing_value)
        elif column.functions:
            threshold[splits] = _invert_functions(column.functions, threshold[splits])
    remapped = remap_inputs(replace(ensemble, threshold=threshold), sources, categories, tables)
    return replace(
        remapped,
        missing_goes_left=missing_goes_left,
        n_features=input_count,
        feature_names=names,
        dropped_inputs=frozenset(range(input_count)) - set(sources.tolist()),
    )


def _make_step_error(description: str) -> InputError:
    return InputError(
        f"Cannot optimize a pipeline with {description}: expected scalers, one-hot, ordinal or target encoders, "
        "SimpleImputer and feature selectors. Pass the pipeline's last step to optimize the transformed columns."
    )


def _trace_columns(step: Any, columns: list[_Column], categories: dict[int, Categories]) -> list[_Column]:
    """Return the output columns of `step` for the input `columns`, and add its encoders' levels to `categories`."""
    match step:
        case None | "passthrough" | preprocessing.FunctionTransformer(func=None):
            return columns
        case Pipeline():
            for _, substep in step.steps:
                columns = _trace_columns(substep, columns, categories)
            return columns
        case ColumnTransformer(transformer_weights=None):
            return [
                column
                for name, substep, _ in step.transformers_
                if substep != "drop" and (indices := step._transformer_to_input_indices[name])
                for column in _trace_columns(substep, [columns[i] for i in indices], categories)
            ]
        case SelectorMixin():
            return [columns[i] for i in step.get_support(indices=True)]
        case SimpleImputer() if not isinstance(step.missing_values, Real) or pd.isna(step.missing_values):
            label = step.statistics_[0] if step.strategy == "constant" else None
            kept = [column._replace(imputed_label=label) for column in columns]
            indicators = [columns[i] for i in step.indicator_.features_] if step.add_indicator else []
            return [
                *(column for column, fill in zip(kept, step.statistics_, strict=True) if not pd.isna(fill)),
                *(column._replace(functions=(np.zeros_like,)) for column in indicators),
            ]
        case preprocessing.OneHotEncoder() | preprocessing.OrdinalEncoder() | preprocessing.TargetEncoder():
            for column, labels in zip(columns, step.categories_, strict=True):
                if column.functions and column.source not in categories:
                    raise _make_step_error(f"a scaler before its {type(step).__name__}")
                real_labels = [
                    label for label in labels.tolist() if not (isinstance(label, str) and label == column.imputed_label)
                ]
                categories.setdefault(column.source, Categories.from_labels(real_labels))
            counts = getattr(step, "_n_features_outs", len(step.get_feature_names_out()) // len(columns))
            return [columns[i] for i in np.repeat(np.arange(len(columns)), counts)]
    return [
        column._replace(functions=(*column.functions, _get_column_function(step, index)))
        for index, column in enumerate(columns)
    ]


def _get_column_function(step: Any, index: int) -> ColumnFunction:
    """Return the increasing function that `step` applies to its column `index`, with the same rounding."""
    match step:
        case preprocessing.StandardScaler():
            return _make_standardizer(step.mean_ if step.with_mean else None, step.scale_, index)
        case preprocessing.RobustScaler():
            return _make_standardizer(step.center_, step.scale_, index)
        case preprocessing.MaxAbsScaler():
            return lambda x: np.clip(x / step.scale_[index], *((-1, 1) if step.clip else (None, None)))
        case preprocessing.MinMaxScaler():
            limits = step.feature_range if step.clip else (None, None)
            return lambda x: np.clip(x * step.scale_[index] + step.min_[index], *limits)
        case preprocessing.QuantileTransformer():
            return lambda x: step._transform_col(x.copy(), step.quantiles_[:, index], inverse=False)
        case preprocessing.PowerTransformer(method="yeo-johnson"):
            standardize = _get_column_function(step._scaler, index) if step.standardize else np.asarray
            return lambda x: standardize(stats.yeojohnson(x, step.lambdas_[index]))
        case preprocessing.FunctionTransformer(func=np.log1p):
            return lambda x: np.log1p(np.maximum(x, -1))
    raise _make_step_error(f"the step {step!r:.80}")


def _make_standardizer(centers: Floats | None, scales: Floats | None, index: int) -> ColumnFunction:
    return lambda x: (x - (0 if centers is None else centers[index])) / (1 if scales is None else scales[index])


def _invert_functions(functions: tuple[ColumnFunction, ...], thresholds: Floats) -> Floats:
    """Return the largest float64 that `functions` map to at most each threshold, by bisection over the bit patterns."""

    def convert_to_floats(ranks: Any) -> Floats:
        return np.asarray(np.copysign(np.abs(ranks).view(float), ranks))

    targets, inverse = np.unique(thresholds, return_inverse=True)
    max_rank = np.array(_MAX_INPUT).view(np.int64)
    low, high = np.full(len(targets), -max_rank), np.full(len(targets), max_rank)
    for _ in range(64 if len(targets) else 0):
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        values = convert_to_floats(middle)
        with np.errstate(all="ignore"):
            for function in functions:
                values = function(values)
        low, high = np.where(values <= targets, [middle, high], [low, middle])
    return np.select([high == max_rank, low == -max_rank], [np.inf, -np.inf], convert_to_floats(low))[inverse]


def _build_probe_rows(template: Ensemble) -> pd.DataFrame:
    """Return rows of the inputs of `template` in which row i has each input's level i, or its last level."""
    row_count = max((len(levels.codes) for levels in template.categories.values()), default=1)
    rows = pd.DataFrame(np.ones((row_count, template.n_features)), columns=template.feature_names)
    for column, levels in template.categories.items():
        labels = pd.Index(levels.labels, dtype=levels.label_dtype or None)
        values = labels[np.minimum(np.arange(row_count), len(labels) - 1)]
        rows.isetitem(column, values if levels.label_dtype is None else pd.Categorical(values, categories=labels))
    return rows


def _encode_transformed(ensemble: Ensemble, transformed: Any, *, zero_is_missing: bool) -> Floats:
    x = ensemble.encode(transformed)
    if zero_is_missing:
        entries, x = sparse.coo_array(transformed), np.full(x.shape, np.nan)
        x[entries.coords] = entries.data
    return x
