"""The six claims of Müller's poster, evaluated on a benchmark of six problems.

All optimizers use the same seed for a problem and repetition, so runs are paired, and the tests use (problem,
repetition) as the block. The poster gives no numbers, so the criteria are defined here.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from surrolab.benchmarking.runs import Run
from surrolab.benchmarking.specs import ComponentSpec
from surrolab.optimizers.registry import METHODS
from surrolab.problems.single import BRANIN_MINIMA, dixon_szego
from surrolab.stats.omnibus import omnibus_test
from surrolab.study.claims import Claim

PAPER = "Müller (poster)"
TOLERANCE = 0.01  # of the relative error
STEEP_PROBLEMS = ("goldstein_price", "shekel10")  # values span five orders of magnitude; narrow basins in a plateau
HIGH_DIMENSION = 4  # the minimum variable count of a high-dimensional problem
POSTER_BUDGET = 73
MIN_REPETITIONS = 10
NEGLIGIBLE_SECONDS = 0.1  # optimizer CPU time per evaluation
_POSTER_FORMS = ("mixture", "single", "hybrid")
_BLOCK_COLUMNS = ["problem", "repetition"]
_CLAIMS = {  # key: (claim, published evidence, criterion)
    "error": (
        "The error is under 1% in most cases.",
        "most cases",
        "More than half of the runs of all rules and forms, by Wilcoxon's test at {alpha:g} over the repetitions.",
    ),
    "basins": (
        "All three of Branin's minima are found.",
        "one run of 73 evaluations",
        "By then more than half of the runs have a sample within 1% in each basin, by Wilcoxon's test at {alpha:g}.",
    ),
    "steep": (
        "Very steep minima are hard.",
        "no problem named",
        "Fewer runs end within 1% on Goldstein-Price and Shekel 10 than on the rest, by Wilcoxon's test at {alpha:g}.",
    ),
    "rule": (
        "The conflict rule influences the results.",
        "no figures",
        "The rules' final errors in the mixture form differ, by Friedman's test at {alpha:g} over paired runs.",
    ),
    "high": (
        "Mixtures are better in higher dimensions.",
        "no figures",
        "In 4 or more variables they end with smaller errors than single models, by Wilcoxon's test at {alpha:g} "
        "over paired runs.",
    ),
    "time": (
        "The algorithm's own time is negligible.",
        "no figures",
        "Each variant takes under 0.1 s for an evaluation, which is 1% of a ten-second simulation.",
    ),
}


@dataclass(frozen=True)
class Contrast:
    """The means of two paired samples, and the two-sided p-value of Wilcoxon's signed-rank test."""

    first: float
    second: float
    p_value: float


@dataclass(frozen=True, kw_only=True)
class Findings:
    """The statistics behind the claims; field names are keys of facts.json. None if the optimizers were not run."""

    budget: int
    repetitions: int
    missed: Contrast | None  # fraction of runs whose final error exceeds the tolerance, against 0.5
    basins_missed: Contrast | None  # fraction of Branin runs that miss a global minimum, against 0.5
    steep: Contrast | None  # success rate on the steep problems, against that on the others
    rules_p_value: float | None
    rule_errors: dict[str, float]  # the geometric mean of the relative errors
    high: Contrast | None  # mean log10 error of mixtures against single models, in high dimensions
    low: Contrast | None  # the same in low dimensions
    alone: Contrast | None  # mean log10 error of mixtures, against kriging alone
    default: Contrast | None  # mean log10 error of mixtures, against the method "kriging"
    seconds: float | None  # CPU time per evaluation of the slowest variant

    @property
    def conclusive(self) -> bool:
        return self.repetitions >= MIN_REPETITIONS and self.budget >= POSTER_BUDGET


def summarize_runs(runs: Iterable[Run], optimizers: Iterable[ComponentSpec]) -> pd.DataFrame:
    """Return one row per run on the six problems: the optimizer's `form` and `rule`, and the run's final error."""
    variants = {spec["label"]: _classify_optimizer(spec) for spec in optimizers}
    problems = {problem.name: problem for problem in dixon_szego()}
    rows = []
    for run in runs:
        if run.problem in problems and run.algorithm in variants and run.optimum:
            errors = (run.values[:, 0] - run.optimum) / abs(run.optimum)
            error = np.clip(np.fmin.reduce(errors, initial=np.inf), 1e-10, 1e10)  # the optima have ten digits
            near_optimal_x = run.x[:POSTER_BUDGET][errors[:POSTER_BUDGET] < TOLERANCE]
            rows.append(
                {"algorithm": run.algorithm, "problem": run.problem, "repetition": run.repetition}
                | variants[run.algorithm]
                | {
                    "variables": len(problems[run.problem].space),
                    "log_error": np.log10(error),
                    "solved": error < TOLERANCE,
                    "basins": len({*cdist(near_optimal_x, BRANIN_MINIMA).argmin(axis=1)})
                    if run.problem == "branin"
                    else np.nan,
                    "seconds": run.seconds / max(len(errors), 1),
                }
            )
    return pd.DataFrame(rows)


def compute_findings(table: pd.DataFrame, budget: int) -> Findings:
    """Compute the findings from a `table` returned by `summarize_runs`."""
    poster_runs, mixture_runs = table[table["form"].isin(_POSTER_FORMS)], table[table["form"] == "mixture"]
    branin_runs = poster_runs[poster_runs["problem"] == "branin"]
    is_steep, is_high = poster_runs["problem"].isin(STEEP_PROBLEMS), table["variables"] >= HIGH_DIMENSION
    errors_by_rule = mixture_runs.groupby([*_BLOCK_COLUMNS, "rule"], sort=False)["log_error"].mean().unstack()

    def compute_fraction(rows: pd.DataFrame, flags: pd.Series) -> pd.Series:
        return flags.groupby(rows["repetition"]).mean()

    def compare_mixtures(form: str, rows: pd.DataFrame) -> Contrast | None:
        samples = (rows[rows["form"] == name].groupby(_BLOCK_COLUMNS)["log_error"].mean() for name in ("mixture", form))
        return _compare_paired(*samples)

    return Findings(
        budget=budget,
        repetitions=table["repetition"].nunique(),
        missed=_compare_paired(compute_fraction(poster_runs, ~poster_runs["solved"]), 0.5),
        basins_missed=_compare_paired(compute_fraction(branin_runs, branin_runs["basins"] < len(BRANIN_MINIMA)), 0.5),
        steep=_compare_paired(
            *(compute_fraction(rows, rows["solved"]) for rows in (poster_runs[is_steep], poster_runs[~is_steep]))
        ),
        rules_p_value=omnibus_test(errors_by_rule, test="friedman").p_value if errors_by_rule.shape[1] > 1 else None,
        rule_errors=(10 ** errors_by_rule.mean()).to_dict(),
        high=compare_mixtures("single", table[is_high]),
        low=compare_mixtures("single", table[~is_high]),
        alone=compare_mixtures("kriging alone", table),
        default=compare_mixtures("default", table),
        seconds=poster_runs.groupby("algorithm")["seconds"].median().max() if len(poster_runs) else None,
    )


def evaluate_claims(findings: Findings, alpha: float) -> list[Claim]:
    def assess_contrast(
        contrast: Contrast | None, format_means: Callable[[float, float], str]
    ) -> tuple[str, bool | None]:
        """Return the formatted measurement, and whether the first mean is significantly lower than the second."""
        if contrast is None:
            return "", None
        return (
            f"{format_means(contrast.first, contrast.second)} (p = {contrast.p_value:.2g})",
            contrast.first < contrast.second and contrast.p_value <= alpha,
        )

    results: dict[str, tuple[str, bool | None]] = {
        "error": assess_contrast(findings.missed, lambda missed, _: f"{1 - missed:.0%} of runs"),
        "basins": assess_contrast(findings.basins_missed, lambda missed, _: f"{1 - missed:.0%} of runs"),
        "steep": assess_contrast(findings.steep, lambda steep, others: f"{steep:.0%} against {others:.0%}"),
        "high": assess_contrast(findings.high, lambda mixed, single: f"{10 ** (mixed - single):.2g} times the error"),
    }
    if (p_value := findings.rules_p_value) is not None:
        min_error, max_error = min(findings.rule_errors.values()), max(findings.rule_errors.values())
        results["rule"] = f"errors within a factor of {max_error / min_error:.2g} (p = {p_value:.2g})", p_value <= alpha
    if findings.seconds is not None:
        results["time"] = f"at most {1000 * findings.seconds:.1f} ms", findings.seconds < NEGLIGIBLE_SECONDS
    claims = []
    for key, (text, published, criterion) in _CLAIMS.items():
        measured, holds = results.get(key, ("", None))
        reason = "The race lacks the variants that this compares." if holds is None else ""
        if not (findings.conclusive or key == "time"):
            holds, reason = None, f"It takes {MIN_REPETITIONS} repetitions of {POSTER_BUDGET} evaluations or more."
        claims.append(
            Claim(
                paper=PAPER,
                claim=text,
                published=published,
                measured=measured,
                criterion=criterion.format(alpha=alpha),
                holds=holds,
                reason=reason,
            )
        )
    return claims


def build_success_table(table: pd.DataFrame) -> pd.DataFrame:
    """Return the success rate (%) by optimizer and problem, and the median CPU time per evaluation."""
    by_optimizer = table.groupby("algorithm", sort=False)
    solved = table.pivot_table("solved", "algorithm", "problem", sort=False).assign(all=by_optimizer["solved"].mean())
    percent = (100 * solved).round().astype(int)
    percent["ms each"] = (1000 * by_optimizer["seconds"].median()).map("{:.1f}".format)
    return percent.rename_axis(index="optimizer").reset_index()


def _classify_optimizer(spec: ComponentSpec) -> dict[str, str]:
    """Return the `form` and the combination `rule` of the optimizer `spec`."""
    if spec["code"] != METHODS["mixture"]:
        return {"form": "default" if spec["code"] == METHODS["kriging"] else "other", "rule": ""}
    options = spec["options"]
    if "models" in options or options.get("cap"):  # departs from the poster's algorithm
        return {"form": "kriging alone" if options == {"models": ["kriging"]} else "other", "rule": ""}
    return {"form": options.get("form", "mixture"), "rule": options.get("rule", "dempster")}


def _compare_paired(first: pd.Series, second: pd.Series | float) -> Contrast | None:
    pairs = pd.DataFrame({"first": first, "second": second}).dropna()
    if len(pairs) < 2:
        return None
    return Contrast(
        float(pairs["first"].mean()), float(pairs["second"].mean()), omnibus_test(pairs, test="wilcoxon").p_value
    )
