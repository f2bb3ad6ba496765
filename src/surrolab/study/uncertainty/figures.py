"""Figures and tables of the study of surrogate uncertainty."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from surrolab.report.style import GRAY, PALETTE, create_panels
from surrolab.report.tables import format_significant
from surrolab.study.uncertainty.benchmark_claims import compute_medians
from surrolab.study.uncertainty.published import CELL_COLUMNS, PROBLEM_LABELS

_MODEL_STYLES = {"gp": ("Gaussian process", PALETTE[0]), "forest": ("forest", PALETTE[1])}
_SCORE_LABELS = {
    "rmse": "RMSE / SD",
    "width": "interval width / SD",
    "coverage": "coverage (%)",
    "seconds": "fit (CPU s)",
}
_PUBLISHED_STYLE: dict[str, Any] = {"linestyle": ":", "marker": "s", "markerfacecolor": "white"}


def plot_accuracy(scores: pd.DataFrame) -> Figure:
    """Plot the cross-validation scores, with RMSE and width relative to the targets' standard deviation."""
    scores, names = _normalize_scores(scores), list(scores["surrogate"].unique())
    figure, grid = create_panels(1, len(_SCORE_LABELS), height=0.9 + 0.2 * len(names), sharey=True)
    positions, is_concrete = scores["surrogate"].map(names.index), scores["data"] == "concrete"
    for axes, (score, label) in zip(grid[0], _SCORE_LABELS.items(), strict=True):
        values = scores[score].clip(lower=1e-7)
        axes.plot(
            values[~is_concrete], positions[~is_concrete], "o", color=PALETTE[0], alpha=0.5, mew=0, label="a problem"
        )
        axes.plot(values[is_concrete], positions[is_concrete], "D", color=PALETTE[1], label="concrete")
        axes.set(xlabel=label, xscale="linear" if score == "coverage" else "log")
        axes.grid(axis="y", linewidth=0.3)
    grid[0, 2].axvline(95.4, color=GRAY, linewidth=0.6, linestyle="--")
    grid[0, 0].set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def build_accuracy_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the cross-validation scores on concrete, then their medians over the test problems."""
    scores = _normalize_scores(scores).assign(data=np.where(scores["data"] == "concrete", "concrete", "problems"))
    medians = scores.groupby(["data", "surrogate"], sort=False)[list(_SCORE_LABELS)].median().reset_index()
    return medians.sort_values("data", kind="stable").rename(columns=_SCORE_LABELS)


def _normalize_scores(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.assign(
        rmse=scores["rmse"] / scores["spread"],
        width=scores["width"] / scores["spread"],
        coverage=100 * scores["coverage"],
    )


def plot_comparisons(runs: pd.DataFrame, published: pd.DataFrame) -> Figure:
    """Plot Tables 1-6 against the training size: the measured means and ranges, and the published means."""
    metric_labels = {
        "width": "interval width",
        "reductions": "reductions",
        "pareto_incorrect": "incorrect, Pareto",
        "incorrect": "incorrect, uncertainty",
    }
    figure, grid = create_panels(len(metric_labels), len(PROBLEM_LABELS), height=1.45, sharex=True, sharey="row")
    for row, (metric, label) in zip(grid, metric_labels.items(), strict=True):
        for axes, problem in zip(row, PROBLEM_LABELS, strict=True):
            for model, (_, color) in _MODEL_STYLES.items():
                measured = runs[(runs["model"] == model) & (runs["problem"] == problem)].groupby("n_train")[metric]
                means = measured.mean()
                axes.fill_between(means.index, measured.min(), measured.max(), color=color, alpha=0.15, linewidth=0)
                axes.plot(published.loc[(model, problem), metric], color=color, **_PUBLISHED_STYLE)
                axes.plot(means, color=color, marker="o", markersize=2.5)
        row[0].set(ylabel=label, yscale="symlog" if "incorrect" in metric else "log")
        if "incorrect" in metric:
            row[0].set(ylim=(-0.5, 4e6), yticks=[0, 1e2, 1e4, 1e6])
    for top, bottom, title in zip(grid[0], grid[-1], PROBLEM_LABELS.values(), strict=True):
        top.set_title(title)
        bottom.set(xscale="log", xlabel="training designs")
        bottom.set_xticks([20, 50, 200, 1000], ["20", "50", "200", "1,000"])
    handles = [Line2D([], [], color=color, marker="o", label=name) for name, color in _MODEL_STYLES.values()]
    handles.append(Line2D([], [], color=GRAY, label="as published", **_PUBLISHED_STYLE))
    figure.legend(handles=handles, loc="outside upper center", ncols=3)
    return figure


def build_comparison_tables(runs: pd.DataFrame, published: pd.DataFrame) -> list[pd.DataFrame]:
    """Return Tables 1-6 in the paper's order, with the published value in parentheses after each measured value."""
    cells = runs.groupby(CELL_COLUMNS).mean()

    def format_column(metric: str, format_value: Callable[[float], str] = "{:,.0f}".format) -> pd.Series:
        return cells[metric].map(format_value) + published[metric].reindex(cells.index).map(
            lambda value: "" if np.isnan(value) else f" ({format_value(value)})"
        )

    columns = {
        "incorrect, Pareto": format_column("pareto_incorrect"),
        "incorrect, uncertainty": format_column("incorrect"),
        "reductions": format_column("reductions"),
        "reductions (%)": 100 * cells["reductions"] / cells["comparisons"],
        "width": format_column("width", format_significant),
        "coverage (%)": 100 * cells["coverage"],
    }
    table = pd.DataFrame(columns).rename_axis(index={"n_train": "n"})
    return [table.loc[model, problem].reset_index() for model in _MODEL_STYLES for problem in PROBLEM_LABELS]


def build_cost_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the median exact evaluation count and hypervolume of each optimizer on each problem."""
    medians = compute_medians(scores).reset_index().sort_values("problem", kind="stable")
    return pd.DataFrame(
        {
            "problem": medians["problem"],
            "optimizer": medians["algorithm"],
            "exact evaluations": medians["evaluations"].map("{:,.0f}".format),
            "share of the best hypervolume": medians["hypervolume"].map("{:.4f}".format),
        }
    )
