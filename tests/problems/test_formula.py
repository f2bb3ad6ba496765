import pytest

from surrolab import InputError, Limit
from surrolab.problems.formula import parse_formula, parse_limit


def test_parsers_accept_operators_in_names_and_unicode_comparisons():
    assert parse_formula("2*(A + w/c) - w/c/4 + 1e1", ["a", "w/c"]) == ({"a": 2, "w/c": 1.75}, 10)
    assert parse_limit("3 ≥ a - b + 1 >= 0", ["a", "b"]) == Limit({"a": 1, "b": -1}, -1, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a / b <= 1", "not linear"),
        ("__import__('os').getcwd() <= 1", "Unknown function"),
        ("a + bb <= 1", "Did you mean 'b'"),
        ("a < 1", "<=, >= or ="),
        ("2 a <= 1", "Cannot parse"),
    ],
)
def test_parse_limit_rejects_invalid_text(text, message):
    with pytest.raises(InputError, match=message):
        parse_limit(text, ["a", "b"])
