"""A campaign's analysis as one self-contained HTML page, without scripts or network access."""

import base64
import io
from collections.abc import Iterator
from html import escape
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from surrolab.campaign.analysis import CampaignAnalysis
from surrolab.report import campaign_figures
from surrolab.report.analysis import describe_best, format_value, list_conclusions

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
  max-width: 900px; margin: 2em auto; padding: 0 1em }
h1, li { overflow-wrap: anywhere } h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd } li { margin: .4em 0 }
img { display: block; max-width: 100%; margin: 1em 0 } .table { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #ddd }
"""
_PIXELS_PER_INCH = 130


def save_report(analysis: CampaignAnalysis, path: str | Path, *, title: str = "Campaign report") -> None:
    """Write the conclusions and figures of `analysis`, which `Campaign.analyze` returns, to the HTML file `path`."""
    sections = "\n".join(f"<h2>{escape(heading)}</h2>\n{body}" for heading, body in _build_sections(analysis))
    experiments = analysis.experiments
    counts = [experiments.is_measured.sum(), experiments.is_failed.sum()]
    Path(path).write_text(
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n<h1>{escape(title)}</h1>\n"
        f"<p>{counts[0]:,} experiments with results, and {counts[1]:,} failed.</p>\n{sections}\n</html>\n",
        encoding="utf-8",
    )


def _build_sections(analysis: CampaignAnalysis) -> Iterator[tuple[str, str]]:
    """Yield the heading and the HTML of each section for which there are enough results."""
    experiments, (best_title, best_rows) = analysis.experiments, describe_best(analysis)
    yield best_title, _format_table(best_rows)
    yield "Conclusions", f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in list_conclusions(analysis))}</ul>"
    if len(analysis.suggestions):
        table = analysis.tabulate_predictions(analysis.suggestions).dropna(axis=1, how="all")
        predicted_columns = table.columns.difference(experiments.space.names)
        table[predicted_columns] = table[predicted_columns].map(lambda value: f"{value:.4g}")
        caption = "<p>Predictions for a new measurement, from low to high with 95% probability.</p>"
        yield "Next experiments", caption + _format_table(table.set_axis(range(1, len(table) + 1)))
    if not experiments.is_pending.all():
        caption = "Each objective in the order of the experiments."
        yield "Progress", _format_figure(campaign_figures.plot_progress(analysis), caption)
    if analysis.held_out:
        caption = (
            "Each experiment as predicted from the others, with its 95% interval. An exact model lies on the line."
        )
        yield "Model accuracy", _format_figure(campaign_figures.plot_held_out(analysis), caption)
    if (importance := analysis.importance) is not None:
        caption = "Each input's share of the predicted variation over the search space, interactions included."
        yield "Importance of the inputs", _format_figure(campaign_figures.plot_importance(importance), caption)
        for name in importance:
            caption = "The predicted true value and its 95% interval, with the other inputs at the predicted optimum."
            yield (
                f"Effects on {name}",
                _format_figure(campaign_figures.plot_effects(analysis, importance, name), caption),
            )
    if experiments.is_failed.any():
        caption = "The inputs of the failed and the successful experiments."
        yield "Failures", _format_figure(campaign_figures.plot_failures(analysis), caption)


def _format_table(table: pd.DataFrame) -> str:
    html = table.to_html(border=0, na_rep="", float_format=format_value, escape=True)
    return f'<div class="table">{html}</div>' if len(table) else ""


def _format_figure(figure: Figure, caption: str) -> str:
    """Return `caption` and `figure`, embedded as an image so that nothing in it can be interpreted as markup."""
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=2 * _PIXELS_PER_INCH)
    source, width = base64.b64encode(buffer.getvalue()).decode(), round(figure.get_figwidth() * _PIXELS_PER_INCH)
    return f'<p>{escape(caption)}</p><img width="{width}" alt="{escape(caption)}" src="data:image/png;base64,{source}">'
