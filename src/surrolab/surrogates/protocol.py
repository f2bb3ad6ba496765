"""The interface that a surrogate model implements."""

from typing import Protocol, Self

from surrolab.core import Floats


class Regressor(Protocol):
    """Any scikit-learn regressor. `predict` may also accept `return_std`."""

    def fit(self, X: Floats, y: Floats, /) -> Self: ...

    def predict(self, X: Floats, /) -> Floats: ...
