"""The variables of a table of candidate designs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from surrolab.core import InputError
from surrolab.problems.descriptors import match_choice
from surrolab.problems.variables import Categorical, Integer, Ordinal, Real, Variable

if TYPE_CHECKING:
    import pandas as pd

_MAX_ORDINAL_LEVELS = 12


def read_candidates(path: Path, variables: Sequence[Variable]) -> pd.DataFrame:
    """Read the columns of `variables` from a table."""
    import pandas as pd

    from surrolab.data.table import read_table

    table = read_table(path)
    columns: dict[str, object] = {}
    for variable in variables:
        if isinstance(variable, Categorical):
            cells = table.get_text(variable.name)
            choices = {cell: match_choice(cell, variable.choices) for cell in set(cells)}
            columns[variable.name] = [choices[cell] for cell in cells]
        else:
            columns[variable.name] = table.numbers(variable.name, missing=True)
    return pd.DataFrame(columns, index=table.cells.index)


def infer_variable(name: str, column: pd.Series) -> Variable:
    """Return the variable for `column`: categorical unless it is numeric, and ordinal if it has few distinct values."""
    if (is_empty := column.isna() | column.isin([np.inf, -np.inf])).any():
        raise InputError(
            f"candidates: expected a finite value for {name} in row {is_empty.idxmax()}, "
            f"got {column[is_empty].iloc[0]}. Only a variable that is declared with `active_if` may have empty cells."
        )
    values = column.infer_objects().drop_duplicates()
    if values.dtype.kind not in "iuf":
        return Categorical(name, values.tolist())
    if len(values) <= _MAX_ORDINAL_LEVELS:
        return Ordinal(name, values.tolist())
    return (Real if values.dtype.kind == "f" else Integer)(name, values.min().item(), values.max().item())
