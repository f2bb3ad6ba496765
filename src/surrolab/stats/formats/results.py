"""Options and output of the result file readers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from surrolab.stats.histories import RunHistory

DEFAULT_PROBLEM_NAME = "the problem"  # used if the files name no problem


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The input options of `surrolab compare`. `indicators` maps a name to True (maximize), False or None (infer)."""

    indicators: Mapping[str, bool | None] = field(default_factory=dict)
    maximize: bool | None = None
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    by: Sequence[str] = ()
    budget: int | None = None
    sheet: str | None = None
    failed: str | None = None
    missing: str | None = None


@dataclass(frozen=True)
class ResultTable:
    """`runs` has the columns algorithm, problem, run (NaN if not numbered) and source, plus scores or points.

    Scores are the columns indicator, value (NaN for a failed run) and maximize (NaN if unknown). Points are one column
    per minimized objective, named 0, 1, ... A reader may give a column history instead of value or points, and a column
    precision. `metadata` has the remaining columns of the same rows as text; those in `setting_columns` are part of the
    problem's identity. `histories` is set if every run has one.
    """

    runs: pd.DataFrame
    metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    setting_columns: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    expects_missing_runs: bool = False
    histories: Sequence[RunHistory] = ()

    @property
    def objective_columns(self) -> list[int]:
        return [column for column in self.runs if isinstance(column, int)]
