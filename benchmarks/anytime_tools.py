"""Each tool's shortest path from logs to an ERT table and to ECDF panels by dimension and function group.

Usage: anytime_tools.py TOOL LOG_DIRECTORY OUTPUT_DIRECTORY. All imports are local, since they are part of the time.
"""

import csv
import itertools
import os
import sys
import warnings
from pathlib import Path

DIMENSIONS = (2, 5, 10)
FUNCTION_GROUPS = [range(1, 25), range(1, 6), range(6, 10), range(10, 15), range(15, 20), range(20, 25)]
ERT_COLUMNS = ["algorithm", "function_id", "dimension", "target", "ert"]


def run_surrolab(log_directory, output_directory):
    from surrolab.report.anytime import build_ert_table, plot_ecdf
    from surrolab.report.style import save_figure
    from surrolab.report.tables import save_table
    from surrolab.stats import analyze_anytime, read_histories

    anytime = analyze_anytime(read_histories([log_directory]))
    anytime.ert.to_csv(output_directory / "ert_by_target.csv")
    save_table(build_ert_table(anytime), output_directory / "ert.csv")
    save_figure(plot_ecdf(anytime), output_directory / "ecdf.pdf")


def run_iohinspector(log_directory, output_directory):
    import iohinspector
    import pandas as pd
    import polars as pl

    (manager := iohinspector.DataManager()).add_folder(str(log_directory))
    data = manager.load(monotonic=True, include_columns=["algorithm_name", "function_id", "dimension"])
    options, keys = {"f_min": 1e-8, "f_max": 1e2}, ["algorithm_name", "function_id", "dimension"]
    data_by_dimension = {dimension: data.filter(dimension=dimension) for dimension in DIMENSIONS}
    ert = pd.concat(
        iohinspector.metrics.aggregate_running_time(rows, free_vars=keys, eval_max=100 * dimension, **options)
        for dimension, rows in data_by_dimension.items()
    )
    ert[[*keys, "raw_y", "ERT"]].set_axis(ERT_COLUMNS, axis=1).to_csv(output_directory / "ert.csv", index=False)
    for axes, dimension, group in iterate_panels(output_directory):
        rows = data_by_dimension[dimension].filter(pl.col("function_id").is_in(list(group)))
        ecdf = iohinspector.metrics.get_data_ecdf(rows, eval_max=100 * dimension, turbo=True, **options)
        for name, curve in ecdf.groupby("algorithm_name"):
            axes.semilogx(curve["evaluations"] / dimension, curve["eaf"], label=name)


def run_cocopp(log_directory, output_directory):
    """Use cocopp's data sets directly: `cocopp.main` adds simulated restarts and hundreds of other figures."""
    import urllib.request

    def refuse_download(*_):
        raise OSError("cocopp's online archive is not used")

    urllib.request.urlretrieve, os.environ["XDG_CACHE_HOME"] = refuse_download, str(output_directory)
    warnings.simplefilter("ignore")
    import cocopp
    import numpy as np

    data_sets = [data for path in sorted(log_directory.iterdir()) for data in cocopp.pproc.DataSetList(str(path))]
    targets = 10 ** np.linspace(2, -8, 51).round(9)
    ert_rows = [
        (data.algId, data.funcId, data.dim, target, ert)
        for data in data_sets
        for target, ert in zip(targets[::5], data.detERT(targets[::5]), strict=True)
    ]
    write_rows(output_directory / "ert.csv", ERT_COLUMNS, ert_rows)
    runtimes = {(data.algId, data.funcId, data.dim): np.ravel(data.detEvals(targets)) for data in data_sets}
    ecdf_rows = []
    for axes, dimension, group in iterate_panels(output_directory):
        evaluations = np.unique(np.geomspace(1, 100 * dimension, 150).round())
        for name in sorted({data.algId for data in data_sets}):
            pooled = np.sort(np.concatenate([runtimes[name, function_id, dimension] for function_id in group]))
            fractions = pooled.searchsorted(evaluations, "right") / len(pooled)
            axes.semilogx(evaluations / dimension, fractions, drawstyle="steps-post", label=name)
            if len(group) == 24:
                ecdf_rows += [(name, dimension, *point) for point in zip(evaluations, fractions, strict=True)]
    write_rows(output_directory / "ecdf.csv", ["algorithm", "dimension", "evaluations", "fraction"], ecdf_rows)


def iterate_panels(output_directory):
    """Yield the axes, dimension and functions of each panel, and then save the figure as surrolab does."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.7, 4.2))
    grid = figure.subplots(len(DIMENSIONS), len(FUNCTION_GROUPS), sharex=True, sharey=True)
    for axes, (dimension, group) in zip(grid.flat, itertools.product(DIMENSIONS, FUNCTION_GROUPS), strict=True):
        axes.set_title(f"f{group[0]}-{group[-1]}, {dimension}-D", size=7)
        yield axes, dimension, group
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="lower center", ncols=5)
    figure.savefig(output_directory / "ecdf.pdf")
    figure.savefig(output_directory / "ecdf.png", dpi=200)


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


if __name__ == "__main__":
    os.environ["POLARS_MAX_THREADS"] = "1"
    tools = {"surrolab": run_surrolab, "iohinspector": run_iohinspector, "cocopp": run_cocopp}
    tools[sys.argv[1]](*map(Path, sys.argv[2:]))
