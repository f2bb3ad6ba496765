"""`minimize_pareto` against pysamoo's SSANSGA2 and Optuna's GP sampler, after 100 evaluations.

pysamoo pins an old pymoo, so it needs a separate environment, whose interpreter --pysamoo names. Peer runs are cached
under results/benchmarks/pareto: delete that directory to measure all optimizers in one run.
"""

import harness  # isort: split

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import moocore
import numpy as np
import pareto_peers
from pareto_peers import HELD_OUT_PROBLEMS, PROBLEMS, TRAINING_PROBLEMS, get_trace_path, record_trace

from surrolab.optimizers.evolutionary.pymoo_adapter import nsga2
from surrolab.problems.dominance import find_pareto_indices

PEERS = ["pysamoo", "optuna_gp"]


def extract_front(values, name):
    values, objectives = np.asarray(values), PROBLEMS[name].objectives
    return values[find_pareto_indices(values, objectives), :objectives]


def load_reference_front(name):
    """Return the front of the analytic Pareto set if there is one, and otherwise that of a long NSGA-II run."""
    problem, rng, path = PROBLEMS[name], np.random.default_rng(0), harness.RESULTS / "pareto" / f"{name}.npy"
    if not path.exists():
        if name.startswith(("zdt", "dtlz")):
            x = problem.space.sample(50_000, rng)
            x[:, problem.objectives - 1 :] = 0.5 if name == "dtlz2" else 0
            outputs = [problem(x)]
        else:
            steps, outputs = nsga2(problem.create_task(10**6), rng, population=300), [None]
            for _ in range(200):
                outputs.append(problem(steps.send(outputs[-1])))
            del outputs[0]
        np.save(path, extract_front(np.vstack(outputs), name))
    return np.load(path)


def compute_hypervolume_gaps(name, traces):
    """Return each optimizer's median relative gap to the best known hypervolume."""
    reference_front = load_reference_front(name)
    reference = reference_front.max(axis=0) + 0.1 * np.ptp(reference_front, axis=0)
    fronts = {optimizer: [extract_front(run["values"], name) for run in runs] for optimizer, runs in traces.items()}
    best = moocore.hypervolume(np.vstack([reference_front, *sum(fronts.values(), [])]), ref=reference)  # noqa: RUF017
    volumes = {
        optimizer: [moocore.hypervolume(f, ref=reference) if len(f) else 0 for f in runs]
        for optimizer, runs in fronts.items()
    }
    return {optimizer: 1 - np.median(run_volumes) / best for optimizer, run_volumes in volumes.items()}


def measure_all(seeds, peer_seeds) -> Iterator[harness.Row]:
    gap_ratios, speedups = {}, {}
    record_trace("surrolab", "poloni", 0)  # imports are not timed, for any optimizer
    for name in PROBLEMS:
        traces = {
            peer: [json.loads(get_trace_path(peer, name, s).read_text()) for s in range(count)]
            for peer, count in zip(PEERS, peer_seeds, strict=True)
        }
        traces["surrolab"] = [record_trace("surrolab", name, seed) for seed in range(seeds)]
        gaps = compute_hypervolume_gaps(name, traces)
        seconds = {optimizer: np.median([run["seconds"] for run in runs]) for optimizer, runs in traces.items()}
        gap_ratios[name] = gaps["surrolab"] / min(gaps[peer] for peer in PEERS)
        speedups[name] = min(seconds[peer] for peer in PEERS) / seconds["surrolab"]
        cells = {optimizer: f"{gaps[optimizer]:.2%} in {seconds[optimizer]:.2f} s" for optimizer in traces}
        yield harness.Row(
            what=f"{name}{' (held out)' * (name in HELD_OUT_PROBLEMS)}: missing hypervolume, CPU time",
            ours=cells["surrolab"],
            peer=f"pysamoo {cells['pysamoo']}; Optuna {cells['optuna_gp']}",
            result=f"{gap_ratios[name]:.2f}x the gap, {speedups[name]:.1f}x faster",
        )
    for label, names in (("all", list(PROBLEMS)), ("held-out", HELD_OUT_PROBLEMS), ("tuning", TRAINING_PROBLEMS)):
        ratio = np.exp(np.mean(np.log([gap_ratios[name] for name in names])))
        what = f"missing hypervolume against the better peer, geometric mean over {label} problems"
        yield harness.Row(what=what, ours="", result=f"{ratio:.2f}", must="1", aim="0.5", met=bool(ratio <= 1))
    ratio = np.exp(np.mean(np.log(list(speedups.values()))))
    what = "own CPU time against the faster peer, geometric mean"
    yield harness.Row(what=what, ours="", result=f"{ratio:.1f}x less", must="2x", aim="5x", met=bool(ratio >= 2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pysamoo", default=os.environ.get("PYSAMOO_PYTHON", sys.executable))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--peer-seeds", type=int, nargs=2, default=[10, 10], help="for pysamoo and for Optuna")
    options = parser.parse_args()
    environment = {"PYTHONPATH": str(Path(__file__).parents[1] / "src")}
    for peer, python, count in zip(PEERS, [options.pysamoo, sys.executable], options.peer_seeds, strict=True):
        command = [python, pareto_peers.__file__, peer, str(count)]
        subprocess.run(command, check=True, env=os.environ | environment)
    harness.write_results("pareto", measure_all(options.seeds, options.peer_seeds))
