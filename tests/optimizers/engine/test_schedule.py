import pytest

from surrolab.optimizers.engine.schedule import SearchSettings, select_step


@pytest.mark.parametrize(
    ("has_converged", "is_improving", "expected"),
    [(True, False, "GRRRLRRRGLRRGRLRGRRL"), (False, False, "L" * 20), (True, True, "L" * 20)],
)
def test_select_step_follows_documented_schedule(has_converged, is_improving, expected):
    """`expected` holds the initials of LOCAL, RESTART and GLOBAL for steps 1 to 20."""
    flags = {"has_converged": has_converged, "is_improving": is_improving}
    assert "".join(select_step(index, SearchSettings(), **flags).name[0] for index in range(1, 21)) == expected
