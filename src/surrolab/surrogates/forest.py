"""Random forest surrogate, whose uncertainty is the variance between its trees."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from surrolab.core import Floats
from surrolab.surrogates.probabilistic import StandardizedRegressor


class Forest(StandardizedRegressor):
    """Breiman's random forest of fully grown trees. Each split considers a fraction `features` of the inputs.

    The standard deviation is that of the individual trees' predictions, as in Mlakar, Tušar and Filipič (2014).
    """

    def __init__(self, trees: int = 100, *, features: float = 1 / 3, random_state: int | None = 0) -> None:
        self.trees = trees
        self.features = features
        self.random_state = random_state

    def _fit_model(self, x: Floats, y: Floats) -> None:
        self.forest_ = RandomForestRegressor(
            self.trees, max_features=float(self.features), random_state=self.random_state
        ).fit(x, y)

    def _predict_moments(self, x: Floats) -> tuple[Floats, Floats]:
        points = np.ascontiguousarray(x, dtype=np.float32)
        total, sum_of_squares = np.zeros(len(x)), np.zeros(len(x))  # memory is independent of the tree count
        for tree in self.forest_:
            prediction = tree.tree_.predict(points)[:, 0]
            total += prediction
            sum_of_squares += prediction**2
        mean = total / len(self.forest_)
        return mean, sum_of_squares / len(self.forest_) - mean**2
