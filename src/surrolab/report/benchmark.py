"""Benchmark figures: convergence curves and final scores."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import moocore
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from surrolab.benchmarking.scores import select_measure
from surrolab.report.escape import escape_figure_text
from surrolab.report.style import COLUMN_WIDTH, GRAY, PAGE_WIDTH, assign_line_styles, create_panels

_MEASURE_LABELS = {
    "best": "best value",
    "regret": "regret",
    "loss": "missing\nhypervolume",
    "igd_plus": "IGD+",
    "epsilon": "additive epsilon",
}
_MAX_BAND_COUNT = 8  # with more optimizers, quartile bands would hide the lines and the legend would fill a column
_MAX_PANEL_COUNT = 24  # that fit on a page


def describe_figures(scores: pd.DataFrame) -> dict[str, str]:
    """Return the captions of the convergence curves ("progress") and of the final scores ("final")."""
    shown = _select_problems(scores)
    counts = shown["problem"].nunique(), scores["problem"].nunique()
    suffix = " It shows {} of the {} problems, in the largest dimensions.".format(*counts) * (counts[0] < counts[1])
    bands = ", with the quartiles as a band" * (scores["algorithm"].nunique() <= _MAX_BAND_COUNT)
    has_surfaces = shown["objectives"] == 2
    final_parts = [
        "With two objectives, each line is an optimizer's median attainment surface." * int(has_surfaces.any()),
        f"{'Otherwise each' if has_surfaces.any() else 'Each'} dot is a run, and each line the median of the optimizer "
        "with that number in the legend." * int(not has_surfaces.all()),
    ]
    return {
        "progress": f"Convergence curves: the median over the runs{bands}.{suffix}",
        "final": " ".join(filter(None, ["Final results.", *final_parts])) + suffix,
    }


def _select_problems(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the problems that fit on a page, preferring large dimensions."""
    dimensions = table.groupby("problem", sort=False)["dimension"].first().astype(float)
    return table[table["problem"].isin(dimensions.sort_values(ascending=False, kind="stable").index[:_MAX_PANEL_COUNT])]


def plot_convergence(curves: pd.DataFrame, *, narrow: bool) -> Figure:
    """Plot the median and quartiles over runs. Up to four multi-objective problems get all three indicators."""
    problems = dict(list(_select_problems(curves).groupby("problem", sort=False)))
    panels = [(name, select_measure(rows)) for name, rows in problems.items()]
    column_count = None
    if len(problems) <= 4 and all(measure == "loss" for _, measure in panels):
        panels = [(name, measure) for measure in ("loss", "igd_plus", "epsilon") for name in problems]
        column_count = len(problems) if len(problems) > 1 else None
    styles = assign_line_styles(curves["algorithm"])
    figure, grid = _create_panel_grid([name for name, _ in panels], styles, narrow, column_count)
    for axes, (name, measure) in zip(grid, panels, strict=True):
        rows = problems[name]
        floor = _set_axis_scale(axes, rows, measure)
        for algorithm, runs in rows.groupby("algorithm"):
            table = runs.pivot(index="repetition", columns="evaluations", values=measure).clip(lower=floor)
            low, median, high = _compute_quartiles(table.to_numpy())
            is_single_point = np.isfinite(median).sum() == 1  # e.g. imported runs with only a final value
            axes.plot(
                table.columns,
                median,
                marker="o" if is_single_point else "",
                clip_on=not is_single_point,
                **styles[algorithm],
            )
            if len(styles) <= _MAX_BAND_COUNT:
                axes.fill_between(table.columns, low, high, color=styles[algorithm]["color"], alpha=0.15, linewidth=0)
        axes.set(xlabel="evaluations", ylabel=_MEASURE_LABELS[measure], xlim=(0, rows["evaluations"].max()))
        axes.locator_params(axis="x", nbins=4, integer=True)
        _annotate_if_empty(axes)
    return figure


def plot_final_scores(scores: pd.DataFrame, fronts: pd.DataFrame, *, narrow: bool) -> Figure:
    """Plot attainment surfaces for problems with two objectives, and otherwise each run's final score."""
    styles = assign_line_styles(scores["algorithm"])
    problems = list(_select_problems(scores).groupby("problem", sort=False))
    is_numbered = (scores["objectives"] != 2).any()
    legend = {f"{number}: {name}" if is_numbered else name: styles[name] for number, name in enumerate(styles, 1)}
    figure, grid = _create_panel_grid([name for name, _ in problems], legend, narrow)
    for axes, (name, rows) in zip(grid, problems, strict=True):
        points = fronts[fronts["problem"] == name].dropna(axis=1, how="all")
        if "f2" in points and "f3" not in points:
            _draw_attainment_surfaces(
                axes, points, rows.groupby("algorithm").size(), styles, -1 if rows["negated"].any() else 1
            )
        else:
            _draw_final_scores(axes, rows, styles)
        _annotate_if_empty(axes)
    return figure


def _draw_final_scores(axes: Axes, rows: pd.DataFrame, styles: Mapping[str, dict[str, Any]]) -> None:
    measure = select_measure(rows)
    floor = _set_axis_scale(axes, rows, measure)
    for index, (algorithm, style) in enumerate(styles.items()):
        values = rows.loc[rows["algorithm"] == algorithm, measure].clip(lower=floor).to_numpy()
        positions = index + np.linspace(-0.25, 0.25, len(values))
        axes.plot(positions, np.where(np.isfinite(values), values, np.nan), ".", color=style["color"], alpha=0.6, mew=0)
        axes.plot([index - 0.4, index + 0.4], [_compute_quartiles(values)[1]] * 2, **style)
    axes.set_xticks(range(len(styles)), [str(number) for number in range(1, len(styles) + 1)])
    axes.set(xlabel="optimizer", ylabel=_MEASURE_LABELS[measure])
    axes.set_xlim(-0.6, len(styles) - 0.4)


def _draw_attainment_surfaces(
    axes: Axes, points: pd.DataFrame, run_counts: pd.Series, styles: Mapping[str, dict[str, Any]], sign: int
) -> None:
    """Draw each optimizer's median attainment surface, in a band from the 25% to the 75% surface."""
    objectives = points[["f1", "f2"]].to_numpy()
    best_front = objectives[moocore.is_nondominated(objectives)]
    span = np.where(np.ptp(best_front, axis=0) > 0, np.ptp(best_front, axis=0), 1 + np.ptp(objectives, axis=0))
    median_ideals = points.groupby(["algorithm", "repetition"])[["f1", "f2"]].min().groupby("algorithm").median()
    start = best_front.min(axis=0) - 0.05 * span
    end = np.maximum(best_front.max(axis=0), median_ideals.max().to_numpy()) + 0.25 * span
    f1_grid = np.linspace(start[0], end[0], 400)
    for algorithm, algorithm_points in points.groupby("algorithm"):
        attained = np.full((run_counts[algorithm], len(f1_grid)), np.inf)
        for row, (_, front) in zip(attained, algorithm_points.groupby("repetition"), strict=False):
            row[:] = np.append(np.inf, front["f2"])[np.searchsorted(front["f1"], f1_grid, side="right")]
        x, (low, median, high) = sign * f1_grid, sign * _compute_quartiles(np.minimum(attained, end[1] + span[1]))
        axes.plot(x, median, drawstyle="steps-post", **styles[algorithm])
        if len(styles) <= _MAX_BAND_COUNT:
            axes.fill_between(x, low, high, color=styles[algorithm]["color"], alpha=0.15, linewidth=0, step="post")
    xlim, ylim = np.sort(sign * np.column_stack([start, end]))
    axes.set(xlabel="objective 1", ylabel="objective 2", xlim=xlim, ylim=ylim)


def _compute_quartiles(values: Any) -> Any:
    """Return the quartiles along axis 0, with NaN (not drawn) where the runs had no feasible point."""
    with np.errstate(invalid="ignore"):
        quartiles = np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    return np.where(np.isfinite(quartiles), quartiles, np.nan)


def _set_axis_scale(axes: Axes, rows: pd.DataFrame, measure: str) -> float | None:
    """Use a log axis if the values span a wide range. Return the floor at which zero is then drawn, or None."""
    values = rows[measure]
    positive = values[np.isfinite(values) & (values > 0)]
    if (rows["loss"] < 0).any() or positive.empty or positive.max() < 30 * positive.min():
        return None
    axes.set_yscale("log")
    floor = max(float(positive.min()) / 3, float(positive.max()) * 1e-12)
    if (values < floor).any():
        axes.axhline(floor, color=GRAY, linewidth=0.5, linestyle=":")
        axes.annotate("≈ 0", (0, floor), (2, 1), xycoords=("axes fraction", "data"), textcoords="offset points", size=6)
    return floor


def _annotate_if_empty(axes: Axes) -> None:
    if not any(np.isfinite(np.asarray(line.get_ydata(), dtype=float)).any() for line in axes.lines):
        axes.text(0.5, 0.5, "most runs found\nno feasible point", ha="center", va="center", transform=axes.transAxes)


def _create_panel_grid(
    titles: list[str], styles: Mapping[str, dict[str, Any]], narrow: bool, column_count: int | None = None
) -> tuple[Figure, list[Axes]]:
    """Create titled panels above a legend. If `narrow`, up to three panels fit one column of a two-column paper."""
    panel_count, narrow = len(titles), narrow and len(styles) <= _MAX_BAND_COUNT
    column_count = column_count or (
        (1 if narrow else panel_count) if panel_count <= 3 else 2 if panel_count == 4 else 3 if panel_count <= 12 else 4
    )
    row_count = math.ceil(panel_count / column_count)
    width = COLUMN_WIDTH if column_count == 1 and len(styles) <= _MAX_BAND_COUNT else PAGE_WIDTH
    labels = [textwrap.fill(name, 44) for name in styles]
    max_label_length = max(len(line) for label in labels for line in label.splitlines() or [""])
    legend_column_count = max(1, min(len(labels), int(width / (0.55 + 0.06 * max_label_length))))
    legend_height = 0.16 * (math.ceil(len(labels) / legend_column_count) + sum(label.count("\n") for label in labels))
    figure, grid = create_panels(
        row_count,
        column_count,
        width=width,
        height=(1.75 if row_count < 3 else 1.5) + (legend_height + 0.1) / row_count,
    )
    for axes, title in zip(grid.flat, titles, strict=False):
        axes.set_title(escape_figure_text(textwrap.fill(title, int((width / column_count - 0.5) / 0.07))))
    for unused_axes in grid.flat[panel_count:]:
        unused_axes.remove()
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(
        handles, [escape_figure_text(label) for label in labels], loc="outside lower center", ncols=legend_column_count
    )
    return figure, list(grid.flat[:panel_count])
