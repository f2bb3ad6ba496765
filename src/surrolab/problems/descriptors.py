"""Numeric descriptors of a categorical variable's choices, from a table or from SMILES strings."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import Any

from surrolab.core import InputError

type Descriptors = dict[Any, dict[str, float]]  # by choice, then by property


def select_descriptors(name: str, choices: Sequence[Any], table: Any) -> Descriptors:
    """Return the rows of `table`, a DataFrame or a mapping of mappings, for the `choices` of the variable `name`.

    Columns of text are omitted.
    """
    if hasattr(table, "columns"):
        if table.index.has_duplicates:
            raise InputError(f"{name}: descriptors has several rows for {table.index[table.index.duplicated()][0]!r}.")
        table = table.to_dict("index")
    if not isinstance(table, Mapping) or not all(isinstance(row, Mapping) for row in table.values()):
        raise InputError(
            f"{name}: expected descriptors as a DataFrame indexed by choice, or as {{choice: {{property: number}}}}, "
            f"got {table!r:.100}."
        )
    rows = _select_choices(f"{name}: descriptors", choices, table)
    columns = list(
        dict.fromkeys(key for row in rows.values() for key, value in row.items() if not isinstance(value, str))
    )
    if not columns:
        raise InputError(f"{name}: expected at least one numeric descriptor, got {rows[choices[0]]!r:.100}.")
    for choice, row in rows.items():
        for column in columns:
            if not isinstance(value := row.get(column), Real) or not math.isfinite(value):
                raise InputError(
                    f"{name}: expected a number for the descriptor {column!r} of {choice!r}, got {value!r}."
                )
    return {choice: {str(column): float(row[column]) for column in columns} for choice, row in rows.items()}


def read_descriptors(path: Path, choices: Sequence[Any]) -> Descriptors:
    """Read a table with a column that holds the `choices`. Its other numeric columns are the descriptors."""
    from surrolab.data.table import read_table

    table = read_table(path)
    labels = {name: [match_choice(cell, choices) for cell in table.get_text(name)] for name in table.columns}
    key = max(labels, key=lambda name: len(set(labels[name]) & set(choices)))
    columns = {name: table.numbers(name) for name in table.columns if name != key and table.is_numeric(name)}
    if not columns or len(set(labels[key])) < len(table):
        raise InputError(f"{path}: expected distinct choices in the column {key!r}, and at least one numeric column.")
    return {label: {name: values[row] for name, values in columns.items()} for row, label in enumerate(labels[key])}


def match_choice(cell: str, choices: Sequence[Any]) -> Any:
    """Return the choice that `cell` spells, such as 0.5 for "0.50" or True for "TRUE", or else `cell` itself."""
    if cell in choices:
        return cell
    with contextlib.suppress(ValueError):
        return choices[choices.index(float(cell))]
    return next((c for c in choices if not isinstance(c, str) and str(c).lower() == cell.lower()), cell)


def compute_molecular_descriptors(name: str, choices: Sequence[Any], smiles: Mapping[Any, str]) -> Descriptors:
    """Return RDKit's 2D descriptors of the `choices`, without those that are constant or undefined for any of them."""
    try:
        from rdkit import Chem, rdBase
        from rdkit.Chem.Descriptors import CalcMolDescriptors
    except ImportError:
        raise InputError(
            f"{name}: `smiles` needs the package `rdkit`: install surrolab with its extra `chem`."
        ) from None
    rows = {}
    with rdBase.BlockLogs():
        for choice, text in _select_choices(f"{name}: smiles", choices, dict(smiles)).items():
            # RDKit ignores all that follows a space, so it would read the name "CO gas" as methanol.
            if (
                not isinstance(text, str)
                or len(text.split()) != 1
                or not (molecule := Chem.MolFromSmiles(text.strip()))
            ):
                raise InputError(f"{name}: expected a valid SMILES string for {choice!r}, got {text!r}.")
            rows[choice] = CalcMolDescriptors(molecule, missingVal=math.nan)
    columns = {column: {row[column] for row in rows.values()} for column in rows[choices[0]]}
    selected = [column for column, values in columns.items() if len(values) > 1 and all(map(math.isfinite, values))]
    return {choice: {column: float(row[column]) for column in selected} for choice, row in rows.items()}


def _select_choices(label: str, choices: Sequence[Any], mapping: Mapping[Any, Any]) -> dict[Any, Any]:
    """Return the item of `mapping` for each of `choices`. Its keys may be the choices as text, as in a JSON file."""
    if missing := [choice for choice in choices if choice not in mapping and str(choice) not in mapping]:
        raise InputError(
            f"{label} has no entry for {', '.join(map(repr, missing[:10]))}. "
            f"Expected the choices as its index or keys, got {list(mapping)[:10]}."
        )
    return {choice: mapping[choice if choice in mapping else str(choice)] for choice in choices}
