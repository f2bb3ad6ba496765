"""Escaping of user-supplied text for LaTeX, matplotlib and spreadsheets."""

import re
import unicodedata

_GREEK_LETTERS = re.findall(
    r"\w+", "alpha beta gamma delta epsilon eta theta kappa lambda mu nu pi rho sigma tau phi chi omega"
)
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the \\ that ends a row, [ or * would be parsed as its argument
    "*": "{*}",
    "−": "$-$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "\n": " ",
    "±": r"$\pm$",
    "×": r"$\times$",
    # pdfLaTeX supports Greek letters only in math mode, and names such as (μ,λ)-ES are common.
    **{
        unicodedata.lookup(f"greek small letter {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in _GREEK_LETTERS
    },
}


def escape_latex(text: str) -> str:
    """Escape the special characters of LaTeX in `text`, and break its punctuation ligatures."""
    escaped = "".join(_LATEX_ESCAPES.get(character, character) for character in text)
    return re.sub(r"(?<=-)(?=-)|(?<=[!?`])(?=`)|(?<=')(?=')", "{}", escaped)


def escape_figure_text(text: str) -> str:
    """Escape the dollar signs in `text`, which matplotlib would parse as mathtext."""
    return text.replace("$", r"\$")


def escape_spreadsheet_text(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula. `read_table` removes it."""
    is_number_text = re.fullmatch(r"[-+\d\s.,e%()\[\]±≈−]*", text) and not re.search(r"[\d.%)]\s*[-+]", text)
    return f"'{text}" if re.match(r"'*[-+=@]|[\t\r]", text) and not is_number_text else text
