"""Ensembles that aggregate the DSC ranks of several quality indicators (Eftimov and Korošec 2021, 2.1 to 2.3).

Each maps one problem's competition ranks, shape (indicators, algorithms), to scores where smaller is better.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.stats.samples import compute_fractional_ranks


def _compute_hierarchical_scores(ranks: Floats) -> Floats:
    """Order the algorithms lexicographically by their sorted ranks: by the count of rank 1, then of rank 2, etc."""
    return np.unique(np.sort(ranks, axis=0), axis=1, return_inverse=True)[1].ravel().astype(float)


def _compute_data_driven_scores(ranks: Floats) -> Floats:
    """Return the negated PROMETHEE II net flow. An indicator's weight is 1 - normalized entropy, or 0 if constant."""
    utilities = ranks.max(axis=1, keepdims=True) - ranks
    utilities = utilities[utilities.any(axis=1)]
    proportions = utilities / utilities.sum(axis=1, keepdims=True)
    weights = 1 + (proportions * np.log(np.where(proportions > 0, proportions, 1))).sum(axis=1) / np.log(ranks.shape[1])
    net_flows = np.sign(utilities[:, :, None] - utilities[:, None, :]).sum(axis=2)
    return np.asarray(-np.round(weights @ net_flows, 10))


ENSEMBLES: dict[str, Callable[[Floats], Floats]] = {
    "average": lambda ranks: ranks.mean(axis=0),
    "hierarchical": _compute_hierarchical_scores,
    "data-driven": _compute_data_driven_scores,
}


def ensemble_rank(ranks: Mapping[str, pd.DataFrame], method: str = "average") -> pd.DataFrame:
    """Aggregate `ranks`, one table of shape (problems, algorithms) per indicator, into one table of ranks."""
    if method not in ENSEMBLES:
        raise make_unknown_name_error("ensemble", method, ENSEMBLES)
    if not ranks:
        raise InputError("ranks is empty; expected a table for at least one indicator.")
    template, competition_ranks = ranks[min(ranks)], []
    for indicator in sorted(ranks):
        table = ranks[indicator].reindex_like(template)
        if table.shape != ranks[indicator].shape or table.isna().any(axis=None):
            raise InputError(
                f"ranks[{indicator!r}] must rank every algorithm on every problem, with the same labels as "
                f"ranks[{min(ranks)!r}]."
            )
        competition_ranks.append(table.rank(axis=1, method="min").to_numpy())
    scores = np.array([ENSEMBLES[method](problem) for problem in np.stack(competition_ranks, axis=1)])
    return pd.DataFrame(compute_fractional_ranks(scores), template.index, template.columns)
