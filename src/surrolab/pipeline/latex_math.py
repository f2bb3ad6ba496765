"""Conversion of a Typst equation's content tree to LaTeX."""

import re
from collections.abc import Callable
from typing import Any

from pylatexenc.latexencode import unicode_to_latex

# The characters that pylatexenc writes as text commands.
_SYMBOLS = {"×": r"\times", "→": r"\to", "←": r"\gets", "·": r"\cdot", "…": r"\dots", "±": r"\pm", "¬": r"\neg"}
_SYMBOLS |= {"−": "-", "<": "<", ">": ">", "‖": r"\|", "\\": r"\backslash", "÷": r"\div"}
_ACCENTS = {"\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0307": "dot", "\u0308": "ddot", "\u20d7": "vec"}
_DELIMITERS = {"(", ")", "[", "]", "|", r"\{", r"\}", r"\|"}


def convert_math(body: Any, report_unsupported: Callable[[str], str]) -> str:
    """Return the LaTeX of an equation's `body`. `report_unsupported` gives the text for an unknown element."""

    def join_nodes(nodes: list[Any], separator: str) -> str:
        return separator.join(map(convert_node, nodes))

    def convert_node(node: Any) -> str:
        match node:
            case {"func": "symbol", "text": text}:
                return _convert_symbol(text)
            case {"func": "text", "text": text}:
                return (
                    str(text) if re.fullmatch(r"[\d.]+|\w", text, re.ASCII) else rf"\text{{{unicode_to_latex(text)}}}"
                )
            case {"func": "sequence", "children": children}:
                return join_nodes(children, " ")
            case {"func": "space"}:
                return ""
            case {"func": "h", "amount": amount}:
                return r"\quad" if amount in ("1em", "2em") else r"\,"
            case {"func": "align-point" | "linebreak" as name}:
                return "&" if name == "align-point" else "\\\\\n"
            case {"func": "attach", "base": base}:
                scripts = {"_": ("b", "br"), "^": ("tr", "t")}
                return convert_node(base) + "".join(
                    f"{mark}{{{join_nodes(parts, ' ')}}}"
                    for mark, keys in scripts.items()
                    if (parts := [node[key] for key in keys if node.get(key)])
                )
            case {"func": "primes", "count": count}:
                return r"\prime" * int(count)
            case {"func": "frac", "num": upper, "denom": lower}:
                return rf"\frac{{{convert_node(upper)}}}{{{convert_node(lower)}}}"
            case {"func": "binom", "upper": upper, "lower": lower}:
                return rf"\binom{{{convert_node(upper)}}}{{{join_nodes(lower, ', ')}}}"
            case {"func": "root", "radicand": radicand}:
                index = f"[{convert_node(node['index'])}]" if node.get("index") else ""
                return rf"\sqrt{index}{{{convert_node(radicand)}}}"
            case {"func": "op", "text": {"text": text}}:
                return rf"\operatorname{'*' if node.get('limits') else ''}{{{text.replace(' ', r'\,')}}}"
            case {"func": "accent", "base": base, "accent": accent} if accent in _ACCENTS:
                return rf"\{_ACCENTS[accent]}{{{convert_node(base)}}}"
            case {"func": "overline" | "underline" as command, "body": child} | {
                "func": "metadata",
                "value": {"command": command, "body": child},
            }:
                return rf"\{command}{{{convert_node(child)}}}"
            case {"func": "cases" | "vec" as name, "children": children}:
                environment = "cases" if name == "cases" else "pmatrix"
                return rf"\begin{{{environment}}}{join_nodes(children, r' \\ ')}\end{{{environment}}}"
            case {"func": "mat", "rows": rows}:
                return rf"\begin{{pmatrix}}{r' \\ '.join(join_nodes(row, ' & ') for row in rows)}\end{{pmatrix}}"
            case {"func": "lr", "body": {"children": [first, *children, last]}}:
                opening, inner, closing = convert_node(first), join_nodes(children, " "), convert_node(last)
                is_scaled = {opening, closing} <= _DELIMITERS and re.search(r"\\(frac|sum|prod|int)", inner)
                return rf"\left{opening} {inner} \right{closing}" if is_scaled else f"{opening} {inner} {closing}"
            case {"func": "styled", "child": child} | {"func": "lr" | "class" | "equation" | "box", "body": child}:
                return convert_node(child)
        return report_unsupported(node["func"])

    text = re.sub(" +", " ", convert_node(body)).strip()
    has_lines = any(child["func"] in ("align-point", "linebreak") for child in body.get("children", ()))
    return f"\\begin{{aligned}}\n{text}\n\\end{{aligned}}" if has_lines else text


def _convert_symbol(symbol: str) -> str:
    symbol = symbol.removesuffix("\ufe0e")  # Typst selects the text form of a character that is also an emoji
    latex = _SYMBOLS.get(symbol) or unicode_to_latex(symbol, unknown_char_policy="keep", unknown_char_warning=False)
    return rf"\text{{{latex}}}" if r"\text" in latex else re.sub(r"^\\ensuremath\{(.*)\}$", r"\1", latex)
