import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from surrolab import Categorical, InputError, Integer, Ordinal, Real, Space
from surrolab.problems.spec import deserialize_space, serialize_space


@pytest.fixture
def table(rng):
    columns = {"base": rng.choice(["K", "Cs"], 50), "t": rng.choice([60, 90], 50), "c": rng.random(50), "n": range(50)}
    return pd.DataFrame(columns)


def test_from_candidates_infers_variables_and_drops_duplicates(table):
    space = Space.from_candidates(pd.concat([table, table[:5]]))
    assert list(map(type, space.variables)) == [Categorical, Ordinal, Real, Integer]
    pd.testing.assert_frame_equal(space.decode_table(space.enumerate_designs()), table)
    assert deserialize_space(**json.loads(json.dumps(serialize_space(space)))) == space


def test_candidate_space_returns_only_feasible_rows(table, rng):
    space = Space.from_candidates(table, limits=["base != 'K' or t * c <= 40"])
    is_expected = ((table["base"] != "K") | (table["t"] * table["c"] <= 40)).to_numpy()
    x = space.encode_table(table)
    assert_array_equal(space.contains(x * (1 + 1e-15)), is_expected)
    assert not space.contains(x + np.array([0, 0, 1e-4, 0])).any()
    assert_array_equal(space.repair(x[is_expected]), x[is_expected])
    drawn = np.vstack([space.sample(500, rng), space.latin_hypercube(8, rng), space.from_unit(rng.random((99, 4)))])
    assert set(map(tuple, drawn)) == set(map(tuple, x[is_expected]))


def test_candidates_file_matches_choices_by_value(tmp_path):
    (tmp_path / "rows.csv").write_text("Size,dry,note\n0.50,TRUE,a\n2.0,false,b\n")
    variables = {"size": {"choices": [2, 0.5]}, "dry": {"choices": [False, True]}}
    assert deserialize_space(variables, [], "rows.csv", directory=tmp_path).candidates.tolist() == [[1, 1], [0, 0]]


def test_fix_keeps_matching_candidates(table):
    space = Space.from_candidates(table, limits=["base != 'K' or n <= 40"]).fix({"base": "Cs", "t": 90})
    assert space.decode_table(space.candidates)["n"].tolist() == table.query("base == 'Cs' and t == 90")["n"].tolist()


def test_serialize_space_stores_digest_of_many_candidates():
    first, second = (serialize_space(Space.from_candidates(pd.DataFrame({"n": range(k, 20_000)}))) for k in (0, 1))
    assert len(json.dumps(first)) < 300
    assert first["candidates"]["sha256"] != second["candidates"]["sha256"]
    assert deserialize_space(**first).candidates is None


def test_from_candidates_accepts_empty_cells_only_if_inactive():
    table = pd.DataFrame({"solvent": ["none", "THF", "none"], "dose": [np.nan, 2, 1]})
    assert Space.from_candidates(table, [Real("dose", 1, 2, active_if="solvent != 'none'")]).size == 2
    with pytest.raises(InputError, match="dose in row 0"):
        Space.from_candidates(table)


def test_from_candidates_names_limit_that_excludes_every_row(table):
    with pytest.raises(InputError, match=r"None of the 50 candidates .*`n >= 50`"):
        Space.from_candidates(table, limits=["n >= 50"])
