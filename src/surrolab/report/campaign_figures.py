"""The figures of a campaign, for `status`, `suggest` and the HTML report."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surrolab.campaign.analysis import INTERVAL_LEVELS, CampaignAnalysis
from surrolab.core import Bools, Floats, create_rng
from surrolab.problems.dominance import compute_violation
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical
from surrolab.report.escape import escape_figure_text
from surrolab.report.style import GRAY, PAGE_WIDTH, PALETTE, create_panels

_MAX_PAIR_COUNT = 10  # every pair of five objectives
_MAX_INPUT_COUNT = 12  # the most important ones
_MAX_LABEL_LENGTH = 24


def plot_progress(analysis: CampaignAnalysis) -> Figure:
    """Plot each objective against the evaluations and, with several, the hypervolume and each pair's front."""
    table, objectives = analysis.experiments, analysis.experiments.output_spec.objectives
    names, count, is_finished = list(objectives), len(objectives), ~table.is_pending
    values, outputs = analysis.values[is_finished], [analysis.outputs[name] for name in names]
    is_feasible = compute_violation(values, count) == 0
    labels = [_format_label(name) + f" ({o if isinstance(o, str) else 'target'})" for name, o in objectives.items()]
    pairs = list(itertools.combinations(range(count), 2))[:_MAX_PAIR_COUNT]
    figure, panels = _create_grid(count + len(pairs) + (count > 1), 3 if count > 2 else 2, height=2.5)
    for column, (name, axes) in enumerate(zip(names, panels, strict=False)):
        y, is_failed = outputs[column][is_finished], table.is_failed[is_finished]
        _plot_convergence(axes, y, values[:, column], is_feasible, is_failed, labels[column])
        if name in table.output_spec.targets:
            axes.axhspan(*table.output_spec.targets[name], color=PALETTE[2], alpha=0.3, label="target")
    if pairs:
        _plot_hypervolume(panels[count], values[:, :count], is_feasible)
    front = analysis.best_rows[0] if analysis.best_rows[1] else []
    for (i, j), axes in zip(pairs, panels[count + 1 :], strict=True):
        _plot_points(axes, outputs[i][is_finished], outputs[j][is_finished], is_feasible)
        axes.plot(outputs[i][front], outputs[j][front], "o", color=PALETTE[2], label="Pareto front")
        axes.set(xlabel=labels[i], ylabel=labels[j])
    _add_legend(figure)
    return figure


def plot_held_out(analysis: CampaignAnalysis) -> Figure:
    """Plot each output's held-out predictions, with their 95% intervals, against the measurements."""
    figure, panels = _create_grid(len(analysis.held_out), 3, height=2.4)
    for axes, (name, (y, medians, lows, highs)) in zip(panels, analysis.held_out.items(), strict=True):
        axes.plot(y, medians, "o", color=PALETTE[0], markersize=2.5)
        axes.plot([y.min(), y.max()], [y.min(), y.max()], color=GRAY, linewidth=0.8)
        axes.set_ylim(axes.get_ylim())  # one wide interval must not hide the points
        axes.vlines(y, lows, highs, color=PALETTE[0], alpha=0.3, linewidth=0.8)
        axes.set(title=_format_label(name), xlabel="measured", ylabel="held-out prediction")
    return figure


def plot_importance(importance: pd.DataFrame) -> Figure:
    """Plot the fraction of each output's variance that is due to each input."""
    importance = importance.loc[importance.max(axis=1).nlargest(_MAX_INPUT_COUNT).index[::-1]]
    figure, panels = _create_grid(importance.shape[1], 3, height=0.8 + 0.2 * len(importance))
    for axes, (name, fractions) in zip(panels, importance.items(), strict=True):
        bars = axes.barh(range(len(fractions)), 100 * fractions, tick_label=list(map(_format_label, fractions.index)))
        axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=7)
        axes.set(title=_format_label(name), xlabel="importance (%)", xlim=(0, 110))
    return figure


def plot_effects(analysis: CampaignAnalysis, importance: pd.DataFrame, name: str) -> Figure:
    """Plot the output `name` against each input, with the other inputs at the predicted optimum.

    For an input that is inactive there, they are those of a nearby design in which it is active.
    """
    space, model, center = analysis.experiments.space, analysis.models[name], analysis.optimal_designs[0]
    assert model is not None
    columns = [space.index(variable) for variable in importance[name].nlargest(_MAX_INPUT_COUNT).index]
    figure, panels = _create_grid(len(columns), 3, height=2.0, sharey=True)
    designs = np.vstack([center, space.sample(1000, create_rng(0, "effects"))])
    designs = designs[np.abs(space.to_unit(designs) - space.to_unit(center)).sum(axis=1).argsort(kind="stable")]
    is_active = space.is_active(designs)
    for axes, column in zip(panels, columns, strict=True):
        grid = Space([replace(space.variables[column], active_if=None)])
        levels = np.unique(grid.from_unit(np.linspace(0, 1, 200)[:, None]))
        x = np.tile(designs[is_active[:, column].argmax()], (len(levels), 1))
        x[:, column] = levels
        medians, lows, highs = model.predict_quantiles(space.canonicalize(x), INTERVAL_LEVELS, with_noise=False)
        if space.categorical[column] or len(levels) <= 5:
            axes.errorbar(levels, medians, (medians - lows, highs - medians), fmt="o", label="prediction, 95% interval")
        else:
            axes.plot(levels, medians)
            axes.fill_between(levels, lows, highs, alpha=0.2, linewidth=0)
        if is_active[0, column]:
            axes.axvline(center[column], color=GRAY, linestyle=":", label="predicted optimum")
        else:
            axes.set_title("inactive at the optimum", fontsize="small")
        for bound in filter(math.isfinite, analysis.experiments.output_spec.get_bounds(name)):
            axes.axhline(bound, color=PALETTE[1], linestyle="--", linewidth=0.8, label="constraint")
        _label_input_axis(axes, space, column)
    figure.supylabel(_format_label(name), fontsize="medium")
    _add_legend(figure)
    return figure


def plot_failures(analysis: CampaignAnalysis) -> Figure:
    """Plot the failed and the successful evaluations along each input, first the inputs that separate them best."""
    table, space = analysis.experiments, analysis.experiments.space
    is_finished = ~table.is_pending & table.is_in_space
    x, is_failed = table.designs[is_finished], table.is_failed[is_finished]
    ranks = pd.DataFrame(x).rank().to_numpy() - (len(x) + 1) / 2
    order = np.argsort(-np.abs(ranks[is_failed].sum(axis=0)), kind="stable")
    columns = order[table.is_free[order]][:_MAX_INPUT_COUNT]
    figure, panels = _create_grid(len(columns), 3, height=1.6)
    x = np.where(space.is_active(x), x, np.nan)
    heights = is_failed + np.linspace(-0.25, 0.25, len(x))  # spread, so that equal levels stay visible
    for axes, column in zip(panels, columns, strict=True):
        axes.plot(x[~is_failed, column], heights[~is_failed], "o", color=GRAY, markersize=2.5)
        axes.plot(x[is_failed, column], heights[is_failed], "x", color=PALETTE[1])
        axes.set(yticks=[0, 1], yticklabels=["succeeded", "failed"], ylim=(-0.5, 1.5))
        _label_input_axis(axes, space, column)
    return figure


def _create_grid(count: int, max_column_count: int, **options: float) -> tuple[Figure, list[Axes]]:
    column_count = 2 if count == 4 else max(min(count, max_column_count), 1)
    width = PAGE_WIDTH * (0.6 if count == 1 else 1)
    figure, grid = create_panels(max(math.ceil(count / column_count), 1), column_count, width=width, **options)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure, list(grid.flat[:count])


def _label_input_axis(axes: Axes, space: Space, column: int) -> None:
    axes.set(xlabel=_format_label(space.names[column]), xscale="log" if space.log[column] else "linear")
    if isinstance(variable := space.variables[column], Categorical):
        labels = list(map(_format_label, variable.choices))
        is_crowded = len(labels) * max(map(len, labels)) > 26
        axes.set_xticks(range(len(labels)), labels, rotation=90 * is_crowded)
        axes.set_xlim(-0.5, len(labels) - 0.5)


def _format_label(label: object) -> str:
    text = str(label)
    return escape_figure_text(text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…")


def _add_legend(figure: Figure) -> None:
    pairs = (zip(*axes.get_legend_handles_labels(), strict=True) for axes in figure.axes)
    handles = {label: handle for handle, label in itertools.chain(*pairs)}
    figure.legend(handles.values(), handles, loc="outside upper center", ncols=min(len(handles), 4))


def _plot_convergence(axes: Axes, y: Floats, losses: Floats, is_feasible: Bools, failed: Bools, label: str) -> None:
    counts = np.arange(1.0, len(y) + 1)
    _plot_points(axes, counts, y, is_feasible)
    losses = np.where(is_feasible, losses, np.inf)
    is_record = is_feasible & (losses == np.minimum.accumulate(losses))
    best = pd.Series(y).where(is_record).ffill()
    axes.step(counts, best, where="post", color=PALETTE[0], label="best so far")
    if failed.any():
        heights, transform = np.full(failed.sum(), 1.02), axes.get_xaxis_transform()
        axes.plot(counts[failed], heights, "x", color=PALETTE[1], label="failed", transform=transform, clip_on=False)
    if (measured := y[~np.isnan(y)]).size and 0 < 100 * measured.min() < measured.max():
        axes.set_yscale("log")
    axes.set(xlabel="evaluations", ylabel=label, xlim=(0, len(y) + 1))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def _plot_hypervolume(axes: Axes, points: Floats, is_feasible: Bools) -> None:
    """Plot the hypervolume for a reference point 10% beyond the worst feasible values."""
    import moocore

    if is_feasible.any():
        low, width = points[is_feasible].min(axis=0), np.ptp(points[is_feasible], axis=0)
        scaled = (points - low) / np.where(width > 0, width, 1)
        counts = np.unique(np.linspace(1, len(points), 100).astype(int))
        fronts = [scaled[:count][is_feasible[:count]] for count in counts]
        volumes = np.array([moocore.hypervolume(front, ref=1.1) if len(front) else 0 for front in fronts])
        axes.step(counts, volumes / volumes[-1], where="post", color=PALETTE[0])
    axes.set(xlabel="evaluations", ylabel="fraction of the final hypervolume", xlim=(0, len(points) + 1))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))


def _plot_points(axes: Axes, x: Floats, y: Floats, is_feasible: Bools) -> None:
    axes.plot(x[is_feasible], y[is_feasible], "o", color=GRAY, label="feasible")
    if (is_infeasible := ~is_feasible & ~np.isnan(y)).any():
        axes.plot(
            x[is_infeasible],
            y[is_infeasible],
            "o",
            color=GRAY,
            fillstyle="none",
            markeredgewidth=0.5,
            label="infeasible",
        )
