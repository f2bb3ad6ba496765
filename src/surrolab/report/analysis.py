"""The conclusions of a campaign as sentences, and as JSON data."""

import json
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from surrolab.campaign.analysis import MIN_IMPROVEMENT_FRACTION, MIN_IMPROVEMENT_PROBABILITY, CampaignAnalysis
from surrolab.report.tables import format_significant

_MAX_FRONT_ROWS, _MAX_INPUT_COUNT = 15, 5
_POOR_FIT_R2 = 0.3  # on held-out rows


def format_analysis(analysis: CampaignAnalysis) -> str:
    """Return the best experiments, followed by the conclusions that rest on the models."""
    title, table = describe_best(analysis)
    if len(table) > _MAX_FRONT_ROWS:
        table = table.iloc[[round(i * (len(table) - 1) / (_MAX_FRONT_ROWS - 1)) for i in range(_MAX_FRONT_ROWS)]]
        title += f", of which {_MAX_FRONT_ROWS} are shown"
    if len(table) > 1:
        text = ":\n" + table.to_string(na_rep="", float_format=format_value)
    else:
        text = "".join(f" (#{label}): {format_values(row)}" for label, row in table.to_dict("index").items()) + "."
    return "\n".join([title + text, *list_conclusions(analysis)])


def describe_best(analysis: CampaignAnalysis) -> tuple[str, pd.DataFrame]:
    """Return a title and the best measured rows or, if none is feasible, the row with the smallest violation."""
    rows, is_feasible = analysis.best_rows
    if not rows:
        title = "No experiment in the search space has a complete result yet"
    elif not is_feasible:
        title = "No experiment satisfies the constraints. The smallest violation"
    elif len(analysis.experiments.output_spec.objectives) > 1:
        title = f"Pareto front of the measurements ({len(rows)} experiment{'s' * (len(rows) > 1)})"
    else:
        title = "Best experiment so far"
    table = analysis.tabulate_rows(rows)
    for name, directions in analysis.experiments.censoring.items():
        if directions[rows].any():
            cells = zip(table[name], directions[rows], strict=True)
            table[name] = [{-1: "<", 1: ">"}.get(direction, "") + format_value(value) for value, direction in cells]
    return title, table


def list_conclusions(analysis: CampaignAnalysis) -> list[str]:
    """Return sentences on the predicted optimum, the inputs that matter, the next round and the models' accuracy."""
    sentences = []
    if analysis.has_models:
        objectives, space = analysis.experiments.output_spec.objectives, analysis.experiments.space
        predictions = analysis.predict(analysis.optimal_designs).to_dict("records")
        for name, x, prediction in zip(objectives, analysis.optimal_designs, predictions, strict=True):
            subject = "Predicted optimum" + (f" of {name} alone" if len(objectives) > 1 else "")
            sentences.append(
                f"{subject}: {format_values(space.decode(x))}, with {_format_prediction(analysis, prediction)}."
            )
        for name, fractions in ({} if analysis.importance is None else analysis.importance).items():
            inputs = fractions[fractions >= 0.02].nlargest(_MAX_INPUT_COUNT).items()
            sentences.append(
                f"Inputs that matter for {name}: {', '.join(f'{i} {f:.0%}' for i, f in inputs) or 'none'}."
            )
        sentences.append(_describe_next_round(analysis))
    for name in analysis.models:
        if name in analysis.constant_outputs:
            sentences.append(f"{name}: equal in every experiment, so its constraints are assumed to hold.")
            continue
        if not (scores := analysis.accuracy.get(name)):
            sentences.append(f"{name}: no prediction until more distinct designs have results that are not all equal.")
            continue
        sentences.append(
            f"{name}: on held-out rows, RMSE {format_significant(scores['rmse'])} and R² {scores['r2']:.2f}; the 95% "
            f"intervals covered {scores['coverage']:.0%} of them."
            + (f" The model of {name} is poor so far: rely on its intervals only." * (scores["r2"] < _POOR_FIT_R2))
        )
    return sentences


def serialize_analysis(analysis: CampaignAnalysis) -> dict[str, Any]:
    """Return the conclusions as JSON data. Those that need a model are null without one."""
    tables = {"best": analysis.best, "predicted_optimum": analysis.predicted_optimum}
    records = {
        key: None if t is None else t.to_json(orient="records", double_precision=15) for key, t in tables.items()
    }
    return {
        **{key: text and json.loads(text) for key, text in records.items()},
        "importance": None if analysis.importance is None else analysis.importance.to_dict(),
        "improvement_probability": analysis.improvement_probability,
        "held_out": analysis.accuracy,
    }


def format_values(values: Mapping[str, object]) -> str:
    """Return `name=value` for each of `values` that is not NaN."""
    return " ".join(f"{name}={format_value(value)}" for name, value in values.items() if value == value)


def format_value(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _format_prediction(analysis: CampaignAnalysis, prediction: Mapping[str, float]) -> str:
    parts = [f"{name} {format_value(prediction[name])}" for name in analysis.experiments.output_spec.formulas]
    for name in filter(analysis.models.get, analysis.models):
        values = [prediction[name + suffix] for suffix in ("", " low", " high")]
        decimals = 1 - math.floor(math.log10((values[2] - values[1]) / 2 or 1))
        median, low, high = (f"{round(value, decimals) + 0.0:.10g}" for value in values)
        parts.append(f"{name} {median} (95% interval {low} to {high})")
    if analysis.probability_column in prediction:
        parts.append(f"probability {prediction[analysis.probability_column]:.0%} of satisfying the constraints")
    return ", ".join(parts)


def _describe_next_round(analysis: CampaignAnalysis) -> str:
    probability = analysis.improvement_probability or 0.0
    event = f"improving on the best by {MIN_IMPROVEMENT_FRACTION:.0%} of the observed range"
    if not analysis.best_rows[1]:
        if not analysis.experiments.output_spec.constraints:
            return "Another round is needed for a complete result in the search space."
        event = "satisfying the constraints"
    if probability < MIN_IMPROVEMENT_PROBABILITY:
        return (
            f"Another round is unlikely to gain anything: no untried design has a {MIN_IMPROVEMENT_PROBABILITY:.0%} "
            f"probability of {event}."
        )
    return f"Another round may gain: the most promising untried design has probability {probability:.0%} of {event}."
