import numpy as np

from surrolab import Categorical, Real, Space
from surrolab.experiments.diagnostics import is_extrapolation

SPACE = Space.box([(0, 10)])


def test_is_extrapolation_marks_gaps_and_points_outside_range():
    designs, x = np.array([[1.0], [1.5], [2], [8], [8.5]]), np.array([[1.7], [5], [8.6]])
    assert is_extrapolation(designs, x, SPACE).tolist() == [False, True, True]


def test_is_extrapolation_marks_untried_level_between_tried_ones():
    space = Space([Categorical("solvent", list("abc")), Real("heat", 0, 1)])
    designs = np.array([[0, 0], [0, 1], [2, 0], [2, 1.0]])
    assert is_extrapolation(designs, np.array([[1, 0], [2, 0.5]]), space).tolist() == [True, False]
