"""Recovery of the columns to which a LightGBM model's category labels belong.

LightGBM stores a list of labels for each column of category dtype, in order, but not which columns these were. They
need not be its categorical inputs: it splits an ordered category by thresholds, and `categorical_feature` may name any
columns. So the lists are aligned with the columns at minimum cost, by how well each column's codes fit.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from surrolab.core import Floats
from surrolab.problems.variables import Level
from surrolab.trees.categories import Categories, normalize_label
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.importers.common import Samples, describe_lost_labels, select_samples
from surrolab.trees.transforms import replace_categories

_SAMPLE_CONFLICT_COST = 1000.0  # Finite, so that a misspelled label is reported as unknown later.


def attach_frame_labels(
    ensemble: Ensemble, label_lists: list[list[Level]], infos: list[str], samples: Samples
) -> Ensemble:
    """Return `ensemble` with `label_lists` on their columns. `infos` has each column's range or codes, as text."""
    if not label_lists:
        return ensemble
    columns = list(enumerate(zip(infos, select_samples(samples, ensemble.names), strict=True)))
    costs = np.array([_compute_costs(ensemble, column, *evidence, label_lists) for column, evidence in columns])
    before, after = _align_prefixes(costs), _align_prefixes(np.c_[costs[::-1, :1], costs[::-1, :0:-1]])[::-1, ::-1]
    is_candidate = (before[:-1, :-1] + costs[:, 1:] + after[1:, 1:] == before[-1, -1]) & np.isfinite(before[-1, -1])
    categories, is_unresolved = {}, ensemble.categorical & np.isinf(before[-1, -1])
    for labels, candidates in zip(label_lists, is_candidate.T, strict=True):
        if candidates.sum() == 1:
            categories[int(candidates.argmax())] = Categories(np.arange(float(len(labels))), tuple(labels), "")
        else:
            is_unresolved |= candidates
    for column in np.flatnonzero(is_unresolved & ensemble.categorical).tolist():
        categories[column] = Categories.from_unlabeled_codes(ensemble.categories[column].codes.astype(int))
    names = [ensemble.names[column] for column in np.flatnonzero(is_unresolved)]
    return replace(replace_categories(ensemble, categories), caveats=(describe_lost_labels(names),) * bool(names))


def _compute_costs(ensemble: Ensemble, column: int, info: str, sample: Any, label_lists: list[list[Level]]) -> Floats:
    """Return the cost of giving `column` no labels, and then that of giving it each of `label_lists`.

    A categorical input without labels costs 1, and so does a list with a label that the training data did not use.
    """
    counts = np.array([len(labels) for labels in label_lists])
    if column in ensemble.categories:
        codes = ensemble.categories[column].codes
        costs = np.r_[1, np.where(counts > codes[-1], counts > len(codes), np.inf)]
    elif info == "none":  # a constant column, or one with too few rows in any level to split on
        costs = np.r_[0, counts > 1].astype(float)
    else:
        low, high = map(float, info.strip("[]").split(":"))
        thresholds = ensemble.threshold[ensemble.feature == column]
        multiples = np.r_[low, high, 2 * thresholds[np.isfinite(thresholds)]]
        has_codes = low >= 0 and np.allclose(multiples, np.rint(multiples), rtol=0, atol=1e-9)
        costs = np.r_[0, np.where(has_codes & (counts > high), counts > high - low + 1, np.inf)]
    if np.isfinite(costs[1:]).any():
        values = {normalize_label(value) for value in set(sample) if value == value}
        needs_labels = hasattr(sample, "cat") or any(isinstance(value, str) for value in values)
        conflicts = [not values <= set(map(normalize_label, labels)) for labels in label_lists]
        costs += _SAMPLE_CONFLICT_COST * np.array([needs_labels, *conflicts])
    return np.asarray(costs)


def _align_prefixes(costs: Floats) -> Floats:
    """Return the minimum cost of aligning the first j lists with the first i columns, at [i, j]."""
    totals = np.full((len(costs) + 1, costs.shape[1]), np.inf)
    totals[0, 0] = 0
    for i, column_costs in enumerate(costs):
        totals[i + 1] = np.minimum(totals[i] + column_costs[0], np.r_[np.inf, totals[i, :-1] + column_costs[1:]])
    return totals
