import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal

from surrolab.study.mixtures.figures import plot_branin_surfaces, plot_weights


def test_plot_branin_surfaces_draws_samples_up_to_each_stage(rng):
    samples, surfaces = rng.random((6, 2)), 100 * rng.random((3, 4, 4))
    trace = {"grid": np.meshgrid(range(4), range(4)), "minima": rng.random((3, 2)), "samples": samples}
    figure = plot_branin_surfaces(trace | {"truth": surfaces[0], "surfaces": surfaces[1:], "stages": [2, 5]})
    assert [axes.get_title() for axes in figure.axes[:3]] == ["Branin", "2 evaluations", "5 evaluations"]
    for axes, sample_count in zip(figure.axes[:3], [0, 2, 5], strict=True):
        assert_array_equal(axes.lines[1].get_xydata(), samples[:sample_count])


def test_plot_weights_stacks_pignistic_probabilities_and_draws_only_selected_models():
    models = ["kriging", "rbf", "polynomial", "mars"]
    steps = pd.DataFrame({"rule": ["yager"], "evaluations": [4]})
    steps[[f"betp_{model}" for model in models]] = [0.1, 0.2, 0.3, 0.4]
    steps[[f"weight_{model}" for model in models]] = [0, 0.25, 0, 0.75]
    betp_axes, weight_axes = plot_weights(steps).axes
    assert_allclose([patch.get_data().values[0] for patch in betp_axes.patches], [0.1, 0.3, 0.6, 1])
    heights = [(patch.get_data().values - patch.get_data().baseline)[0] for patch in weight_axes.patches]
    assert heights[0] == heights[2] == 0 < heights[1] < heights[3]
