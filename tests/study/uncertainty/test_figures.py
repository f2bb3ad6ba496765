import pandas as pd
from numpy.testing import assert_allclose

from surrolab.data.locate import data_path
from surrolab.study.uncertainty.figures import plot_accuracy, plot_comparisons
from surrolab.study.uncertainty.published import read_published


def test_plot_accuracy_draws_scores_relative_to_target_std():
    scores = pd.DataFrame({"surrogate": "kriging", "data": ["concrete", "branin"], "spread": [10, 2]})
    figure = plot_accuracy(scores.assign(rmse=[5, 0.2], width=[20, 1], coverage=[0.9, 0.8], seconds=[3, 4]))
    drawn = [[line.get_xdata()[0] for line in axes.lines[:2]] for axes in figure.axes]
    assert_allclose(drawn, [[0.1, 0.5], [0.5, 2], [80, 90], [4, 3]])  # per panel: the test problem, then concrete


def test_plot_comparisons_draws_published_values_and_means_of_runs():
    published = read_published(data_path("mlakar_tables"))
    runs = pd.concat([published, 3 * published]).reset_index()
    published_line, mean_line = plot_comparisons(runs, published).axes[1].lines[:2]
    expected = published.loc[("gp", "osy"), "width"]
    assert_allclose(published_line.get_ydata(), expected)
    assert_allclose(mean_line.get_xydata().T, [expected.index, 2 * expected])
