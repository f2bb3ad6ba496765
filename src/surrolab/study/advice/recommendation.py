"""Recommend an optimizer from the scores of a benchmark on simulated problems."""

import pandas as pd

from surrolab.stats.comparison import compare


def recommend_optimizer(scores: pd.DataFrame, *, test: str, alpha: float) -> dict[str, object]:
    """Select the optimizer with the best mean DSC rank in `scores`, breaking ties by the median loss.

    It outperforms another if DSC finds it better on half of the problems and worse on none, or better over all of them.
    Return the `optimizer` (None if it outperforms no other), the others split into `beaten` and `level` (tied), and
    in `reached` each optimizer's median best value, in rank order.
    """
    runs = scores.assign(value=scores["loss"])
    comparison, by_algorithm = compare(runs, test=test, alpha=alpha), scores.groupby("algorithm")
    median_losses = by_algorithm["loss"].median()
    best, *others = sorted(median_losses.index, key=lambda name: (comparison.mean_ranks[name], median_losses[name]))
    summary = compare(runs, test=test, alpha=alpha, control=best).summary
    assert summary is not None
    marks = summary.groupby("algorithm")["mark"].sum()
    worse = {name for name in others if 2 * marks[name].count("−") >= len(marks[name]) and "+" not in marks[name]}
    if comparison.posthoc:
        worse |= set(comparison.posthoc.pairs.query("differ and first == @best and z < 0")["second"])
    return {
        "optimizer": best if worse else None,
        "beaten": [name for name in others if name in worse],
        "level": [name for name in others if name not in worse],
        "reached": by_algorithm["best"].median()[[best, *others]].to_dict(),
    }
