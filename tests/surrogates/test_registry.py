import pytest

from surrolab.core import InputError
from surrolab.surrogates.registry import make_surrogate


def test_make_surrogate_suggests_closest_name_for_unknown_name():
    with pytest.raises(InputError, match="Did you mean 'kriging'"):
        make_surrogate("krigging")
