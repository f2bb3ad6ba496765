import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from surrolab import Categorical, InputError, Integer, Real
from surrolab.experiments.steps import add_decimal_steps
from surrolab.problems.outputs import OutputSpec

PERMITTIVITIES = {"DMF": 36.7, "THF": 7.6, "toluene": 2.4}


@pytest.fixture
def reactions(rng):
    rows = pd.DataFrame({"solvent": list(PERMITTIVITIES) * 4, "heat": rng.uniform(20, 80, 12).round(1), "y": range(12)})
    return rows.assign(permittivity=rows["solvent"].map(PERMITTIVITIES))


def test_parse_experiments_reads_censoring_noise_and_status_words(parse_csv):
    text = "x;y (%);y std\n1;<0,5%;\n2;Pending;\n3;> 99%;\n4;7;0,2\n5;FAILED;\n"
    (name,) = (output_spec := OutputSpec({"y (%)": "maximize"})).names
    experiments = parse_csv(text, output_spec, ignored=["y std"])
    assert_allclose(experiments.outputs[name], [0.5, np.nan, 99, 7, np.nan])
    assert experiments.censoring[name].tolist() == [-1, 0, 1, 0, 0]
    assert_allclose(experiments.stds[name], [np.nan, np.nan, np.nan, 0.2, np.nan])
    assert (experiments.is_pending.sum(), experiments.is_failed.sum()) == (1, 1)


def test_parse_experiments_makes_function_of_category_a_descriptor(parse_csv, reactions):
    experiments = parse_csv(reactions.assign(supplier=["a", "b", "a"] * 4).to_csv(index=False))
    assert experiments.space.names == ("solvent", "heat")
    assert experiments.space.descriptors[0].ravel().tolist() == list(PERMITTIVITIES.values())
    assert experiments.notes[0].startswith("permittivity, supplier: determined by solvent")


def test_parse_experiments_keeps_declared_function_of_category_as_input(parse_csv, reactions):
    assert "permittivity" in parse_csv(reactions.to_csv(index=False), variables={"permittivity": {}}).space.names


def test_parse_experiments_rejects_function_of_category_in_few_rows(parse_csv, reactions):
    with pytest.raises(InputError, match="'permittivity' has one value for each solvent"):
        parse_csv(reactions.head(5).to_csv(index=False))


def test_parse_experiments_rejects_descriptor_with_typo(parse_csv, reactions):
    rows = pd.concat([reactions, reactions.assign(heat=reactions["heat"] + 1)], ignore_index=True)
    rows.loc[1, "permittivity"] = 7.58
    with pytest.raises(InputError, match="each solvent, except in 1 row"):
        parse_csv(rows.to_csv(index=False))


def test_parse_experiments_expands_descriptor_in_limit(parse_csv, reactions, rng):
    space = parse_csv(reactions.to_csv(index=False), limits=["heat <= 30 + permittivity"]).space
    samples = space.decode_table(space.sample(200, rng))
    assert (samples["heat"] <= 30 + samples["solvent"].map(PERMITTIVITIES)).all()
    assert samples["heat"].max() > 50


def test_parse_experiments_treats_placeholders_of_inactive_variable_alike(parse_csv):
    text = "catalyst,loading,y\nnone,,1\nnone,-,2\nnone,0,3\nPd,1.5,4\nPd,4,5\nPd,2,6\n"
    variables = {"loading": {"active_if": "catalyst != 'none'"}}
    experiments = parse_csv(text, variables=variables)
    assert len(np.unique(experiments.designs[:3], axis=0)) == 1
    assert experiments.space.lower[1] == 1.5
    with pytest.raises(InputError, match=r"row 8, column 'loading'.* applies where"):
        parse_csv(text + "Pd,,7\n", variables=variables)


@pytest.mark.parametrize(
    "spec", [{"levels": [25, 50, 75]}, {"low": 25, "high": 75, "step": 25}, {"choices": [25, 50, 75]}]
)
def test_parse_experiments_snaps_readings_to_levels(parse_csv, spec):
    experiments = parse_csv("heat,y\n24.8,1\n50.3,2\n75,3\n61,4\n", variables={"heat": spec})
    assert [experiments.format_design(x)[0] for x in experiments.designs] == ["25", "50", "75", "61"]


@pytest.mark.parametrize(("spec", "expected_type"), [([1, 3], Integer), ([1.0, 3.0], Real), ({"step": 0.5}, Real)])
def test_parse_experiments_reads_decimal_point_as_continuous(parse_csv, spec, expected_type):
    assert type(parse_csv("base,y\n1,1\n3,2\n", variables={"base": spec}).space.variables[0]) is expected_type


@pytest.mark.parametrize("spelling", ["n-buoh", "nBuOH", "n-BuOH.", "n\u2011BuOH", "n BuOH"])
def test_parse_experiments_merges_spelling_only_with_declared_choice(parse_csv, spelling):
    text = f"solvent,y\nn-BuOH,1\n{spelling},2\n"
    with pytest.raises(InputError, match="look like one level"):
        parse_csv(text)
    assert parse_csv(text, variables={"solvent": {"choices": ["n-BuOH"]}}).designs.tolist() == [[0], [0]]


def test_parse_experiments_keeps_declared_choices_that_differ_in_case(parse_csv):
    experiments = parse_csv("gas,y\nCo,1\nCO,2\n", variables={"gas": {"choices": ["CO", "Co"]}})
    assert experiments.designs.tolist() == [[1], [0]]


def test_parse_experiments_keeps_boolean_one_hot_columns_exclusive(parse_csv):
    rows = pd.get_dummies(pd.DataFrame({"metal": list("abc") * 3})).assign(stirred=[True, False] * 4 + [True], y=1)
    space = parse_csv(rows.to_csv(index=False)).space
    assert list(map(str, space.limits)) == ["metal_a + metal_b + metal_c = 1"]
    assert space.variables[3] == Categorical("stirred", ["False", "True"])


def test_is_in_space_tolerates_steps_and_weighing_errors_only(parse_csv):
    text = "a,b,y\n30.1,70.2,1\n12.3,87.7,2\n50,60,3\n95,5,4\n"
    variables = {"a": {"low": 0, "high": 80, "step": 1}, "b": [0, 100]}
    assert parse_csv(text, variables=variables, limits=["a + b = 100"]).is_in_space.tolist() == [
        True,
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("spec", "smallest"), [({}, 0), ({"low": 0.0025, "high": 100}, 0.0025)])
def test_add_decimal_steps_resolves_small_doses_and_declared_bounds(parse_csv, spec, smallest):
    experiments = parse_csv("dose,y\n0,1\n0.03,9\n100,2\n", variables={"dose": spec})
    space = add_decimal_steps(experiments.space, experiments.designs, {"dose": spec})
    assert space.contains(np.array([[smallest], [0.03]])).all()
