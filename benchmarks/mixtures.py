"""Benchmark MARS against mars-earth, evidence combination against evidencelib, RBF against scipy, and `mixture`."""

from harness import Row, measure_cpu_seconds, write_results  # isort: skip

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import evidencelib
import numpy as np
import pymars
from scipy.interpolate import RBFInterpolator
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score

import surrolab
from surrolab.evidence import Mass, combine
from surrolab.problems.single import branin, hartmann6
from surrolab.surrogates.estimators import MARS, RBF

FIRST_CALL_CODE = (
    "from surrolab.surrogates.estimators import MARS; MARS().fit([[0], [1], [2]], [0, 1, 4]).predict([[1]])"
)


def measure_speedup(
    label: str, run: Callable[[], object], run_peer: Callable[[], object], *, peer_repeats: int = 5
) -> Row:
    return build_speedup_row(label, measure_cpu_seconds(run, 5), measure_cpu_seconds(run_peer, peer_repeats))


def build_speedup_row(label: str, seconds: float, peer_seconds: float, notes: tuple[str, str] = ("", "")) -> Row:
    text, peer_text = f"{1000 * seconds:,.2f} ms{notes[0]}", f"{1000 * peer_seconds:,.2f} ms{notes[1]}"
    speedup = peer_seconds / seconds
    return Row(what=label, ours=text, peer=peer_text, result=f"{speedup:,.1f}x", aim="2x", met=speedup >= 2)


def generate_data_sets(rng: np.random.Generator) -> Iterator[tuple[str, int, np.ndarray, np.ndarray]]:
    """Yield `(name, n, x, y)`, where the first n rows are for training and the remaining 2,000 for testing."""
    for problem, n in ((branin(), 50), (hartmann6(), 100)):
        x = problem.space.sample(n + 2000, rng)
        yield problem.name, n, x, problem(x)[:, 0]
    yield "Friedman 1 with noise", 150, *make_friedman1(2150, 10, noise=1, random_state=0)


def measure_mars(rng: np.random.Generator) -> Iterator[Row]:
    for name, n, x, y in generate_data_sets(rng):
        model, peer_model = MARS(2, max_terms=21), pymars.Earth(max_degree=2, max_terms=21)
        seconds = measure_cpu_seconds(partial(model.fit, x[:n], y[:n]))
        peer_seconds = measure_cpu_seconds(partial(peer_model.fit, x[:n], y[:n]), 1)
        note, peer_note = (f", test R² {r2_score(y[n:], fit.predict(x[n:])):.2f}" for fit in (model, peer_model))
        yield build_speedup_row(f"MARS fit, {name}, {n} points (mars-earth)", seconds, peer_seconds, (note, peer_note))
    for n in (10_000, 100_000):
        seconds = measure_cpu_seconds(partial(MARS().fit, *make_friedman1(n, 10, noise=1, random_state=0)), 1)
        yield Row(what=f"MARS fit, {n:,} points in 10 variables", ours=f"{seconds:.2f} s")


def measure_first_call() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as cache_directory:
        for state in ("compiling", "cached"):
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run(
                [sys.executable, "-c", FIRST_CALL_CODE],
                env=os.environ | {"NUMBA_CACHE_DIR": cache_directory},
                check=True,
            )
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
            yield Row(what=f"first MARS call in a process, with imports, {state}", ours=f"{seconds:.1f} s")


def measure_combination(rng: np.random.Generator) -> Iterator[Row]:
    for hypothesis_count, source_count, focal_set_count, singletons in (
        (3, 2, 3, False),
        (8, 3, 20, False),
        (15, 4, 15, True),
    ):
        names = [f"h{i}" for i in range(hypothesis_count)]
        tables = []
        for _ in range(source_count):
            bit_masks = (
                2 ** np.arange(focal_set_count)
                if singletons
                else 1 + rng.choice(2**hypothesis_count - 1, focal_set_count, replace=False)
            )
            subsets = [tuple(name for i, name in enumerate(names) if bit_mask >> i & 1) for bit_mask in bit_masks]
            tables.append(dict(zip(subsets, rng.dirichlet(np.ones(focal_set_count)).tolist(), strict=True)))
        sources, frame = [Mass(table, frame=names) for table in tables], evidencelib.Frame.dst(names)
        first, *others = (frame.mass({"|".join(key): mass for key, mass in table.items()}) for table in tables)
        size_label = f"{source_count} sources of {focal_set_count} sets on {hypothesis_count} hypotheses"
        for rule in ("dempster", "pcr5", "pcr6"):
            label = f"{rule}, {size_label} (evidencelib)"
            yield measure_speedup(
                label, partial(combine, sources, rule), partial(getattr(first, rule), *others), peer_repeats=2
            )


def measure_rbf(rng: np.random.Generator) -> Iterator[Row]:
    for n in (100, 2000):
        x, x_test = rng.random((2, 2000, 6))
        x, y = x[:n], hartmann6()(x[:n])[:, 0]
        fit_model, fit_peer = partial(RBF().fit, x, y), partial(RBFInterpolator, x, y, kernel="cubic")
        yield measure_speedup(f"RBF fit, {n:,} points (scipy)", fit_model, fit_peer)
        yield measure_speedup(
            f"RBF at 2,000 new points, fitted to {n:,}",
            partial(fit_model().predict, x_test),
            partial(fit_peer(), x_test),
        )
    x, y = x[:100], y[:100]

    def refit_peer() -> list[np.ndarray]:
        return [RBFInterpolator(np.delete(x, i, 0), np.delete(y, i), kernel="cubic")(x[[i]]) for i in range(len(x))]

    yield measure_speedup("RBF fit and leave-one-out, 100 points", lambda: RBF().fit(x, y).leave_one_out(), refit_peer)


def measure_optimizer() -> Iterator[Row]:
    for problem, rule in ((branin(), "dempster"), (hartmann6(), "dempster"), (hartmann6(), "pcr5")):
        bounds = list(zip(problem.space.lower, problem.space.upper, strict=True))
        run = partial(surrolab.minimize, problem, bounds, budget=100, method="mixture", options={"rule": rule})
        yield Row(
            what=f"100 evaluations by `mixture`, {rule}, {problem.name}", ours=f"{measure_cpu_seconds(run, 2):.2f} s"
        )


def generate_rows() -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for rows in (
        measure_mars(rng),
        measure_first_call(),
        measure_combination(rng),
        measure_rbf(rng),
        measure_optimizer(),
    ):
        yield from rows


if __name__ == "__main__":
    write_results("mixtures", generate_rows())
