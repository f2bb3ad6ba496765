"""Conditions on designs, such as `solvent != 'THF' or a * b <= 4`, compiled to vectorized functions."""

import ast
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surrolab.core import Bools, Floats, InputError, make_unknown_name_error
from surrolab.problems.syntax import parse_expression
from surrolab.problems.variables import Categorical, Level, Real, Variable

EQUALITY_TOLERANCE = 1e-12  # relative, so that 0.1 + 0.2 equals 0.3
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_UNARY_FUNCTIONS = ("abs", "cos", "exp", "log", "log10", "sin", "sqrt")
_COMPLEMENTS: dict[type, type] = {ast.Lt: ast.GtE, ast.LtE: ast.Gt, ast.Eq: ast.NotEq, ast.In: ast.NotIn}
_COMPLEMENTS |= {complement: comparison for comparison, complement in _COMPLEMENTS.items()}


class Expression:
    """The `text` of a condition on the variables `names`. Its own `names` are those that it uses."""

    def __init__(self, text: str, names: Sequence[str]) -> None:
        self.text, self.tree = text, parse_expression(text, names)
        functions = {node.func for node in ast.walk(self.tree) if isinstance(node, ast.Call)}
        used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name) and node not in functions}
        self.names = tuple(name for name in names if name in used)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return repr(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text


@dataclass
class _Batch:
    """The arguments of one evaluation."""

    x: Floats  # (n, d)
    is_inactive: Bools  # (n, d)
    tolerance: float
    scales: dict[object, float] | None


# A number is its values (n,), NaN where undefined, and the mask of the rows where it depends on an inactive variable.
type _Number = Callable[[_Batch], tuple[Any, Any]]
type _Violation = Callable[[_Batch], Floats]  # (n,), 0 where the condition holds


@dataclass
class Predicate:
    """`expression` compiled for `variables`.

    An inactive variable drops out of a sum of variables, `count_nonzero`, `min` and `max`. A comparison that depends on
    it otherwise has the value `if_inactive`. One with an undefined operand, such as `log(0)`, is false, also negated.
    """

    expression: Expression
    variables: Sequence[Variable]
    if_inactive: bool
    # The values of variables, by index, that satisfy a part of the expression although their neighbors do not.
    atoms: set[tuple[int, float]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._indices = {variable.name: index for index, variable in enumerate(self.variables)}
        if not self.expression.names:
            raise self._make_error(f"a variable, one of {', '.join(self._indices)}")
        self._compute_violation = self._compile_condition(self.expression.tree, False, self.if_inactive)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predicate, (self.expression, self.variables, self.if_inactive)  # closures cannot be pickled

    def compute_violation(
        self, x: Floats, is_inactive: Bools, *, tolerance: float = 0.0, scales: dict[object, float] | None = None
    ) -> Floats:
        """Return 0 for the designs of `x` (n, d) that satisfy the expression, and a positive number for the others.

        `tolerance` is the relative error allowed in <= and >=. With `scales`, the number is a distance: each comparison
        contributes its residual relative to its typical one, which the first call stores there.
        """
        with np.errstate(all="ignore"):
            return np.broadcast_to(self._compute_violation(_Batch(x, is_inactive, tolerance, scales)), len(x))

    def _compile_condition(self, node: ast.expr, is_negated: bool, if_inactive: bool) -> _Violation:
        match node:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._compile_condition(operand, not is_negated, if_inactive)
            case ast.BoolOp(op=op, values=values):
                parts = [self._compile_condition(value, is_negated, if_inactive) for value in values]
                combine = np.add if isinstance(op, ast.And) != is_negated else np.minimum
                return lambda batch: functools.reduce(combine, [part(batch) for part in parts])
            case ast.Name():
                return self._compile_condition(
                    ast.Compare(node, [ast.NotEq()], [ast.Constant(0)]), is_negated, if_inactive
                )
            case ast.Compare(left=left, ops=[_, _, *_] as ops, comparators=comparators):
                links = zip(ops, itertools.pairwise([left, *comparators]), strict=True)
                conjunction = ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for op, (a, b) in links])
                return self._compile_condition(conjunction, is_negated, if_inactive)
            case ast.Compare(
                ops=[ast.In() | ast.NotIn() as op],
                comparators=[ast.List([_, *_] as items) | ast.Tuple([_, *_] as items) | ast.Set(items)],
            ):
                disjunction = ast.BoolOp(ast.Or(), [ast.Compare(node.left, [ast.Eq()], [item]) for item in items])
                return self._compile_condition(disjunction, is_negated != isinstance(op, ast.NotIn), if_inactive)
            case ast.Compare(
                left=left, ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() | ast.Eq() | ast.NotEq() as op]
            ):
                comparison, right = _COMPLEMENTS[type(op)] if is_negated else type(op), node.comparators[0]
                if comparison in (ast.Gt, ast.GtE):
                    comparison, left, right = ast.Lt if comparison is ast.Gt else ast.LtE, right, left
                return self._compile_comparison(comparison, left, right, if_inactive)
        raise self._make_error(
            f"a comparison, or comparisons joined by `and`, `or` and `not`, got `{ast.unparse(node)}`"
        )

    def _compile_comparison(self, comparison: type, left: ast.expr, right: ast.expr, if_inactive: bool) -> _Violation:
        """Compile `left` <, <=, == or != `right`."""
        is_equality = comparison in (ast.Eq, ast.NotEq)
        if is_categorical := is_equality and (self._get_choices(left) or self._get_choices(right)):
            codes: dict[Level, float] = {}
            operands = self._compile_label(left, right, codes), self._compile_label(right, left, codes)
        else:
            operands = self._compile_number(left), self._compile_number(right)
            self._collect_atoms(comparison, left, right)

        def compute_violation(batch: _Batch) -> Floats:
            (a, is_a_inactive), (b, is_b_inactive) = operands[0](batch), operands[1](batch)
            tolerance = max(batch.tolerance, EQUALITY_TOLERANCE) if is_equality else batch.tolerance
            distance, margin = np.abs(a - b), tolerance and tolerance * np.maximum(np.abs(a), np.abs(b))
            if is_equality:
                holds = distance <= margin if comparison is ast.Eq else distance > margin
            else:
                holds = a < b if comparison is ast.Lt else a <= b + margin
            holds = np.where(is_a_inactive | is_b_inactive, if_inactive, holds)
            if batch.scales is None or is_categorical or comparison is ast.NotEq:
                return np.where(holds, 0.0, 1.0)
            scale = batch.scales.get(operands) or batch.scales.setdefault(operands, _compute_typical_value(distance))
            return np.where(holds, 0.0, np.nan_to_num(distance / scale, nan=1e6) + 1e-12)

        return compute_violation

    def _compile_label(self, node: ast.expr, other: ast.expr, codes: dict[Level, float]) -> _Number:
        """Compile a categorical variable, or a choice of the variable `other`, to its code in the shared `codes`."""
        if isinstance(node, ast.Name) and (choices := self._get_choices(node)):
            # The last code is for a measured design whose choice is not in the space.
            table = np.array([*(codes.setdefault(choice, len(codes)) for choice in choices), -1])
            j = self._indices[node.id]
            return lambda batch: (table.take(batch.x[:, j].astype(int), mode="clip"), batch.is_inactive[:, j])
        choices = self._get_choices(other)
        try:
            code = codes.setdefault(label := ast.literal_eval(node), len(codes))
        except ValueError, TypeError:
            raise self._make_error(f"a choice of {ast.unparse(other)}, got `{ast.unparse(node)}`") from None
        if label not in choices and len(choices) > 1:  # a fixed variable may be compared with its former choices
            raise make_unknown_name_error(
                f"choice of {ast.unparse(other)} in `{self.expression}`:", label, map(str, choices)
            )
        return lambda _: (code, False)

    def _compile_number(self, node: ast.expr) -> _Number:
        match node:
            case ast.Constant(value=int() | float() as value):
                return lambda _: (np.float64(value), False)
            case ast.Name(id=name) if self._get_choices(node):
                raise InputError(
                    f"`{self.expression}` uses {name}, which is categorical, not a number. Compare it with ==, != or "
                    "`in`, or declare its numeric levels as an ordinal variable."
                )
            case ast.Name(id=name):
                j = self._indices[name]
                return lambda batch: (batch.x[:, j], batch.is_inactive[:, j])
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
                condition = self._compile_condition(node, False, False)
                return lambda batch: ((condition(batch) == 0).astype(float), False)
            case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
                return _apply_function(_OPERATORS[type(op)], self._compile_number(node.operand))
            case ast.BinOp(op=op) if type(op) in _OPERATORS:
                left, right = self._compile_number(node.left), self._compile_number(node.right)
                if isinstance(op, ast.Add) and _has_variable(node.right) and _has_variable(node.left):
                    return _reduce_active(np.add, 0.0, [left, right])
                return _apply_function(_OPERATORS[type(op)], left, right)
            case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]) if name in _UNARY_FUNCTIONS:
                return _apply_function(getattr(np, name), self._compile_number(argument))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_] as arguments, keywords=[]):
                combine, identity = (np.minimum, np.inf) if name == "min" else (np.maximum, -np.inf)
                return _reduce_active(combine, identity, [self._compile_number(argument) for argument in arguments])
            case ast.Call(func=ast.Name(id="count_nonzero"), args=[_, *_] as arguments, keywords=[]):
                self.atoms |= {(self._indices[a.id], 0.0) for a in arguments if isinstance(a, ast.Name)}
                operands = [self._compile_number(argument) for argument in arguments]
                return lambda batch: (
                    sum(
                        np.where(is_inactive, 0.0, np.abs(np.sign(x)))
                        for x, is_inactive in (f(batch) for f in operands)
                    ),
                    False,
                )
        raise self._make_error(f"a number, a variable or an arithmetic operation, got `{ast.unparse(node)}`")

    def _collect_atoms(self, comparison: type, left: ast.expr, right: ast.expr) -> None:
        """Record the single values that a comparison distinguishes. Reject any other equality of continuous values."""
        for operand, other, bound_name in (left, right, "low"), (right, left, "high"):
            if _has_variable(other):
                continue
            with np.errstate(all="ignore"):
                value = float(self._compile_number(other)(_Batch(np.empty((0, 0)), np.empty((0, 0), bool), 0, None))[0])
            factors = _list_factors(operand) if value == 0 else [operand]
            indices = [self._indices[factor.id] for factor in factors if isinstance(factor, ast.Name)]
            if comparison in (ast.Eq, ast.NotEq):
                self.atoms |= {(j, value) for j in indices}
                if len(indices) == len(factors):
                    return
            else:  # `a <= low` and its complement `low < a`, and likewise at `high`
                bound = bound_name if comparison is ast.LtE else {"low": "high", "high": "low"}[bound_name]
                self.atoms |= {(j, value) for j in indices if getattr(self.variables[j], bound, None) == value}
        if comparison is ast.Eq and (self._is_continuous(left) or self._is_continuous(right)):
            raise self._make_error(
                f"a range, such as `3.99 <= a * b <= 4.01`, in place of `{ast.unparse(left)} == {ast.unparse(right)}`: "
                "an equality of continuous values must be linear, and not part of `or` or `not`"
            )

    def _is_continuous(self, node: ast.expr) -> bool:
        match node:
            case ast.Name(id=name):
                variable = self.variables[self._indices[name]]
                return isinstance(variable, Real) and not variable.step and variable.low < variable.high
            case ast.BinOp():
                return self._is_continuous(node.left) or self._is_continuous(node.right)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                return self._is_continuous(node.operand)
            case ast.Call(func=ast.Name(id=name)) if name != "count_nonzero":
                return any(map(self._is_continuous, node.args))
        return False

    def _get_choices(self, node: ast.expr) -> Sequence[Level]:
        """Return the choices of `node` if it is a categorical variable, and otherwise an empty sequence."""
        variable = self.variables[self._indices[node.id]] if isinstance(node, ast.Name) else None
        return variable.choices if isinstance(variable, Categorical) else ()

    def _make_error(self, expected: str) -> InputError:
        return InputError(f"In `{self.expression}`: expected {expected}.")


def _apply_function(function: Callable[..., Any], *operands: _Number) -> _Number:
    """Return `function` of `operands`. An infinite result is undefined, since Python would raise an error."""

    def compute_number(batch: _Batch) -> tuple[Any, Any]:
        values, masks = zip(*[operand(batch) for operand in operands], strict=True)
        result = function(*values)
        return result + 0 * result, functools.reduce(operator.or_, masks)

    return compute_number


def _reduce_active(combine: Callable[..., Any], identity: float, operands: Sequence[_Number]) -> _Number:
    """Return the reduction of the `operands` that are active, which is itself inactive if none is."""

    def compute_number(batch: _Batch) -> tuple[Any, Any]:
        results = [operand(batch) for operand in operands]
        values = [np.where(is_inactive, identity, x) for x, is_inactive in results]
        return functools.reduce(combine, values), functools.reduce(operator.and_, [mask for _, mask in results])

    return compute_number


def _has_variable(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        return any(map(_has_variable, node.args))
    return isinstance(node, ast.Name) or any(
        map(_has_variable, [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)][::-1])
    )


def _list_factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return _list_factors(node.left) + _list_factors(node.right)
    return [node] if _has_variable(node) else []


def _compute_typical_value(values: Floats) -> float:
    """Return the median of the positive `values`, or 1 if there is none."""
    positive = np.atleast_1d(values)[np.atleast_1d(values) > 0]
    return float(np.median(positive)) if len(positive) else 1.0
