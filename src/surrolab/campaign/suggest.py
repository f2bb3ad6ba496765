"""Suggest the next batch of experiments for a table of past ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.campaign.analysis import CampaignAnalysis
from surrolab.campaign.campaign import Campaign
from surrolab.campaign.plan import apply_plan
from surrolab.campaign.settings import CampaignSettings
from surrolab.config.models import SuggestPlan
from surrolab.core import Floats, InputError, Ints, derive_seed
from surrolab.data.locate import data_path
from surrolab.data.table import Table, read_table
from surrolab.experiments.columns import MAX_SHAPE
from surrolab.experiments.table import ExperimentTable
from surrolab.optimizers.history import Evaluation

_MAX_CANDIDATE_SHAPE = 2_000_000, MAX_SHAPE[1]


@dataclass(frozen=True)
class Suggestions:
    """The `analysis` of the user's `table`, which holds the suggested designs, and the table of `candidates`."""

    analysis: CampaignAnalysis
    table: Table
    candidates: Table | None


def suggest_experiments(
    source: str,
    plan: SuggestPlan,
    *,
    batch_size: int,
    seed: int,
    candidates: str | None = None,
    related: Sequence[str] = (),
) -> Suggestions:
    """Propose up to `batch_size` experiments for the table `source`, a path or the name of a bundled data set.

    `candidates` and `related` are the paths of further tables, each with an optional suffix `#SHEET`.
    """
    columns = [*plan.variables, *plan.objectives.keys() - plan.formulas.keys()]
    table = read_table(data_path(source), sheet=plan.sheet, holding=columns, max_shape=MAX_SHAPE)
    pool = None if candidates is None else _read_sheet(candidates, table, _MAX_CANDIDATE_SHAPE)
    if pool is not None and not len(pool):
        raise InputError(f"--candidates: {pool.source} has a header, but no rows.")
    related_tables = [_read_sheet(path, table, MAX_SHAPE) for path in related]
    experiments = apply_plan(table, plan, candidates=pool, related=related_tables)
    if not len(x := propose_designs(experiments, batch_size, seed)):
        remedy = "Widen the `variables` in a plan." if pool is None else f"Add rows to {pool.source}."
        raise InputError(
            "\n".join([f"{table.source} already contains every feasible design. {remedy}", *experiments.notes])
        )
    return Suggestions(CampaignAnalysis(experiments, x), table, pool)


def propose_designs(experiments: ExperimentTable, batch_size: int, seed: int) -> Floats:
    """Return `batch_size` new designs from the default optimizer, or fewer if the space is exhausted."""
    space, designs = experiments.space, experiments.designs.copy()
    # The optimizer accepts only a valid design as its incumbent, so remove weighing and rounding errors.
    if (is_inexact := experiments.is_in_space & ~space.contains(designs)).any():
        repaired = space.repair(x := designs[is_inexact])
        is_close = (np.abs(repaired - x) <= space.reading_tolerances).all(axis=1)
        designs[is_inexact] = np.where(is_close[:, None], repaired, x)
    outputs = {name: np.where(experiments.is_failed, np.nan, y) for name, y in experiments.outputs.items()}
    results = _list_evaluations(experiments, designs, outputs, experiments.stds, experiments.censoring)
    settings = CampaignSettings(
        space=space,
        output_spec=experiments.output_spec,
        budget=batch_size,
        seed=derive_seed(seed, len(designs)),  # a new stream for each round
        noisy=True,
        warm_start=[results[index] for index in np.flatnonzero(~experiments.is_pending)],
        pending_designs=list(designs[experiments.is_pending]),
        related=[
            [result for result in _list_evaluations(experiments, x, outputs, {}, {}) if result.outputs]
            for x, outputs in experiments.related
        ],
    )
    trials = Campaign.from_settings(settings).ask_trials(batch_size)
    return np.array([trial.x for trial in trials]).reshape(-1, len(space))


def rank_candidates(analysis: CampaignAnalysis) -> pd.DataFrame:
    """Return the predictions and `status` of each candidate, best first, indexed by its position in its table.

    The candidates that probably satisfy the output constraints come first, by their predicted objective or, with
    several, by their mean rank. The others follow by that probability, and those outside the space come last.
    """
    experiments, output_spec, x = (
        analysis.experiments,
        analysis.experiments.output_spec,
        analysis.experiments.candidates,
    )
    assert x is not None
    predictions, is_allowed = analysis.candidate_predictions, experiments.is_allowed_candidate
    objectives = {
        name: output_spec.encode_objective(name, predictions[name].to_numpy()) for name in output_spec.objectives
    }
    scores = pd.DataFrame(objectives).rank().sum(axis=1) if len(objectives) > 1 else next(iter(objectives.values()))
    probabilities = predictions[analysis.probability_column] if output_spec.constraints else np.ones(len(x))
    keys, status = _hash_rows(x), np.where(is_allowed, 0, 1)
    groups = {
        "measured": experiments.designs[experiments.is_measured],
        "failed": experiments.designs[experiments.is_failed],
        "pending": experiments.designs[experiments.is_pending],
        "suggested": analysis.suggestions,
    }
    for code, designs in enumerate(groups.values(), 2):
        status[np.isin(keys, _hash_rows(designs))] = code
    predictions = predictions.assign(
        status=pd.Categorical.from_codes(status, ["", "outside the search space", *groups])
    )
    return predictions.take(np.lexsort([scores, -np.minimum(probabilities, 0.5), ~is_allowed]))


def locate_candidates(experiments: ExperimentTable, x: Floats) -> Ints:
    """Return for each of the designs `x` (m, d) the position of its first row in the table of candidates, or -1."""
    assert experiments.candidates is not None
    keys = _hash_rows(experiments.candidates)
    return np.array([next(iter(np.flatnonzero(keys == key)), -1) for key in _hash_rows(x)])


def _hash_rows(x: Floats) -> Ints:
    return np.asarray(pd.util.hash_pandas_object(pd.DataFrame(x + 0.0), index=False, categorize=False))


def _list_evaluations(
    experiments: ExperimentTable,
    designs: Floats,
    outputs: Mapping[str, Floats],
    stds: Mapping[str, Floats],
    censoring: Mapping[str, Floats],
) -> list[Evaluation]:
    tables = {**outputs, **experiments.output_spec.compute_formulas(designs)}, stds, censoring
    return [
        Evaluation.from_outputs(
            x, experiments.output_spec, *({name: column[index] for name, column in table.items()} for table in tables)
        )
        for index, x in enumerate(designs)
    ]


def _read_sheet(source: str, main_table: Table, max_shape: tuple[int, int]) -> Table:
    """Read `FILE` or `FILE#SHEET`. By default, the sheet is the one that shares the most columns with `main_table`."""
    path, _, sheet = (source, "", "") if Path(source).exists() or "#" not in source else source.rpartition("#")
    table = read_table(data_path(path), sheet=sheet or None, holding=main_table.columns, max_shape=max_shape)
    if table.source == main_table.source:
        raise InputError(f"{table.source} holds the experiments. Name another file, or another sheet as {path}#SHEET.")
    return table
