import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from surrolab import Categorical, InputError, Integer, Limit, Real, Space
from surrolab.problems.spec import deserialize_space, serialize_space

MIXED_SPACE = Space(
    [
        Real("rate", 1e-4, 1, log=True),
        Integer("layers", 1, 4),
        Categorical("solver", ["a", "b", "c"]),
        Real("dose", 0.2, 0.95, step=0.1, or_zero=True),
        Real("age", 28, 28),
    ]
)
RECIPE_SPACE = deserialize_space(
    {
        "cement": {"low": 100, "high": 540, "step": 5},
        "fly ash (kg)": {"low": 20, "high": 200, "or_zero": True},
        "water": {"low": 120, "high": 250, "step": 0.5},
        "sand": [600, 1000],
        "gravel": {"low": 800, "high": 1150, "integer": True},
    },
    ["cement + fly ash (kg) + water + sand + gravel = 2350", "water <= 0.5 * cement", "water >= 0.3 * cement"],
)


@pytest.mark.parametrize("space", [MIXED_SPACE, RECIPE_SPACE])
def test_space_round_trips_through_encodings_and_spec(space, rng):
    x = space.sample(200, rng)
    assert space.contains(x).all()
    assert_allclose(space.from_unit(space.to_unit(x)), x, rtol=1e-12)
    assert_array_equal([space.encode(space.decode(row)) for row in x], x)
    assert deserialize_space(**serialize_space(space)) == space


def test_sample_is_uniform_over_levels_and_log_scales(rng):
    x = MIXED_SPACE.sample(20_000, rng)
    assert_allclose(np.unique(x[:, 1], return_counts=True)[1] / len(x), 1 / 4, atol=0.015)
    assert_allclose(np.unique(x[:, 2], return_counts=True)[1] / len(x), 1 / 3, atol=0.015)
    assert np.mean(x[:, 0] < 1e-2) == pytest.approx(0.5, abs=0.015)
    assert sorted(set(x[:, 3])) == [0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


def test_latin_hypercube_has_one_point_in_each_stratum(rng):
    x = Space.box([(0, 10)] * 3).latin_hypercube(10, rng)
    assert_array_equal(np.sort(np.floor(x), axis=0).T, [range(10)] * 3)


def test_sample_satisfies_steps_gaps_and_linear_constraints(rng):
    cement, ash, water, sand, gravel = RECIPE_SPACE.sample(500, rng).T
    assert_allclose(cement + ash + water + sand + gravel, 2350, rtol=1e-11)
    assert ((water <= 0.5 * cement) & (water >= 0.3 * cement - 1e-9)).all()
    assert not (cement % 5).any()
    assert not (water % 0.5).any()
    assert ((ash == 0) | (ash >= 20)).all()
    assert len(set(sand)) > 300


@given(st.lists(st.integers(-4, 4), min_size=6, max_size=6), st.integers(-6, 12), st.integers(-6, 12), st.booleans())
def test_constrained_space_matches_enumeration(weights, total, upper_bound, is_equality):
    first_weights, second_weights = np.array(weights).reshape(2, 3) + np.array([[5, 0, 0], [0, 5, 0]])
    variables = [Integer("a", 0, 4), Real("b", 2, 4, step=0.5, or_zero=True), Integer("c", -2, 2)]
    limits = [
        Limit(dict(zip("abc", first_weights, strict=True)), total, total if is_equality else np.inf),
        Limit(dict(zip("abc", second_weights, strict=True)), high=upper_bound),
    ]
    all_designs = np.array(list(itertools.product(range(5), [0, 2, 2.5, 3, 3.5, 4], range(-2, 3))))
    is_feasible = (all_designs @ first_weights == total if is_equality else all_designs @ first_weights >= total) & (
        all_designs @ second_weights <= upper_bound
    )
    if not is_feasible.any():
        with pytest.raises(InputError, match="No design"):
            Space(variables, limits)
        return
    space = Space(variables, limits)
    assert_array_equal(space.enumerate_designs(), all_designs[is_feasible])
    assert set(map(tuple, space.sample(12, np.random.default_rng(0)))) <= set(map(tuple, all_designs[is_feasible]))


def test_space_reports_only_conflicting_constraints():
    with pytest.raises(InputError) as error:
        deserialize_space({"a": [0, 10], "b": [0, 10]}, ["a + b >= 12", "b >= 1", "a + b <= 11"])
    assert "`a + b >= 12` and `a + b <= 11` together" in str(error.value)
    assert "b >= 1`" not in str(error.value)


@pytest.mark.parametrize("bounds", [[], [(1, 0)], [(0, np.inf)], [0, 1], [(0, 1, 2)]])
def test_box_rejects_invalid_bounds(bounds):
    with pytest.raises(InputError):
        Space.box(bounds)
