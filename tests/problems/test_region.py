import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from surrolab import Categorical, InputError, Integer, Limit, Ordinal, Real, Space


def make_reals(names, low=0, high=1, **options):
    return [Real(name, low, high, **options) for name in names]


def draw_designs(space, rng):
    """Return designs from each method that must satisfy the constraints."""
    unit = rng.uniform(-0.2, 1.2, (300, len(space)))
    return np.vstack([space.sample(300, rng), space.latin_hypercube(10, rng), space.from_unit(unit)])


@pytest.mark.parametrize(
    ("names", "limit", "compute_statistic", "distribution"),
    [
        ("abc", "a + b + c <= 1", lambda x: x.sum(axis=1), stats.beta(3, 1)),
        ("abcdefgh", "a + b + c + d + e + f + g + h <= 1", lambda x: x.sum(axis=1), stats.beta(8, 1)),
        ("abcde", "a + b + c + d + e = 1", lambda x: x[:, 0], stats.beta(1, 4)),
        ("abc", "a + b + c <= 1 and a + b + c >= 1", lambda x: x[:, 2], stats.beta(1, 2)),
        ("abc", "a**2 + b**2 + c**2 <= 0.05**2", lambda x: np.linalg.norm(x, axis=1) / 0.05, stats.beta(3, 1)),
    ],
)
def test_sample_is_uniform(names, limit, compute_statistic, distribution, rng):
    x = Space(make_reals(names), [limit]).sample(1000, rng)
    assert stats.kstest(compute_statistic(x), distribution.cdf).statistic < 0.07


def test_sample_weights_tiny_components_by_volume(rng):
    space = Space(make_reals("ab"), ["(a - 0.2)^2 + (b - 0.2)^2 <= 1e-5 or (a - 0.8)^2 + (b - 0.7)^2 <= 3e-5"])
    assert np.mean(space.sample(1000, rng)[:, 0] < 0.5) == pytest.approx(0.25, abs=0.06)


def test_sample_covers_thin_curved_region(rng):
    a, b = Space(make_reals("ab"), ["abs(a - b**2) <= 5e-5"]).sample(1000, rng).T
    assert (np.abs(a - b**2) <= 5e-5).all()
    assert stats.kstest(b, "uniform").statistic < 0.15


def test_sample_is_uniform_over_enumerated_designs(rng):
    space = Space([Ordinal("a", [1, 2, 10]), Integer("b", 2, 4, or_zero=True)], ["a * b <= 20"])
    _, counts = np.unique(space.sample(5000, rng), axis=0, return_counts=True)
    assert len(counts) == 10
    assert stats.chisquare(counts).pvalue > 0.01


def test_latin_hypercube_fills_strata_of_constrained_space(rng):
    x = Space(make_reals("abcdef"), ["a + b + c + d + e + f <= 1"]).latin_hypercube(10, rng)
    assert x.sum(axis=1).min() < 0.85
    assert min(len(set(column)) for column in np.floor(10 * stats.beta(1, 6).cdf(x)).T) >= 7


@pytest.mark.parametrize("step", [None, 0.1, 0.001])
def test_inequalities_hold_in_floating_point(step, rng):
    limits = ["a + b + c <= 0.7", "a / 3 + 0.1 <= b", Limit({"c": 1, "b": -1}, high=0)]
    a, b, c = draw_designs(Space(make_reals("abc", step=step), limits), rng).T
    assert ((a + b + c <= 0.7) & (a / 3 + 0.1 <= b) & (c <= b)).all()
    assert step or ((0.7 - c - b - a >= 0) | (a + c == 0)).all()


def test_contains_tolerates_rounding_error_unless_exact():
    space, x = Space(make_reals("ab"), ["a + b <= 0.3"]), np.array([0.1, 0.2])
    assert space.contains(x)
    assert not space.contains(x, exact=True)


@pytest.mark.parametrize("options", [{}, {"low": 0.05, "or_zero": True}, {"step": 0.01}])
def test_mixture_with_cardinality_covers_all_supports(options, rng):
    limits = ["a + b + c + d + e + f = 1", "count_nonzero(a, b, c, d, e, f) <= 3", "a * b <= 0.1"]
    x = draw_designs(Space(make_reals("abcdef", **options), limits), rng)
    assert_allclose(x.sum(axis=1), 1, rtol=1e-14)
    assert (x[:, 0] * x[:, 1] <= 0.1).all()
    supports = {tuple(np.flatnonzero(row)) for row in x}
    assert max(map(len, supports)) == 3
    assert supports >= {*itertools.combinations(range(6), 3), *itertools.combinations(range(6), 2)}


def test_repair_returns_nearby_boundary_point_and_keeps_valid_designs(rng):
    space = Space([*make_reals("abc", 0, 5), Categorical("s", "xy")], ["a * b <= 4", "s != 'y' or c <= 1"])
    x = space.sample(100, rng)
    assert_array_equal(space.repair(x), x)
    a, b, c, s = space.repair(np.array([2.02, 2.02, 4, 0]))
    assert (a * b, c, s) == (pytest.approx(4, abs=1e-3), 4, 0)
    assert math.dist((a, b), (2, 2)) < 0.1


def test_single_values_in_logical_constraints_are_sampled(rng):
    space = Space([*make_reals("abc"), Categorical("s", "xy")], ["a * b == 0", "s == 'x' or c == 0.25"])
    a, b, c, s = draw_designs(space, rng).T
    assert ((a * b == 0) & ((s == 0) | (c == 0.25))).all()
    assert min(a.max(), b.max()) > 0.9
    assert s.mean() > 0.1


def test_large_product_space_is_not_enumerated(rng):
    variables = [Categorical(f"c{i}", "abcdefghij") for i in range(12)]
    space = Space(variables, ["c0 == 'a' and c1 == 'b' and c2 == 'c' and c3 == 'd' and c4 != c5"])
    x = draw_designs(space, rng)
    assert space.size == 1e12
    assert ((x[:, :4] == range(4)).all(axis=1) & (x[:, 4] != x[:, 5])).all()
    assert len(np.unique(x, axis=0)) == len(x)
    with pytest.raises(InputError, match="at most 10,000,000 designs"):
        space.enumerate_designs()


def test_empty_region_names_only_conflicting_expressions():
    with pytest.raises(InputError, match=r"satisfies `a \* b >= 0.5` and `a \+ b <= 1.4` together"):
        Space(make_reals("abc"), ["a * b >= 0.5", "c <= 0.5", "a + b <= 1.4"])
