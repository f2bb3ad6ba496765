"""Affine input scaling, which makes a model invariant to the units of its inputs."""

from typing import NamedTuple, Self

import numpy as np

from surrolab.core import Floats


class InputScaler(NamedTuple):
    """Maps the training range of each input onto [-1/2, 1/2], and a constant input onto 0."""

    center: Floats
    inverse_ranges: Floats

    @classmethod
    def fit(cls, x: Floats) -> Self:
        low, high = x.min(axis=0), x.max(axis=0)
        return cls((low + high) / 2, 1 / np.where(high > low, high - low, np.inf))

    def __call__(self, x: Floats) -> Floats:
        return (x - self.center) * self.inverse_ranges
