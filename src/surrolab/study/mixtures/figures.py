"""Figures of the mixture surrogate study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from surrolab.core import Floats
from surrolab.report.style import PALETTE, create_panels

_MODEL_LABELS = {"kriging": "kriging", "rbf": "RBF", "polynomial": "polynomial", "mars": "MARS"}
_RULE_LABELS = {"dempster": "Dempster", "yager": "Yager", "inagaki": "Inagaki", "pcr5": "PCR5"}
_CONTOUR_LEVELS = (1, 2, 5, 10, 20, 50, 100, 200)


def plot_branin_surfaces(trace: Mapping[str, Floats]) -> Figure:
    """Plot the Branin function, and the selected surrogate with its samples at each stage of `trace`."""
    panels = [("Branin", trace["truth"], 0)] + [
        (f"{sample_count} evaluations", surface, sample_count)
        for sample_count, surface in zip(trace["stages"], trace["surfaces"], strict=True)
    ]
    figure, [row] = create_panels(1, len(panels), height=1.85, sharex=True, sharey=True)
    contour_style = {"cmap": "Blues_r", "norm": BoundaryNorm(_CONTOUR_LEVELS, 256, extend="both"), "alpha": 0.75}
    for axes, (title, surface, sample_count) in zip(row, panels, strict=True):
        contours = axes.contourf(*trace["grid"], surface, _CONTOUR_LEVELS, extend="both", **contour_style)
        axes.plot(*trace["minima"].T, "*", color=PALETTE[1], markersize=11, mec="white", mew=0.5, clip_on=False)
        axes.plot(
            *trace["samples"][:sample_count].T, "o", color="black", markersize=2.6, mec="white", mew=0.3, clip_on=False
        )
        axes.set(title=title, xlabel="$x_1$", xticks=[-5, 0, 5, 10], yticks=[0, 5, 10, 15])
    row[0].set_ylabel("$x_2$")
    figure.colorbar(contours, ax=row, label="value", pad=0.02)
    return figure


def plot_weights(steps: pd.DataFrame) -> Figure:
    """Plot, for each rule, the models' pignistic probabilities (top) and the selected mixture's weights (bottom)."""
    rules = steps.groupby("rule", sort=False)
    figure, grid = create_panels(2, len(rules), height=1.35, sharex=True, sharey="row", height_ratios=[1.3, 1])
    for (betp_axes, weight_axes), (rule, rows) in zip(grid.T, rules, strict=True):
        evaluations, bottom = rows["evaluations"].to_numpy(), np.zeros(len(rows))
        edges = np.append(evaluations, evaluations[-1] + 1) - 0.5
        for index, (model, label) in enumerate(_MODEL_LABELS.items()):
            top, weight = bottom + rows[f"betp_{model}"].to_numpy(), rows[f"weight_{model}"].to_numpy()
            betp_axes.stairs(top, edges, baseline=bottom, fill=True, color=PALETTE[index], linewidth=0, label=label)
            half_height = np.where(weight > 0, 0.04 + 0.42 * weight, 0)  # the offset keeps tiny weights visible
            weight_axes.stairs(
                half_height - index, edges, baseline=-half_height - index, fill=True, color=PALETTE[index], linewidth=0
            )
            bottom = top
        betp_axes.set(title=_RULE_LABELS[str(rule)], ylim=(0, 1), xlim=(0, edges[-1]))
        weight_axes.set_xlabel("evaluations")
    grid[0, 0].set_ylabel("BetP")
    grid[1, 0].set_yticks(-np.arange(len(_MODEL_LABELS)), _MODEL_LABELS.values())
    grid[1, 0].set_ylabel("selected")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(_MODEL_LABELS))
    return figure
