"""Linear formulas and constraints, such as `water <= 0.5 * cement`, from their text."""

import ast
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from surrolab.core import InputError
from surrolab.problems.expression import Expression
from surrolab.problems.syntax import parse_expression
from surrolab.problems.variables import Level, Limit

# A term is a variable's value, the indicator (name, level) of a level, the indicator (name,) of a nonzero value, or
# None for the constant 1.
type _Terms = dict[str | tuple[str, Level] | tuple[str] | None, float]


@dataclass(frozen=True)
class LinearForm:
    """The constraint low <= sum <= high, whose terms are variables, `name == level` and `name != 0`."""

    weights: dict[str, float]
    level_weights: dict[tuple[str, Level], float]
    nonzero_weights: dict[str, float]
    low: float
    high: float


class _NonlinearError(Exception):
    """A syntax tree is not linear."""


def parse_formula(text: str, names: Sequence[str]) -> tuple[dict[str, float], float]:
    """Return the weights by name and the constant of a linear expression, such as `0.9 * cement + 12`."""
    try:
        terms = _extract_terms(parse_expression(text, names))
        if not any(isinstance(term, tuple) for term in terms):
            return {name: terms[name] for name in names if name in terms}, terms.get(None, 0.0)
    except _NonlinearError:
        pass
    raise InputError(f"{text!r} is not linear. Expected a sum such as `0.5 * {names[0]} + {names[-1]}`.")


def parse_limits(text: str, names: Sequence[str]) -> list[Limit | Expression]:
    """Parse an input constraint. Each linear part of a conjunction, such as `a <= b <= c`, becomes a `Limit`."""
    conjuncts = _split_conjunction(parse_expression(text, names))
    try:
        texts = [ast.unparse(conjunct) for conjunct in conjuncts] if len(conjuncts) > 1 else [text]
    except RecursionError:  # unparsing needs several frames for each term of a sum
        return [Expression(text, names)]
    parts = [_convert_to_limit(part, names) for part in texts]
    return parts if any(isinstance(part, Limit) for part in parts) else [Expression(text, names)]


def parse_limit(text: str, names: Sequence[str]) -> Limit:
    """Parse a linear constraint, such as `water <= 0.5 * cement`, `a + b + c = 100` or `0.3 <= a - b <= 0.6`."""
    if not isinstance(limit := _convert_to_limit(text, names), Limit):
        raise InputError(f"{text!r} is not linear. Expected a sum, and <=, >= or =, as in `a + b <= 0.5 * c`.")
    return limit


def linearize_limit(limit: Limit | Expression, names: Sequence[str]) -> LinearForm:
    """Return `limit` as a linear form. Raise `InputError` if it has none."""
    if isinstance(limit, Limit):
        return LinearForm(dict(limit.weights), {}, {}, limit.low, limit.high)
    as_indicator = ast.Compare(limit.tree, [ast.GtE()], [ast.Constant(1)])  # for a test such as `region != 'north'`
    if (form := find_linear_form(as_indicator, names) or find_linear_form(limit.tree, names)) is None:
        raise InputError(
            f"The constraint `{limit}` is not linear. Expected <=, >= or = between sums of variables, of "
            "`count_nonzero(...)` and of terms such as `3 * (region == 'north')`."
        )
    return form


def find_linear_form(tree: ast.expr, names: Sequence[str]) -> LinearForm | None:
    """Return the linear form of the comparison `tree`, with weights in the order of `names`, or None."""
    try:
        terms, low, high = _extract_bounded_terms(tree)
    except _NonlinearError:
        return None
    constant = terms.get(None, 0.0)
    return LinearForm(
        {name: terms[name] for name in names if name in terms},
        {term: weight for term, weight in terms.items() if isinstance(term, tuple) and len(term) == 2},
        {name: terms[name,] for name in names if (name,) in terms},
        low - constant,
        high - constant,
    )


def _convert_to_limit(text: str, names: Sequence[str]) -> Limit | Expression:
    expression = Expression(text, names)
    form = find_linear_form(expression.tree, names)
    if form and form.weights and not form.level_weights and not form.nonzero_weights:
        return Limit(form.weights, form.low, form.high, text=text)
    return expression


def _split_conjunction(tree: ast.expr) -> list[ast.expr]:
    """Return the operands of `and`, and the links of a chained comparison unless it is `number <= sum <= number`."""
    match tree:
        case ast.BoolOp(op=ast.And(), values=values):
            return [part for value in values for part in _split_conjunction(value)]
        case ast.Compare(left=left, ops=ops, comparators=comparators) if not find_linear_form(tree, ()):
            links = zip(ops, itertools.pairwise([left, *comparators]), strict=True)
            return [ast.Compare(first, [op], [second]) for op, (first, second) in links]
    return [tree]


def _extract_bounded_terms(tree: ast.expr) -> tuple[_Terms, float, float]:
    """Return the terms of the comparison `tree`, and the lower and upper bounds of their sum."""
    match tree:
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            terms = _add_terms(_extract_terms(left), _extract_terms(right), -1)
            is_count = all(not isinstance(term, str) and weight % 1 == 0 for term, weight in terms.items())
            bounds = {ast.LtE: (-math.inf, 0.0), ast.GtE: (0.0, math.inf), ast.Eq: (0.0, 0.0)} | (
                {ast.Lt: (-math.inf, -1.0), ast.Gt: (1.0, math.inf)} if is_count else {}
            )
            if type(op) in bounds:
                return terms, *bounds[type(op)]
        case (
            ast.Compare(left=low, ops=[ast.LtE(), ast.LtE()], comparators=[middle, high])
            | ast.Compare(left=high, ops=[ast.GtE(), ast.GtE()], comparators=[middle, low])
        ):
            return _extract_terms(middle), _get_constant(_extract_terms(low)), _get_constant(_extract_terms(high))
    raise _NonlinearError


def _extract_terms(node: ast.expr) -> _Terms:
    """Return the nonzero coefficient of each term of `node`."""
    match node:
        case ast.Constant(value=int() | float() as value):
            return _add_terms({}, {None: float(value)}, 1)
        case ast.Name(id=name):
            return {name: 1.0}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _add_terms({}, _extract_terms(operand), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(op=op):
            left, right = _extract_terms(node.left), _extract_terms(node.right)
            match op:
                case ast.Add() | ast.Sub():
                    return _add_terms(left, right, 1 if isinstance(op, ast.Add) else -1)
                case ast.Mult() if set(left) <= {None}:
                    return _add_terms({}, right, _get_constant(left))
                case ast.Mult():
                    return _add_terms({}, left, _get_constant(right))
                case ast.Div() if divisor := _get_constant(right):
                    return _add_terms({}, {term: weight / divisor for term, weight in left.items()}, 1)
        case ast.Call(func=ast.Name(id="count_nonzero"), args=[_, *_] as arguments, keywords=[]):
            if len(counted := {argument.id for argument in arguments if isinstance(argument, ast.Name)}) == len(
                arguments
            ):
                return {(name,): 1.0 for name in counted}
        case ast.Compare(left=ast.Name(id=name), ops=[op], comparators=[right]):
            levels = right.elts if isinstance(right, ast.List | ast.Tuple | ast.Set) else [right]
            if isinstance(op, ast.Eq | ast.NotEq if levels == [right] else ast.In | ast.NotIn):
                indicators: _Terms = {(name, _get_level(level)): 1.0 for level in levels}
                return indicators if isinstance(op, ast.Eq | ast.In) else _add_terms({None: 1.0}, indicators, -1)
    raise _NonlinearError


def _add_terms(terms: _Terms, other: _Terms, factor: float) -> _Terms:
    """Return terms + factor * other, without zero coefficients."""
    total = terms | {term: terms.get(term, 0.0) + factor * weight for term, weight in other.items()}
    if not all(map(math.isfinite, total.values())):
        raise _NonlinearError
    return {term: weight for term, weight in total.items() if weight}


def _get_constant(terms: _Terms) -> float:
    if set(terms) - {None}:
        raise _NonlinearError
    return terms.get(None, 0.0)


def _get_level(node: ast.expr) -> Level:
    if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float | None):
        return node.value
    return _get_constant(_extract_terms(node))
