"""The complete analysis: DSC ranks per problem, omnibus and post-hoc tests, and a conclusion as text."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace

import numpy as np
import pandas as pd

from surrolab.core import Floats, make_unknown_name_error
from surrolab.stats.effects import SIMILARITY_MARGIN, compute_effect_sizes, estimate_additional_runs
from surrolab.stats.omnibus import OMNIBUS_TEST_NAMES, OmnibusResult, omnibus_test
from surrolab.stats.posthoc import PostHocResult, posthoc_test
from surrolab.stats.ranking import (
    Ranking,
    broadcast_tolerance,
    format_failure_note,
    get_two_sample_test,
    needs_run_pairing,
    rank_samples,
)
from surrolab.stats.samples import Samples, compute_fractional_ranks, format_names, group_samples


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Ranks, omnibus and post-hoc tests and a conclusion. With one problem, `omnibus` and `posthoc` are None.

    No pair of `posthoc` differs unless the omnibus test rejects. `summary` has one row per problem and algorithm,
    with the columns runs, failed, rank, median, iqr and best (whether no median is better). Its
    other columns compare the algorithm with the control: mark (significantly better +, worse −, or neither ≈; empty for
    the control), p_value, a12 with a12_low and a12_high, and additional_runs (0 if the comparison is settled).
    """

    ranks: pd.DataFrame
    omnibus: OmnibusResult | None
    posthoc: PostHocResult | None
    conclusion: str
    notes: tuple[str, ...] = ()
    ranking: Ranking | None = None
    summary: pd.DataFrame | None = None

    @property
    def mean_ranks(self) -> pd.Series:
        """The mean rank of each algorithm over the problems, best first."""
        return self.ranks.mean().sort_values(kind="stable").rename("mean rank")

    def to_dict(self) -> dict[str, object]:
        """Return the results as JSON-serializable values."""
        ranks = self.ranks.rename(index=str, columns=str)
        result: dict[str, object] = {
            "ranks": ranks.to_dict("index"),
            "omnibus": None,
            "posthoc": None,
            "mean_ranks": self.mean_ranks.rename(index=str).to_dict(),
        }
        if self.ranking:
            result["ranked_by_mean"] = ranks.index[self.ranking.by_mean.to_numpy()].tolist()
        if self.omnibus and self.posthoc:
            statistic = self.omnibus.statistic
            result["omnibus"] = asdict(self.omnibus) | {"statistic": statistic if math.isfinite(statistic) else None}
            result["posthoc"] = {
                "procedure": self.posthoc.procedure,
                "control": self.posthoc.control,
                "pairs": self.posthoc.pairs.to_dict("records"),
            }
        return result | {"conclusion": self.conclusion, "notes": list(self.notes)}


def compare(
    runs: pd.DataFrame,
    *,
    test: str = "ks",
    alpha: float = 0.05,
    maximize: bool = False,
    convention: str = "standard",
    epsilon: float | Mapping[str, float] = 0.0,
    monte_carlo: int = 0,
    seed: int = 0,
    control: Hashable | None = None,
    omnibus: str = "auto",
    posthoc: str = "auto",
    precision: float | Mapping[str, float] = 0.0,
) -> Comparison:
    """Apply `dsc_rank`, then `compare_ranks`. With one value per algorithm and problem, rank the values directly.

    If `control` is None, all pairs are tested and the marks in `summary` refer to the best algorithm.
    """
    raw_samples = group_samples(runs, maximize=maximize, by_run=needs_run_pairing(runs, epsilon, monte_carlo))
    samples = raw_samples.tie_values(broadcast_tolerance("precision", precision, raw_samples.problems))
    ranking = rank_samples(samples, get_two_sample_test(test, convention), alpha, epsilon, monte_carlo, seed)
    ranks: Ranking | pd.DataFrame = ranking
    notes = []
    if samples.counts.max() == 1 and len(samples.problems) > 1:
        ranks = pd.DataFrame(compute_fractional_ranks(samples.compute_means()), samples.problems, samples.algorithms)
        notes.append(
            "With one run of each algorithm on each problem, there are too few runs for DSC: the values are ranked "
            "directly, and only the omnibus and post-hoc tests are statistical evidence."
        )
    if failure_count := int(np.isposinf(samples.values).sum()):
        notes.append(format_failure_note(failure_count, len(samples.values)))
    result = compare_ranks(ranks, alpha=alpha, convention=convention, control=control, omnibus=omnibus, posthoc=posthoc)
    control = result.mean_ranks.index[0] if control is None else control
    summary = _summarize_samples(raw_samples, samples, ranking, control, maximize, alpha)
    return replace(result, notes=(*result.notes, *notes), summary=summary.assign(rank=result.ranks.to_numpy().ravel()))


def compare_ranks(
    ranks: Ranking | pd.DataFrame,
    *,
    alpha: float = 0.05,
    convention: str = "standard",
    control: Hashable | None = None,
    omnibus: str = "auto",
    posthoc: str = "auto",
) -> Comparison:
    """Run the omnibus and post-hoc tests on `ranks`, shape (problems, algorithms), and state the conclusion."""
    ranking, table = (ranks, ranks.ranks) if isinstance(ranks, Ranking) else (None, ranks)
    if control is not None and control not in table.columns:
        raise make_unknown_name_error("control", control, map(str, table.columns))
    notes = list(ranking.notes if ranking else ())
    if ranking and ranking.by_mean.any():
        problem_names = format_names(table.index[ranking.by_mean])
        notes.append(f"On {problem_names} the pairwise tests are not transitive, so the algorithms are ranked by mean.")
    omnibus_result, posthoc_result = None, None
    if len(table) == 1:
        conclusion = _format_single_problem_conclusion(table.iloc[0], by_mean=bool(ranking and ranking.by_mean.any()))
    else:
        omnibus_result = omnibus_test(table, test=omnibus, alpha=alpha, convention=convention)
        posthoc_result = posthoc_test(
            table, after=omnibus_result.test, procedure=posthoc, control=control, alpha=alpha, convention=convention
        )
        if table.shape[1] == 2:  # the omnibus test has already compared the only pair
            single_pair = posthoc_result.pairs.assign(
                p_value=omnibus_result.p_value, adjusted=omnibus_result.p_value, differ=omnibus_result.rejected
            )
            posthoc_result = replace(posthoc_result, pairs=single_pair, critical_difference=math.nan)
        elif not omnibus_result.rejected:
            posthoc_result = replace(
                posthoc_result, pairs=posthoc_result.pairs.assign(differ=False), critical_difference=math.nan
            )
        conclusion = _format_multi_problem_conclusion(omnibus_result, posthoc_result, len(table), alpha)
        notes += _format_problem_count_notes(len(table), len(table.columns), alpha)
    return Comparison(
        ranks=table,
        omnibus=omnibus_result,
        posthoc=posthoc_result,
        conclusion=conclusion,
        notes=tuple(notes),
        ranking=ranking,
    )


def _compute_quartiles(samples: Samples) -> Floats:
    """Return the three quartiles of each cell, shape (3, cells). np.quantile gives NaN between two infinite values."""
    offsets, counts = samples.offsets.ravel(), samples.counts.ravel()
    sorted_values = samples.values[np.lexsort([samples.values, np.repeat(np.arange(len(counts)), counts)])]
    position = (counts - 1) * np.array([[0.25], [0.5], [0.75]])
    below, above = sorted_values[offsets + np.array([np.floor(position), np.ceil(position)], int)]
    return np.asarray(np.where(below == above, below, below * (1 - position % 1) + above * (position % 1)))


def _summarize_samples(
    raw_samples: Samples, samples: Samples, ranking: Ranking, control: Hashable, maximize: bool, alpha: float
) -> pd.DataFrame:
    """Describe `raw_samples`, and compare `samples`, in which values within the precision tie, with the `control`."""
    with np.errstate(invalid="ignore", over="ignore"):
        lower_quartile, median, upper_quartile = _compute_quartiles(raw_samples)
        iqr, tied_medians = (
            upper_quartile - lower_quartile,
            _compute_quartiles(samples)[1].reshape(samples.counts.shape),
        )
    control_index, means = samples.algorithms.get_loc(control), samples.compute_means()
    p_values, control_counts = ranking.p_values[:, control_index], samples.counts[:, [control_index]]
    differs = (p_values < ranking.threshold) & (means != means[:, [control_index]])
    marks = np.where(differs, np.where(means < means[:, [control_index]], "+", "−"), "≈")
    marks[:, control_index] = ""
    effects = compute_effect_sizes(samples, control_index, alpha)
    is_similar = (effects[["a12_low", "a12_high"]] - 0.5).abs().max(axis=1) <= SIMILARITY_MARGIN
    is_undecided, additional_runs = ((marks.ravel() == "≈") & ~is_similar).to_numpy(), np.zeros(marks.size, int)
    run_counts = np.floor(2 * samples.counts * control_counts / (samples.counts + control_counts)).ravel()
    additional_runs[is_undecided] = estimate_additional_runs(
        effects["a12"].to_numpy()[is_undecided], run_counts[is_undecided], ranking.threshold, alpha
    )
    summary = {
        "runs": samples.counts.ravel(),
        "failed": np.add.reduceat(np.isposinf(samples.values).astype(int), samples.offsets.ravel()),
        "median": 0 - median if maximize else median,
        "iqr": iqr,
        "mark": marks.ravel(),
        "best": ((tied_medians == tied_medians.min(axis=1, keepdims=True)) & (tied_medians < np.inf)).ravel(),
        "p_value": p_values.ravel(),
        **{name: column.to_numpy() for name, column in effects.items()},
        "additional_runs": additional_runs,
    }
    return pd.DataFrame(summary, pd.MultiIndex.from_product([samples.problems, samples.algorithms])).reset_index()


def _format_single_problem_conclusion(ranks: pd.Series, *, by_mean: bool) -> str:
    if ranks.nunique() == 1:
        return f"On {ranks.name}, no difference between the algorithms was found."
    order = ", then ".join(format_names(group.index) for _, group in ranks.groupby(ranks))
    return f"On {ranks.name} the order {'of the means ' * by_mean}is {order}. That is no evidence on other problems."


def _format_multi_problem_conclusion(
    omnibus: OmnibusResult, posthoc: PostHocResult, problem_count: int, alpha: float
) -> str:
    scores, pairs = posthoc.scores, posthoc.pairs
    evidence = f"p = {omnibus.p_value:.2g} by {OMNIBUS_TEST_NAMES[omnibus.test]}, since {omnibus.reason}"
    best_algorithms = scores.index[np.isclose(scores, scores.iloc[0])]
    best_clause = (
        f"{format_names(best_algorithms)} {'has' if len(best_algorithms) == 1 else 'share'} "
        f"the best {scores.name}, {scores.iloc[0]:.2f}"
    )
    if not omnibus.rejected:
        sentence = f"Over the {problem_count} problems, no difference was found at the level {alpha:g} ({evidence})."
        return sentence if len(best_algorithms) == len(scores) else f"{sentence} {best_clause}, but not significantly."
    sentence = f"Over the {problem_count} problems, the algorithms differ ({evidence}). {best_clause}."
    if len(scores) == 2:
        return sentence
    reference = best_algorithms[0] if posthoc.control is None else posthoc.control
    reference_pairs = pairs[pairs["first"] == reference].set_index("second").reindex(scores.index.drop(reference))
    verdicts = {
        "better than": reference_pairs.index[reference_pairs["differ"] & (reference_pairs["z"] < 0)],
        "worse than": reference_pairs.index[reference_pairs["differ"] & (reference_pairs["z"] > 0)],
        "not shown to differ from": reference_pairs.index[~reference_pairs["differ"]],
    }
    verdict_text = "; it is ".join(
        f"{verdict} {format_names(names, 8)}" for verdict, names in verdicts.items() if len(names)
    )
    family = "over all pairs" if posthoc.control is None else "against the control"
    return f"{sentence} By {posthoc.procedure.title()}'s procedure {family}, {reference} is {verdict_text}."


def _format_problem_count_notes(problem_count: int, algorithm_count: int, alpha: float) -> list[str]:
    """Return a note if no test can reject: n problems agree on an order of k algorithms with probability k!^(1-n)."""
    required_count = 1 + math.ceil(-math.log(alpha) / math.lgamma(algorithm_count + 1))
    note = f"Too few problems: no test of {algorithm_count} algorithms can reject with fewer than {required_count}."
    return [note] if problem_count < required_count else []
