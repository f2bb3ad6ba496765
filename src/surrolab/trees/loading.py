"""Load a saved tree ensemble with its training data, or fit one to a table of experiments."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from surrolab.core import Floats, InputError, create_rng
from surrolab.data.numbers import is_missing
from surrolab.data.table import Table
from surrolab.experiments.columns import check_input_columns, list_other_columns
from surrolab.experiments.parsing import parse_experiments
from surrolab.experiments.table import ExperimentTable
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.space import Space
from surrolab.problems.variables import Real
from surrolab.trees.categories import Categories
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.models import as_ensemble, read_model_file
from surrolab.trees.transforms import UNKNOWN_CODE, add_category_codes, align_inputs, remap_inputs
from surrolab.trees.trust_region import impute_missing_values

_MIN_ROW_COUNT, _MAX_CELL_COUNT = 10, 5_000_000  # of a training table


@dataclass(frozen=True, eq=False)
class EnsembleData:
    """An `ensemble`, its training data if known, and its cross-validated R² if it was fitted here.

    `others` are the constrained models, over the same inputs. The designs are NaN where a value is missing.
    """

    ensemble: Ensemble
    experiments: ExperimentTable | None = None
    cv_r2: float | None = None
    others: Sequence[EnsembleData] = ()


def load_ensembles(
    paths: Sequence[Path], table: Table | None, target: str | None, direction: str, ignored: Collection[str]
) -> EnsembleData:
    """Load the model files `paths`, and encode their training data `table` with the models' own category codes.

    A model without feature names takes, in order, the columns that are neither `target` nor `ignored`.
    """
    if table is not None and not len(table):
        raise InputError(f"{table.source} has a header, but no rows.")
    samples = {} if table is None else {name: _list_labels(table, name) for name in table.columns}
    ensembles = [read_model_file(path, samples) for path in paths]
    ensemble, *others = align_inputs(ensembles)[0] if paths[1:] else ensembles
    if table is None:
        return EnsembleData(ensemble, others=list(map(EnsembleData, others)))
    if ensemble.feature_names:
        names = [table.find_column(name) for name in ensemble.names]
    elif len(names := list_other_columns(table, filter(None, [target, *ignored]))) != ensemble.n_features:
        raise InputError(
            f"{paths[0]} has {ensemble.n_features} unnamed inputs, but {table.source} has {len(names)} input columns. "
            "Exclude the other columns with --target and --ignore."
        )
    designs = encode_table(table, ensemble, names)
    ensemble, *others = (
        add_category_codes(replace(member, feature_names=tuple(names)), dict(enumerate(designs.T)))
        for member in (ensemble, *others)
    )
    observed = impute_missing_values(ensemble, designs)
    experiments = ExperimentTable(
        space=Space(map(Real, names, observed.min(axis=0), observed.max(axis=0), strict=True)),
        output_spec=OutputSpec({target or "prediction": direction}),
        designs=designs,
        outputs={target: table.numbers(target, missing=True)} if target and not ensemble.classes else {},
        is_failed=np.zeros(len(table), dtype=bool),
        row_numbers=table.cells.index.tolist(),
    )
    return EnsembleData(ensemble, experiments, others=list(map(EnsembleData, others)))


def encode_table(table: Table, ensemble: Ensemble, names: Sequence[str]) -> Floats:
    """Return the columns `names` of `table` as the inputs of `ensemble`, NaN where a value is missing."""
    return np.column_stack([_encode_column(table, name, ensemble.categories.get(i)) for i, name in enumerate(names)])


def parse_training_table(
    table: Table, targets: Sequence[str], direction: str, ignored: Collection[str], declared: Collection[str]
) -> list[ExperimentTable]:
    """Parse `table` for `fit_ensemble`, once for each of `targets`, without the rows that lack that target.

    Every other column is an input unless `ignored`. The `declared` ones skip the checks.
    """
    names, values = (
        list_other_columns(table, [*targets, *ignored]),
        [table.numbers(t, missing=True) for t in targets],
    )
    for target, y in zip(targets, values, strict=True):
        if (row_count := np.sum(~np.isnan(y))) < _MIN_ROW_COUNT or not 0 < len(y) * len(names) <= _MAX_CELL_COUNT:
            raise InputError(
                f"{table.source}: expected {_MIN_ROW_COUNT} or more rows, an input, and at most {_MAX_CELL_COUNT:,} "
                f"cells; got {row_count:,} rows of {len(names):,} inputs."
            )
        if np.nanmin(y) == np.nanmax(y):
            raise InputError(f"{table.source}: the target {target!r} is constant.")
    check_input_columns(table, names, declared, "give it a --bound")
    # Trees accept missing inputs, which `parse_experiments` rejects. It gets each cell's neighbor in their place.
    is_blank = table.cells[names].apply(
        lambda cells: is_missing(cells) & ((cells == "") | table.is_numeric(cells.name))
    )
    filled = replace(
        table, cells=table.cells[names].mask(is_blank).ffill().bfill().fillna("").join(table.cells.drop(columns=names))
    )
    output_spec = OutputSpec({table.find_column(targets[0]): direction})
    experiments = parse_experiments(filled, names, output_spec, {name: {} for name in declared})
    designs = np.where(is_blank[list(experiments.space.names)], np.nan, experiments.designs)
    return [
        replace(
            experiments,
            output_spec=OutputSpec({target: direction}),
            designs=designs[is_measured],
            outputs={target: y[is_measured]},
            is_failed=experiments.is_failed[is_measured],
            row_numbers=table.cells.index[is_measured].tolist(),
        )
        for target, y, is_measured in zip(targets, values, ~np.isnan(values), strict=True)
    ]


def fit_ensemble(experiments: ExperimentTable) -> EnsembleData:
    """Fit boosted trees to the target of `experiments`."""
    from surrolab.trees.training import tune_boosting

    names = experiments.space.names
    categories = {
        names.index(name): Categories(np.arange(float(len(levels))), tuple(levels))
        for name, levels in experiments.levels.items()
    }
    order = np.argsort([name.casefold().replace(" ", "_") for name in names])  # so that file order breaks no ties
    categorical = np.flatnonzero(np.isin(order, list(categories))).tolist()
    booster, cv_r2 = tune_boosting(
        experiments.designs[:, order], experiments.target_values, create_rng(0, "folds"), categorical=categorical
    )
    fitted, sources = as_ensemble(booster), order.tolist()
    tables = {sources.index(column): np.append(levels.codes, UNKNOWN_CODE) for column, levels in categories.items()}
    return EnsembleData(
        replace(remap_inputs(fitted, order, categories, tables), feature_names=names), experiments, cv_r2
    )


def _list_labels(table: Table, name: str) -> list[str]:
    labels = table.cells[name].drop_duplicates()
    return list(labels[~is_missing(labels)])


def _encode_column(table: Table, name: str, categories: Categories | None) -> Floats:
    if categories is None:
        return table.numbers(name, missing=True)
    indices, labels = table.cells[table.find_column(name)].factorize()
    try:
        codes = [  # `NA` is missing unless it is a level
            categories.find_code(label) if may_be_missing else categories.encode_label(label)
            for label, may_be_missing in zip(labels, is_missing(labels.to_series()), strict=True)
        ]
    except InputError as error:
        raise InputError(f"{table.source}, column {name!r}: {error}") from None
    return np.asarray(np.array(codes, dtype=float)[indices])
