"""Recognize numbers in text cells: decimal points or commas, thousands separators, and percent signs."""

import numpy as np
import pandas as pd

from surrolab.core import Bools, Floats

_MISSING_VALUES = ["", "na", "nan", "n/a", "#n/a", "null"]
_GROUP_SEPARATORS = " '\u2019\u00a0\u202f"  # besides the mark that is not the decimal mark
_PATTERNS = {
    mark: rf"[-+−]?(?:(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GROUP_SEPARATORS}][0-9]{{3}})+)(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][-+−]?[0-9]+)?|(?i:inf|infinity))(?:[ \xa0]?%)?"
    for mark, other in (".,", ",.")
}
NUMBER_PATTERN = f"(?:{'|'.join(_PATTERNS.values())})"


def is_missing(cells: pd.Series) -> Bools:
    """Return whether each of `cells` is blank or a usual spelling of NA."""
    return np.asarray(cells.str.lower().isin(_MISSING_VALUES))


def match_numbers(cells: pd.Series, decimal_mark: str) -> Bools:
    """Return whether each of `cells` is a number if the decimal mark is `decimal_mark`."""
    return np.asarray(cells.str.fullmatch(_PATTERNS[decimal_mark]), dtype=bool)


def find_decimal_marks(cells: pd.Series) -> set[str]:
    """Return the decimal marks that `cells` prove: `0,25` and `1.000.000` prove a comma, but `1,500` proves nothing."""
    is_point, is_comma = match_numbers(cells, "."), match_numbers(cells, ",")
    return {mark for mark, is_proof in ((".", is_point > is_comma), (",", is_comma > is_point)) if is_proof.any()}


def convert_numbers(cells: pd.Series, decimal_mark: str) -> Floats:
    """Return the values of `cells`, which all match `decimal_mark`. A percent sign is dropped: `85%` is 85."""
    group_mark = "," if decimal_mark == "." else "."
    literals = cells.str.replace(f"[{group_mark}{_GROUP_SEPARATORS}%]", "", regex=True)
    return np.asarray(literals.str.replace(",", ".").str.replace("−", "-").astype("double[pyarrow]"), dtype=float)
