"""The shared style of all figures."""

import itertools
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler

COLUMN_WIDTH, PAGE_WIDTH = 3.35, 6.7  # widths in inches of one column and of the full page of a two-column paper
# Okabe and Ito's colorblind-safe palette, then three of Paul Tol's muted colors.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
GRAY = "#777777"
_RESERVED_COLORS = {"random": GRAY, "kriging": PALETTE[0], "kriging_pareto": PALETTE[0]}
_LINE_STYLES = ("-", "--", "-.", ":")
# Used, if installed, for glyphs that matplotlib's default font lacks, such as CJK.
_FALLBACK_FONTS = {"Arial Unicode MS", "Droid Sans Fallback", "Noto Sans CJK JP", "WenQuanYi Micro Hei"}

mpl.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 8,
        "font.family": ["DejaVu Sans", *sorted(_FALLBACK_FONTS & set(fontManager.get_font_names()))],
        "font.size": 8,
        "legend.fontsize": 7,
        "legend.frameon": False,
        "lines.linewidth": 1.2,
        "lines.markersize": 3.5,
        "pdf.fonttype": 42,  # publishers reject Type 3 fonts
        "xtick.labelsize": 7,
        "ytick.labelsize": 7,
    }
)


def create_panels(
    row_count: int = 1, column_count: int = 1, *, width: float = PAGE_WIDTH, height: float = 2.1, **subplot_options: Any
) -> tuple[Figure, Any]:
    """Return a figure and its (row_count, column_count) array of axes. `height` is per row, in inches."""
    figure = Figure(figsize=(width, height * row_count), layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False, **subplot_options)


def assign_line_styles(optimizers: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Assign a color and line style to each optimizer, by hashing its name and probing linearly on a collision."""
    styles: dict[str, dict[str, Any]] = {}
    palette = PALETTE[1:]
    for name in sorted(set(optimizers), key=lambda name: (name not in _RESERVED_COLORS, name)):
        offset = zlib.crc32(name.encode()) % len(palette)
        colors = [_RESERVED_COLORS[name]] if name in _RESERVED_COLORS else palette[offset:] + palette[:offset]
        candidates = [{"color": color, "linestyle": dash} for dash, color in itertools.product(_LINE_STYLES, colors)]
        styles[name] = next((style for style in candidates if style not in styles.values()), candidates[0])
    return styles


def save_figure(figure: Figure, pdf_path: Path) -> None:
    """Write `figure` to `pdf_path`, and to a PNG file with the same stem."""
    figure.savefig(pdf_path, metadata={"CreationDate": None})
    figure.savefig(pdf_path.with_suffix(".png"), dpi=200)
