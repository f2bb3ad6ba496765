"""Tree ensembles with their libraries' default settings, against the fastest peer on each model.

The groups are linear constraints, counterfactuals, and dense inputs without constraints. All solvers run on one thread
to a relative gap of 1e-4, measured in CPU time. surrolab's time covers the whole call; a peer's time excludes building
its formulation. The peers' results are kept in trees_defaults_peers.csv: delete a row to measure it again.
"""

import argparse
import csv
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple
from unittest import mock

from harness import Row, write_results  # isort: skip

import numpy as np
import pandas as pd
import trees_peers as peers
from lightgbm import LGBMRegressor
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier, XGBRegressor

from surrolab import Limit, Real, Space, trees
from surrolab.trees.cells import discretize_ensemble
from surrolab.trees.domain import build_input_domain

PEER_RESULTS_PATH = Path(__file__).with_name("trees_defaults_peers.csv")
LEARNERS = {
    "lightgbm": partial(LGBMRegressor, verbose=-1),
    "xgboost": XGBRegressor,
    "forest": RandomForestRegressor,
    "xgboost_classifier": XGBClassifier,
    "forest_classifier": RandomForestClassifier,
    "forest500_classifier": partial(RandomForestClassifier, n_estimators=500),
}
# TABLE-LEARNER-VARIANT. The variant is the number of linear constraints, "total", or the counterfactual's row index.
GROUPS = {
    "constraints": ["diabetes-lightgbm-1", "wine-forest-5", "mixture-lightgbm-total", "friedman-lightgbm-3"],
    "counterfactuals": [
        "cancer-forest_classifier-0",
        "friedman-xgboost_classifier-0",
        "diabetes-forest_classifier-0",
        "cancer-forest500_classifier-1",
    ],
    "dense": ["diabetes-xgboost-0", "diabetes-forest-0", "friedman-xgboost-0"],
}


class Instance(NamedTuple):
    model: object
    x: pd.DataFrame
    space: Space
    row_index: int | None = None  # of a counterfactual
    target: int | None = None


def load_table(name):
    """Return the inputs and the output. `cancer` has two classes; `wine` predicts the alcohol content."""
    if name == "friedman":
        return datasets.make_friedman1(2000, 30, noise=1, random_state=0)
    if name == "mixture":  # Scheffé's quadratic model of eight components
        rng = np.random.default_rng(0)
        x = rng.dirichlet(np.ones(8), 1000)
        return x, rng.normal(x @ rng.uniform(5, 10, 8) + np.sum(x @ rng.normal(0, 10, (8, 8)) * x, axis=1), 0.1)
    loaders = {"diabetes": datasets.load_diabetes, "wine": datasets.load_wine, "cancer": datasets.load_breast_cancer}
    x, y = loaders[name](return_X_y=True)
    return (x[:, 1:], x[:, 0]) if name == "wine" else (x, y)


def build_instance(name):
    table, learner, variant = name.split("-")
    x, y = load_table(table)
    x = pd.DataFrame(x if variant == "total" else (x - x.min(axis=0)) / np.ptp(x, axis=0)).add_prefix("input_")
    model, variables = LEARNERS[learner](n_jobs=1, random_state=0), [Real(column, 0, 1) for column in x]
    if learner.endswith("classifier"):
        model.fit(x, y if table == "cancer" else (y > np.median(y)).astype(int))
        return Instance(model, x, Space(variables), int(variant), 1 - int(model.predict(x.iloc[[int(variant)]])[0]))
    if variant == "total":
        limits = [Limit(dict.fromkeys(x, 1), 1, 1)]
    else:  # random prices, with a budget that a quarter of the rows meet
        prices = np.random.default_rng(0).uniform(0, 1, (int(variant), x.shape[1])).round(2)
        limits = [Limit(dict(zip(x, row, strict=True)), high=round(np.quantile(x @ row, 0.25), 2)) for row in prices]
    return Instance(model.fit(x, y), x, Space(variables, limits))


def run_peer(peer, instance, time_limit):
    if peer == "OCEAN":
        return peers.run_ocean(instance.model, instance.x.to_numpy()[instance.row_index], instance.target, time_limit)
    return peers.run_peer(partial(build_peer_solver, peer, instance), time_limit)


def build_peer_solver(peer, instance):
    model, x, space, row_index, target = instance
    ensemble = trees.as_ensemble(model)
    ensemble = ensemble if target is None else ensemble.combine_scores(np.array([-1, 1]) * (2 * target - 1))
    cells = discretize_ensemble(ensemble, build_input_domain(ensemble, space), 1)
    if peer == "Veritas":
        return peers.build_veritas_solver(cells.model)
    if target is None:
        return peers.MILP_PEERS[peer](peers.build_constrained_milp(cells, space))
    min_margin = -1e-4 if target == 0 and isinstance(model, RandomForestClassifier) else 1e-4  # class 0 wins a tie
    return peers.MILP_PEERS[peer](peers.build_counterfactual_milp(cells, x.to_numpy()[row_index], min_margin))


def read_peer_results(name):
    rows = pd.read_csv(PEER_RESULTS_PATH).query("model == @name")
    return {row.peer: peers.PeerResult(*row[2:]) for row in rows.itertuples(index=False)}


def record_peer_results(group, name, peer_names, time_limit):
    """Run the peers that have no row yet. Each is terminated once it exceeds the fastest time so far."""
    instance = build_instance(name)
    for peer in peer_names:
        results = read_peer_results(name)
        if peer not in results and {"OCEAN": "counterfactuals", "Veritas": "dense"}.get(peer, group) == group:
            seconds = min([time_limit, *(result.seconds for result in results.values() if result.is_optimal)])
            result = run_peer(peer, instance, seconds)
            with PEER_RESULTS_PATH.open("a", newline="") as file:
                csv.writer(file, lineterminator="\n").writerow([name, peer, round(result.seconds, 2), *result[1:]])


def solve_instance(instance, **options):
    model, x, space, row_index, target = instance
    if target is None:
        return trees.optimize_ensemble(model, "max", space, verbose=False, **options)
    return trees.find_counterfactual(model, x.iloc[[row_index]], target, space, verbose=False, **options)


def run_surrolab(instance, time_limit):
    """Return the result in the peers' convention, which maximizes minus the distance of a counterfactual."""
    sign, start = 1 if instance.target is None else -1, time.process_time()
    with mock.patch("time.monotonic", time.process_time):
        optimum = solve_instance(instance, time_limit=time_limit)
    seconds = time.process_time() - start
    return peers.PeerResult(seconds, sign * optimum.value, sign * optimum.bound, optimum.status == "optimal")


def compute_gap(result):
    return (result.bound - result.value) / abs(result.value) if np.isfinite(result.value) else np.inf


def describe_result(result):
    return (
        f"{result.seconds:.2f} s" if result.is_optimal else f"gap {compute_gap(result):.1%} at {result.seconds:.0f} s"
    )


def compare_group(group, names, time_limit):
    speedups, gap_ratios = [], []
    for name in names:
        if not (results := read_peer_results(name)):
            continue
        instance = build_instance(name)
        if (ours := run_surrolab(instance, time_limit)).seconds < 15:  # It may have compiled or loaded kernels.
            ours = run_surrolab(instance, time_limit)
        peer = min(
            results,
            key=lambda peer: (
                (0, results[peer].seconds) if results[peer].is_optimal else (1, compute_gap(results[peer]))
            ),
        )
        best = results[peer]
        for first, second in (ours, best), (best, ours):
            assert first.value <= second.bound + 10 * peers.GAP * abs(second.bound), (name, ours, best)
        if not (ours.is_optimal or best.is_optimal):
            gap_ratios.append(compute_gap(ours) / compute_gap(best))
            result = f"{gap_ratios[-1]:.2f} of the gap"
        else:
            speedups += [best.seconds / ours.seconds] * (best.seconds > 1)
            result = f"{'' if best.is_optimal else 'over '}{best.seconds / ours.seconds:.1f}x"
        yield Row(what=name, ours=describe_result(ours), peer=f"{peer} {describe_result(best)}", result=result)
    if speedups:
        mean = geometric_mean(speedups)
        yield Row(what=f"{group}: speedup", ours="", result=f"{mean:.1f}x", must="10x", aim="50x", met=mean >= 10)
    if gap_ratios:
        mean = geometric_mean(gap_ratios)
        yield Row(what=f"{group}: gap ratio", ours="", result=f"{mean:.2f}", must="0.5", aim="0.2", met=mean <= 0.5)


def compare_thread_counts(names, time_limit):
    """Compare the wall time on two threads with that on one, where one takes over 5 s. This needs two idle cores."""
    for name in names:
        instance, seconds = build_instance(name), []
        solve_instance(instance, time_limit=0.3)
        for thread_count in 1, 2:
            start = time.monotonic()
            status = solve_instance(instance, time_limit=time_limit, threads=thread_count).status
            seconds.append(time.monotonic() - start)
            if status != "optimal" or seconds[0] < 5:
                break
        else:
            speedup, times = seconds[0] / seconds[1], f"{seconds[0]:.1f} s, {seconds[1]:.1f} s"
            yield Row(what=name, ours=times, result=f"{speedup:.2f}x", must="1.5x", aim="1.8x", met=speedup >= 1.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"{', '.join(GROUPS)}; all by default")
    parser.add_argument("--models", nargs="+", help="the models to run; all by default")
    parser.add_argument("--peers", nargs="*", default=["OCEAN", *peers.MILP_PEERS, "Veritas"], help="the peers to run")
    parser.add_argument("--limit", type=float, default=120, help="the time limit in CPU seconds")
    parser.add_argument("--peers-only", action="store_true", help="record the peers, and do not run surrolab")
    parser.add_argument("--threads", action="store_true", help="compare two threads with one, instead of the peers")
    options = parser.parse_args()
    for group in options.groups or GROUPS:
        names = [name for name in GROUPS[group] if name in (options.models or [name])]
        if options.threads:
            write_results(f"trees_{group}_threads", compare_thread_counts(names, options.limit))
            continue
        for name in names:
            record_peer_results(group, name, options.peers, options.limit)
        if not options.peers_only:
            write_results(f"trees_{group}", compare_group(group, names, options.limit))
