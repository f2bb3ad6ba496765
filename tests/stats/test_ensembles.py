import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from surrolab import InputError
from surrolab.stats import ensemble_rank


def test_ensemble_rank_equals_worked_example():
    rows = {"a": [1, 2, 3], "b": [1, 2, 3], "c": [3, 1, 2], "d": [3, 1.5, 1.5], "e": [3, 2, 1], "f": [2, 2, 2]}
    ranks = {name: pd.DataFrame([row], columns=list("xyz")) for name, row in rows.items()}
    ranks["c"] = ranks["c"][list("zxy")]
    assert ensemble_rank(ranks, "average").loc[0].tolist() == [3, 1, 2]
    assert ensemble_rank(ranks, "hierarchical").loc[0].tolist() == [3, 1, 2]
    assert ensemble_rank({name: ranks[name] for name in "abc"}, "hierarchical").loc[0].tolist() == [1, 2, 3]
    assert ensemble_rank({"f": ranks["f"]}, "data-driven").loc[0].tolist() == [2, 2, 2]
    with pytest.raises(InputError, match="every algorithm"):
        ensemble_rank(ranks | {"g": ranks["a"][["x", "y"]]})


def test_ensemble_rank_equals_published_ranks(reference):
    table = pd.read_csv(reference / "ensembles.csv").pivot(index=["objectives", "problem"], columns="algorithm")
    ranks = {name: table[f"{name}_rank"] for name in ("hv", "delta_p")}
    assert_array_equal(ensemble_rank(ranks, "hierarchical"), table["hierarchical_rank"])
    differs = (ensemble_rank(ranks, "data-driven") != table["data_driven_rank"]).any(axis=1)
    assert table.index[differs].tolist() == [(15, "F10")]  # a constant indicator, which the authors divide by
