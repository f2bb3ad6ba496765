import pytest

from surrolab import InputError, Problem, Space


def test_problem_rejects_wrong_output_count():
    with pytest.raises(InputError, match="expected 2 objective"):
        Problem("p", Space.box([(0, 1)]), lambda x: x, objectives=2)([0.5])
