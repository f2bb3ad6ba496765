"""The regret of surrolab's default call against the peers' recorded runs, or against an earlier run of its own.

regret_score.py defines the score, and regret_peers.py records the peers. The lab tables need SURROLAB_REFERENCE.
"""

from harness import RESULTS, Row, write_results  # isort: skip

import argparse
import os

import numpy as np
import pandas as pd
from regret_peers import PEER_ROWS_PATH
from regret_problems import FAMILIES, SPLITS, get_family_name, select_problem_names
from regret_score import score_run, warm_up_optimizer
from scipy.stats import gmean

import surrolab

SOLVED_REGRET = 0.001
RATIO_LIMITS = (0.1, 10)
OVERALL = "all five families"
TARGETS = {  # (must, aim) for the ratio to the best peer on the test split
    "lab": (0.8, 0.5),
    "noisy": (0.8, 0.5),
    "constrained": (0.45, 0.25),
    "high_dimensional": (0.45, 0.25),
    "mixed": (0.8, 0.5),
    "pareto": (0.8, 0.5),
    OVERALL: (0.65, 0.4),
}


def build_space(problem):
    """The `Space` that a user would declare for `problem`, with the descriptors that its table provides."""

    def build_variable(variable):
        if variable.kind == "ordinal":
            return surrolab.Ordinal(variable.name, variable.levels)
        if variable.levels:
            return surrolab.Categorical(variable.name, variable.levels, descriptors=variable.descriptors)
        kind = surrolab.Integer if variable.kind == "integer" else surrolab.Real
        return kind(variable.name, variable.low, variable.high)

    return surrolab.Space([build_variable(variable) for variable in problem.variables])


def run_surrolab(run):
    problem = run.problem

    def measure_named(x):
        return run.measure([v.levels.index(x[v.name]) if v.levels else x[v.name] for v in problem.variables])

    settings = {"budget": run.budget, "batch": run.batch_size, "seed": run.seed}
    if problem.objective_count > 1:
        surrolab.minimize_pareto(measure_named, build_space(problem), objectives=problem.objective_count, **settings)
    else:
        surrolab.minimize(measure_named, build_space(problem), constraints=problem.constraint_count, **settings)


def summarize_runs(runs):
    """The mean score, its standard error and the mean CPU time of each optimizer in `runs` of one problem."""
    groups = runs.assign(score=(runs.half_regret + runs.final_regret) / 2).groupby("optimizer")
    return groups.agg(
        score=("score", "mean"), error=("score", "sem"), seconds=("cpu_seconds", "mean"), seeds=("seed", "size")
    )


def format_summary(summary):
    return f"{summary.score:.3g} ± {summary.error:.2g} ({summary.seeds:.0f} seeds, {summary.seconds:.2f} s)"


def compute_ratio(ours, reference):
    """The clipped ratio of two scores, and the variance of its logarithm by the delta method."""
    ratio = max(ours.score, SOLVED_REGRET) / max(reference.score, SOLVED_REGRET)
    variance = sum((side.error / side.score) ** 2 for side in (ours, reference) if side.score > SOLVED_REGRET)
    return np.clip(ratio, *RATIO_LIMITS), variance


def build_family_row(family, comparisons, has_targets):
    ratio = gmean(comparisons.ratio)
    error = ratio * np.sqrt(comparisons.variance.sum(skipna=False)) / len(comparisons)
    must, aim = TARGETS[family]
    return Row(
        what=f"{family}: regret",
        ours=f"{gmean(comparisons.score.clip(lower=SOLVED_REGRET)):.3g} on {len(comparisons)} problems",
        result=f"{ratio:.2f}x ± {error:.2f}",
        **({"must": f"{must}x", "aim": f"{aim}x", "met": bool(ratio <= must)} if has_targets else {}),
    )


def build_cpu_row(family, comparisons):
    ratio = gmean(comparisons.peer_seconds / comparisons.seconds)
    return Row(
        what=f"{family}: CPU time",
        ours=f"{gmean(comparisons.seconds):.2f} s",
        peer=f"BoTorch or BayBE {gmean(comparisons.peer_seconds):.1f} s",
        result=f"{ratio:.0f}x less",
        must="10x",
        aim="30x",
        met=bool(ratio >= 10),
    )


def generate_rows(problem_names, get_our_runs, reference_runs, has_targets):
    """A row for each problem, beside the best optimizer in `reference_runs`, and then rows for each family."""
    comparisons = []
    for name in problem_names:
        ours = summarize_runs(get_our_runs(name)).iloc[0]
        references = summarize_runs(reference_runs[reference_runs.problem == name])
        if references.empty:
            yield Row(what=name, ours=format_summary(ours))
            continue
        best = references.loc[references.score.idxmin()]
        ratio, variance = compute_ratio(ours, best)
        peer_seconds = references.seconds.filter(regex="^(botorch|baybe)").min()
        comparisons.append((get_family_name(name), ours.score, ours.seconds, ratio, variance, peer_seconds))
        yield Row(
            what=name, ours=format_summary(ours), peer=f"{best.name} {format_summary(best)}", result=f"{ratio:.2f}x"
        )
    table = pd.DataFrame(comparisons, columns=["family", "score", "seconds", "ratio", "variance", "peer_seconds"])
    for family, group in table.groupby("family", sort=False):
        yield build_family_row(family, group, has_targets)
        if not (timed := group.dropna(subset="peer_seconds")).empty:
            yield build_cpu_row(family, timed)
    if set(table.family) >= FAMILIES.keys() - {"pareto"}:
        yield build_family_row(OVERALL, table[table.family != "pareto"], has_targets)


def get_label_path(label):
    return RESULTS / "regret" / f"{label}.csv"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="parts of problem names, such as lab/ or g10; by default all")
    parser.add_argument("--split", choices=SPLITS, default="test", help="tune only on development")
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--label", help="save the runs under this label, and reuse those that it already has")
    parser.add_argument("--baseline", metavar="LABEL", help="compare with the runs of this label instead of the peers")
    arguments = parser.parse_args()
    problem_names = select_problem_names(arguments.split, arguments.patterns)
    if "SURROLAB_REFERENCE" not in os.environ:
        print("SURROLAB_REFERENCE is not set, so the lab tables are skipped.")
        problem_names = [name for name in problem_names if get_family_name(name) != "lab"]
    if not problem_names:
        parser.error(f"no problem of the {arguments.split} split matches {arguments.patterns}")
    reference_runs = pd.read_csv(get_label_path(arguments.baseline) if arguments.baseline else PEER_ROWS_PATH)
    path = arguments.label and get_label_path(arguments.label)
    saved_runs = pd.read_csv(path).to_dict("records") if path and path.exists() else []
    runs = {(run["problem"], run["seed"]): run for run in saved_runs}

    def get_our_runs(name):
        if missing_seeds := [seed for seed in range(arguments.seeds) if (name, seed) not in runs]:
            warm_up_optimizer(run_surrolab, name)
        for seed in missing_seeds:
            runs[name, seed] = {"optimizer": arguments.label or "surrolab", **score_run(run_surrolab, name, seed)}
        if path and missing_seeds:
            path.parent.mkdir(parents=True, exist_ok=True)
            pd.DataFrame(runs.values()).to_csv(path, index=False)
        return pd.DataFrame(runs[name, seed] for seed in range(arguments.seeds))

    has_targets = arguments.split == "test" and not arguments.baseline
    write_results("regret", generate_rows(problem_names, get_our_runs, reference_runs, has_targets))


if __name__ == "__main__":
    main()
