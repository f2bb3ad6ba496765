"""Anytime measures: expected running time (ERT), runtime ECDFs and area over the convergence curve (AOCC).

Each run is first reduced to its loss curve, the best loss so far by evaluation, in one of the `MEASURES`.
"""

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from surrolab.core import Floats, InputError, Ints
from surrolab.problems.dominance import is_nondominated
from surrolab.stats import bbob
from surrolab.stats.histories import RunHistory, find_common_budget, group_histories
from surrolab.stats.indicators import MAX_HYPERVOLUME_OBJECTIVE_COUNT, build_best_reference_set
from surrolab.stats.ranking import broadcast_tolerance
from surrolab.stats.samples import format_names, get_natural_sort_key, index_cells

type LossCurve = tuple[Ints, Floats]  # ascending evaluations, and the non-increasing loss from each of them on

# The base-10 exponents of the easiest and the hardest default target. The regret's are COCO's.
MEASURES = {"regret": (2, -8), "relative gap": (0, -5), "missing hypervolume": (0, -5)}
_DEFAULT_TARGETS = {  # rounded, so that the powers of ten are exact
    name: np.array([float(f"{target:.14e}") for target in np.logspace(*exponents, 51)])
    for name, exponents in MEASURES.items()
}
BUDGET_FRACTIONS = (0.05, 0.1, 0.2, 0.5, 1.0)
_CHECKPOINTS_PER_DECADE = 25  # of the hypervolume, which is too slow to compute after every evaluation


@dataclass(frozen=True, kw_only=True, eq=False)
class Anytime:
    """The anytime measures of a benchmark.

    `runs` has a row for each run, with the columns algorithm, problem, function, group, dimension, measure,
    evaluations, budget (common to the problem's runs), seconds and aocc. `targets` and `runtimes` have shape (runs,
    targets): a runtime is the first evaluation whose loss is at most the target, or inf.
    """

    runs: pd.DataFrame
    targets: Floats
    runtimes: Floats
    curves: Sequence[LossCurve]
    has_default_targets: bool

    @property
    def measure(self) -> str:
        """The names of the losses that the targets refer to."""
        return " or ".join(self.runs["measure"].unique())

    @property
    def algorithms(self) -> list[str]:
        """The algorithms by mean AOCC over the problems, best first."""
        means = self.runs.groupby(["algorithm", "problem"])["aocc"].mean().groupby("algorithm").mean()
        return list(means.sort_values(ascending=False, kind="stable").index)

    @property
    def has_scaling(self) -> bool:
        """Whether some function was run in several dimensions."""
        return bool(self.runs.groupby("function")["dimension"].nunique().max() > 1)

    @functools.cached_property
    def ert(self) -> pd.DataFrame:
        """A row for each problem, algorithm and target, with its ert, successes, runs and success_rate.

        The ERT is the number of evaluations that all runs used before they reached the target or ended, divided by
        the number of successes. Of the default targets, only the powers of ten are listed.
        """
        cells, is_success = self.runs.groupby(["problem", "algorithm"], sort=False), np.isfinite(self.runtimes)
        starts, run_counts = cells.head(1).index.to_numpy(), cells.size().to_numpy()
        used = np.add.reduceat(np.where(is_success, self.runtimes, self.runs[["evaluations"]]), starts)
        success_counts, targets = np.add.reduceat(is_success.astype(int), starts), self.targets[starts]
        is_listed = (np.log10(targets).round(9) % 1 == 0) | (not self.has_default_targets)
        cell_indices = is_listed.nonzero()[0]
        table = self.runs.loc[starts[cell_indices], ["problem", "function", "dimension", "algorithm"]]
        return table.reset_index(drop=True).assign(
            target=targets[is_listed],
            ert=np.where(success_counts > 0, used / success_counts.clip(1), np.inf)[is_listed],
            successes=success_counts[is_listed],
            runs=run_counts[cell_indices],
            success_rate=success_counts[is_listed] / run_counts[cell_indices],
        )

    def compute_ecdf(self, evaluations: Iterable[float], problems: Iterable[str] | None = None) -> pd.DataFrame:
        """Return the fraction of (run, target) pairs reached within `evaluations`, shape (evaluations, algorithms).

        Each of `problems`, by default all, has equal weight.
        """
        runs = self.runs if problems is None else self.runs[self.runs["problem"].isin(list(problems))]
        if runs.empty:
            raise InputError(f"problems: expected some of {format_names(self.runs['problem'].unique())}.")
        limits, fractions = np.fromiter(evaluations, float), {}
        weights = 1 / runs.groupby(["algorithm", "problem"])["aocc"].transform("size").to_numpy()
        for algorithm, rows in runs.groupby("algorithm").indices.items():
            runtimes = self.runtimes[runs.index[rows]].ravel()
            order = runtimes.argsort()
            cumulative = np.r_[0, weights[rows][order // self.runtimes.shape[1]].cumsum()]
            fractions[algorithm] = cumulative[runtimes[order].searchsorted(limits, "right")] / cumulative[-1]
        return pd.DataFrame(fractions, pd.Index(limits, name="evaluations"))

    def rank_budgets(
        self, *, test: str = "ks", alpha: float = 0.05, precision: float | Mapping[str, float] = 0.0
    ) -> pd.DataFrame:
        """Return the mean DSC ranks at `BUDGET_FRACTIONS` of each problem's budget, shape (fractions, algorithms).

        `precision` applies to regrets.
        """
        from surrolab.stats.comparison import compare  # deferred: scipy.special is slow to import

        budgets = np.ceil(np.outer(self.runs["budget"], BUDGET_FRACTIONS) - 1e-9)
        losses = [
            np.append(np.inf, curve_losses)[evaluations.searchsorted(run_budgets, "right")]
            for (evaluations, curve_losses), run_budgets in zip(self.curves, budgets, strict=True)
        ]
        is_regret = self.runs.groupby("problem")["measure"].first() == "regret"
        precisions = (is_regret * broadcast_tolerance("precision", precision, is_regret.index)).to_dict()
        keys = self.runs[["algorithm", "problem"]]
        mean_ranks = [
            compare(keys.assign(value=values), test=test, alpha=alpha, precision=precisions).mean_ranks
            for values in np.transpose(losses)
        ]
        return pd.DataFrame(mean_ranks, pd.Index(BUDGET_FRACTIONS, name="budget fraction"))[self.algorithms]


def analyze_anytime(histories: Iterable[RunHistory], *, targets: Sequence[float] = ()) -> Anytime:
    """Compute the anytime measures of `histories`, which has runs of every algorithm on every problem.

    The loss is the regret if the optimum is known, and with several objectives the missing fraction of the best known
    hypervolume. Otherwise it is the relative gap: 0 at the best value of any run, and 1 at the median first value.
    `targets` replaces the default losses to reach; it does not affect the AOCC.
    """
    if not all(0 < target < math.inf for target in targets):
        raise InputError(f"targets: expected positive, finite losses, got {format_names(targets)}.")
    runs_by_problem = group_histories(histories, lambda run: run.problem)
    rows, curves, target_rows = [], [], []
    for problem in sorted(runs_by_problem, key=get_natural_sort_key):
        runs = sorted(runs_by_problem[problem], key=lambda run: run.algorithm)
        runs = [run.truncate(run.budget) if run.budget and run.evaluation_count > run.budget else run for run in runs]
        if len({(run.maximize, run.dimension, run.values.shape[1:]) for run in runs}) > 1:
            raise InputError(f"The runs on {problem} differ in direction, dimension or number of objectives.")
        (measure, problem_curves), budget = _compute_loss_curves(runs), find_common_budget(runs)
        group = bbob.GROUP_BY_ID.get(runs[0].function_id or 0, "") if runs[0].suite == "bbob" else ""
        labels = problem, runs[0].function or problem, group, runs[0].dimension or math.nan, measure, budget
        rows += [
            (run.algorithm, *labels, run.evaluation_count, run.seconds, _compute_aocc(curve, budget, measure))
            for run, curve in zip(runs, problem_curves, strict=True)
        ]
        curves += problem_curves
        target_rows += [np.unique(targets)[::-1] if len(targets) else _DEFAULT_TARGETS[measure]] * len(runs)
    columns = "algorithm problem function group dimension measure budget evaluations seconds aocc"
    table = pd.DataFrame(rows, columns=columns.split())
    index_cells(table[["algorithm", "problem"]], [], min_algorithm_count=1)
    runtimes = [
        np.append(evaluations, np.inf)[(-losses).searchsorted(-run_targets)]
        for (evaluations, losses), run_targets in zip(curves, target_rows, strict=True)
    ]
    return Anytime(
        runs=table,
        targets=np.array(target_rows),
        runtimes=np.array(runtimes),
        curves=curves,
        has_default_targets=not len(targets),
    )


def _compute_loss_curves(runs: Sequence[RunHistory]) -> tuple[str, list[LossCurve]]:
    """Return the measure that applies to the `runs` of one problem, and their loss curves."""
    if runs[0].values.ndim == 2:
        return "missing hypervolume", _compute_hypervolume_curves(runs)
    improvements = {run: run.find_improvements() for run in runs}
    optima, scales = {run: run.sign * run.optimum for run in runs if run.optimum is not None}, dict.fromkeys(runs, 1.0)
    if not (has_optima := len(optima) == len(scales)):
        for instance_runs in group_histories(runs, lambda run: run.instance).values():
            finite_values = [improvements[run][1][np.isfinite(improvements[run][1])] for run in instance_runs]
            first_values, best_values = np.transpose([v[[0, -1]] for v in finite_values if len(v)] or [np.zeros(2)])
            scale = np.median(first_values) - best_values.min() or first_values.max() - best_values.min() or 1
            optima |= dict.fromkeys(instance_runs, best_values.min())
            scales |= dict.fromkeys(instance_runs, scale)
    curves = [(improvements[run][0], np.maximum(improvements[run][1] - optima[run], 0) / scales[run]) for run in runs]
    return "regret" if has_optima else "relative gap", curves


def _compute_hypervolume_curves(runs: Sequence[RunHistory]) -> list[LossCurve]:
    if (objective_count := runs[0].values.shape[1]) > MAX_HYPERVOLUME_OBJECTIVE_COUNT:
        raise InputError(
            f"Anytime measures support at most {MAX_HYPERVOLUME_OBJECTIVE_COUNT} objectives; {runs[0].problem} has "
            f"{objective_count}."
        )
    fronts_by_run = [_compute_checkpoint_fronts(run) for run in runs]
    reference = build_best_reference_set([fronts[max(fronts)] for fronts in fronts_by_run])
    best_hypervolume, curves = reference.compute_indicator(reference.front, "hypervolume"), []
    for fronts in fronts_by_run:
        hypervolumes = {n: reference.compute_indicator(front, "hypervolume") for n, front in fronts.items() if n}
        losses = np.maximum(1 - np.array([*hypervolumes.values()]) / best_hypervolume, 0)
        curves.append((np.array([*hypervolumes], int), np.minimum.accumulate(losses)))
    return curves


def _compute_checkpoint_fronts(run: RunHistory) -> dict[int, Floats]:
    """Map evaluation counts, about 10% apart and starting at 0, to the non-dominated points found by then."""
    is_valid = np.isfinite(run.values).all(axis=1)
    evaluations, points = run.evaluations[is_valid], run.sign * run.values[is_valid]
    intervals = np.ceil(np.log10(evaluations) * _CHECKPOINTS_PER_DECADE)
    start, fronts = 0, {0: (front := points[:0])}
    for stop in (np.flatnonzero(np.diff(intervals, append=np.inf)) + 1).tolist():
        candidates, start = np.concatenate([front, points[start:stop]]), stop
        fronts[int(evaluations[stop - 1])] = front = candidates[is_nondominated(candidates)]
    return fronts


def _compute_aocc(curve: LossCurve, budget: int, measure: str) -> float:
    """Return the mean, over evaluations 1 to `budget`, of the fraction of the logarithmic target range attained."""
    (evaluations, losses), (high, low) = curve, MEASURES[measure]
    attained = (high - np.log10(losses.clip(10.0**low, 10.0**high))) / (high - low)
    starts = np.minimum(np.append(evaluations, budget + 1), budget + 1)
    return float(attained @ (starts[1:] - starts[:-1])) / budget
