import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab import Categorical, InputError, Integer, Real, Space
from surrolab.landscapes import TableModel

SPACE = Space([Real("dose", 0.01, 100, log=True), Integer("steps", 0, 9), Categorical("kind", "abc")])


def compute_response(x):
    return np.sin(np.log(x[:, 0])) + x[:, 1] / 5 + (x[:, 2] == 1)


def test_simulations_interpolate_noise_free_data_and_differ_elsewhere(rng):
    designs, test_designs = SPACE.sample(20, rng), SPACE.sample(300, rng)
    model = TableModel(SPACE, designs, compute_response(designs), maximize=True)
    for make_problem in (model.simulate, lambda seed: model.interpolate(seed, points=100)):
        problem = make_problem(1)
        assert problem.negated
        assert_allclose(-problem(designs)[:, 0], compute_response(designs), atol=0.01)
        assert np.array_equal(problem(test_designs), make_problem(1)(test_designs))
        assert problem(test_designs[200]) == pytest.approx(problem(test_designs)[200])
        assert np.std(problem(test_designs) - make_problem(2)(test_designs)) > 0.01
    assert np.corrcoef(-model.estimate()(test_designs)[:, 0], compute_response(test_designs))[0, 1] > 0.95


@pytest.mark.parametrize(
    ("designs", "values", "message"),
    [
        ([[1, 1], [2, 2]], [1, 2], r"designs \(n, 3\)"),
        ([[1, 1, 0], [0, 1, 0]], [1, 2], "positive on a log scale"),
        ([[1, 1, 0], [1, 1, 3]], [1, 2], r"\[1.0, 1.0, 3.0\]"),
        ([[1, 1, 0], [2, 1, 0]], [1, np.nan], "value nan"),
        ([[1, 1, 0], [2, 1, 0]], [1, 1], "two distinct values"),
        (np.ones((4001, 3)), np.arange(4001), "to 4,000 rows"),
    ],
)
def test_table_model_rejects_invalid_data(designs, values, message):
    with pytest.raises(InputError, match=message):
        TableModel(SPACE, designs, values)
