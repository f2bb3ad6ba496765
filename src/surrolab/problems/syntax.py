"""The parser of formulas, constraints and conditions. It uses Python's grammar, and never executes the text."""

import ast
import keyword
import re
import sys
import warnings
from collections.abc import Sequence

from surrolab.core import InputError, make_unknown_name_error

FUNCTION_NAMES = ("abs", "cos", "count_nonzero", "exp", "log", "log10", "max", "min", "sin", "sqrt")
_MAX_DEPTH = 500  # of the syntax tree, which is evaluated recursively; each term of a sum adds one level
_SYNONYMS = {
    "≤": "<=",
    "≥": ">=",
    "≠": "!=",
    "=": "==",
    "−": "-",
    "×": "*",
    "^": "**",
    "AND": "and",
    "OR": "or",
    "NOT": "not",
    "true": "True",
    "false": "False",
    "null": "None",
}
_OTHER_TOKENS = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[<>=!]=|[^\W\d]\w*|[≤≥≠=−×^#]"""


def parse_expression(text: str, names: Sequence[str]) -> ast.expr:
    """Return the syntax tree of `text`, in which each `Name` is one of `names` or, in a call, a function.

    A name may contain spaces and operators. It matches in any case, and with underscores for spaces.
    """
    if not isinstance(text, str):
        raise InputError(f"Expected an expression as a string, got {text!r}.")
    names_by_placeholder = {f"_variable_{index}_": name for index, name in enumerate(names)}
    try:
        with warnings.catch_warnings(action="ignore"):  # such as SyntaxWarning for a backslash in a choice
            tree = ast.parse(_substitute_placeholders(text, names_by_placeholder), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:  # the parser's stack overflow is a MemoryError
        raise InputError(
            f"Cannot parse {text!r}. Expected an expression such as `0.5 * {names[0]} + {names[-1]}`, "
            f"in the variables {', '.join(names)}."
        ) from None
    stack: list[tuple[ast.AST, int]] = [(tree, 0)]
    while stack:
        node, depth = stack.pop()
        children = list(ast.iter_child_nodes(node))
        match node:
            case _ if depth > _MAX_DEPTH:
                raise InputError(f"Expected at most {_MAX_DEPTH} terms or nested operations in {text!r:.100}.")
            case ast.Call(func=ast.Name(id=name)):
                if name not in FUNCTION_NAMES:
                    raise make_unknown_name_error(
                        f"function in {text!r}:", names_by_placeholder.get(name, name), FUNCTION_NAMES
                    )
                children = children[1:]
            case ast.Name(id=name):
                if name not in names_by_placeholder:
                    error = make_unknown_name_error(f"variable in {text!r}:", name, names)
                    raise InputError(f"{error} A choice needs quotes." if re.search("(?<![<>])=|in ", text) else error)
                node.id = names_by_placeholder[name]
            case ast.Constant(value=int() | float() as value) if abs(value) > sys.float_info.max:
                raise InputError(f"Expected finite numbers in {text!r:.100}.")
        stack += [(child, depth + 1) for child in children]
    return tree


def _substitute_placeholders(text: str, names_by_placeholder: dict[str, str]) -> str:
    """Return `text` as Python source, with a placeholder for each variable name outside quotes."""
    placeholders = {name: placeholder for placeholder, name in names_by_placeholder.items()}
    alternatives = "|".join(
        f"(?P<{placeholders[name]}>{'[ _]'.join(map(re.escape, re.split('[ _]', name)))})"
        for name in sorted(placeholders, key=len, reverse=True)
    )

    def replace_token(match: re.Match[str]) -> str:
        token = match[0]
        if token in FUNCTION_NAMES and match.string[match.end() :].lstrip().startswith("("):
            return token
        if token == "#":
            raise SyntaxError  # Python would ignore the rest of the text
        if token in placeholders or keyword.iskeyword(token):
            return placeholders.get(token, token)
        return match.lastgroup or _SYNONYMS.get(token, token)

    pattern = rf"(?<![\w.])(?i:{alternatives})(?!\w)|{_OTHER_TOKENS}"
    return re.sub(pattern, replace_token, " ".join(text.splitlines()).strip())
