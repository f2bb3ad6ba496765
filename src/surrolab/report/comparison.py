"""Figures of a statistical comparison: the rank heat map and the critical difference diagram."""

import math
import textwrap
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surrolab.core import Floats, Ints
from surrolab.report.escape import escape_figure_text
from surrolab.report.style import COLUMN_WIDTH, GRAY, PAGE_WIDTH, PALETTE, create_panels

if TYPE_CHECKING:
    from surrolab.stats.comparison import Comparison

CHARACTER_WIDTH, LINE_HEIGHT = 0.062, 0.17  # of label text, in inches
MAX_LABELED_ROW_COUNT, MAX_ANNOTATED_CELL_COUNT = 60, 800


def format_label(name: Hashable) -> str:
    """Return `name` escaped for a figure. A long name is elided in the middle, where similar names rarely differ."""
    text = " ".join(str(name).split())
    return escape_figure_text(text if len(text) <= 41 else f"{text[:20]}…{text[-20:]}")


def draw_rank_cells(axes: Axes, ranks: Floats, edges: Floats | Ints, max_rank: int, *, font_size: float) -> QuadMesh:
    """Draw `ranks` as a heat map with the row boundaries `edges`. In a dense map, annotate only the last row."""
    is_dense = len(ranks) > MAX_LABELED_ROW_COUNT + 1 or ranks.size > MAX_ANNOTATED_CELL_COUNT
    column_edges = np.arange(ranks.shape[1] + 1)
    mesh = axes.pcolormesh(column_edges, edges, ranks, cmap="YlGnBu_r", vmin=1, vmax=max_rank, rasterized=is_dense)
    for row in range(len(ranks) - 1 if is_dense else 0, len(ranks)):
        for column, rank in enumerate(ranks[row]):
            color, center = "white" if rank - 1 < 0.42 * (max_rank - 1) else "black", edges[row : row + 2].mean()
            axes.text(
                column + 0.5, center, f"{rank:g}", ha="center", va="center", size=font_size, c=color, in_layout=False
            )
    axes.set_ylim(edges[-1], 0)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return mesh


def plot_rank_heat_map(comparison: Comparison) -> Figure:
    """Plot the ranks as problems by algorithms, best first. An asterisk marks a problem that is ranked by mean."""
    means, ranking = comparison.mean_ranks, comparison.ranking
    ranks = comparison.ranks[means.index]
    problem_count, algorithm_count = ranks.shape
    by_mean = ranking.by_mean.to_numpy() if ranking else np.zeros(problem_count, bool)
    row_labels = [format_label(name) + " *" * int(flag) for name, flag in zip(ranks.index, by_mean, strict=True)]
    column_labels = [format_label(name) for name in ranks.columns]
    margin, label_width = (
        CHARACTER_WIDTH * max(9, *map(len, row_labels)),
        CHARACTER_WIDTH * max(map(len, column_labels)),
    )
    cell_width = max(0.26, min(label_width + 0.1, (PAGE_WIDTH - margin - 0.8) / algorithm_count))
    is_rotated = label_width > cell_width
    height = (
        LINE_HEIGHT * max(4, min(problem_count, MAX_LABELED_ROW_COUNT) + 1)
        + (label_width if is_rotated else LINE_HEIGHT)
        + 0.35
    )
    figure, ((axes,),) = create_panels(
        width=max(COLUMN_WIDTH, margin + cell_width * algorithm_count + 0.8), height=height
    )
    cell_values = np.vstack([ranks.to_numpy(), means.round(2 if algorithm_count < 10 else 1).to_numpy()])
    edges = np.r_[np.arange(problem_count + 1), problem_count + max(1, problem_count / MAX_LABELED_ROW_COUNT)]
    mesh = draw_rank_cells(axes, cell_values, edges, algorithm_count, font_size=6.5)
    centers, step = (edges[1:] + edges[:-1]) / 2, math.ceil(problem_count / MAX_LABELED_ROW_COUNT)
    axes.axhline(problem_count, color="white", linewidth=2)
    axes.set_xticks(np.arange(algorithm_count) + 0.5, column_labels, rotation=90 if is_rotated else 0)
    labeled_rows = range(0, problem_count - step + 1, step)
    axes.set_yticks(centers[[*labeled_rows, problem_count]], [*(row_labels[row] for row in labeled_rows), "mean rank"])
    axes.tick_params(labeltop=True, labelbottom=False)
    if by_mean.any():
        axes.set_xlabel("* ranked by mean, even where no test rejects", size=7, loc="left")
    colorbar = figure.colorbar(
        mesh,
        label="rank (1 is best)",
        ticks=MaxNLocator(5, integer=True),
        shrink=min(1, 10 / problem_count**0.5 / 3),
        pad=0.02,
    )
    colorbar.ax.invert_yaxis()
    return figure


def plot_critical_difference(comparison: Comparison) -> Figure:
    """Plot Demšar's diagram: the algorithms by mean rank, with a bar joining those that do not differ significantly."""
    posthoc = comparison.posthoc
    scores = posthoc.scores if posthoc else comparison.mean_ranks
    algorithm_count, left_count, cliques = len(scores), (len(scores) + 1) // 2, _find_cliques(comparison)
    low, high = min(1, math.floor(scores.min())), max(algorithm_count, math.ceil(scores.max()))
    labels = [f"{format_label(name)} ({score:.2f})" for name, score in scores.items()]
    clique_height = 0.6 + 0.4 * len(cliques)  # in text lines below the axis
    width = (
        min(PAGE_WIDTH, max(COLUMN_WIDTH, 2.2 + 0.08 * algorithm_count + 2 * CHARACTER_WIDTH * max(map(len, labels))))
        + max(0, algorithm_count - 20) * 0.05
    )
    figure, ((axes,),) = create_panels(width=width, height=LINE_HEIGHT * (clique_height + left_count + 1) + 0.75)
    for index, (label, score) in enumerate(zip(labels, scores, strict=True)):
        is_left = index < left_count
        y, label_x = clique_height + 0.4 + (index if is_left else algorithm_count - 1 - index), low if is_left else high
        axes.plot([score, score, label_x], [0, y, y], color=GRAY, linewidth=0.7, clip_on=False)
        offset, alignment = (-3, "right") if is_left else (3, "left")
        axes.annotate(label, (label_x, y), (offset, 0), textcoords="offset points", ha=alignment, va="center", size=7)
    for level, (start, end) in enumerate(cliques):
        axes.plot(
            [start, end], [0.6 + 0.4 * level] * 2, "o-", color=PALETTE[0], linewidth=2.4, markersize=2.4, clip_on=False
        )
    axes.set(xlim=(low, high), ylim=(clique_height + left_count + 0.6, 0), yticks=[])
    axes.xaxis.set(major_locator=MaxNLocator(6, integer=True), ticks_position="top", label_position="top")
    axes.set_xlabel(f"{scores.name} (lower is better)")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    if posthoc and posthoc.critical_difference <= high - low:
        y, text = clique_height + left_count + 0.4, f"CD = {posthoc.critical_difference:.2f}"
        axes.plot([low, low + posthoc.critical_difference], [y, y], "|-", color="black", linewidth=0.8, clip_on=False)
        axes.annotate(text, (low, y), (-4, 0), textcoords="offset points", ha="right", va="center", size=7)
    figure.supxlabel(
        textwrap.fill(_format_caption(comparison), int(width / CHARACTER_WIDTH * 1.12)), size=7, color=GRAY
    )
    return figure


def _find_cliques(comparison: Comparison) -> list[tuple[float, float]]:
    """Return the maximal score intervals within which no tested pair differs significantly."""
    if (posthoc := comparison.posthoc) is None:
        return [(rank, rank) for rank, count in comparison.mean_ranks.value_counts().items() if count > 1]
    scores, nonsignificant_pairs = posthoc.scores, posthoc.pairs[~posthoc.pairs["differ"]]
    group_scores = (scores.loc[[name, *group["second"]]] for name, group in nonsignificant_pairs.groupby("first"))
    intervals = {(group.min(), group.max()) for group in group_scores}
    return sorted(a for a in intervals if not any(a != b and b[0] <= a[0] and a[1] <= b[1] for b in intervals))


def _format_caption(comparison: Comparison) -> str:
    omnibus, posthoc = comparison.omnibus, comparison.posthoc
    if omnibus is None or posthoc is None:
        return "One problem: algorithms at one rank were not shown to differ."
    if not omnibus.rejected:
        return f"No difference was found over {len(comparison.ranks)} problems (p = {omnibus.p_value:.2g})."
    if len(posthoc.scores) == 2:
        return f"The two differ over {len(comparison.ranks)} problems (p = {omnibus.p_value:.2g})."
    control_text = "" if posthoc.control is None else f" from {format_label(posthoc.control)}"
    return f"A bar joins algorithms not shown to differ{control_text} ({posthoc.procedure.title()}'s procedure)."


def describe_ranks(comparison: Comparison) -> str:
    """Return the caption of the rank heat map."""
    if comparison.ranking is None:
        return "Ranks on each problem, from 1 for the best."
    caption = "Ranks on each problem, from 1 for the best. Algorithms that do not differ significantly share a rank"
    if not comparison.ranking.by_mean.any():
        return f"{caption}."
    return (
        f"{caption}, except on problems marked *: there the tests form no groups, so the ranks follow the means, "
        "whether or not these differ significantly."
    )
