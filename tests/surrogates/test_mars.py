import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_friedman1

from surrolab.core import InputError
from surrolab.surrogates.estimators import MARS
from surrolab.surrogates.mars import COEFFICIENT, VARIABLE, fit_mars


def fit_reference_mars(x, y, degree, max_terms):
    """Return the fitted values by Friedman's algorithms 2 and 3, with a least-squares fit for every candidate."""
    n, d = x.shape

    def fit_columns(columns):
        return np.transpose(columns) @ np.linalg.lstsq(np.transpose(columns), y)[0]

    def compute_sse(columns):
        return ((y - fit_columns(columns)) ** 2).sum()

    def generate_pairs(terms):
        for (parent, variables), v in itertools.product(terms, range(d)):
            if v not in variables and len(variables) < degree:
                knots = np.sort(x[parent > 0, v])[::-1]
                end_span = min(int(3 - math.log2(0.05 / d)), n // 4)
                min_span = int(-math.log2(-math.log(0.95) / (d * len(knots))) / 2.5)
                for knot in knots[end_span:-end_span:min_span]:
                    yield [(parent * np.maximum(0, sign * (x[:, v] - knot)), {*variables, v}) for sign in (1, -1)]

    terms = [(np.ones(n), set())]
    while len(terms) + 2 <= max_terms:
        for term in min(generate_pairs(terms), key=lambda pair: compute_sse([column for column, _ in terms + pair])):
            if np.linalg.matrix_rank([column for column, _ in [*terms, term]]) > len(terms):
                terms.append(term)
    models = [[column for column, _ in terms]]
    while len(last := models[-1]) > 1:
        models.append(min((last[:j] + last[j + 1 :] for j in range(1, len(last))), key=compute_sse))
    penalty = 2 if degree == 1 else 3
    return fit_columns(
        min(models, key=lambda model: compute_sse(model) / (n - len(model) - penalty * (len(model) - 1) / 2) ** 2)
    )


@pytest.mark.parametrize(("degree", "seed"), list(itertools.product([1, 2, 3], range(3))))
def test_fit_matches_reference_implementation(degree, seed):
    x, y = make_friedman1(70, 5, noise=1, random_state=seed)
    assert_allclose(MARS(degree, max_terms=13).fit(x, y).predict(x), fit_reference_mars(x, y, degree, 13), atol=1e-8)


def test_predict_out_of_fold_equals_refitting():
    x, y = make_friedman1(43, 5, noise=0.3, random_state=0)
    predictions = fit_mars(x, y).predict_out_of_fold(5)
    for fold in range(5):
        test_mask = np.arange(43) % 5 == fold
        assert_allclose(predictions[test_mask], fit_mars(x[~test_mask], y[~test_mask]).predict(x[test_mask]), atol=1e-8)


def test_fit_ignores_inactive_inputs_of_friedman_function():
    model = MARS().fit(*make_friedman1(400, 10, noise=0.5, random_state=0))
    assert model.score(*make_friedman1(1000, 10, random_state=1)) > 0.98
    terms = model.model_.terms[1:]
    assert set(terms[terms[:, COEFFICIENT] != 0, VARIABLE]) == {0, 1, 2, 3, 4}


def test_predict_extrapolates_piecewise_linear_function_exactly(rng):
    def evaluate_target(x):
        return 3 + 2 * x[:, 0] + 5 * np.maximum(0, x[:, 1] - 2)

    x, x_test = np.array(list(itertools.product(range(6), repeat=2)), float), rng.uniform(-3, 9, (20, 2))
    assert_allclose(MARS().fit(x, evaluate_target(x)).predict(x_test), evaluate_target(x_test), atol=1e-8)


def test_fit_rejects_zero_max_terms():
    with pytest.raises(InputError, match="degree and max_terms must be integers of 1 or more, got 2 and 0"):
        MARS(max_terms=0).fit([[0], [1]], [0, 1])
