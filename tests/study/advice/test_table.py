import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab.core import InputError
from surrolab.study.advice.table import load_experiments, save_experiments


@pytest.mark.parametrize(
    ("changed_columns", "config", "message"),
    [
        ({}, {"inputs": ["kind", "xx"]}, "Did you mean 'x'"),
        ({}, {"inputs": ["x", "Y"]}, "both an input and an output"),
        ({}, {"inputs": ["z"]}, "10 or more distinct designs, got 5"),
        ({}, {"variables": {"kind": {"choices": ["a", "d"]}}}, "Unknown choice for kind: 'd'"),
        ({}, {"variables": {"kind": "a", "x": 1, "z": 1}}, "nothing to optimize"),
        ({}, {"variables": {"x": 80}}, "has x only from 0 to 8"),
        ({"y": 3}, {}, "is constant"),
        ({"y": np.nan}, {}, "got 0"),
        ({f"c{i}": 1 for i in range(48)}, {}, "the limits are 3,000 and 50"),
    ],
)
def test_read_experiments_names_cause_of_invalid_input(
    make_experiments, mixed_columns, changed_columns, config, message
):
    with pytest.raises(InputError, match=message):
        make_experiments(mixed_columns | changed_columns, **config)


def test_read_experiments_skips_failed_and_blank_targets(make_experiments, mixed_columns):
    experiments = make_experiments(mixed_columns | {"y": ["failed", "", *mixed_columns["y"][2:]]})
    assert (experiments.skipped_row_numbers, experiments.row_numbers[0]) == ([2, 3], 4)
    assert_allclose(experiments.target_values, mixed_columns["y"][2:])


def test_save_experiments_round_trips(make_experiments, mixed_columns, tmp_path):
    mixed_columns["y"][[0, 5]] = np.nan
    mixed_columns["水 (kg/m³)"] = mixed_columns.pop("z")
    experiments = make_experiments(mixed_columns, variables={"kind": "c"}, limits=["x + 2 * 水 (kg/m³) <= 9"])
    save_experiments(experiments, tmp_path / "record.json")
    loaded = load_experiments(tmp_path / "record.json")
    assert (loaded.space, loaded.levels, loaded.skipped_row_numbers) == (experiments.space, experiments.levels, [2, 7])
    assert [loaded.format_design(x)[0] for x in loaded.designs] == np.delete(mixed_columns["kind"], [0, 5]).tolist()
