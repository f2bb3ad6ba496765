import contextlib
import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from surrolab import Categorical, InputError, Integer, Limit, Ordinal, Real, Space
from surrolab.problems.formula import linearize_limit, parse_formula
from surrolab.problems.spec import deserialize_space, serialize_space

VALUES = {"a": range(-2, 3), "b": [0, 0.5, 4], "s": ["a", "x y", 3], "t": ["x y", "z"]}
VARIABLES = [
    Integer("a", -2, 2),
    Ordinal("b", VALUES["b"]),
    Categorical("s", VALUES["s"]),
    Categorical("t", VALUES["t"]),
]
DESIGNS = [dict(zip(VALUES, values, strict=True)) for values in itertools.product(*VALUES.values())]
FUNCTIONS = {"abs": abs, "min": min, "max": max, "count_nonzero": lambda *values: sum(map(bool, values))}


def join_texts(template, *strategies):
    return st.tuples(*strategies).map(lambda parts: template.format(*parts))


LABEL_TESTS = st.sampled_from(["s == 'a'", "s != 3", "s == t", "'z' != t", "s in ['a', 3]", "b not in (0, 4)"])
NUMBERS = st.recursive(
    st.sampled_from(["a", "b", "0", "1", "2.5", "count_nonzero(a, b)"]) | join_texts("({})", LABEL_TESTS),
    lambda number: (
        join_texts("({} {} {})", number, st.sampled_from("+-*"), number)
        | join_texts("{}({}, {})", st.sampled_from(["min", "max"]), number, number)
        | join_texts("{}({})", st.sampled_from(["abs", "-"]), number)
    ),
    max_leaves=4,
)
COMPARISONS = st.sampled_from(["<", "<=", ">", ">=", "==", "!="])
CONDITIONS = st.recursive(
    LABEL_TESTS
    | join_texts("a + {} {} {}", NUMBERS, COMPARISONS, NUMBERS)
    | join_texts("{} {} b {} {}", NUMBERS, COMPARISONS, COMPARISONS, NUMBERS),
    lambda condition: (
        join_texts("({} {} {})", condition, st.sampled_from(["and", "or"]), condition) | join_texts("not {}", condition)
    ),
    max_leaves=3,
)
TOKENS = [
    *[
        "a",
        "b",
        "s",
        "t",
        "0",
        "1",
        "1e999",
        "1e308",
        "1j",
        "'a'",
        "''",
        "None",
        "True",
        "(",
        ")",
        "[",
        "]",
        "{",
        "}",
        ",",
        "+",
        "-",
        "*",
        "/",
        "**",
        "%",
        "//",
        "<",
        "<=",
        "=",
        "!=",
        "and",
        "or",
        "not",
        "in",
        "is",
    ],
    *[
        "log(",
        "min(",
        "count_nonzero(",
        ".",
        ":",
        "#",
        "\\",
        "'",
        "\x00",
        "\n",
        "lambda",
        "if",
        "else",
        "&",
        "^",
        "≤",
        "é",
        "await",
        "f'{a}'",
        "_variable_0_",
        "...",
    ],
]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(CONDITIONS)
def test_space_matches_python_evaluation(text):
    expected = [design for design in DESIGNS if eval(text, FUNCTIONS, design)]
    if not expected:
        with pytest.raises(InputError, match="No design"):
            Space(VARIABLES, [text])
        return
    space = Space(VARIABLES, [text])
    assert [space.decode(x) for x in space.enumerate_designs()] == expected
    assert_array_equal(deserialize_space(**serialize_space(space)).enumerate_designs(), space.enumerate_designs())


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS), max_size=9).map(" ".join) | st.text(max_size=12))
def test_parsers_raise_only_input_error(text):
    for parse in (lambda: Space(VARIABLES, [text]), lambda: parse_formula(text, list(VALUES))):
        with contextlib.suppress(InputError):
            assert parse()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s != x", "A choice needs quotes"),
        ("t != 'zz'", "Did you mean 'z'"),
        ("s + a <= 1", "categorical, not a number"),
        ("(s in 'a') + a <= 2", "expected a comparison"),
        ("a + b", "expected a comparison"),
        ("1 <= 2", "expected a variable"),
        ("a.real <= 1", "expected a number"),
        ("open('file') <= 1", "Unknown function"),
        ("a <= 1 # and b <= 1", "Cannot parse"),
        ("x1 * x2 == 0.5", "expected a range"),
        ("a" + " + a" * 600 + " <= 1", "at most 500 terms"),
    ],
    ids=lambda value: value[:24],
)
def test_space_rejects_invalid_expression(text, message):
    with pytest.raises(InputError, match=message):
        Space([*VARIABLES, Real("x1", 0, 1), Real("x2", 0, 1)], [text])


def test_expression_distinguishes_names_from_choices_keywords_and_functions():
    variables = [Integer("In", 0, 2), Integer("max", 0, 2), Integer("Young's E (GPa)", 0, 2)]
    space = Space(
        [*variables, Categorical("mode", ["max", "a=b"])],
        ["In in (1, 2) AND max(max, young's_e_(gpa))^2 ≤ 0", "mode = 'a=b' or mode = 'max' and In > 1"],
    )
    assert space.enumerate_designs().tolist() == [[1, 0, 0, 1], [2, 0, 0, 0], [2, 0, 0, 1]]
    assert pickle.loads(pickle.dumps(space)) == space


@pytest.mark.parametrize("text", ["1 / a >= -5", "not log(abs(a)) > 5", "exp(-1 / a**2) <= 1"])
def test_undefined_value_violates_constraint(text):
    assert Space([Integer("a", -1, 1)], [text]).enumerate_designs().tolist() == [[-1], [1]]


@pytest.mark.parametrize("suffix", [" <= 0", " + a**2 <= 0", " <= 0 and a <= 1"])
def test_space_accepts_long_sum(suffix):
    assert Space([Integer("a", 0, 1)], [" + ".join("a" * 490) + suffix]).enumerate_designs().tolist() == [[0]]


def test_linear_parts_become_limits():
    space = Space(VARIABLES, ["0 <= a <= b and a * b <= 4", "s == 3"])
    assert space.linear_limits == (Limit({"a": -1}, high=0), Limit({"a": 1, "b": -1}, high=0))
    assert list(map(str, space.limits[2:])) == ["a * b <= 4", "s == 3"]


@pytest.mark.parametrize(
    "text",
    ["count_nonzero(a, b) < 2", "3 * (s == 'a') - (t != 'z') + a <= 1", "s not in ['a', 3]", "s == 3", "s != 3"],
)
def test_linearize_limit_is_equivalent(text):
    space = Space(VARIABLES, [text])
    form = linearize_limit(space.limits[0], space.names)

    def compute_total(design):
        return math.fsum(
            [weight * design[name] for name, weight in form.weights.items()]
            + [weight * (design[name] == level) for (name, level), weight in form.level_weights.items()]
            + [weight * (design[name] != 0) for name, weight in form.nonzero_weights.items()]
        )

    assert set(form.weights) <= {"a", "b"}
    is_satisfied = [form.low <= compute_total(design) <= form.high for design in DESIGNS]
    assert_array_equal(is_satisfied, space.contains(np.array([space.encode(design) for design in DESIGNS])))


def test_linearize_limit_names_nonlinear_constraint():
    space = Space(VARIABLES, ["a * b <= 4"])
    with pytest.raises(InputError, match=r"`a \* b <= 4` is not linear"):
        linearize_limit(space.limits[0], space.names)
