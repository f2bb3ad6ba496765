"""Format the optima of a tree ensemble as text or as JSON data."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from surrolab.core import Floats
from surrolab.formatting import format_number
from surrolab.problems.variables import Level
from surrolab.trees.loading import EnsembleData
from surrolab.trees.optima import EnsembleOptima, Question
from surrolab.trees.prediction_limits import Prediction
from surrolab.trees.search import Optimum
from surrolab.trees.trust_region import compute_row_distances, impute_missing_values

_MAX_INPUT_LINES, _POOR_FIT_R2 = 40, 0.5
_STATUS_LABELS = {"optimal": "proven", "time_limit": "time limit", "infeasible": "infeasible"}


def serialize_optima(optima: EnsembleOptima) -> dict[str, object]:
    """Return `optima` as JSON data, with None for a number that is missing or not finite."""

    def serialize_optimum(optimum: Optimum) -> dict[str, object]:
        fields: dict[str, object] = {
            "status": optimum.status,
            **_replace_nonfinite({"value": optimum.value, "bound": optimum.bound}),
            "inputs": _replace_nonfinite(optimum.inputs),
        }
        row_number, distance = _find_nearest_row(optima.model, optimum)
        fields |= {} if row_number is None or optima.start is not None else {"row": row_number, "distance": distance}
        fields |= {"predictions": list(optimum.predictions)} if optimum.predictions else {}
        return fields | (
            {"alternatives": list(map(serialize_optimum, optimum.alternatives))} if optimum.alternatives else {}
        )

    if optima.start is not None:
        start = _replace_nonfinite(optima.model.ensemble.decode(optima.start))
        answers = {"start": start, "counterfactual": serialize_optimum(optima.unrestricted)}
    else:
        answers = {
            "near": optima.near and serialize_optimum(optima.near),
            "unrestricted": serialize_optimum(optima.unrestricted),
        }
    return {**answers, "r2": optima.model.cv_r2, "notes": _build_notes(optima)}


def format_optima(optima: EnsembleOptima) -> str:
    """Return a table of `optima` with notes. Inputs have full precision, since rounding could cross a split."""
    ensemble, cv_r2, columns = optima.model.ensemble, optima.model.cv_r2, _build_columns(optima)
    indices, labels = list(range(ensemble.n_features)), [*ensemble.names, *_list_result_labels(optima.question)]
    if len(indices) > _MAX_INPUT_LINES:  # show only the inputs that differ between the columns, or else from zero
        cells = [*columns.values(), *[["0"] * len(indices)] * (len(columns) == 1)]
        cells = cells[:2] if optima.near and not optima.near.alternatives else cells
        indices = [i for i in indices if len({column[i] for column in cells}) > 1][:_MAX_INPUT_LINES]
    result_indices = range(ensemble.n_features, len(labels))
    grid = [
        ["", *columns],
        *([labels[i], *(column[i] for column in columns.values())] for i in [*indices, *result_indices]),
    ]
    widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
    lines = [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]).rstrip() for row in grid
    ]
    fit_summary = "" if cv_r2 is None else f", cross-validated R² {cv_r2:.2f}"
    size = f"{ensemble.tree_count:,} trees on {ensemble.n_features:,} inputs"
    title = f"{_describe_question(optima.question)} {size}{fit_summary}"
    notes = _build_notes(optima)
    if hidden_count := ensemble.n_features - len(indices):
        notes.insert(0, f"{hidden_count:,} more inputs are shown by --json.")
    return "\n".join([title, "", *lines[: len(indices) + 1], "", *lines[len(indices) + 1 :], "", *notes]).rstrip()


def _replace_nonfinite(values: Mapping[str, Level]) -> dict[str, Level]:
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value for key, value in values.items()
    }


def _describe_question(question: Question) -> str:
    if question.sense is not None:
        probability = "" if question.target_class is None else f" probability of class {question.target_class}"
        return f"The {question.sense}imum{probability} {'from' if probability else 'of'}"
    goal = f"class {question.target_class}"
    if question.reach is not None:
        conditions = (
            f"{word} {end:g}"
            for word, end in zip(("at least", "at most"), question.reach, strict=True)
            if end is not None
        )
        goal = " and ".join(conditions) + ("" if question.target_class is None else f" for {goal}")
    return f"The {'smallest change' if question.cost is None else 'cheapest input'} that gives {goal} from"


def _list_result_labels(question: Question) -> list[str]:
    """Return the labels of the objective, of each constrained prediction, of the bound and of the status."""
    prediction = "prediction" if question.target_class is None else "probability"
    input_labels = [prediction] if question.sense else ["distance" if question.cost is None else "cost", prediction]
    other_labels = [
        f"{limit.model}" if limit.target_class is None else f"{limit.model}:{limit.target_class}"
        for limit in question.requirements
    ]
    return [input_labels[0], "bound", "optimum", *input_labels[1:], *other_labels]


def _build_columns(optima: EnsembleOptima) -> dict[str, list[str]]:
    """Return the cells of each column by title: the inputs, and then those of `_list_result_labels`."""
    model, question, near, columns = optima.model, optima.question, optima.near, dict[str, list[str]]()
    cell_count = model.ensemble.n_features + len(_list_result_labels(question))

    def add_optimum(title: str, optimum: Optimum) -> None:
        for rank, solution in enumerate([optimum, *optimum.alternatives], 1):
            inputs = _format_inputs(solution.inputs.values()) or ["–"] * model.ensemble.n_features
            value, bound, *predictions = map(_format_result, (solution.value, solution.bound, *solution.predictions))
            cells = [*inputs, value, bound, _STATUS_LABELS[solution.status], *predictions]
            columns[title if rank == 1 else f"{title.split()[0]} #{rank}"] = cells + ["–"] * (cell_count - len(cells))

    def add_row(title: str, x: Floats, prediction: str) -> None:
        cells = [*_format_inputs(model.ensemble.decode(x).values()), *[""] * (0 if question.sense else 3), prediction]
        columns[title] = cells + [""] * (cell_count - len(cells))

    if optima.start is not None:
        prediction = Prediction.select(model.ensemble, question.target_class).evaluate(optima.start)[0]
        add_row(
            f"row {question.row}" if str(question.row).isdecimal() else "start",
            optima.start,
            _format_result(prediction),
        )
    if model.experiments is not None and near is not None:
        add_optimum("near the data", near)
        if near.row is not None:
            observed = model.experiments.target_values[near.row] if model.experiments.outputs else math.nan
            title, x = f"row {model.experiments.row_numbers[near.row]}", model.experiments.designs[near.row]
            add_row(title, x, "" if math.isnan(observed) else f"{observed:.6g} observed")
    add_optimum("unrestricted" if optima.start is None else "counterfactual", optima.unrestricted)
    return columns


def _format_inputs(values: Iterable[Level]) -> list[str]:
    return [format_number(value) if value == value else "missing" for value in values]


def _format_result(number: float) -> str:
    return f"{number:.6g}" if math.isfinite(number) else "–"


def _build_notes(optima: EnsembleOptima) -> list[str]:
    model, question = optima.model, optima.question
    notes = list(dict.fromkeys(note for member in (model, *model.others) for note in member.ensemble.caveats))
    notes += [
        f"`{limit}` is a constraint, as in every row, unless a --limit bounds that sum."
        for limit in optima.inferred_limits
    ]
    if optima.space is not None and (dosed := np.compress(optima.space.or_zero, optima.space.names).tolist()):
        notes.append(f"{', '.join(dosed[:10])}: 0 or at least the smallest observed amount, unless given a --bound.")
    if model.experiments is not None and (dependents := model.experiments.dependents):
        notes.append(f"{', '.join(dependents)}: left out, because a category determines it in every row.")
    if optima.unrestricted.status == "infeasible":
        notes.append("No input satisfies all the bounds and constraints.")
    elif optima.start is not None:
        default_range = "the span of the model's splits" if model.experiments is None else "the observed range"
        notes.append(
            "The distance adds 1 for each changed category, and each other change as a fraction of the input's range: "
            f"its --bound, or else {default_range}."
        )
    elif optima.near is None:
        notes.append("A model file does not contain its training data. Pass --data to get the optimum near it.")
    else:
        notes += _describe_data_support(optima, optima.near)
    for limit, other in zip(question.requirements, model.others, strict=True):
        notes += (
            [] if other.cv_r2 is None else [f"The model of {limit.model} has cross-validated R² {other.cv_r2:.2f}."]
        )
    if model.cv_r2 is not None and model.cv_r2 < _POOR_FIT_R2:
        notes.append("The model predicts this table poorly, so do not rely on its optima.")
    return notes


def _describe_data_support(optima: EnsembleOptima, near: Optimum) -> list[str]:
    experiments, distance = optima.model.experiments, optima.question.distance
    radius = f"within {100 * distance:g}% of each input's range"
    notes = [f"Near the data means {radius} of one observed row."]
    if near.status == "infeasible":
        notes = [f"No feasible input lies {radius} of an observed row. Try a larger --distance."]
    if (row_distance := _find_nearest_row(optima.model, optima.unrestricted)[1]) > distance:
        notes.append(
            f"The unrestricted optimum is {100 * row_distance:.3g}% from its nearest row: no experiment backs it."
        )
    if experiments is None or not experiments.outputs or optima.is_feasible_row is None or not optima.question.sense:
        return notes
    y = np.where(optima.is_feasible_row, experiments.target_values, np.nan)
    if np.isnan(y).all():
        return [*notes, "No observed row satisfies the bounds and constraints."]
    index = int(np.nanargmax(y if experiments.is_maximized else -y))
    if optima.is_feasible_row.all():
        return [*notes, f"The best observed value is {y[index]:.6g}."]
    return [
        *notes,
        f"The best observed value within the constraints is {y[index]:.6g}, in row {experiments.row_numbers[index]}.",
    ]


def _find_nearest_row(model: EnsembleData, optimum: Optimum) -> tuple[int | None, float]:
    """Return the number and distance of `optimum.row` or, without one, of the row nearest to `optimum`."""
    if model.experiments is None or optimum.x is None:
        return None, math.nan
    designs = impute_missing_values(model.ensemble, model.experiments.designs)
    is_known = ~np.isnan(optimum.x)
    ranges = np.ptp(designs, axis=0) * ~model.ensemble.categorical
    distances = compute_row_distances(optimum.x[is_known], designs[:, is_known], ranges[is_known])
    index = int(np.argmin(distances)) if optimum.row is None else optimum.row
    return model.experiments.row_numbers[index], float(distances[index])
