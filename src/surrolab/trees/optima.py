"""The logic of `surrolab trees`: an ensemble's optimum near its training data, and its unrestricted optimum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from surrolab.core import Bools, Floats, InputError, make_unknown_name_error
from surrolab.data.locate import data_path
from surrolab.data.table import read_table
from surrolab.problems.space import Space
from surrolab.problems.variables import Limit
from surrolab.trees.command_space import SpaceOptions, build_space
from surrolab.trees.domain import build_input_domain, infer_sum_limits
from surrolab.trees.inverse import find_cheapest_input, find_counterfactual
from surrolab.trees.loading import EnsembleData, encode_table, fit_ensemble, load_ensembles, parse_training_table
from surrolab.trees.models import is_model_file
from surrolab.trees.optimize import SIGNS, optimize_ensemble
from surrolab.trees.prediction_limits import PredictionLimit, build_requirement
from surrolab.trees.search import Optimum
from surrolab.trees.trust_region import impute_missing_values


@dataclass(frozen=True, kw_only=True)
class Question:
    """The best prediction in `sense` or, to reach a range or a class, the least `cost` or the least change to `row`.

    `row` is a row number of the training data, or the path of a table with one row. The model of each of
    `requirements` is the path of a model file or, for a table, the name of a column.
    """

    sense: str | None
    target_class: str | None
    reach: tuple[float | None, float | None] | None
    cost: str | None
    row: str | None
    directions: Mapping[str, Any]  # the input names of the arguments `fixed`, `increasing` and `decreasing`
    requirements: Sequence[PredictionLimit]
    distance: float

    def __post_init__(self) -> None:
        if sum(option is not None for option in (self.sense, self.cost, self.row)) != 1:
            raise InputError("Expected exactly one of --sense, --cost and --row.")
        if self.sense is not None and self.sense not in SIGNS:
            raise make_unknown_name_error("sense", self.sense, SIGNS)
        if self.sense is None and self.reach is None and self.target_class is None:
            raise InputError("--cost and --row need the prediction to reach: --reach LOW:HIGH, or --class.")
        if self.sense is not None and self.reach is not None:
            raise InputError("--reach goes with --cost or --row, not with --sense.")
        if self.row is None and any(self.directions.values()):
            raise InputError("--keep, --increase and --decrease go with --row.")


@dataclass(frozen=True, kw_only=True, eq=False)
class EnsembleOptima:
    """`near` is the optimum within the trust region of the data: None without data, or for a counterfactual."""

    question: Question
    model: EnsembleData
    space: Space | None
    near: Optimum | None
    unrestricted: Optimum
    start: Floats | None = None  # the row that a counterfactual changes
    inferred_limits: Sequence[Limit] = ()
    is_feasible_row: Bools | None = None  # whether each training row satisfies the options


def load_model(
    source: str,
    question: Question,
    options: SpaceOptions,
    *,
    target: str | None,
    data: str | None,
    sheet: str | None,
    ignored: Sequence[str],
) -> EnsembleData:
    """Load the model file `source`, trained on the table `data`, or fit boosted trees to the table `source`."""
    read = partial(read_table, sheet=sheet, holding=[target] if target else [])
    direction, others = (
        "minimize" if question.sense == "min" else "maximize",
        [str(r.model) for r in question.requirements],
    )
    if is_model_file(path := data_path(source)):
        table = None if data is None else read(data_path(data))
        return load_ensembles([path, *map(data_path, others)], table, target, direction, ignored)
    if target is None or data is not None:
        raise InputError(f"{source} is not a LightGBM or XGBoost model file. A table needs --target, and no --data.")
    declared = [*options.bounds, *options.fixed, *options.integers]
    model, *fitted = map(
        fit_ensemble, parse_training_table(read(path), [target, *others], direction, ignored, declared)
    )
    return replace(model, others=fitted)


def find_optima(model: EnsembleData, question: Question, options: SpaceOptions, **settings: Any) -> EnsembleOptima:
    """Answer `question`. `settings` are further arguments of `optimize_ensemble`."""
    ensemble, experiments = model.ensemble, model.experiments
    if ensemble.classes and question.target_class is None:
        raise InputError(f"The model is a classifier, so it needs --class: one of {list(ensemble.classes)}.")
    limits = [replace(r, model=other.ensemble) for r, other in zip(question.requirements, model.others, strict=True)]
    start = None if question.row is None else _read_start_row(model, question.row)
    # The default bounds include the start row, so that it need not move into them.
    observed = [] if experiments is None else [experiments.designs, *([] if start is None else [start])]
    rows = impute_missing_values(ensemble, np.vstack(observed)) if observed else None
    space, inferred_limits, is_feasible_row = build_space(ensemble, rows, options), [], None
    if experiments is not None and rows is not None:
        domain = build_input_domain(ensemble, space)
        is_feasible_row = domain.contains(rows[: len(experiments.designs)])
        for limit, other in zip(limits, model.others, strict=True):
            is_feasible_row &= build_requirement(limit, other.ensemble).is_satisfied(experiments.designs)
        inferred_limits = infer_sum_limits(ensemble, experiments.designs, domain)
        if inferred_limits or question.sense is None:
            space = build_space(ensemble, rows, options, inferred_limits, has_cost=question.sense is None)
    report = partial(EnsembleOptima, question=question, model=model, space=space, inferred_limits=inferred_limits)
    settings |= {"bounds": space, "constraints": limits}
    if question.reach is not None or question.sense is not None:
        settings["target_class"] = question.target_class
    target = question.reach or question.target_class
    if start is not None:
        counterfactual = find_counterfactual(ensemble, start, target, **question.directions, **settings)
        return report(near=None, unrestricted=counterfactual, start=start)
    if question.cost is not None:
        optimize = partial(find_cheapest_input, ensemble, question.cost, target, **settings)
    else:
        optimize = partial(optimize_ensemble, ensemble, str(question.sense), **settings)
    near, unrestricted = None if rows is None else optimize(near=rows, distance=question.distance), optimize()
    sign = SIGNS[question.sense or "min"]
    if near is not None and near.x is not None and not sign * unrestricted.value >= sign * near.value:
        # The point near the data is feasible without the trust region too. It can be better after a timeout.
        bound = sign * max(sign * unrestricted.bound, sign * near.value)
        unrestricted = replace(
            near, bound=bound, status=unrestricted.status, row=None, alternatives=unrestricted.alternatives
        )
    return report(near=near, unrestricted=unrestricted, is_feasible_row=is_feasible_row)


def _read_start_row(model: EnsembleData, row: str) -> Floats:
    if not row.isdecimal():
        if len(table := read_table(data_path(row))) != 1:
            raise InputError(f"--row: expected a table with one row, got {len(table):,} rows in {table.source}.")
        return encode_table(table, model.ensemble, model.ensemble.names).ravel()
    if model.experiments is None:
        raise InputError(f"--row {row} is a row number, so it needs --data. Or pass a table with one row.")
    if int(row) not in (row_numbers := model.experiments.row_numbers):
        raise InputError(
            f"--row: expected a spreadsheet row number, from {row_numbers[0]} to {row_numbers[-1]}; got {row}."
        )
    return np.asarray(model.experiments.designs[row_numbers.index(int(row))])
