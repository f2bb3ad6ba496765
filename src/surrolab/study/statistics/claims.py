"""The claims of Eftimov and Korošec (2021) about quality indicators, and the facts of the statistics section."""

from surrolab.stats.ensembles import ENSEMBLES
from surrolab.stats.indicators import INDICATORS
from surrolab.stats.schemes import MODSC
from surrolab.study.claims import Claim
from surrolab.study.statistics.indicator_choice import MIN_RUN_COUNT, IndicatorSensitivity

PAPER = "Eftimov and Korošec (2021)"


def evaluate_claims(sensitivity: IndicatorSensitivity) -> list[Claim]:
    """Return the paper's claims, each with the verdict that `sensitivity` supports."""
    problem_count, shifts = len(sensitivity.schemes.selected.ranks), sensitivity.rank_shifts
    unique_winners = {
        sensitivity.best_algorithms[name][0] for name in INDICATORS if len(sensitivity.best_algorithms[name]) == 1
    }

    def build_claim(text: str, measured: str, criterion: str, holds: bool, *, needs_shift: bool = False) -> Claim:
        reason = (
            ""
            if sensitivity.has_enough_runs
            else f"Needs {MIN_RUN_COUNT} runs of each optimizer, and enough for any two to differ."
        )
        if needs_shift and not reason and not shifts["DSC"]:
            reason = "The indicators agree everywhere, so there is nothing to reduce."
        return Claim(
            paper=PAPER,
            claim=text,
            published="stated without figures",
            measured=measured,
            criterion=criterion,
            holds=None if reason else holds,
            reason=reason,
        )

    return [
        build_claim(
            "The choice of quality indicator can change a comparison's results greatly.",
            f"ranks change on {len(sensitivity.changed_problems)} of {problem_count} problems; a pair is reversed on "
            f"{len(sensitivity.reversed_problems)}",
            "ranks change on at least half of the problems, and on one a pair differs significantly both ways",
            2 * len(sensitivity.changed_problems) >= problem_count and bool(sensitivity.reversed_problems),
        ),
        build_claim(
            "An indicator can be chosen to favour one's own algorithm.",
            f"best by some indicator: {', '.join(sorted(unique_winners)) or 'none alone'}",
            "at least two optimizers each have the best mean rank, alone, by some indicator",
            len(unique_winners) > 1,
        ),
        build_claim(
            "Ensembles of indicators make the ranking more robust.",
            "a rank shifts by " + ", ".join(f"{shifts[name]:.2f} ({name})" for name in [*ENSEMBLES, "DSC"]),
            "for all three, ranks shift less between disjoint pairs of indicators than between single ones",
            all(shifts[name] < shifts["DSC"] for name in ENSEMBLES),
            needs_shift=True,
        ),
        build_claim(
            "moDSC reduces the influence of the chosen indicator.",
            f"a rank shifts by {shifts[MODSC]:.2f} (moDSC), {shifts['DSC']:.2f} (DSC)",
            "ranks shift less between indicators under moDSC, as built here, than under DSC",
            shifts[MODSC] < shifts["DSC"],
            needs_shift=True,
        ),
    ]


def collect_facts(sensitivity: IndicatorSensitivity) -> dict[str, object]:
    """Return the values that the paper's statistics section reads."""
    comparisons = sensitivity.schemes.comparisons
    return {
        "moved": sensitivity.changed_problems,
        "reversals": sensitivity.reversed_problems,
        "shifts": sensitivity.rank_shifts,
        "false_alarms": sensitivity.false_positive_rates,
        "null_comparisons": sensitivity.null_comparison_count,
        "enough_runs": sensitivity.has_enough_runs,
        "enough_to_halve": sensitivity.can_split_runs,
        "problems": len(sensitivity.schemes.selected.ranks),
        "leaders": sensitivity.best_algorithms,
        "all_tied": {
            name: int((comparison.ranks.nunique(axis=1) == 1).sum()) for name, comparison in comparisons.items()
        },
        "conclusion": comparisons[MODSC].conclusion,
    }
