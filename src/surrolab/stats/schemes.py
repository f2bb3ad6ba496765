"""Comparison of one set of runs under every applicable ranking scheme: each indicator, the ensembles and moDSC."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import pandas as pd

from surrolab.core import InputError, make_unknown_name_error
from surrolab.stats.anytime import Anytime, analyze_anytime
from surrolab.stats.comparison import Comparison, compare, compare_ranks
from surrolab.stats.ensembles import ENSEMBLES, ensemble_rank
from surrolab.stats.formats.read import read_results
from surrolab.stats.formats.results import ReadOptions
from surrolab.stats.indicators import MAX_HYPERVOLUME_OBJECTIVE_COUNT
from surrolab.stats.samples import format_names

if TYPE_CHECKING:
    from surrolab.stats.fronts import Fronts

MODSC = "moDSC"
_INDICATOR_ALIASES = {"hv": "hypervolume", "igd+": "igd_plus", "eps": "epsilon"}


class RankingOptions(TypedDict, total=False):
    test: str
    epsilon: float
    monte_carlo: int
    precision: float | Mapping[str, float]


class InferenceOptions(TypedDict, total=False):
    alpha: float
    convention: str
    control: Hashable | None
    omnibus: str
    posthoc: str


@dataclass(frozen=True, kw_only=True)
class SchemeComparison:
    """The comparison under each scheme, the scheme to report, and whether each indicator is `maximized`."""

    comparisons: dict[str, Comparison]
    selected_scheme: str
    maximized: dict[str, bool]
    input_notes: tuple[str, ...] = ()
    anytime: Anytime | None = None
    budget_ranks: pd.DataFrame | None = None

    @property
    def selected(self) -> Comparison:
        return self.comparisons[self.selected_scheme]

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes on the input files and on the selected scheme. An ensemble inherits those of its indicators."""
        indicators_by_note = defaultdict(list)
        for name in self.maximized if self.selected_scheme in ENSEMBLES else ():
            for note in self.comparisons[name].notes:
                indicators_by_note[note].append(name)
        inherited = [
            f"{format_names(names)}: {note}"
            for note, names in indicators_by_note.items()
            if note not in self.selected.notes
        ]
        return (*self.input_notes, *inherited, *self.selected.notes)

    @property
    def mean_ranks(self) -> pd.DataFrame:
        """The mean ranks, shape (algorithms, schemes), best first under the selected scheme."""
        means = pd.DataFrame({name: comparison.mean_ranks for name, comparison in self.comparisons.items()})
        return means.loc[self.selected.mean_ranks.index]

    def to_dict(self) -> dict[str, object]:
        results = {name: comparison.to_dict() for name, comparison in self.comparisons.items()}
        return results.pop(self.selected_scheme) | {
            "notes": list(self.notes),
            "scheme": self.selected_scheme,
            "maximized": self.maximized,
            "other_schemes": results,
            "summary": {name: _to_records(self.comparisons[name].summary) for name in self.maximized},
            "anytime": self.anytime
            and {
                "measure": self.anytime.measure,
                "ert": _to_records(self.anytime.ert),
                "aocc": self.anytime.runs.pivot_table("aocc", "problem", "algorithm", sort=False).to_dict("index"),
                "budget_ranks": _to_records(self.budget_ranks),
            },
        }


def _to_records(table: pd.DataFrame | None) -> object:
    """Return the rows of `table` for JSON, with None for numbers that are not finite. A named index is a column."""
    if table is None:
        return None
    table = table.reset_index(drop=table.index.name is None, allow_duplicates=True)
    return table.astype(object).mask(table.isna() | table.isin([math.inf, -math.inf]), None).to_dict("records")


def compare_schemes(
    scores: pd.DataFrame, fronts: Fronts | None, ranking_options: RankingOptions, inference_options: InferenceOptions
) -> SchemeComparison:
    """Compare the runs in `scores`, a long table with the additional columns indicator and maximize.

    With several indicators, add the ensembles. With `fronts`, add moDSC, ordered by the first indicator.
    """
    comparisons, maximized = {}, {}
    for indicator, runs in scores.groupby("indicator", sort=False):
        if runs["maximize"].nunique() > 1:
            raise InputError(
                f"The indicator {indicator!r} is maximized on some problems and minimized on others. "
                "Compare them separately."
            )
        maximized[indicator] = bool(runs["maximize"].iloc[0])
        comparisons[indicator] = compare(runs, maximize=maximized[indicator], **ranking_options, **inference_options)
    ranks = {indicator: comparison.ranks for indicator, comparison in comparisons.items()}
    first_indicator = next(iter(ranks))
    if len(ranks) > 1:
        comparisons |= {
            method: compare_ranks(ensemble_rank(ranks, method), **inference_options) for method in ENSEMBLES
        }
    if fronts:
        from surrolab.stats.fronts import modsc_rank  # deferred: scipy.spatial is slow to import

        modsc_ranking = modsc_rank(fronts, indicator=first_indicator, alpha=inference_options.get("alpha", 0.05))
        comparisons[MODSC] = compare_ranks(modsc_ranking, **inference_options)
    default_scheme = MODSC if fronts else "average" if len(ranks) > 1 else first_indicator
    return SchemeComparison(comparisons=comparisons, selected_scheme=default_scheme, maximized=maximized)


def compare_files(
    paths: Sequence[Path],
    read_options: ReadOptions,
    scheme: str | None,
    ranking_options: RankingOptions,
    inference_options: InferenceOptions,
    targets: Sequence[float] = (),
) -> SchemeComparison:
    """Read the result files `paths`, compare their runs under every scheme, and select `scheme` for reporting.

    If the files hold the runs' histories, add the anytime measures at `targets`.
    """
    results = read_results(paths, read_options)
    notes, precision = list(results.notes), ranking_options.get("precision", 0.0)
    is_standard = inference_options.get("convention", "standard") == "standard"
    if "precision" not in ranking_options and "precision" in results.runs and is_standard:
        precision = results.runs["precision"].fillna(0).groupby(results.runs["problem"]).min().to_dict()
        if max_precision := max(precision.values()):
            notes.append(f"Regrets within {max_precision:g} tie; --precision sets that.")
    ranking_options = ranking_options | {"precision": precision}
    if results.objective_columns:
        from surrolab.stats.fronts import extract_fronts

        fronts = extract_fronts(results.runs)
        indicators = dict.fromkeys(
            _INDICATOR_ALIASES.get(name, name) for name in map(str.casefold, read_options.indicators)
        )
        schemes = compare_schemes(
            fronts.compute_indicators(indicators or fronts.indicators), fronts, ranking_options, inference_options
        )
    else:
        schemes = compare_schemes(results.runs, None, ranking_options, inference_options)
    names = {name.casefold(): name for name in schemes.comparisons}
    if scheme and scheme.casefold() not in names:
        raise make_unknown_name_error("scheme", scheme, schemes.comparisons)
    if results.histories and len(results.objective_columns) <= MAX_HYPERVOLUME_OBJECTIVE_COUNT:
        anytime = analyze_anytime(results.histories, targets=targets)
        budget_ranks = anytime.rank_budgets(
            test=ranking_options.get("test", "ks"), alpha=inference_options.get("alpha", 0.05), precision=precision
        )
        schemes = replace(schemes, anytime=anytime, budget_ranks=budget_ranks)
    elif targets:
        raise InputError("--target requires logs, or a table with a row for each run and evaluation count.")
    return replace(
        schemes, selected_scheme=names[(scheme or schemes.selected_scheme).casefold()], input_notes=(*notes,)
    )
