"""Figures and a table that compare the ranking schemes on the same runs."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surrolab.report.comparison import CHARACTER_WIDTH, LINE_HEIGHT, draw_rank_cells, format_label
from surrolab.report.style import GRAY, PAGE_WIDTH, assign_line_styles, create_panels
from surrolab.stats.schemes import SchemeComparison

_SCHEME_LABELS = {"igd_plus": "IGD+", "gd": "GD"}


def _label_schemes(axes: Axes, schemes: SchemeComparison, color: str, rotation: int) -> None:
    """Label the x axis with the schemes, and draw separators between the indicators, the ensembles and moDSC."""
    names = [_SCHEME_LABELS.get(name, name) for name in schemes.comparisons]
    axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=rotation)
    for boundary in (len(schemes.maximized), len(names) - 1):
        axes.axvline(boundary, color=color, linewidth=1.5 if color == "white" else 0.5)


def plot_mean_ranks(schemes: SchemeComparison) -> Figure:
    """Plot each algorithm's mean rank as a line across the schemes."""
    means = schemes.mean_ranks
    labels = [format_label(name) for name in means.index]
    legend_column_count = int(PAGE_WIDTH / (CHARACTER_WIDTH * max(map(len, labels)) + 0.6))
    figure, ((axes,),) = create_panels(height=2 + LINE_HEIGHT * math.ceil(len(labels) / legend_column_count))
    styles = assign_line_styles(means.index)
    lines = [axes.plot(np.arange(len(row)) + 0.5, row, marker="o", **styles[name])[0] for name, row in means.iterrows()]
    _label_schemes(axes, schemes, GRAY, rotation=0)
    axes.set(ylim=(len(means) + 0.15, 0.85), xlim=(0, means.shape[1]), ylabel="mean rank (1 is best)")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(lines, labels, loc="outside upper center", ncols=legend_column_count)
    return figure


def plot_problem_ranks(schemes: SchemeComparison) -> Figure:
    """Plot one heat map of ranks per algorithm, problems by schemes. In a uniform row, all schemes agree."""
    algorithms, problems = schemes.mean_ranks.index, schemes.selected.ranks.index
    column_count = min(len(algorithms), 4)
    row_count = math.ceil(len(algorithms) / column_count)
    figure, grid = create_panels(
        row_count, column_count, height=LINE_HEIGHT * len(problems) + 0.3 + 0.7 / row_count, sharey=True
    )
    for index, (axes, algorithm) in enumerate(zip(grid.flat, algorithms, strict=False)):
        ranks = np.transpose([comparison.ranks[algorithm] for comparison in schemes.comparisons.values()])
        draw_rank_cells(axes, ranks, np.arange(len(problems) + 1), len(algorithms), font_size=5)
        _label_schemes(axes, schemes, "white", rotation=90)
        axes.set_yticks(np.arange(len(problems)) + 0.5, [format_label(name) for name in problems])
        axes.set_title(format_label(algorithm), wrap=True)
        axes.tick_params(labelbottom=index + column_count >= len(algorithms))
    for axes in grid.flat[len(algorithms) :]:
        axes.set_visible(False)
    return figure


def build_scheme_table(schemes: SchemeComparison) -> pd.DataFrame:
    """Return each scheme's mean ranks and omnibus p-value. Up to six algorithms are columns; more are rows."""
    table = schemes.mean_ranks.map("{:.2f}".format)
    tests = [comparison.omnibus for comparison in schemes.comparisons.values()]
    if all(tests):
        table.loc["omnibus p"] = [f"{test.p_value:.2g}" for test in tests if test]
    table = table.rename(columns=_SCHEME_LABELS).rename_axis(columns="scheme")
    return (table.T if len(table) <= 7 else table).reset_index(allow_duplicates=True)
