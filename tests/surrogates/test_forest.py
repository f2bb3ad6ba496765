import numpy as np
from numpy.testing import assert_allclose

from surrolab.surrogates.forest import Forest


def test_predict_returns_mean_and_std_of_trees(rng):
    x, x_test = rng.random((2, 40, 6))
    y = 50 * x.sum(axis=1)
    model = Forest(15).fit(x, y)
    tree_predictions = np.array([tree.predict(model.scaler_(x_test)) for tree in model.forest_]) * y.std() + y.mean()
    assert_allclose(
        model.predict(x_test, return_std=True), [tree_predictions.mean(axis=0), tree_predictions.std(axis=0)]
    )
    assert model.forest_[0].max_features_ == 2
