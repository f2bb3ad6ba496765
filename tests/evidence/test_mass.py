import pytest

from surrolab.core import InputError
from surrolab.evidence import Mass


@pytest.mark.parametrize(
    ("masses", "message"),
    [
        ({"A": 0.5}, "sum to 1, got 0.5"),
        ({"A": 1.5, "B": -0.5}, "0 or more .* got -0.5"),
        ({"A": float("nan")}, "0 or more .* got nan"),
        ({(): 1}, r"non-empty subsets, got 1 on \[\]"),
        ({"AB": 1}, "Unknown hypothesis 'AB'"),
    ],
)
def test_mass_rejects_invalid_masses(masses, message):
    with pytest.raises(InputError, match=message):
        Mass(masses, frame=("A", "B", "C", "D"))
