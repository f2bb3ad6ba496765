"""The text, figure and instance files of `surrolab landscape`."""

import filecmp
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from surrolab.core import InputError
from surrolab.landscapes.analysis import LandscapeAnalysis
from surrolab.landscapes.landscape import Landscape
from surrolab.landscapes.measures import compute_distances_to_optimum, find_local_optima, iterate_blocks
from surrolab.report.escape import escape_figure_text, escape_spreadsheet_text
from surrolab.report.style import GRAY, PALETTE, create_panels, save_figure
from surrolab.report.tables import format_significant

_MEASURE_LABELS = {
    "local_optima": "local optima",
    "fdc": "fitness-distance correlation",
    "correlation_length": "correlation length",
}


def serialize_analysis(analysis: LandscapeAnalysis) -> dict[str, object]:
    """Return the `--json` output. An estimated measure is the median over the simulations."""
    landscape, measures = analysis.landscape, pd.DataFrame(map(asdict, analysis.measures))
    return {
        "alphabets": landscape.alphabets.letters,
        "size": len(landscape),
        "measured": landscape.measured_count,
        "best": landscape.best,
        "best_fitness": landscape.optimum,
        "exact": analysis.is_exact,
        **{name: float(value) if np.isfinite(value) else None for name, value in measures.median().items()},
        "local_optima": int(measures["local_optima"].median()),
    }


def format_analysis(analysis: LandscapeAnalysis) -> str:
    """Return the coverage, the best sequence and the measures as text."""
    landscape, measures = analysis.landscape, pd.DataFrame(map(asdict, analysis.measures))
    letters = landscape.alphabets.letters
    sites = f"{len(letters)} sites of {letters[0]}" if len(set(letters)) == 1 else f"[{'] ['.join(letters)}]"
    lines = [
        f"{landscape.measured_count:,} of {len(landscape):,} sequences are measured ({sites}).",
        f"The best sequence is {landscape.best}, with fitness {landscape.optimum:g}.",
        "Exact measures:"
        if analysis.is_exact
        else f"That is too few for exact measures. Median (range) of {len(measures)} simulations of the rest:",
    ]
    for name, label in _MEASURE_LABELS.items():
        low, median, high = map(format_significant, measures[name].quantile([0, 0.5, 1], interpolation="nearest"))
        lines.append(f"  {label:30}{median}" + ("" if analysis.is_exact else f" ({low} to {high})"))
    return "\n".join(lines)


def format_model_quality(analysis: LandscapeAnalysis) -> str:
    """Return the model's training size and leave-one-out correlation as text."""
    measured_count, accuracy = analysis.landscape.measured_count, analysis.model.accuracy()
    subset = (
        "all"
        if measured_count <= analysis.max_training_size
        else f"a random {analysis.max_training_size:,} (--training) of the"
    )
    warning = " That is below 0.3, so its simulations are unreliable." if accuracy < 0.3 else ""
    return (
        f"The model was fitted to {subset} {measured_count:,} sequences, and has a leave-one-out correlation of "
        f"{accuracy:.2f}.{warning}"
    )


def plan_instance_paths(input_path: Path, output_directory: Path, count: int, *, npz: bool) -> list[Path]:
    """Return the paths of `count` instance files. Raise InputError if one of them is `input_path`."""
    paths = [output_directory / f"instance_{number}.{'npz' if npz else 'csv'}" for number in range(1, count + 1)]
    if any(path.exists() and path.samefile(input_path) for path in paths):
        raise InputError(f"An instance would overwrite the input file {input_path}. Set --out to another directory.")
    return paths


def write_outputs(
    analysis: LandscapeAnalysis, name: str, output_directory: Path, instance_paths: list[Path]
) -> Iterator[str]:
    """Write the figure titled `name` and the simulated instances, and yield a message for each."""
    output_directory.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(instance_paths, 1):
        yield _write_instance(analysis.simulate_instance(number), path)
    landscape = analysis.landscape if analysis.is_exact else analysis.complete_landscape(1)
    title = name if analysis.is_exact else f"{name}, with one simulation of the missing sequences"
    save_figure(plot_landscape(landscape, title), output_directory / "landscape.pdf")
    yield f"Wrote {output_directory / 'landscape.pdf'} and .png."


def _write_instance(instance: Landscape, path: Path) -> str:
    """Write `instance` to `path` and return a message. Raise InputError if another instance is there."""
    with tempfile.TemporaryDirectory(dir=path.parent) as directory:
        new_path = Path(directory, path.name)
        if path.suffix == ".npz":
            instance.save(new_path)
        else:
            for block in iterate_blocks(len(instance)):
                table = instance.to_table(block)
                if not instance.alphabets.letters[0].isalnum():
                    table["sequence"] = table["sequence"].map(escape_spreadsheet_text)
                table.to_csv(new_path, mode="a", header=block.start == 0, index=False)
        if path.exists() and not filecmp.cmp(path, new_path, shallow=False):
            raise InputError(f"{path} holds another instance. Set --out to another directory, or delete that file.")
        new_path.replace(path)
    return f"Wrote {path}, whose optimum is {instance.optimum:g} at {instance.best}."


def plot_landscape(landscape: Landscape, title: str) -> Figure:
    """Plot a complete landscape's histogram, its fitness by distance to the optimum, and each letter's main effect."""
    figure, [[histogram_axes, distance_axes, effect_axes]] = create_panels(1, 3, height=2.3)
    figure.suptitle(escape_figure_text(title), size="medium")
    fitness, shape = landscape.fitness, landscape.alphabets.shape
    counts, edges = np.histogram(fitness, 40)
    histogram_axes.stairs(counts, edges, fill=True, color=GRAY, alpha=0.4, label="all")
    histogram_axes.stairs(
        np.histogram(fitness[find_local_optima(fitness, shape)], edges)[0], edges, fill=True, label="local optima"
    )
    histogram_axes.set(xlabel="fitness", ylabel="sequences", yscale="log", ylim=(0.6, 2 * counts.max() ** 1.25))
    histogram_axes.legend(ncols=2, loc="upper center", columnspacing=1, handlelength=1)

    distances = compute_distances_to_optimum(fitness, shape)
    unique_distances = np.arange(distances.max() + 1)
    minimum, lower_quartile, median, upper_quartile, maximum = np.transpose(
        [np.percentile(fitness[distances == distance], range(0, 101, 25)) for distance in unique_distances]
    )
    distance_axes.vlines(unique_distances, minimum, maximum, color=GRAY, linewidth=0.6)
    distance_axes.vlines(unique_distances, lower_quartile, upper_quartile, color=PALETTE[0], linewidth=4)
    distance_axes.plot(unique_distances, median, "o", color="white", markeredgecolor="black", markeredgewidth=0.6)
    distance_axes.set(xlabel="distance to the optimum", ylabel="fitness: range and quartiles")
    distance_axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _plot_letter_effects(effect_axes, landscape)
    return figure


def _plot_letter_effects(axes: Axes, landscape: Landscape) -> None:
    site_effects, prefix_count = {}, 1
    for site, letters in enumerate(landscape.alphabets.letters, 1):
        if len(letters) > 1:
            sums = np.einsum("ijk->j", landscape.fitness.reshape(prefix_count, len(letters), -1))
            site_effects[site] = pd.Series((sums - sums.mean()) * len(letters) / len(landscape), list(letters))
        prefix_count *= len(letters)
    if (effects := pd.DataFrame(site_effects)).empty:
        return
    max_effect = effects.abs().max(axis=None) or 1
    image = axes.imshow(effects, cmap="RdBu_r", vmin=-max_effect, vmax=max_effect, aspect="auto")
    axes.set(xlabel="site", ylabel="letter", facecolor="0.8")
    axes.set_xticks(range(effects.shape[1]), effects.columns, size=min(7, 70 / effects.shape[1]))
    axes.set_yticks(range(len(effects)), map(escape_figure_text, effects.index), size=min(7, 110 / len(effects)))
    axes.figure.colorbar(image, label="effect on mean fitness")
