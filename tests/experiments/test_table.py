import numpy as np
from numpy.testing import assert_allclose

from surrolab.problems.outputs import OutputSpec


def test_parse_experiments_classifies_rows_by_their_outputs(parse_csv):
    text = "x,a,b\n1,5,\n3,,\n\n7,Failed,\n8,6,7\n9,failed,2\n"
    experiments = parse_csv(text, OutputSpec({"a": "maximize"}, [("b", "<=", 3)]))
    assert experiments.row_numbers == [2, 3, 5, 6, 7]
    assert experiments.is_measured.tolist() == [True, False, False, True, True]
    assert experiments.is_pending.tolist() == [False, True, False, False, False]
    assert experiments.is_failed.tolist() == [False, False, True, False, True]
    assert_allclose(experiments.outputs["a"], [5, np.nan, np.nan, 6, np.nan])
    assert_allclose(experiments.outputs["b"], [np.nan, np.nan, np.nan, 7, 2])


def test_parse_experiments_matches_numeric_choices_by_value(parse_csv):
    experiments = parse_csv("size;y\n0,50;1\n2,0;2\n0,5;3\n7;4\n", variables={"size": {"choices": [0.5, 1, 2]}})
    assert experiments.designs.ravel().tolist() == [0, 2, 0, 3]
    assert experiments.levels == {"size": ["0.5", "1", "2", "7"]}


def test_is_covariate_marks_fixed_inputs_that_vary_in_table(parse_csv):
    experiments = parse_csv("age,dose,site,y\n7,1,u,1\n28,2,u,2\n", variables={"age": 28})
    assert experiments.is_free.tolist() == [False, True, False]
    assert experiments.is_covariate.tolist() == [True, False, False]
