"""Exact optimization of tree ensembles, against the fastest of CP-SAT, SCIP, HiGHS and Veritas.

All solvers run on one thread to a relative gap of 1e-4, measured in CPU time. surrolab's time covers
`optimize_ensemble` from the fitted model to the result; a peer's time excludes building its formulation. The OX2 models
are read from the directory SURROLAB_REFERENCE.
"""

import argparse
import functools
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean
from unittest import mock

from harness import RESULTS, Row, measure_cpu_seconds, write_results  # isort: skip

import lightgbm
import numpy as np
from sklearn.ensemble import RandomForestRegressor
from trees_peers import GAP, find_fastest_peer

from surrolab.data.locate import data_path
from surrolab.trees import Ensemble, optimize_ensemble
from surrolab.trees.cells import discretize_ensemble
from surrolab.trees.domain import build_input_domain
from surrolab.trees.models import as_ensemble
from surrolab.trees.training import train_boosting

SIZES, DEPTHS = (50, 100, 200, 350, 500, 750, 1000), (3, 5, 7, 9, 12)
CONCRETE = [f"concrete-{trees}-{depth}" for depth in DEPTHS for trees in SIZES]
OX2 = [
    f"ox2-{trees}-{depth}"
    for depth, max_size in {3: 500, 5: 500, 7: 200}.items()
    for trees in SIZES
    if trees <= max_size
]
LEVELS = ["levels-2-150", "levels-5-40", "levels-12-12", "levels-25-6"]
PEER_TIMES_PATH = RESULTS / "trees_peers.json"


@functools.cache
def load_concrete():
    table = np.loadtxt(data_path("concrete"), delimiter=",", skiprows=1)
    training = np.random.default_rng(0).permutation(table)[: 3 * len(table) // 4]
    return training[:, :-1], training[:, -1]


@functools.cache
def train_concrete_booster(depth):
    return train_boosting(*load_concrete(), tree_count=max(SIZES), depth=depth)


def train_categorical_model(feature_count, level_count):
    """Return a default LightGBM model of random level effects, pairwise interactions and two real inputs."""
    rng = np.random.default_rng(feature_count)
    codes, reals = rng.integers(level_count, size=(8000, feature_count)), rng.random((8000, 2))
    effects = rng.normal(size=(feature_count, level_count))[np.arange(feature_count), codes]
    y = effects.sum(axis=1) + (effects[:, 1:] * effects[:, :-1]).sum(axis=1) / 2 + np.sin(6 * reals).sum(axis=1)
    rows = lightgbm.Dataset(np.hstack([codes, reals]), rng.normal(y), categorical_feature=list(range(feature_count)))
    return lightgbm.train({"verbose": -1, "num_threads": 1}, rows)


def build_model(name):
    """Return the model `name`: DATA-TREES-DEPTH (the depth counts the root), levels-FEATURES-LEVELS, or forest."""
    if name == "forest":
        return RandomForestRegressor(random_state=0).fit(*load_concrete())
    data, trees, depth = name.split("-")
    if data == "levels":
        return train_categorical_model(int(trees), int(depth))
    if data == "concrete":
        return lightgbm.Booster(model_str=train_concrete_booster(int(depth)).model_to_string(num_iteration=int(trees)))
    with np.load(Path(os.environ["SURROLAB_REFERENCE"]) / f"trees/ox2_models/ox2_500_evodepth{depth}.npz") as saved:
        starts = saved["tree_start"][: int(trees) + 2]  # The first tree is the constant.
        nodes = [saved[key][: starts[-1]] for key in ("feature", "threshold", "left", "right", "value")]
        return Ensemble.from_arrays(starts, *nodes, n_features=len(saved["feature_names"]))


@functools.cache
def time_surrolab(name):
    model, optima = build_model(name), []
    seconds = measure_cpu_seconds(lambda: optima.append(optimize_ensemble(model, "max", gap=GAP)))
    assert optima[0].status == "optimal", name
    return seconds, optima[0].value


def time_fastest_peer(name, time_limit, reuse):
    """Return the fastest peer's name, time and optimum. Results are cached, because the peers take hours."""
    cached_times = json.loads(PEER_TIMES_PATH.read_text()) if PEER_TIMES_PATH.exists() else {}
    if not (reuse and name in cached_times and (cached_times[name][0] or cached_times[name][1] >= time_limit)):
        ensemble = as_ensemble(build_model(name))
        cached_times[name] = find_fastest_peer(
            discretize_ensemble(ensemble, build_input_domain(ensemble, None), 1).model, time_limit
        )
        PEER_TIMES_PATH.write_text(json.dumps(cached_times))
    return cached_times[name]


def compare_with_peers(names, time_limit, reuse):
    times = {}
    for name in names:
        (peer, peer_seconds, optimum), (seconds, value) = (
            time_fastest_peer(name, time_limit, reuse),
            time_surrolab(name),
        )
        assert optimum is None or abs(value - optimum) <= GAP * abs(optimum), (name, value, optimum)
        times[name] = seconds, peer_seconds
        peer_label = f"{peer} {peer_seconds:.2f} s" if peer else f"none in {peer_seconds:g} s"
        yield Row(what=name, ours=f"{seconds:.3f} s", peer=peer_label, result=f"{peer_seconds / seconds:.0f}x")
    for label, group, min_seconds, required_speedup, target_speedup in (
        ("narrow", [*CONCRETE, "forest"], 2, 50, 200),
        ("OX2", OX2, 1, 30, 150),
    ):
        ratios = [
            peer_time / surrolab_seconds
            for name, (surrolab_seconds, peer_time) in times.items()
            if name in group and peer_time > min_seconds
        ]
        if ratios:
            mean, label = (
                geometric_mean(ratios),
                f"{len(ratios)} {label} models on which the peers need over {min_seconds} s",
            )
            yield Row(
                what=label,
                ours="",
                result=f"{mean:.0f}x",
                must=f"{required_speedup}x",
                aim=f"{target_speedup}x",
                met=mean >= required_speedup,
            )
    slower_count = sum(surrolab_seconds > max(1.5 * peer_time, 0.2) for surrolab_seconds, peer_time in times.values())
    yield Row(
        what="models 1.5x slower beyond 0.2 s", ours=f"{slower_count} of {len(times)}", must="0", met=not slower_count
    )


def time_concrete_grid():
    total = sum(time_surrolab(name)[0] for name in CONCRETE)
    yield Row(what="all 35 concrete models", ours=f"{total:.1f} s", must="60 s", aim="15 s", met=total <= 60)


def time_first_calls():
    """Time `surrolab trees` in a new process, with a cold and a warm numba cache."""
    with tempfile.TemporaryDirectory() as directory:
        build_model("concrete-200-5").save_model(path := Path(directory) / "model.txt")
        command = [Path(sys.executable).with_name("surrolab"), "trees", path, "--sense", "max"]
        for label in ("first use, which compiles", "later"):
            start_seconds = sum(os.times()[2:4])
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": directory}, check=True, capture_output=True)
            yield Row(
                what=f"`surrolab trees` on concrete-200-5, {label}",
                ours=f"{sum(os.times()[2:4]) - start_seconds:.1f} s",
            )


def solve_hardest_model(time_limit):
    """Solve the model on which Gurobi's gap was 2.1% after two hours."""
    model = build_model("ox2-350-7")
    optimize_ensemble(build_model("ox2-200-7"), "max")
    start = time.process_time()
    with mock.patch("time.monotonic", time.process_time):
        optimum = optimize_ensemble(model, "max", time_limit=time_limit)
    seconds = time.process_time() - start
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    yield Row(
        what="ox2-350-7",
        ours=f"{optimum.status} after {seconds:.0f} s, {peak_gigabytes:.1f} GB",
        result=f"value {optimum.value:.4f}, gap {optimum.bound / optimum.value - 1:.2%}",
        must="4 GB",
        aim="closed",
        met=peak_gigabytes <= 4,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="races, concrete, first or hardest; all by default")
    parser.add_argument(
        "--models", nargs="+", default=[*OX2, *CONCRETE, "forest", *LEVELS], help="the models to compare on"
    )
    parser.add_argument("--limit", type=float, default=300, help="each peer's time limit in CPU seconds")
    parser.add_argument("--reuse", action="store_true", help="reuse the peers' cached times")
    options = parser.parse_args()
    parts = {
        "hardest": solve_hardest_model(600),
        "races": compare_with_peers(options.models, options.limit, options.reuse),
        "concrete": time_concrete_grid(),
        "first": time_first_calls(),
    }
    for part in options.parts or parts:
        write_results(f"trees_{part}", parts[part])
