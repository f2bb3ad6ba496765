"""The figures and tables of the advice."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from surrolab.experiments.table import ExperimentTable
from surrolab.report.escape import escape_figure_text
from surrolab.report.style import GRAY, PAGE_WIDTH, PALETTE, create_panels
from surrolab.study.advice.surrogates import SurrogateRanking, compute_effect_sizes

_MAX_EFFECT_PANELS = 12


def build_surrogates_table(scores: pd.DataFrame) -> pd.DataFrame:
    """Return `scores` with display titles, and without the failure reasons if no surrogate failed."""
    titles = {"rmse": "RMSE", "r2": "R²", "reason": "why it failed"}
    return (scores if scores["reason"].any() else scores.drop(columns="reason")).rename(columns=titles)


def plot_predictions(ranking: SurrogateRanking, target: str) -> Figure:
    """Plot the held-out predictions of the best surrogates against the measured `target`."""
    panel_count = max(len(ranking.best_names), 1)
    figure, grid = create_panels(1, panel_count, width=0.4 + 2.1 * panel_count, height=2.4, sharex=True, sharey=True)
    for axes, name, color in zip(grid.flat, ranking.best_names, PALETTE, strict=False):
        validation = ranking.validations[name]
        opacity = min(1, 12 / math.sqrt(len(validation.y)))
        axes.plot(validation.y, validation.mean, ".", color=color, alpha=opacity, mew=0, markersize=5)
        axes.plot(*[[validation.y.min(), validation.y.max()]] * 2, color=GRAY, linewidth=0.6)
        axes.set(title=_wrap_label(name), xlabel=_wrap_label(f"measured {target}"))
    grid[0, 0].set_ylabel("held-out prediction")
    return figure


def plot_effects(curves: pd.DataFrame, experiments: ExperimentTable) -> Figure:
    """Plot the partial dependence `curves` of the inputs with the largest effects, one panel each."""
    names, levels = compute_effect_sizes(curves).index[:_MAX_EFFECT_PANELS], experiments.levels
    row_count = math.ceil(len(names) / 4) or 1
    column_count = math.ceil(len(names) / row_count) or 1
    width = min(PAGE_WIDTH, 1.2 + 2 * column_count)
    height = 1.6 + 0.4 / row_count + 0.6 * any(_needs_rotation(levels.get(name, ())) for name in names)
    figure, grid = create_panels(row_count, column_count, width=width, height=height, sharey=True)
    for axes, name in zip(grid.flat, names, strict=False):
        for _, curve in curves[curves["input"] == name].groupby("surrogate", sort=False):
            axes.plot(curve["value"], curve["prediction"], "o" if name in levels else "-", mfc="none")
        _format_input_axis(axes, experiments, name)
    for unused_axes in grid.flat[len(names) or 1 :]:
        unused_axes.remove()
    figure.supylabel(_wrap_label(experiments.target, 30 * row_count), fontsize=8)
    labels = [_wrap_label(name) for name in curves["surrogate"].unique()]
    figure.legend(grid[0, 0].lines[: len(labels)], labels, loc="outside lower center", ncols=3)
    return figure


def _format_input_axis(axes: Axes, experiments: ExperimentTable, name: str) -> None:
    """Label the x axis with the levels of the input `name`, or add a rug plot of its observed values."""
    space, index = experiments.space, experiments.space.index(name)
    axes.set(xlabel=_wrap_label(name), xscale="log" if space.log[index] else "linear")
    if name in experiments.levels:
        levels = experiments.levels[name][: int(space.upper[index]) + 1]
        labels = [escape_figure_text(level if len(level) <= 16 else f"{level[:15]}…") for level in levels]
        axes.set_xticks(
            range(len(levels)), labels, rotation=90 * _needs_rotation(levels), size=5 if len(levels) > 12 else 7
        )
        axes.set_xlim(-0.5, len(levels) - 0.5)
    else:
        axes.set_xlim(axes.get_xlim())
        observed = np.unique(experiments.designs[:, index])
        axes.vlines(observed, 0, 0.04, transform=axes.get_xaxis_transform(), color=GRAY, linewidth=0.3)


def _needs_rotation(tick_labels: Sequence[str]) -> bool:
    return sum(map(len, tick_labels)) > 16


def _wrap_label(text: str, width: int = 30) -> str:
    return escape_figure_text(textwrap.fill(text, width, max_lines=3, placeholder="…"))
