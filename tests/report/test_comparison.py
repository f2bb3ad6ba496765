import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from surrolab.report.comparison import describe_ranks, plot_critical_difference, plot_rank_heat_map
from surrolab.report.comparison_tables import build_median_table
from surrolab.report.style import PALETTE
from surrolab.stats import compare, compare_ranks


def make_comparison(rng, algorithm_count, name_prefix="a"):
    values = pd.DataFrame(
        rng.normal(np.arange(algorithm_count), 2, (12, algorithm_count)),
        columns=[f"{name_prefix}{a}" for a in range(algorithm_count)],
    )
    return compare_ranks(values.rank(axis=1))


def test_critical_difference_bars_join_exactly_nonsignificant_pairs(rng):
    result = make_comparison(rng, 8)
    bars = [line.get_xdata() for line in plot_critical_difference(result).axes[0].lines if line.get_c() == PALETTE[0]]
    assert len(bars) > 1
    for first, second, differ in result.posthoc.pairs[["first", "second", "differ"]].to_numpy():
        assert (
            any(low <= result.mean_ranks[first] and result.mean_ranks[second] <= high for low, high in bars) != differ
        )


@pytest.mark.parametrize("algorithm_count", [2, 20])
@pytest.mark.parametrize("plot", [plot_rank_heat_map, plot_critical_difference])
def test_figure_labels_do_not_clip_or_overlap_with_long_names(rng, plot, algorithm_count):
    figure = plot(
        make_comparison(rng, algorithm_count, "An optimizer with a $very$ long name and its options, number ")
    )
    FigureCanvasAgg(figure).draw()
    texts = [*figure.axes[0].get_xticklabels(), *figure.axes[0].texts]
    boxes = [text.get_window_extent() for text in texts if "optimizer" in text.get_text()]
    assert len(boxes) == algorithm_count
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_median_table_has_one_number_format_bold_best_and_order_of_figures():
    values = {"a": [700, 1078, 2140], "b": [1, 2.586, 7]}
    runs = pd.DataFrame([(name, "p", v + 0.001 * i) for name in values for v in values[name] for i in (-1, 0, 1)])
    runs.columns = ["algorithm", "problem", "value"]
    table = build_median_table(compare(runs).summary)
    assert [list(table), table.iloc[0].tolist()] == [["problem", "b", "a"], ["p", "2.586 (6.0)", "1078 (1440) −"]]
    assert table.attrs["bold"] == [[0, 1]]
    table = build_median_table(compare(runs.assign(value=runs["value"] * 1e-6)).summary)
    assert table.iloc[0].tolist() == ["p", "2.59e-06 (6.0e-06)", "1.08e-03 (1.4e-03) −"]


def test_rank_caption_explains_problems_ranked_by_mean():
    runs = pd.DataFrame(
        [(a, "p", 4 * a + run) for a in range(3) for run in range(10)], columns=["algorithm", "problem", "value"]
    )
    assert "marked *" in describe_ranks(compare(runs))
    assert "marked *" not in describe_ranks(compare(runs[runs["algorithm"] != 1]))
