import pytest

from surrolab import InputError, Problem, Real, Space
from surrolab.landscapes import walk_measures


def test_walk_measures_approximate_exact_measures(intron, rng):
    landscape = intron.select_subspace("AC")
    exact, estimated = landscape.measures(), walk_measures(landscape.problem(), rng, climbs=1500)
    assert estimated.local_optima == pytest.approx(exact.local_optima, rel=0.25)
    assert estimated.correlation_length == pytest.approx(exact.correlation_length, rel=0.05)
    assert estimated.fdc == pytest.approx(exact.fdc, abs=0.02)


def test_walk_measures_count_optima_in_space_too_large_to_enumerate(rng):
    """With independent values, a sequence is better than all its 40 neighbors with probability 1/41."""
    weights = rng.uniform(1e3, 1e6, 40).astype(int)
    problem = Problem("hashed", Space.sequences(["01"] * 40), lambda x: (x.astype(int) @ weights) ** 2 % 1_000_003)
    assert walk_measures(problem, rng).local_optima == pytest.approx(2**40 / 41, rel=0.15)


def test_walk_measures_reject_real_variables(rng):
    with pytest.raises(InputError, match="got 0 categorical variables of 1"):
        walk_measures(Problem("linear", Space([Real("x", 0, 1)]), lambda x: x), rng)
