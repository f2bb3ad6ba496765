import json

import numpy as np
import pandas as pd
import pytest

from surrolab import Categorical, InputError, Space
from surrolab.problems.spec import deserialize_space, serialize_space

TABLE = pd.DataFrame({"bp": [100, 66, 56], "name": ["water", "THF", "acetone"]}, index=[1, 2, 3])


def test_descriptors_follow_choices_and_survive_serialization():
    space = Space([Categorical("solvent", [2, 1], descriptors=TABLE, shared=True)])
    assert space.descriptors[0].tolist() == [[66], [100]]
    assert deserialize_space(**json.loads(json.dumps(serialize_space(space)))) == space


def test_descriptors_are_read_relative_to_directory(tmp_path):
    TABLE.to_csv(tmp_path / "solvents.csv", index_label="solvent")
    space = deserialize_space({"solvent": {"choices": [3, 1], "descriptors": "solvents.csv"}}, directory=tmp_path)
    assert space.descriptors[0].tolist() == [[56], [100]]


def test_smiles_give_molecular_weights():
    (variable,) = deserialize_space({"solvent": {"smiles": {"water": "O", "THF": "C1CCOC1"}}}).variables
    assert [row["MolWt"] for row in variable.descriptors.values()] == pytest.approx([18.015, 72.107], abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"descriptors": TABLE[:1]}, "no entry for 2"),
        ({"descriptors": TABLE.assign(bp=[1, np.nan, 2])}, "descriptor 'bp' of 2"),
        ({"descriptors": TABLE[["name"]]}, "at least one numeric descriptor"),
        ({"descriptors": TABLE.set_axis([1, 2, 2])}, "several rows for"),
        ({"smiles": {1: "O", 2: "C1CC"}}, "SMILES string for 2"),
        ({"smiles": {1: "O", 2: "CO gas"}}, "SMILES string for 2"),
    ],
)
def test_categorical_rejects_invalid_descriptors(options, message):
    with pytest.raises(InputError, match=message):
        Categorical("solvent", [1, 2], **options)
