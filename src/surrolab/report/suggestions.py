"""Format suggested experiments and ranked candidates as rows for the user's table, as JSON, or as text."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.campaign.analysis import CampaignAnalysis
from surrolab.campaign.suggest import Suggestions, locate_candidates, rank_candidates
from surrolab.core import Floats, Ints
from surrolab.experiments.columns import PREDICTION_COLUMNS, PROBABILITY_COLUMN, RANK_COLUMN, REMARK_COLUMN
from surrolab.experiments.diagnostics import is_extrapolation
from surrolab.experiments.inputs import match_labels
from surrolab.experiments.table import ExperimentTable
from surrolab.formatting import format_number
from surrolab.problems.variables import Categorical, Ordinal, Variable
from surrolab.report.analysis import format_analysis, serialize_analysis
from surrolab.report.spreadsheets import save_spreadsheet

_FAR_REMARK = "far from the data"
_MAX_USUAL_PENDING_COUNT = 24
_MAX_LISTED_COUNT = 10  # of ranked candidates, or of the levels of a variable
_MAX_SHOWN_EXTRA_COUNT = 5  # columns that are not inputs, such as descriptors


def build_batch_table(suggestions: Suggestions) -> pd.DataFrame:
    """Return the suggested inputs at full precision, the formulas, the predictions, and a remark on extrapolation."""
    analysis, experiments, x = suggestions.analysis, suggestions.analysis.experiments, suggestions.analysis.suggestions
    positions = None if suggestions.candidates is None else locate_candidates(experiments, x)
    is_far = is_extrapolation(experiments.designs[experiments.is_measured], x, experiments.space)
    table = _tabulate_inputs(suggestions, x, positions).assign(**_round_predictions(analysis, analysis.predict(x)))
    return table.assign(**{REMARK_COLUMN: np.where(is_far, _FAR_REMARK, "")})


def build_ranking_table(suggestions: Suggestions, row_count: int | None = None) -> pd.DataFrame:
    """Return the best `row_count` candidates, or all, with rank, predictions and a remark on their status."""
    analysis, candidates = suggestions.analysis, suggestions.analysis.experiments.candidates
    assert candidates is not None
    predictions = rank_candidates(analysis).iloc[:row_count]
    positions = predictions.index.to_numpy()
    table = _tabulate_inputs(suggestions, candidates[positions], positions)
    table = table.assign(**_round_predictions(analysis, predictions), **{REMARK_COLUMN: predictions["status"].array})
    if analysis.has_models:
        table = table.drop(columns=RANK_COLUMN, errors="ignore")
        table.insert(0, RANK_COLUMN, np.arange(1, len(table) + 1))
    return table


def save_rows(suggestions: Suggestions, rows: pd.DataFrame, path: Path, *, for_pasting: bool) -> None:
    """Write `rows`. If they are `for_pasting`, the columns of the user's table come first, with blank outputs."""
    table, experiments = suggestions.table, suggestions.analysis.experiments
    if for_pasting:
        rows = rows.reindex(columns=[*table.columns, *rows.columns.difference(table.columns, sort=False)])
    save_spreadsheet(rows, path, [name for name in experiments.space.names if table.is_percent(name)])


def format_suggestions_json(suggestions: Suggestions, batch: pd.DataFrame, ranking: pd.DataFrame | None) -> str:
    """Return the `batch`, the analysis, the notes on what was inferred and any `ranking` as one JSON object."""
    document = {**serialize_analysis(suggestions.analysis), "notes": _list_notes(suggestions.analysis.experiments)}
    ranking_member = "" if ranking is None else f', "ranking": {_format_records(ranking)}'
    return (
        f'{{"suggestions": {_format_records(batch)}, {json.dumps(document, ensure_ascii=False)[1:-1]}{ranking_member}}}'
    )


def format_suggestions(
    suggestions: Suggestions, batch: pd.DataFrame, ranking: pd.DataFrame | None, batch_size: int
) -> str:
    """Return the `batch` with one column for each experiment, the top of any `ranking`, the analysis and the notes."""
    experiments, space = suggestions.analysis.experiments, suggestions.analysis.experiments.space
    cells = _format_cells(suggestions, batch.replace({REMARK_COLUMN: {_FAR_REMARK: "far"}}))
    cells = cells.set_axis(range(1, len(batch) + 1)).T
    blocks = [cells.iloc[:, start : start + 5].to_string() for start in range(0, len(batch), 5)]
    if (batch[REMARK_COLUMN] != "").any():
        blocks[-1] += "\nfar: the design is an extrapolation from the data, so its prediction is less reliable."
    if len(batch) < batch_size:
        condition = " with these values of the shared variables" * bool(space.shared.any())
        blocks[-1] += f"\nNo other untried design{condition} satisfies the bounds, steps and constraints."
    if ranking is not None and suggestions.candidates is not None and suggestions.analysis.has_models:
        top = _format_cells(suggestions, ranking.head(_MAX_LISTED_COUNT)).to_string(index=False)
        blocks.append(
            f"The best predicted of {len(suggestions.candidates):,} candidates (--ranking writes all):\n{top}"
        )
    parts = [
        *(_format_variable(v, with_step=space.candidates is None) for v in space.variables),
        *map(str, space.limits),
    ]
    scope = "" if suggestions.candidates is None else f"the rows of {suggestions.candidates.source} with "
    related_count = sum(len(designs) for designs, _ in experiments.related)
    notes = [
        f"From {(experiments.is_measured & ~experiments.is_failed).sum():,} rows with results, "
        f"{experiments.is_pending.sum()} pending and {experiments.is_failed.sum()} failed"
        f"{f', and {related_count:,} related rows' * bool(related_count)}.",
        f"Searched: {scope}{'; '.join(parts)}.",
        *_list_notes(experiments),
    ]
    return "\n\n".join([*blocks, format_analysis(suggestions.analysis), "\n".join(notes)])


def _format_records(table: pd.DataFrame) -> str:
    """Return `table` as a JSON array of objects. Encoding each distinct value once makes a million rows quick."""
    encode_value, members = json.JSONEncoder(ensure_ascii=False).encode, []
    for name, column in table.items():
        (codes, values), key = column.factorize(), encode_value(name)
        members.append(np.array([f"{key}: {encode_value(v)}" for v in [*values.tolist(), None]], dtype=object)[codes])
    return "[{" + "}, {".join(map(", ".join, zip(*members, strict=True))) + "}]"


def _list_notes(experiments: ExperimentTable) -> list[str]:
    row_numbers = np.array(experiments.row_numbers)[experiments.is_measured & ~experiments.is_in_space]
    rows = ", ".join(map(str, row_numbers[:5])) + f" and {len(row_numbers) - 5:,} more" * (len(row_numbers) > 5)
    notes = [*experiments.notes, *[f"Rows outside the search space, which only train the model: {rows}."] * bool(rows)]
    if experiments.is_pending.sum() > max(_MAX_USUAL_PENDING_COUNT, int(experiments.is_measured.sum())):
        notes.append("Pending rows are avoided. If they are designs to choose from, pass them with --candidates.")
    return notes


def _tabulate_inputs(suggestions: Suggestions, x: Floats, positions: Ints | None) -> pd.DataFrame:
    """Return the designs `x` by name, with their dependent columns, and the other cells of the candidates' rows."""
    experiments, candidates = suggestions.analysis.experiments, suggestions.candidates
    columns = dict(experiments.decode_designs(x).items())
    for name, (parent, values) in experiments.dependents.items():
        levels = match_labels(values, experiments.levels[parent])
        by_level = pd.Series({levels[label]: value for label, value in values.items()})
        codes = x[:, experiments.space.index(parent)].astype(int)
        column = by_level.reindex(experiments.levels[parent]).take(codes).reset_index(drop=True)
        columns[name] = column.where(columns[parent].notna())
    columns = {name: columns[name] for name in suggestions.table.columns if name in columns}
    if candidates is not None and positions is not None:
        known = {
            candidates.find_column(name) for name in (*columns, *experiments.outputs) if candidates.has_header(name)
        }
        extras = candidates.cells.drop(columns=list(known)).reset_index(drop=True).reindex(positions)
        columns = dict(extras.reset_index(drop=True).items()) | columns
    return pd.DataFrame(columns, copy=False)


def _round_predictions(analysis: CampaignAnalysis, predictions: pd.DataFrame) -> dict[str, Floats]:
    """Return the formulas, the predictions to two significant digits of their interval, and the probability."""
    columns = {}
    for name in analysis.experiments.output_spec.formulas:
        values = predictions[name].to_numpy()
        columns[name] = _round_to_magnitude(values, np.abs(values), 10)
    for name in (name for name, model in analysis.models.items() if model):
        quantiles = [predictions[name + suffix].to_numpy() for suffix in ("", " low", " high")]
        margins = np.minimum(quantiles[0] - quantiles[1], quantiles[2] - quantiles[0])
        for template, values in zip(PREDICTION_COLUMNS, quantiles, strict=True):
            columns[template.format(name)] = _round_to_magnitude(values, margins, 2)
    if analysis.experiments.output_spec.constraints and analysis.has_models:
        columns[PROBABILITY_COLUMN] = predictions[analysis.probability_column].round(2).to_numpy()
    return columns


def _round_to_magnitude(values: Floats, magnitudes: Floats, digit_count: int) -> Floats:
    decimals = digit_count - 1 - np.floor(np.log10(np.where(magnitudes > 0, magnitudes, 1e-6)))
    up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)  # both exact, unlike 0.1
    return np.asarray(np.rint(values * up / down) * down / up + 0.0)


def _format_cells(suggestions: Suggestions, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` as text, without its dependent columns if there are many."""
    dependents = list(suggestions.analysis.experiments.dependents)
    table = table.drop(columns=dependents if len(dependents) > _MAX_SHOWN_EXTRA_COUNT else [])
    return table.astype(object).map(format_number, na_action="ignore").fillna("")


def _format_variable(variable: Variable, *, with_step: bool) -> str:
    if isinstance(variable, Categorical | Ordinal):
        levels = variable.choices if isinstance(variable, Categorical) else variable.levels
        text = " or ".join(map(format_number, levels[:_MAX_LISTED_COUNT]))
        text += f" or {len(levels) - _MAX_LISTED_COUNT:,} more" * (len(levels) > _MAX_LISTED_COUNT)
    elif variable.low == variable.high and not variable.or_zero:
        text = f"= {variable.low:g}"
    else:
        step = f" by {variable.step:g}" if variable.step and with_step else ""
        text = f"{'0 or ' * variable.or_zero}{variable.low:g} to {variable.high:g}{step}"
    condition = f" if {variable.active_if}" if variable.active_if else ""
    return f"{variable.name} {text}{condition}{', one value per batch' * variable.shared}"
