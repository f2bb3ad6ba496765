"""Evaluation of the claims of Reijonen's thesis."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from surrolab.study.claims import Claim
from surrolab.study.trees.summary import R2_TOLERANCE, select_smallest_accurate

_make_claim = partial(Claim, paper="Reijonen (2023)")
# For each data set, the depth that the thesis selects at 200 trees, with its test R² and solve time.
_PUBLISHED_MODELS = {"concrete": (5, 0.93, "about 1 s"), "OX2": (7, 0.57, "about 10 s"), "3A4": (7, 0.48, "about 10 s")}


def evaluate_claims(mean_scores: pd.DataFrame, solves: pd.DataFrame, sources: Mapping[str, str]) -> Iterator[Claim]:
    """Yield each claim with its verdict.

    `sources` maps each data set's name to its table or Merck set. Only the thesis's data sets count as evidence.
    """
    boosting_scores = mean_scores[mean_scores["learner"] == "boosting"].assign(data=mean_scores["data"].map(sources))
    grids = {
        name: boosting_scores[
            (boosting_scores["data"] == name)
            & (boosting_scores["split"] == ("random" if name == "concrete" else "given"))
        ]
        for name in _PUBLISHED_MODELS
    }
    solves = solves.assign(data=solves["data"].map(sources))
    solves = solves[
        (solves["learner"] == "boosting") & (solves["solver"] != "branch_cut") & solves["data"].isin(_PUBLISHED_MODELS)
    ]
    yield from (_evaluate_accuracy(name, grid) for name, grid in grids.items())
    yield _evaluate_plateau(grids)
    yield _evaluate_size_dependence(grids)
    training_times = pd.concat(grid[grid["trees"] == grid["trees"].max()] for grid in grids.values()).assign(
        status="optimal"
    )
    yield _evaluate_growth("Training time", "depth", training_times, ["data"])
    full_formulation_solves = solves[solves["solver"] == "cvxpy"]
    yield _evaluate_growth("Solve time", "number of trees", full_formulation_solves, ["data", "depth"])
    yield _evaluate_growth("Solve time", "depth", full_formulation_solves, ["data", "trees"])
    yield from (_evaluate_solve_time(name, solves[solves["data"] == name]) for name in _PUBLISHED_MODELS)


def _select_published_model(name: str, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["trees"] == 200) & (rows["depth"] == _PUBLISHED_MODELS[name][0])]


def _evaluate_accuracy(name: str, grid: pd.DataFrame) -> Claim:
    (depth, published, _), rows = _PUBLISHED_MODELS[name], _select_published_model(name, grid)
    make_claim = partial(
        _make_claim,
        claim=f"200 boosted trees of depth {depth} predict {name} well",
        published=f"test R² {published}",
        criterion="the mean test R² is within 0.02 of the published",
    )
    if rows.empty:
        return make_claim(
            measured="–", holds=None, reason=f"This run lacks {'that data' if grid.empty else 'that model'}."
        )
    row = rows.iloc[0]
    std_text = f" ± {row['sd']:.3f} over {row['splits']} splits" if row["splits"] > 1 else ""
    return make_claim(measured=f"{row['r2']:.3f}{std_text}", holds=bool(abs(row["r2"] - published) <= 0.02))


def _evaluate_plateau(grids: Mapping[str, pd.DataFrame]) -> Claim:
    gains = {
        name: grid["r2"].max() - _select_published_model(name, grid)["r2"].iloc[0]
        for name, grid in grids.items()
        if len(_select_published_model(name, grid))
        and grid["trees"].max() >= 500
        and grid["depth"].max() > _PUBLISHED_MODELS[name][0]
    }
    return _make_claim(
        claim="Models larger than the chosen ones are no more accurate",
        published="no significant gain",
        measured="; ".join(f"{name}: the best gains {gain:.3f}" for name, gain in gains.items()) or "–",
        criterion=f"no model of the grid gains more than {R2_TOLERANCE} in mean test R²",
        holds=bool(max(gains.values()) <= R2_TOLERANCE) if gains else None,
        reason="" if gains else "The grid needs the chosen model, deeper ones and 500 trees.",
    )


def _evaluate_size_dependence(grids: Mapping[str, pd.DataFrame]) -> Claim:
    leaf_counts = {name: select_smallest_accurate(grid)["leaves"].iloc[0] for name, grid in grids.items() if len(grid)}
    is_complete = len(leaf_counts) == len(grids)
    return _make_claim(
        claim="Larger data sets need larger models",
        published="depth 5 for concrete, 7 for OX2 and 3A4",
        measured="; ".join(f"{name}: {leaf_count:,.0f} leaves" for name, leaf_count in leaf_counts.items()) or "–",
        criterion="the smallest accurate model has more leaves on OX2 and on 3A4 than on concrete",
        holds=bool(min(leaf_counts["OX2"], leaf_counts["3A4"]) > leaf_counts["concrete"]) if is_complete else None,
        reason="" if is_complete else "This run lacks some of that data.",
    )


def _evaluate_growth(quantity: str, size_name: str, rows: pd.DataFrame, series_keys: list[str]) -> Claim:
    """Test for exponential growth on each series of four or more finished timings in which only `size_name` varies."""
    column, finished = "depth" if size_name == "depth" else "trees", rows[rows["status"] == "optimal"]
    fits = [
        _fit_growth(series[column], series["seconds"])
        for _, series in finished.groupby(series_keys)
        if len(series) >= 4
    ]
    make_claim = partial(
        _make_claim,
        claim=f"{quantity} grows exponentially with the {size_name}",
        published="exponential",
        criterion="in most series it grows at least fourfold, and an exponential fits better than a power",
    )
    timeout_note = (
        "" if len(finished) == len(rows) else f"{len(rows) - len(finished)} of {len(rows)} solves ran out of time."
    )
    if not fits:
        return make_claim(measured="–", holds=None, reason=f"No series has four finished times. {timeout_note}".strip())
    is_exponential, rates, exponents = np.transpose(fits)
    step, unit = (1, "level") if column == "depth" else (100, "100 trees")
    measured = (
        f"exponential in {is_exponential.sum():.0f} of {len(fits)} series: "
        f"×{np.exp(step * np.median(rates)):.2f} for each {unit}, or a power of {np.median(exponents):.1f}"
    )
    return make_claim(measured=measured, holds=bool(is_exponential.mean() > 0.5), reason=timeout_note)


def _fit_growth(sizes: pd.Series[int], seconds: pd.Series[float]) -> tuple[bool, float, float]:
    """Return whether the growth is exponential rather than a power law, the growth rate, and the power-law exponent."""
    log_seconds = np.log(seconds.clip(lower=1e-4).to_numpy())
    (rate, _), exponential_residuals, *_ = np.polyfit(sizes, log_seconds, 1, full=True)
    (exponent, _), power_residuals, *_ = np.polyfit(np.log(sizes), log_seconds, 1, full=True)
    return bool(rate * np.ptp(sizes) >= np.log(4) and exponential_residuals[0] < power_residuals[0]), rate, exponent


def _evaluate_solve_time(name: str, solves: pd.DataFrame) -> Claim:
    (depth, _, published), rows = _PUBLISHED_MODELS[name], _select_published_model(name, solves)
    make_claim = partial(
        _make_claim,
        claim=f"The chosen model of {name} (200 trees, depth {depth}) is optimized in seconds",
        published=f"{published} on Gurobi",
        criterion="Mišić's model in cvxpy, whole or with generated rows, is solved within 60 s",
    )
    if rows.empty:
        return make_claim(measured="–", holds=None, reason="This run did not solve that model in cvxpy.")
    if len(solved := rows[rows["status"] == "optimal"]):
        return make_claim(
            measured=f"{solved['seconds'].min():.1f} s on HiGHS", holds=bool(solved["seconds"].min() <= 60)
        )
    measured = f"still open after {rows['time_limit'].max():g} s on HiGHS"
    if rows["time_limit"].max() < 60:
        return make_claim(measured=measured, holds=None, reason="The time limit was below 60 s.")
    return make_claim(measured=measured, holds=False)
