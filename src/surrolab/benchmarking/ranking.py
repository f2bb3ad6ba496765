"""The ranking of a benchmark's optimizers, and the facts that the paper reports about it."""

import pandas as pd

from surrolab.benchmarking.scores import select_measure
from surrolab.stats.comparison import Comparison, compare


def rank_optimizers(scores: pd.DataFrame, *, test: str, alpha: float, control: str | None = None) -> Comparison:
    """Run Deep Statistical Comparison on the loss, or on the best value if all problems maximize it."""
    maximize = _is_maximization(scores)
    values = scores.assign(value=scores["best" if maximize else "loss"])
    return compare(values, test=test, alpha=alpha, maximize=maximize, control=control, precision=get_precisions(scores))


def get_precisions(scores: pd.DataFrame) -> dict[str, float]:
    """Return the difference below which results tie, by problem."""
    return dict(zip(scores["problem"], scores.get("precision", [0.0] * len(scores)), strict=True))


def build_benchmark_facts(scores: pd.DataFrame, comparison: Comparison, budget: int | str) -> dict[str, object]:
    mean_ranks = comparison.mean_ranks
    incident_reasons = scores[scores["status"] != "finished"].groupby(["algorithm", "status"], sort=False)["reason"]
    is_multi_objective = "hypervolume" in scores and scores["hypervolume"].notna().all()
    measure_names = {
        "regret": "regret",
        "best": "best value",
        "loss": "missing hypervolume" if is_multi_objective else "loss",
    }
    assert comparison.summary is not None
    medians = comparison.summary.pivot(index="problem", columns="algorithm", values="median")
    marks = comparison.summary.groupby("algorithm")["mark"].sum()
    control = marks.index[marks == ""][0]
    return comparison.to_dict() | {
        "control": control,
        "precision": max(get_precisions(scores).values()),
        "optimizers": scores["algorithm"].unique().tolist(),
        "problems": scores["problem"].unique().tolist(),
        "budget": budget,
        "repetitions": scores.groupby(["algorithm", "problem"]).size().agg(["min", "max"]).to_dict(),
        "measure": "loss"
        if select_measure(scores) == "best" and not _has_uniform_direction(scores)
        else measure_names[select_measure(scores)],
        "maximize": _is_maximization(scores),
        "leaders": mean_ranks.index[mean_ranks == mean_ranks.iloc[0]].tolist(),
        # The number of problems on which the control is significantly better and worse than each other optimizer.
        "duels": {
            name: {"won": marks[name].count("−"), "lost": marks[name].count("+")}
            for name in mean_ranks.index.drop(control)
        },
        "medians": medians.to_dict("index"),
        "incidents": [
            {"algorithm": algorithm, "status": status, "runs": len(reasons), "reason": reasons.iloc[0][:300]}
            for (algorithm, status), reasons in incident_reasons
        ],
    }


def _is_maximization(scores: pd.DataFrame) -> bool:
    return select_measure(scores) == "best" and bool((scores["best"] == -scores["loss"]).all() and scores["loss"].any())


def _has_uniform_direction(scores: pd.DataFrame) -> bool:
    """Return whether the loss is the best value on all problems, or its negative on all problems."""
    return _is_maximization(scores) or bool((scores["best"] == scores["loss"]).all())
