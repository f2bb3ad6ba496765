import numpy as np
import pytest

from surrolab import InputError
from surrolab.trees import Ensemble


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"tree_start": [0, 2]}, "tree_start"),
        ({"left": [0, 0, 0]}, "own ancestor"),
        ({"left": [2, 0, 0]}, "two parents"),
        ({"right": [3, 0, 0]}, "out of range"),
        ({"value": [0, np.nan, 1]}, "finite"),
        ({"value": [0, 1]}, "shapes"),
        ({"n_features": 1}, "use 2 inputs"),
    ],
)
def test_from_arrays_rejects_invalid_trees(overrides, message):
    stump = {"feature": [1, -1, -1], "threshold": [0, 0, 0], "left": [1, 0, 0], "right": [2, 0, 0], "value": [0, 1, 2]}
    with pytest.raises(InputError, match=message):
        Ensemble.from_arrays(**{"tree_start": [0, 3], **stump} | overrides)
