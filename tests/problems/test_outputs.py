import numpy as np
import pytest
from numpy.testing import assert_allclose

from surrolab import InputError
from surrolab.problems.outputs import OutputSpec, parse_output_constraints


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Pd (mol%) <= 1e-2", [("Pd (mol%)", "<=", 0.01)]),
        ("3 ≤ pH", [("pH", ">=", 3)]),
        ("6 <= pH <= 8", [("pH", ">=", 6), ("pH", "<=", 8)]),
        ("8>=pH>=-6", [("pH", "<=", 8), ("pH", ">=", -6)]),
    ],
)
def test_parse_output_constraints_returns_each_side(text, expected):
    assert parse_output_constraints([text]) == expected


@pytest.mark.parametrize("text", ["pH < 3", "a <= b", "1 <= pH >= 0", "<= 3", "1 <= 2"])
def test_parse_output_constraints_rejects_other_forms(text):
    with pytest.raises(InputError, match="expected an output"):
        parse_output_constraints([text])


def test_encode_outputs_gives_distance_from_target():
    output_spec = OutputSpec({"a": {"target": 7}, "b": {"target": [1, 2]}, "c": "maximize"})
    outputs = {"a": np.array([5, 7.5]), "b": np.array([1.5, 4]), "c": np.array([1, 2])}
    assert_allclose(output_spec.encode_outputs(outputs), [[2, 0, -1], [0.5, 2, -2]])


def test_encode_outputs_leaves_undecided_censored_constraint_unknown():
    output_spec = OutputSpec({"y": "minimize"}, [("z", "<=", 0.5), ("z", ">=", 0.01), ("z", ">=", 0.1)])
    assert_allclose(output_spec.encode_outputs({"y": 1, "z": 0.05}, {"z": -1}), [1, -0.45, np.nan, 0.05])


def test_encode_measurement_applies_signs_to_censoring():
    output_spec = OutputSpec({"y": "maximize", "pH": {"target": 7}}, [("y", "<=", 9)])
    measurement = output_spec.encode_measurement({"y": 2, "pH": 6}, {"pH": 0.1}, {"y": -1})
    assert_allclose(
        [measurement.values, measurement.stds, measurement.censoring], [[-2, 6, -7], [np.nan, 0.1, np.nan], [1, 0, -1]]
    )


@pytest.mark.parametrize("objective", [{"target": [2, 1]}, {"target": "7"}, {"goal": 7}, 7])
def test_output_spec_rejects_invalid_target(objective):
    with pytest.raises(InputError, match="expected minimize, maximize, or a target"):
        OutputSpec({"y": objective})


def test_output_spec_rejects_contradictory_constraints():
    with pytest.raises(InputError, match="cannot be both"):
        OutputSpec({"y": "minimize"}, parse_output_constraints(["8 <= pH <= 6"]))
