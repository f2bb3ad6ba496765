"""Output of a statistical comparison to a directory of figures and tables."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from surrolab.core import InputError
from surrolab.report import anytime as anytime_report
from surrolab.report.comparison import describe_ranks, plot_critical_difference, plot_rank_heat_map
from surrolab.report.comparison_schemes import build_scheme_table
from surrolab.report.comparison_tables import EFFECT_CAPTION, build_effect_table, build_median_table
from surrolab.report.escape import escape_spreadsheet_text
from surrolab.report.style import save_figure
from surrolab.report.tables import save_table
from surrolab.stats.schemes import SchemeComparison

MANIFEST_NAME = ".surrolab-files"  # lists what the last comparison wrote, so that the next can delete it


def write_comparison(schemes: SchemeComparison, output_directory: Path, *, input_paths: Sequence[Path]) -> list[str]:
    """Replace the previous comparison's files in `output_directory`, and return a description of each group of files.

    Raise before writing anything if that would overwrite or delete one of `input_paths`.
    """
    comparison, anytime = schemes.selected, schemes.anytime
    tables, captions = _build_tables(schemes), {"rank_heat_map": describe_ranks(comparison)}
    figures: dict[str, Callable[[], Figure]] = {
        "rank_heat_map": functools.partial(plot_rank_heat_map, comparison),
        "critical_difference": functools.partial(plot_critical_difference, comparison),
    }
    raw_tables = {"ert_by_target.csv": anytime.ert} if anytime else {}
    captions |= {name: EFFECT_CAPTION for name in tables if name.startswith("effects")}
    if anytime and schemes.budget_ranks is not None:
        figures["ecdf"] = functools.partial(anytime_report.plot_ecdf, anytime)
        figures["budget_ranks"] = functools.partial(anytime_report.plot_budget_ranks, schemes.budget_ranks)
        if anytime.has_scaling:
            figures["scaling"] = functools.partial(anytime_report.plot_scaling, anytime)
        captions |= {
            name: text for name, text in anytime_report.describe_anytime(anytime).items() if name in tables | figures
        }
    file_names = [f"{name}.{suffix}" for name in tables for suffix in ("csv", "tex")]
    file_names += [f"{name}.{suffix}" for name in figures for suffix in ("pdf", "png")]
    _replace_manifest(output_directory, [*file_names, *raw_tables, "captions.txt"], input_paths)
    for name, table in tables.items():
        save_table(table, output_directory / f"{name}.csv")
    for name, table in raw_tables.items():
        escaped = table.map(lambda cell: escape_spreadsheet_text(cell) if isinstance(cell, str) else cell)
        escaped.to_csv(output_directory / name, index=False)
    for name, plot in figures.items():
        save_figure(plot(), output_directory / f"{name}.pdf")
    caption_text = "".join(f"{name}: {text}\n" for name, text in captions.items())
    (output_directory / "captions.txt").write_text(caption_text, encoding="utf-8")
    return [f"{', '.join(figures)} (PDF, PNG)", f"{', '.join(tables)} (CSV, LaTeX)", *raw_tables, "captions.txt"]


def _build_tables(schemes: SchemeComparison) -> dict[str, pd.DataFrame]:
    comparison = schemes.selected
    tables = {
        "ranks": comparison.ranks[comparison.mean_ranks.index].map("{:g}".format).reset_index(allow_duplicates=True)
    }
    for index, indicator in enumerate(schemes.maximized, 1):
        suffix = "" if len(schemes.maximized) == 1 else "_" + re.sub(r"[^a-z0-9+]+", "_", indicator.casefold())[:40]
        suffix += f"_{index}" * (f"medians{suffix}" in tables)
        if (summary := schemes.comparisons[indicator].summary) is not None:
            tables[f"medians{suffix}"] = build_median_table(summary)
            if summary["runs"].max() > 1:
                tables[f"effects{suffix}"] = build_effect_table(summary)
    if comparison.posthoc:
        tables["posthoc"] = comparison.posthoc.pairs
    if len(schemes.comparisons) > 1:
        tables["schemes"] = build_scheme_table(schemes)
    if anytime := schemes.anytime:
        tables |= {"ert": anytime_report.build_ert_table(anytime), "aocc": anytime_report.build_aocc_table(anytime)}
        if anytime.runs["seconds"].notna().any():
            tables["cpu_time"] = anytime_report.build_cpu_time_table(anytime)
    return tables


def _replace_manifest(output_directory: Path, file_names: list[str], input_paths: Sequence[Path]) -> None:
    """Delete the files that the manifest lists, and list `file_names` instead."""
    manifest = output_directory / MANIFEST_NAME
    previous_names = manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []
    output_directory.mkdir(parents=True, exist_ok=True)
    replaced_paths = [path for path in output_directory.iterdir() if path.name in {*previous_names, *file_names}]
    for path in replaced_paths:
        if path.exists() and any(path.samefile(source) for source in input_paths):
            raise InputError(f"Writing the results would overwrite the input {path}. Choose another --output.")
    for path in replaced_paths:
        path.unlink()
    manifest.write_text("".join(f"{name}\n" for name in file_names), encoding="utf-8")
