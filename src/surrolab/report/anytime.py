"""Figures, tables and captions of the anytime measures."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from surrolab.report.comparison import CHARACTER_WIDTH, LINE_HEIGHT, format_label
from surrolab.report.comparison_tables import pivot_cells
from surrolab.report.style import COLUMN_WIDTH, PAGE_WIDTH, assign_line_styles
from surrolab.report.tables import format_significant, mark_bold_cells
from surrolab.stats import bbob
from surrolab.stats.anytime import MEASURES, Anytime

MAX_PANEL_COUNT = 48
_MARKERS = "osD^vP<>X"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def plot_ecdf(anytime: Anytime) -> Figure:
    """Plot the runtime ECDFs, with a row of panels for each dimension and a column for each function group.

    Without groups, the dimensions share a row if functions recur in several; otherwise there is a single panel.
    """
    runs = anytime.runs
    is_per_dimension = runs["dimension"].notna().all()
    splits_dimensions = is_per_dimension and (anytime.has_scaling or runs["dimension"].nunique() == 1)
    row_groups = list(runs.groupby("dimension")) if splits_dimensions else [(None, runs)]
    groups = [group for group in bbob.FUNCTIONS_BY_GROUP if group in set(runs["group"])]
    columns = ["", *groups] if runs["group"].nunique() > 1 else [""]
    panels = [
        (group, dimension, rows[rows["group"] == group] if group else rows)
        for (dimension, rows), group in itertools.product(row_groups, columns)
    ][:MAX_PANEL_COUNT]
    column_count = len(columns) if len(row_groups) > 1 and len(columns) > 1 else min(len(panels), 3)
    titles = [
        ", ".join(filter(None, [group or "all functions", dimension and f"{dimension:g}-D"]))
        for group, dimension, _ in panels
    ]
    x_label = "evaluations / dimension" if splits_dimensions else "evaluations"
    figure, grid, styles = _create_grid(
        anytime.algorithms, titles, column_count, x_label, "fraction of targets reached"
    )
    limits = [rows["evaluations"].max() / (dimension or 1) for _, dimension, rows in panels]
    low, high = (
        -math.log10(max(dimension or 1 for _, dimension, _ in panels)),
        math.log10(max(2, *filter(math.isfinite, limits))),
    )
    top = 0.05
    for axes, (_, dimension, rows), limit in zip(grid, panels, limits, strict=True):
        if not rows.empty:
            evaluations = np.unique(np.geomspace(1, max(limit * (dimension or 1), 1), 150).round())
            ecdf = anytime.compute_ecdf(evaluations, rows["problem"].unique())
            x, top = np.log10(evaluations / (dimension or 1)), max(top, ecdf.max(axis=None))
            last_evaluations = rows.groupby("algorithm")["evaluations"].max()
            for algorithm, style in styles.items():
                stop = evaluations.searchsorted(last_evaluations[algorithm]) + 1
                axes.plot(
                    x[:stop],
                    ecdf[algorithm].to_numpy()[:stop],
                    drawstyle="steps-post",
                    markevery=[-1],
                    clip_on=False,
                    **style,
                )
    for index, axes in enumerate(grid):
        axes.set(xlim=(low, high), ylim=(0, min(1, top * 1.05)))
        axes.set_xticks(*_compute_log_ticks(low, high, 4 if column_count > 3 else 7))
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=index % column_count == 0, labelbottom=index + column_count >= len(grid))
    return figure


def plot_scaling(anytime: Anytime) -> Figure:
    """Plot ERT / dimension against the dimension for each function, at one target for all its dimensions."""
    ert = anytime.ert.dropna(subset="dimension")
    ert = ert[ert.groupby("function")["dimension"].transform("nunique") > 1]
    panels = list(_select_targets(ert, "function").groupby("function", sort=False))[:MAX_PANEL_COUNT]
    titles = [f"{function}\ntarget {_format_target(rows['target'].iloc[0])}" for function, rows in panels]
    column_count = len(panels) if len(panels) <= 4 else 3 if len(panels) <= 9 else 4 if len(panels) <= 16 else 6
    figure, grid, styles = _create_grid(anytime.algorithms, titles, column_count, "dimension", "ERT / dimension")
    dimensions = np.unique(ert["dimension"])
    for index, (axes, (_, rows)) in enumerate(zip(grid, panels, strict=True)):
        table = rows.pivot_table("ert", "dimension", "algorithm").replace(np.inf, np.nan)
        table = np.log10(table.div(table.index, axis=0))
        for algorithm, style in styles.items():
            axes.plot(np.log10(table.index), table[algorithm], **style)
        finite = table.to_numpy()[table.notna()] if table.notna().any(axis=None) else np.zeros(1)
        low, high = math.floor(finite.min() - 0.05), math.ceil(finite.max() + 0.05)
        axes.set_yticks(*_compute_log_ticks(low, high, 4))
        axes.set_xticks(np.log10(dimensions), [f"{dimension:g}" for dimension in dimensions])
        axes.set(ylim=(low, high), xlim=np.log10([dimensions[0] / 1.15, dimensions[-1] * 1.15]))
        axes.tick_params(labelbottom=index + column_count >= len(grid))
    return figure


def plot_budget_ranks(mean_ranks: pd.DataFrame) -> Figure:
    """Plot the result of `Anytime.rank_budgets`."""
    figure, [axes], styles = _create_grid(list(mean_ranks), [""], 1, "fraction of the budget", "mean rank (1 is best)")
    for algorithm, style in styles.items():
        axes.plot(np.log10(mean_ranks.index), mean_ranks[algorithm], **style)
    axes.set_xticks(np.log10(mean_ranks.index), [f"{fraction:.0%}" for fraction in mean_ranks.index])
    axes.set_ylim(len(styles) + 0.15, 0.85)
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    return figure


def _compute_log_ticks(low: float, high: float, max_count: int) -> tuple[range, list[str]]:
    """Return ticks at powers of ten for an axis in log10 units, which matplotlib draws far faster than a log axis."""
    first, last = math.ceil(low - 1e-9), math.floor(high + 1e-9)
    exponents = range(first, last + 1, math.ceil((last - first + 1) / max_count))
    return exponents, ["10" + str(exponent).translate(_SUPERSCRIPTS) for exponent in exponents]


def _create_grid(
    algorithms: Sequence[str], titles: Sequence[str], column_count: int, x_label: str, y_label: str
) -> tuple[Figure, list[Axes], dict[str, dict[str, Any]]]:
    """Create titled panels above a legend, and return each algorithm's line style.

    The margins are computed here, in inches, because a constrained layout would triple the time to draw many panels.
    """
    line_styles = assign_line_styles(algorithms)
    styles: dict[str, dict[str, Any]] = {
        name: dict(line_styles[name], marker=_MARKERS[sorted(algorithms).index(name) % 9]) for name in algorithms
    }
    labels, row_count = list(map(format_label, algorithms)), math.ceil(len(titles) / column_count)
    width = COLUMN_WIDTH if column_count == 1 and len(labels) <= 8 else PAGE_WIDTH
    legend_column_count = max(1, min(len(labels), int(width / (CHARACTER_WIDTH * max(map(len, labels)) + 0.55))))
    legend_height = LINE_HEIGHT * math.ceil(len(labels) / legend_column_count) + 0.05
    left, gap = 0.58, 0.34 if y_label.startswith("ERT") else 0.16
    panel_width = (width - left - 0.14 - gap * (column_count - 1)) / column_count
    line_length, font_size = int((panel_width + gap) / 0.054), 6.5 if column_count > 3 else 8
    line_length = line_length if column_count > 3 else int(line_length * 0.8)
    titles = [
        "\n".join(
            format_label(part)
            for line in title.splitlines()
            for part in textwrap.wrap(line, line_length, max_lines=2, placeholder="…")
        )
        for title in titles
    ]
    title_height = 0.14 + font_size / 60 * max(len(title.splitlines()) for title in titles)
    panel_height, bottom = min(1.7, max(0.8, 0.75 * panel_width)), legend_height + 0.42
    height = bottom + row_count * (panel_height + title_height)
    figure, grid = Figure(figsize=(width, height)), []
    for index, title in enumerate(titles):
        row, column = divmod(index, column_count)
        x, y = left + column * (panel_width + gap), height - (row + 1) * (panel_height + title_height)
        grid.append(figure.add_axes((x / width, y / height, panel_width / width, panel_height / height)))
        grid[-1].set_title(title, size=font_size, y=1, pad=4)
    figure.text((left + width - 0.14) / 2 / width, (legend_height + 0.06) / height, x_label, ha="center")
    figure.text(0.06 / width, (bottom + height - title_height) / 2 / height, y_label, rotation=90, va="center")
    handles = [Line2D([], [], **style) for style in styles.values()]
    figure.legend(handles, labels, loc="lower center", ncols=legend_column_count, borderaxespad=0, columnspacing=1.2)
    return figure, grid, styles


def _select_targets(ert: pd.DataFrame, key: str) -> pd.DataFrame:
    """Keep one target per `key`: the hardest that half of the runs on each problem reach, or else the easiest."""
    rates = ert.groupby([key, "target", "problem"] if key != "problem" else [key, "target"])["success_rate"].mean()
    rates = rates.groupby([key, "target"]).min().reset_index()
    easiest = rates.groupby(key)["target"].max()
    targets = rates[rates["success_rate"] >= 0.5].groupby(key)["target"].min().reindex(easiest.index).fillna(easiest)
    return ert[ert["target"] == ert[key].map(targets)]


def _format_target(target: float) -> str:
    return np.format_float_scientific(target, 3, trim="-", exp_digits=2)


def build_ert_table(anytime: Anytime) -> pd.DataFrame:
    """Format "ERT (successes/runs)" at one default target for each problem, or at all given ones. The least is bold."""
    ert = _select_targets(anytime.ert, "problem") if anytime.has_default_targets else anytime.ert
    texts = [
        f"{'∞' if math.isinf(row.ert) else f'{row.ert:,.0f}'} ({row.successes}/{row.runs})" for row in ert.itertuples()
    ]
    is_best = (ert["ert"] == ert.groupby(["problem", "target"])["ert"].transform("min")) & (ert["successes"] > 0)
    cells = ert.assign(text=texts, is_best=is_best).set_index(["problem", "target", "algorithm"])
    rows = cells.index.droplevel("algorithm").unique()
    table, is_bold = (cells[name].unstack().loc[rows, anytime.algorithms] for name in ("text", "is_best"))
    table = table.rename(_format_target, level="target").rename_axis(columns=None)
    return mark_bold_cells(table.reset_index(allow_duplicates=True), is_bold.to_numpy(bool))


def build_aocc_table(anytime: Anytime) -> pd.DataFrame:
    """Format the mean AOCC by function group and dimension, or else by problem, and overall. The largest is bold."""
    runs = anytime.runs
    means = runs.pivot_table("aocc", "problem", "algorithm", sort=False)[anytime.algorithms]
    table, problems = means, runs.groupby("problem", sort=False).first()
    if has_groups := (problems["group"] != "").all() and problems["dimension"].notna().all():
        table = means.groupby([problems["dimension"], problems["group"]], sort=False).mean()
        table = table.sort_index(level=0, sort_remaining=False, kind="stable")
        table.index = [f"{group}, {dimension:g}-D" for dimension, group in table.index]
    row_name = "functions" if has_groups else "problem"
    cells = pd.concat([table, means.mean().to_frame("mean over all problems").T]).round(3).stack()
    cells = cells.rename_axis([row_name, "algorithm"]).reset_index(name="aocc")
    is_bold = cells["aocc"] == cells.groupby(row_name)["aocc"].transform("max")
    return pivot_cells(cells.assign(text=cells["aocc"].map("{:.3f}".format), is_bold=is_bold), {}, row_name)


def build_cpu_time_table(anytime: Anytime) -> pd.DataFrame:
    """Format the CPU milliseconds per evaluation by dimension and algorithm. A dash marks runs that were not timed."""
    runs = anytime.runs.assign(evaluations=anytime.runs["evaluations"].where(anytime.runs["seconds"].notna()))
    totals = runs.groupby(["dimension", "algorithm"], dropna=False)[["seconds", "evaluations"]].sum(min_count=1)
    cells = (
        (1000 * totals["seconds"] / totals["evaluations"].replace(0, np.nan))
        .map(format_significant)
        .reset_index(name="text")
    )
    cells = cells.sort_values("algorithm", key=lambda names: names.map(anytime.algorithms.index), kind="stable")
    dimensions = [f"{dimension:g}".replace("nan", "any") for dimension in cells["dimension"]]
    return pivot_cells(cells.assign(dimension=dimensions, is_bold=False), {}, "dimension")


def describe_anytime(anytime: Anytime) -> dict[str, str]:
    """Return the caption of each figure and table."""
    measures = anytime.runs["measure"].unique()
    ranges = " or ".join(
        f"a {name} from {10.0 ** MEASURES[name][0]:g} to {10.0 ** MEASURES[name][1]:g}" for name in measures
    )
    target_text = (
        ranges
        if anytime.has_default_targets
        else f"a {anytime.measure} of {', '.join(map('{:g}'.format, anytime.targets[0]))}"
    )
    gap_note = " The relative gap is 0 at the best value of any run and 1 at the median first value." * (
        "relative gap" in measures
    )
    selection = "the hardest that half of all runs reach"
    return {
        "ecdf": f"Runtime ECDFs: the fraction of (run, target) pairs reached, with equal weight for each problem. The "
        f"{anytime.targets.shape[1]} targets are {target_text}. A marker ends each algorithm's longest run.{gap_note}",
        "scaling": f"Expected running time (ERT) divided by the dimension. The target {anytime.measure}, below each "
        f"function's name, is {selection} in every dimension, or else the easiest. "
        "A missing point means that no run reached it.",
        "budget_ranks": "Mean rank over the problems by Deep Statistical Comparison, at fractions of the budget.",
        "ert": f"Expected running time (ERT) in evaluations to reach the target {anytime.measure}, with the successful "
        "and all runs in parentheses. The least is bold."
        + f" Each problem's target is {selection}, or else the easiest."
        * anytime.has_default_targets,
        "aocc": f"Area over the convergence curve, from 0 to 1, on a logarithmic scale of {ranges}. "
        "The largest is bold.",
        "cpu_time": "CPU time per evaluation in milliseconds, including the evaluation itself.",
    }
