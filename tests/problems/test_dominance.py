from hypothesis import given
from hypothesis.extra.numpy import arrays
from hypothesis.strategies import integers

from surrolab.problems.dominance import find_pareto_indices


@given(arrays(float, (12, 3), elements=integers(-2, 2)))
def test_find_pareto_indices_matches_enumeration(values):
    feasible = {tuple(row[:2]) for row in values if row[2] <= 0}
    front = [a for a in feasible if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in feasible)]
    assert [tuple(row[:2]) for row in values[find_pareto_indices(values, 2)]] == sorted(front)
