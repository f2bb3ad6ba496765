"""Figures and the model selection table of the tree-ensemble study."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullLocator

from surrolab.report.escape import escape_figure_text
from surrolab.report.style import GRAY, PAGE_WIDTH, create_panels
from surrolab.report.tables import format_significant

_SOLVER_LABELS = {"branch_cut": "branch and cut", "cvxpy": "cvxpy, whole", "cvxpy_rows": "cvxpy, rows generated"}
_TICK_FORMAT = "{x:g}"
_SPLIT_LABELS = {"random": "random rows", "grouped": "whole groups", "given": "the given rows"}


def plot_accuracy(mean_scores: pd.DataFrame) -> Figure:
    """Plot test R² against the number of trees, with one panel per data set, learner and split type."""
    groups = list(mean_scores.groupby(["data", "learner", "split"], sort=False))
    figure, axes = _create_panel_grid(len(groups), max_column_count=3)
    for axis, ((data, learner, split), rows) in zip(axes, groups, strict=True):
        _plot_by_depth(axis, rows, "r2", mean_scores)
        for depth, series in rows.groupby("depth"):
            band = series["r2"] - series["sd"], series["r2"] + series["sd"]
            axis.fill_between(
                series["trees"], *band, color=_get_depth_color(depth, mean_scores), alpha=0.13, linewidth=0
            )
        axis.set(title=escape_figure_text(f"{data}, {learner}\n{_SPLIT_LABELS[split]} held out"), ylabel="test R²")
    _add_legend(figure, mean_scores)
    return figure


def plot_times(mean_scores: pd.DataFrame, solves: pd.DataFrame) -> Figure:
    """Plot each data set's training time and the solve time of each solver. Open triangles mark timeouts."""
    panels = []
    for data, rows in mean_scores.groupby("data", sort=False):
        training_rows = rows[(rows["learner"] == rows["learner"].iloc[0]) & (rows["split"] == rows["split"].iloc[0])]
        panels.append((f"{data}, {training_rows['learner'].iloc[0]}\ntraining", training_rows.assign(status="optimal")))
        for (learner, solver), solver_rows in solves[solves["data"] == data].groupby(["learner", "solver"]):
            panels.append((f"{data}, {learner}\n{_SOLVER_LABELS[solver]}", solver_rows))
    figure, axes = _create_panel_grid(len(panels), max_column_count=4, sharey=True, sharex=True)
    for axis, (title, rows) in zip(axes, panels, strict=True):
        _plot_by_depth(axis, rows, "seconds", mean_scores)
        axis.set(
            title=escape_figure_text(title),
            ylabel="seconds" if axis.get_subplotspec().is_first_col() else "",
            yscale="log",
        )
        axis.yaxis.set_major_formatter(_TICK_FORMAT)
        axis.tick_params(labelbottom=True)
    _add_legend(figure, mean_scores, timed_out=(solves["status"] != "optimal").any())
    return figure


def plot_optima(
    mean_scores: pd.DataFrame, solves: pd.DataFrame, data: str, proofs: Sequence[Mapping[str, Any]]
) -> Figure:
    """Plot the maxima with the best observed value, and the maximum of `data` against the trust-region radius."""
    best_solves = (
        solves.sort_values(["status", "value"], ascending=[True, False], kind="stable")
        .drop_duplicates(["data", "learner", "depth", "trees"])
        .sort_index()
    )
    groups = list(best_solves.groupby(["data", "learner"], sort=False))
    figure, (*axes, trust_region_axis) = _create_panel_grid(len(groups) + 1, max_column_count=3)
    for axis, ((name, learner), rows) in zip(axes, groups, strict=True):
        _plot_by_depth(axis, rows, "value", mean_scores)
        axis.axhline(rows["observed"].iloc[0], color=GRAY, linestyle=":")
        axis.set(title=escape_figure_text(f"{name}, {learner}\nunconstrained"), ylabel="maximum")
    for proof, marker in zip(proofs, "osDPX" * len(proofs), strict=False):
        style = {"color": _get_depth_color(proof["depth"], mean_scores), "marker": marker}
        trust_region_axis.plot(
            100 * np.array(proof["distances"]), proof["near"], label=f"{proof['trees']} trees", **style
        )
        trust_region_axis.plot(100 * proof["distance"], proof["value"], fillstyle="none", **style)
    trust_region_axis.axhline(proofs[0]["observed"], color=GRAY, linestyle=":")
    trust_region_axis.set(
        title=escape_figure_text(f"{data}, boosting\ntrust region"), xlabel="distance (%)", ylabel="maximum"
    )
    trust_region_axis.legend(handlelength=1, labelspacing=0.2, borderaxespad=0)
    observed = Line2D([], [], color=GRAY, linestyle=":", label="best observed")
    _add_legend(figure, mean_scores, observed, timed_out=(best_solves["status"] != "optimal").any())
    return figure


def build_selection_table(selected_models: pd.DataFrame, solves: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each of `selected_models`, with its maximum and the solve time of each solver."""
    solve_by_key = solves.set_index(["solver", "data", "learner", "depth", "trees"]).to_dict("index")
    rows = []
    for model in selected_models.itertuples():
        solve_by_solver = {
            solver: solve_by_key.get((solver, model.data, model.learner, model.depth, model.trees))
            for solver in _SOLVER_LABELS
        }
        optimal_values = [
            solve["value"] for solve in solve_by_solver.values() if solve and solve["status"] == "optimal"
        ]
        rows.append(
            {
                "data": model.data,
                "learner": model.learner,
                "held out": _SPLIT_LABELS[model.split],
                "best R²": f"{model.best:.3f}",
                "trees": model.trees,
                "depth": model.depth,
                "R²": f"{model.r2:.3f}" + (f" ± {model.sd:.3f}" if model.splits > 1 else ""),
                "maximum": max(optimal_values, default=np.nan),
                "training (s)": format_significant(model.seconds, 2),
                **{
                    f"{_SOLVER_LABELS[solver]} (s)": _format_solve_time(solve_by_solver[solver])
                    for solver in ("branch_cut", "cvxpy")
                },
            }
        )
    return pd.DataFrame(rows)


def _format_solve_time(solve: Mapping[str, Any] | None) -> str:
    if solve is None:
        return "–"
    return format_significant(solve["seconds"], 2) if solve["status"] == "optimal" else f"> {solve['time_limit']:g}"


def _create_panel_grid(panel_count: int, max_column_count: int, **shared_axes: bool) -> tuple[Figure, Any]:
    row_count = math.ceil(panel_count / max_column_count)
    column_count = math.ceil(panel_count / row_count)
    figure, axes = create_panels(
        row_count, column_count, width=min(PAGE_WIDTH, 2.6 * column_count + 0.8), height=2, **shared_axes
    )
    for unused_axis in axes.flat[panel_count:]:
        unused_axis.remove()
    return figure, axes.flat[:panel_count]


def _get_depth_color(depth: int, mean_scores: pd.DataFrame) -> tuple[float, float, float, float]:
    depths = sorted(set(mean_scores["depth"]))
    return colormaps["viridis"](0.85 * depths.index(depth) / max(len(depths) - 1, 1))


def _plot_by_depth(axis: Axes, rows: pd.DataFrame, column: str, mean_scores: pd.DataFrame) -> None:
    for depth, series in rows.sort_values("trees").groupby("depth"):
        is_finished, color = (
            series.get("status", "optimal") == np.full(len(series), "optimal"),
            _get_depth_color(depth, mean_scores),
        )
        axis.plot(series["trees"], series[column].where(is_finished), marker="o", markersize=2.5, color=color)
        axis.plot(
            series["trees"][~is_finished],
            series[column][~is_finished],
            "^",
            fillstyle="none",
            markersize=5,
            color=color,
        )
    axis.set(xscale="log", xlabel="trees")
    axis.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=_TICK_FORMAT, minor_locator=NullLocator())


def _add_legend(figure: Figure, mean_scores: pd.DataFrame, *extra_handles: Line2D, timed_out: bool = False) -> None:
    handles = [
        Line2D([], [], color=_get_depth_color(depth, mean_scores), label=f"depth {depth}")
        for depth in sorted(set(mean_scores["depth"]))
    ]
    handles += [Line2D([], [], color=GRAY, marker="^", fillstyle="none", linestyle="", label="timeout")] * int(
        timed_out
    )
    figure.legend(
        handles=[*handles, *extra_handles], loc="outside lower center", ncols=7, columnspacing=1.2, handlelength=1.5
    )
