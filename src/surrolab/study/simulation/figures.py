"""The figures and tables of the study of simulated test functions."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from surrolab.report.escape import escape_figure_text
from surrolab.report.style import GRAY, PAGE_WIDTH, PALETTE, assign_line_styles, create_panels
from surrolab.report.tables import format_significant
from surrolab.study.simulation.case_study import ESTIMATION, KINDS, TRUTH, join_truth

_MEASURE_LABELS = {
    "local_optima": "local optima",
    "subspace_optima": "subspace optima",
    "correlation_length": "correlation length",
    "fdc": "FDC",
}


def plot_example(curves: pd.DataFrame) -> Figure:
    """Plot the estimation and both kinds of simulation of the one-dimensional example."""
    figure, [panels] = create_panels(1, 3, height=1.9, sharey=True)
    curves_by_kind = dict(list(curves.groupby("kind")))
    for axes, kind in zip(panels, [ESTIMATION, "non-conditional", "conditional"], strict=True):
        for _, curve in curves_by_kind[kind].groupby("draw"):
            axes.plot(curve["x"], curve["y"], linewidth=1.2 if kind == ESTIMATION else 0.8)
        axes.plot("x", "y", "--", color="black", linewidth=0.8, data=curves_by_kind[TRUTH], label="truth")
        axes.plot("x", "y", "o", color="black", data=curves_by_kind["data"], label="data")
        axes.set(title=kind if kind == ESTIMATION else f"{kind} simulation", xlabel="x", xlim=(0, 1))
    panels[0].set_ylabel("f(x)")
    panels[0].legend()
    return figure


def plot_fidelity(measures: pd.DataFrame) -> Figure:
    """Plot one marker per instance, with a row of panels for each landscape and a column for each measure."""
    landscapes = list(measures.groupby("landscape", sort=False))
    figure, grid = create_panels(
        len(landscapes), len(_MEASURE_LABELS), height=1.55 + 0.45 / len(landscapes), sharex=True
    )
    for panels, (name, rows) in zip(grid, landscapes, strict=True):
        size_groups = list(rows[rows["kind"] != TRUTH].groupby("training"))
        for axes, (measure, label) in zip(panels, _MEASURE_LABELS.items(), strict=True):
            axes.axhline(rows.loc[rows["kind"] == TRUTH, measure].item(), color="black", linewidth=0.8, label=TRUTH)
            for i, (size, group) in enumerate(size_groups):
                offsets = (i + 0.2 + 0.6 * (group["set"] - 0.5) / group["set"].max()) / len(size_groups)
                positions = group["kind"].map(KINDS.index) + 0.9 * (offsets - 0.5)
                style = {"color": PALETTE[i % len(PALETTE)], "alpha": 0.7, "markeredgewidth": 0, "markersize": 2.8}
                axes.plot(positions, group[measure], "o", label=f"trained on {size:,} sequences", **style)
            axes.set_xticks(range(1, len(KINDS)), [kind.replace(" ", "\n") for kind in KINDS[1:]], size=6)
            axes.set_ylabel(label)
            if measure.endswith("optima"):
                axes.set_yscale("log")
                has_wide_range = rows[measure].max() > 100 * rows[measure].min()
                axes.yaxis.set_major_locator(LogLocator(subs=[1] if has_wide_range else [1, 2, 3, 5]))
                axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
                axes.yaxis.set_minor_formatter(NullFormatter())
        panels[0].set_title(escape_figure_text(textwrap.fill(name, 24)), loc="left", weight="bold")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure


def plot_performance(performance: pd.DataFrame) -> Figure:
    """Plot each optimizer's mean log rank on a test function against that on the truth, with standard errors."""
    rows = join_truth(performance, ["landscape", "algorithm"])
    styles, landscapes = assign_line_styles(rows["algorithm"]), list(rows.groupby("landscape", sort=False))
    legend_columns = min(len(styles), int(PAGE_WIDTH / (0.55 + 0.06 * min(max(map(len, styles)), 40))))
    height = 1.8 + (0.2 + 0.15 * np.ceil(len(styles) / legend_columns)) / len(landscapes)
    figure, grid = create_panels(len(landscapes), len(KINDS) - 1, height=height, sharex=True, sharey=True)
    for panels, (name, group) in zip(grid, landscapes, strict=True):
        for axes, kind in zip(panels, KINDS[1:], strict=True):
            axes.axline((0, 0), slope=1, color=GRAY, linewidth=0.6)
            for i, point in enumerate(group[group["kind"] == kind].itertuples()):
                style = {"color": styles[point.algorithm]["color"], "marker": "osD^vP<>X"[i % 9], "linestyle": ""}
                label = escape_figure_text(point.algorithm[:40])
                axes.errorbar(point.mean_true, point.mean, point.sem, point.sem_true, lw=0.7, label=label, **style)
            axes.set_title(escape_figure_text(textwrap.fill(f"{name}: {kind}", 32)))
        panels[0].set_ylabel("log rank on the surrogate")
    for axes in grid[-1]:
        axes.set_xlabel("log rank on the truth")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=legend_columns)
    return figure


def build_measures_table(measures: pd.DataFrame) -> pd.DataFrame:
    """Return the median measures by landscape, training size and kind, with the range of the counts."""
    groups = measures.groupby(["landscape", "training", "kind"], sort=False)
    table = groups[["local_optima", "subspace_optima"]].agg(_format_median_and_range)
    for column in ("correlation_length", "fdc", "accuracy"):
        table[column] = groups[column].median().map(_format_two_decimals)
    table = table.reset_index()
    table["training"] = [f"{size:,}" if size else "–" for size in table["training"]]
    return table.rename(columns=_MEASURE_LABELS | {"kind": "test function", "accuracy": "held-out correlation"})


def build_ranks_table(performance: pd.DataFrame) -> pd.DataFrame:
    """Return the DSC ranks, with a row for each landscape and kind and a column for each optimizer."""
    ranks = performance.pivot_table("rank", ["landscape", "kind"], "algorithm", sort=False)
    return ranks.reset_index(names=["landscape", "test function"], allow_duplicates=True)


def build_errors_table(prediction_errors: pd.DataFrame) -> pd.DataFrame:
    """Return the formatted `prediction_errors`, with a row for each kind."""
    labels = {"error": "error", "noise": "by chance", "bias": "bias", "rank_error": "error in DSC rank", "tau": "tau"}
    table = prediction_errors[list(labels)].map(_format_two_decimals)
    return table.rename(columns=labels).reset_index(names="stand-in")


def _format_median_and_range(values: pd.Series) -> str:
    median, minimum, maximum = map(format_significant, (values.median(), values.min(), values.max()))
    return f"{median} ({minimum}–{maximum})" if len(values) > 1 else median


def _format_two_decimals(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:z.2f}".replace("-", "−")
