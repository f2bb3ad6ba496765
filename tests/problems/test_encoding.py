import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from surrolab import Categorical, InputError, Integer, Ordinal, Real, Space

NESTED_SPACE = Space(
    [
        Integer("dose", 1, 2, active_if="additive != 'salt'"),
        Categorical("solvent", ["none", "water"]),
        Categorical("additive", ["salt", None], active_if="solvent != 'none'"),
    ]
)


def test_log_integer_has_log_uniform_frequencies(rng):
    frequencies = np.bincount(Space([Integer("k", 1, 8, log=True)]).sample(40_000, rng).astype(int).ravel())[1:]
    assert_allclose(frequencies / 40_000, np.diff(np.log(np.arange(0.5, 9))) / np.log(17), atol=0.01)


def test_semicontinuous_sample_is_uniform_above_gap(rng):
    x = Space([Real("dose", 8, 10, or_zero=True)]).sample(10_000, rng)
    assert_allclose(np.histogram(x, [0, 8, 9, 10])[0] / len(x), [0.1, 0.45, 0.45], atol=0.02)


def test_ordinal_levels_are_equally_probable_and_typed(rng):
    space = Space([Ordinal("t", np.array([1000, 1, 10, 20]))])
    levels, counts = np.unique(space.sample(8000, rng), return_counts=True)
    assert_allclose(counts / 8000, 0.25, atol=0.02)
    assert_array_equal(space.from_unit(space.to_unit(levels[:, None])).ravel(), [1, 10, 20, 1000])
    assert repr(space.decode(levels[:1])) == "{'t': 1}"
    assert (np.diff(space.to_unit(np.array([[-5.0], [1], [15], [1000], [3000]])).ravel()) > 0).all()


@pytest.mark.parametrize(("reading", "expected"), [(24.8, 25), (50.3, 50), (0.4, 0), (31, 31), (60, 60)])
def test_encode_sets_only_close_reading_to_level(reading, expected):
    assert Space([Ordinal("t", [0, 25, 50])]).encode({"t": reading}) == [expected]


@pytest.mark.parametrize("levels", [[], [1, 1.0], ["low", "high"], [1, np.nan]])
def test_ordinal_rejects_invalid_levels(levels):
    with pytest.raises(InputError, match="distinct finite numbers"):
        Ordinal("t", levels)


def test_nested_conditions_give_each_design_once(rng):
    x = NESTED_SPACE.enumerate_designs()
    assert sorted(map(NESTED_SPACE.decode, x), key=len) == [
        {"solvent": "none"},
        {"solvent": "water", "additive": "salt"},
        {"dose": 1, "solvent": "water", "additive": None},
        {"dose": 2, "solvent": "water", "additive": None},
    ]
    assert_array_equal(np.unique(NESTED_SPACE.from_unit(rng.random((200, 3))), axis=0), np.unique(x, axis=0))


def test_inactive_variables_round_trip_through_csv():
    x = NESTED_SPACE.enumerate_designs()
    table = pd.read_csv(io.StringIO(NESTED_SPACE.decode_table(x).to_csv(index=False)))
    assert table["dose"].isna().sum() == 2
    assert_array_equal(NESTED_SPACE.encode_table(table), x)
    assert_array_equal([NESTED_SPACE.encode(row) for row in table.to_dict("records")], x)
    assert NESTED_SPACE.decode(NESTED_SPACE.encode({"solvent": "none", "dose": 9})) == {"solvent": "none"}
    with pytest.raises(InputError, match="got none for dose"):
        NESTED_SPACE.encode({"solvent": "water", "additive": None})


@pytest.mark.parametrize(
    ("limit", "expected"),
    [("a + b = 3", [3]), ("a + b**2 <= 2", [1, 2]), ("a <= b", [1, 2, 3]), ("a * b >= 4", [1, 2, 3])],
)
def test_inactive_variable_drops_out_of_constraint(limit, expected):
    space = Space([Integer("a", 1, 3), Categorical("on", [False, True]), Integer("b", 1, 2, active_if="on")], [limit])
    assert [a for a, is_on, _ in space.enumerate_designs() if not is_on] == expected


def test_mixture_total_counts_active_components(rng):
    variables = [Categorical("s", "xy"), Real("a", 0, 1), Real("b", 0, 1), Real("c", 0.1, 1, active_if="s == 'x'")]
    space = Space(variables, ["a + b + c = 1"])
    table = space.decode_table(np.vstack([space.sample(100, rng), space.from_unit(rng.random((100, 4)))]))
    assert_allclose(table[["a", "b", "c"]].sum(axis=1), 1, rtol=1e-14)
    assert 0.3 < table["c"].isna().mean() < 0.8


def test_space_rejects_cyclic_conditions():
    with pytest.raises(InputError, match="expected no cycle"):
        Space([Real("a", 0, 1, active_if="b > 0.5"), Real("b", 0, 1, active_if="a > 0.5")])
