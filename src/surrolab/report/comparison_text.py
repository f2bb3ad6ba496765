"""Terminal output of a statistical comparison."""

import re
import textwrap

import pandas as pd

from surrolab.stats.samples import format_names
from surrolab.stats.schemes import MODSC, SchemeComparison

LINE_WIDTH, MAX_ROW_COUNT, MAX_COLUMN_COUNT = 110, 40, 12
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def format_comparison(schemes: SchemeComparison) -> str:
    """Return the ranks, the mean ranks under each scheme, the conclusion and the notes as text."""
    comparison = schemes.selected
    cells = comparison.ranks[comparison.mean_ranks.index].map("{:g}".format)
    if comparison.ranking:
        cells.index = [f"{name}{' *' * flag}" for name, flag in comparison.ranking.by_mean.items()]
    if len(cells) > MAX_ROW_COUNT or min(cells.shape) > MAX_COLUMN_COUNT:
        cells = cells.iloc[:0]
    if len(comparison.ranks) > 1:
        cells = pd.concat([cells, comparison.mean_ranks.map("{:.2f}".format).to_frame().T])
    paragraphs = [
        _wrap_text(_format_heading(schemes)),
        _format_table(cells.T if cells.shape[1] > MAX_COLUMN_COUNT else cells),
    ]
    if len(schemes.comparisons) > 1:
        paragraphs += ["Mean ranks by each scheme:", _format_table(schemes.mean_ranks.T.map("{:.2f}".format))]
    paragraphs += [_wrap_text(comparison.conclusion), "\n".join(_wrap_text(f"Note: {note}") for note in schemes.notes)]
    return _CONTROL_CHARACTERS.sub(" ", "\n\n".join(filter(None, paragraphs)))


def _format_heading(schemes: SchemeComparison) -> str:
    def format_indicator(name: str) -> str:
        return f"{name} ({'larger' if schemes.maximized[name] else 'smaller'} is better)"

    if schemes.selected_scheme == MODSC:
        basis = f"moDSC, with {format_indicator(next(iter(schemes.maximized)))} to order those that differ"
    elif schemes.selected_scheme in schemes.maximized:
        basis = format_indicator(schemes.selected_scheme)
    else:
        names_by_sense = {
            sense: [name for name, maximize in schemes.maximized.items() if maximize == (sense == "max")]
            for sense in ("max", "min")
        }
        groups = [f"{format_names(names, 12)} ({sense}imized)" for sense, names in names_by_sense.items() if names]
        basis = f"the {schemes.selected_scheme} ensemble of {' and '.join(groups)}"
    ranking = schemes.selected.ranking
    return f"Ranks by {basis}. 1 is best{'; * means ranked by mean' if ranking and ranking.by_mean.any() else ''}."


def _format_table(cells: pd.DataFrame) -> str:
    return str(cells.rename_axis(index=None, columns=None).to_string(line_width=LINE_WIDTH))


def _wrap_text(text: str) -> str:
    return textwrap.fill(text, LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
