"""`surrolab.minimize` against DYCORS and Optuna's GP sampler at 100 evaluations, and its CPU time on large runs."""

from harness import Row, measure_cpu_seconds, write_results  # isort: skip

import argparse
from dataclasses import replace
from functools import partial

import numpy as np
from minimize_peers import (
    BUDGET,
    HELD_OUT_FUNCTIONS,
    load_or_record_trace,
    make_bbob_problem,
    record_trace,
    run_dycors,
    run_optuna_gp,
)
from scipy.optimize import minimize
from scipy.stats import gmean

import surrolab
from surrolab.problems.single import dixon_szego
from surrolab.problems.space import Space

PEERS = {"DYCORS": run_dycors, "Optuna": run_optuna_gp}
PEER_SEEDS = range(10)


def run_surrolab(function, lower, upper, seed, target=None):
    surrolab.minimize(function, list(zip(lower, upper, strict=True)), budget=BUDGET, seed=seed, target=target)


def run_until_solved(problem, seed):
    return record_trace(partial(run_surrolab, target=problem.optimum + 0.01 * abs(problem.optimum)), problem, seed)


def compute_success_statistics(problem, traces):
    """Return the fraction of runs within 1% of the optimum, and the expected running time (ERT) in evaluations."""
    hits = [np.array(run["errors"]) <= 0.01 * abs(problem.optimum) for run in traces]
    solved_count = sum(hit.any() for hit in hits)
    evaluation_count = sum(hit.argmax() + 1 if hit.any() else BUDGET for hit in hits)
    return solved_count / len(hits), evaluation_count / solved_count if solved_count else np.inf


def measure_classical_problems(seeds):
    table = []
    for problem in dixon_szego():
        surrolab_runs = [run_until_solved(problem, seed) for seed in seeds]
        peer_runs = [[load_or_record_trace(peer, problem, seed) for seed in PEER_SEEDS] for peer in PEERS.values()]
        table.append([compute_success_statistics(problem, runs) for runs in [surrolab_runs, *peer_runs]])
        surrolab_result, *peer_results = (
            f"{success_rate:.0%}, {evaluations:.0f}" for success_rate, evaluations in table[-1]
        )
        yield Row(
            what=f"{problem.name}: within 1%, expected evaluations",
            ours=surrolab_result,
            peer=format_peer_cells(peer_results),
        )
    success_rates, evaluations = np.transpose(table)
    success_rate, ratio = success_rates[0].mean(), gmean(evaluations[0] / evaluations[1:].min(axis=0))
    peer = format_peer_cells(f"{row.mean():.0%}" for row in success_rates[1:])
    yield Row(
        what="six problems: within 1%",
        ours=f"{success_rate:.1%}",
        peer=peer,
        must="90%",
        aim="97%",
        met=success_rate >= 0.9,
    )
    yield Row(
        what="six problems: expected evaluations",
        ours=f"{gmean(evaluations[0]):.1f}",
        peer=f"the better {gmean(evaluations[1:].min(axis=0)):.1f}",
        result=f"{ratio:.2f}x",
        must="0.8x",
        aim="0.5x",
        met=ratio <= 0.8,
    )


def measure_shifted_problems(seeds):
    """Yield results on translated boxes of the same size, with a minimizer anywhere in their central 80%."""
    success_rates, evaluations = [], []
    for problem in dixon_szego():
        lower, upper = problem.space.lower, problem.space.upper
        starts = problem.space.sample(30, np.random.default_rng(0))
        local_minima = [minimize(lambda x, p=problem: p(x)[0], x, bounds=np.transpose([lower, upper])) for x in starts]
        minimizer = min(local_minima, key=lambda result: result.fun).x
        assert problem(minimizer)[0] - problem.optimum < 1e-3
        runs = []
        for seed in seeds:
            start = minimizer - (upper - lower) * np.random.default_rng([seed, 1]).uniform(0.1, 0.9, len(minimizer))
            box = Space.box(zip(start, start + upper - lower, strict=True))
            runs.append(run_until_solved(replace(problem, space=box), seed))
        success_rate, evaluation_count = compute_success_statistics(problem, runs)
        success_rates.append(success_rate)
        evaluations.append(evaluation_count)
    formatted_rates = ", ".join(f"{success_rate:.0%}" for success_rate in success_rates)
    yield Row(what="shifted boxes: within 1%", ours=f"{np.mean(success_rates):.1%} ({formatted_rates})")
    yield Row(what="shifted boxes: expected evaluations", ours=f"{gmean(evaluations):.1f}")


def compute_final_error(traces):
    return gmean([max(min(run["errors"]), 1e-8) for run in traces])


def measure_bbob(seeds):
    ratios = []
    for function in HELD_OUT_FUNCTIONS:
        surrolab_result = compute_final_error(
            record_trace(run_surrolab, make_bbob_problem(function, seed), seed) for seed in seeds
        )
        peer_results = [
            compute_final_error(load_or_record_trace(p, make_bbob_problem(function, s), s) for s in PEER_SEEDS)
            for p in PEERS.values()
        ]
        ratios.append(surrolab_result / min(peer_results))
        peer = format_peer_cells(f"{error:.3g}" for error in peer_results)
        yield Row(
            what=f"BBOB f{function}: final error", ours=f"{surrolab_result:.3g}", peer=peer, result=f"{ratios[-1]:.2g}x"
        )
    ratio = gmean(ratios)
    yield Row(what="BBOB: final error", ours="", result=f"{ratio:.2g}x", must="1x", aim="0.5x", met=ratio <= 1)


def measure_cpu_time():
    """Yield CPU times of interleaved, uncached runs, after one warm-up run of each optimizer for the imports."""
    problems = [*dixon_szego(), *(make_bbob_problem(function, seed) for function, seed in [(2, 2), (8, 3), (14, 4)])]
    warm_up_seconds = [
        record_trace(optimizer, problems[0], 0)["seconds"] for optimizer in (run_surrolab, run_optuna_gp)
    ]
    yield Row(what="first call", ours=f"{warm_up_seconds[0]:.2f} s", peer=f"Optuna {warm_up_seconds[1]:.1f} s")
    surrolab_seconds, optuna_seconds = gmean(
        [[record_trace(optimizer, p, 1)["seconds"] for optimizer in (run_surrolab, run_optuna_gp)] for p in problems]
    )
    yield Row(
        what="own CPU time for 100 evaluations",
        ours=f"{surrolab_seconds:.2f} s",
        peer=f"Optuna {optuna_seconds:.2f} s",
        result=f"{optuna_seconds / surrolab_seconds:.1f}x less",
        must="5x",
        aim="10x",
        met=optuna_seconds / surrolab_seconds >= 5,
    )
    for d, budget, noise in [(2, 1000, 0), (10, 1000, 0), (30, 1000, 0), (10, 1000, 0.1)]:
        rng = np.random.default_rng(0)

        def compute_objective(x, noise=noise, rng=rng):
            return np.log1p(((x[1:] - x[:-1] ** 2) ** 2).sum() + ((x - 1) ** 2).sum()) + noise * rng.normal()

        seconds = measure_cpu_seconds(
            partial(surrolab.minimize, compute_objective, [(-2, 3)] * d, budget=budget, noisy=noise > 0), 1
        )
        yield Row(what=f"{budget:,} {'noisy ' * (noise > 0)}evaluations in {d} variables", ours=f"{seconds:.1f} s")


def format_peer_cells(cells):
    return "; ".join(f"{name} {cell}" for name, cell in zip(PEERS, cells, strict=True))


def measure_all(seeds, bbob_seeds, shifted_seeds):
    yield from measure_cpu_time()
    yield from measure_classical_problems(range(seeds))
    yield from measure_bbob(range(bbob_seeds))
    yield from measure_shifted_problems(range(shifted_seeds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--bbob-seeds", type=int, default=50, help="a multiple of 10, to match the peers' instances")
    parser.add_argument("--shifted-seeds", type=int, default=50)
    write_results("minimize", measure_all(**vars(parser.parse_args())))
