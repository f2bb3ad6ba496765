"""Parse input columns into numbers or labels, and encode labels as the codes of a categorical variable."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from surrolab.core import Floats, InputError
from surrolab.data.numbers import is_missing
from surrolab.data.table import Table
from surrolab.data.workbooks import UNCALCULATED_FORMULA
from surrolab.formatting import format_number
from surrolab.problems.encoding import Encoding
from surrolab.problems.variables import Categorical, Ordinal

type Spec = Mapping[str, Any]  # the keys of a variable in a plan, or `fixed`

_NUMERIC_KEYS = {"low", "high", "step", "log", "integer", "or_zero", "levels"}
_CATEGORICAL_KEYS = {"choices", "descriptors", "smiles"}
_ERROR_VALUES = [UNCALCULATED_FORMULA, "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"]


def normalize_spec(spec: Any) -> Spec:
    """Return an entry under `variables` as a mapping."""
    if isinstance(spec, Mapping):
        return spec
    return dict(zip(("low", "high"), spec, strict=True)) if isinstance(spec, list) else {"fixed": spec}


def is_numeric_input(tables: Sequence[Table], name: str, spec: Spec) -> bool:
    """Return whether the input `name` is numeric, going by its `spec` or else by the first of `tables` with values."""
    if spec.keys() & (_NUMERIC_KEYS | _CATEGORICAL_KEYS):
        return spec.keys().isdisjoint(_CATEGORICAL_KEYS)
    for table in tables:
        if table.has_header(name) and (table.cells[table.find_column(name)] != "").any():
            return replace(table, cells=table.cells.iloc[:10_000]).is_numeric(name)
    return not re.search(r"[^-+.\deE]", str(spec.get("fixed", "")))


def parse_input(table: Table, name: str, spec: Spec, *, is_numeric: bool) -> pd.Series:
    """Return the input `name` as numbers or labels, NaN where blank. A fixed input needs no column in `table`."""
    if not table.has_header(name):
        if "fixed" not in spec:
            raise InputError(f"{table.source} has no column for the input {name!r}. Add it, or --fix the input.")
        return pd.Series((float if is_numeric else format_number)(spec["fixed"]), table.cells.index)
    header = table.find_column(name)
    cells = table.cells[header]
    if "active_if" in spec:  # an inactive variable's cell may have a dash or NA
        cells = cells.mask(cells.str.fullmatch(r"\p{Pd}+") | is_missing(cells), "")
        table = replace(table, cells=table.cells.assign(**{header: cells}))
    if is_numeric:
        return pd.Series(table.numbers(header, missing=True), cells.index)
    table.reject_cells(cells, cells.isin(_ERROR_VALUES).to_numpy(bool), "a label")
    choices = spec.get("choices", ())
    if choices and not any(isinstance(choice, str | bool) for choice in choices) and table.is_numeric(header):
        return _match_numeric_choices(cells, table.numbers(header, missing=True), choices)
    return cells.where(cells != "")


def normalize_label(label: object) -> str:
    """Return a key that is equal for the usual spellings of one level, such as `n-BuOH`, `nBuOH` and `n-buoh.`."""
    text = re.sub(r"[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", format_number(label)).casefold())
    return re.sub(r"(?<=[^\W\d])[\s_-]+(?=\w)|(?<=\w)[\s_-]+(?=[^\W\d])|\s|(?<=\w)[.,;]$", "", text)


def match_labels(labels: Iterable[str], choices: Iterable[Any]) -> dict[str, str]:
    """Return for each of `labels` the text of the choice that it spells, or itself if there is not exactly one."""
    texts_by_key: dict[str, list[str]] = {}
    for choice in choices:
        texts_by_key.setdefault(normalize_label(choice), []).append(format_number(choice))
    matches = {label: texts_by_key.get(normalize_label(label), []) for label in labels}
    return {label: texts[0] if len(texts) == 1 else label for label, texts in matches.items()}


def encode_labels(variable: Categorical, columns: Sequence[pd.Series]) -> tuple[list[str], list[Floats]]:
    """Return the levels in `columns`, after the choices of `variable`, and each column's codes, NaN where blank."""
    choices, factorized = list(map(format_number, variable.choices)), [column.factorize() for column in columns]
    level_by_label = match_labels({label for _, labels in factorized for label in labels}, variable.choices)
    levels = [*choices, *sorted(set(level_by_label.values()) - set(choices))]
    code_by_level = {level: float(code) for code, level in enumerate(levels)}
    return levels, [
        np.array([*(code_by_level[level_by_label[label]] for label in labels), np.nan])[codes]
        for codes, labels in factorized
    ]


def snap_readings(values: Floats, levels: Iterable[float]) -> Floats:
    """Return `values` with each reading that is slightly off one of `levels` set to it, as an `Ordinal` does."""
    return Encoding([Ordinal("reading", list(levels))]).canonicalize(values[:, None])[:, 0]


def reject_blanks(table: Table, name: str, is_blank: Any, remedy: str) -> None:
    """Raise an InputError that lists the rows of `table` in which the input `name` `is_blank`, if there is any."""
    if len(row_numbers := table.cells.index[is_blank]):
        rows = ", ".join(map(str, row_numbers[:5])) + ", ..." * (len(row_numbers) > 5)
        raise InputError(f"{table.source}, row {rows}, column {name!r}: expected a value, got a blank or NA. {remedy}")


def _match_numeric_choices(cells: pd.Series, values: Floats, choices: Sequence[float]) -> pd.Series:
    """Return the choice that each of `cells` equals in value. Readings may be off, but integers may be IDs."""
    if (values % 1 > 0).any():
        values = snap_readings(values, choices)
    labels = pd.Series(values, cells.index).map({choice: format_number(choice) for choice in choices})
    return labels.astype("str").fillna(cells).where(~np.isnan(values))
