"""Shared benchmark utilities: single-threaded BLAS, CPU timing and the result format."""

import csv
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

os.environ.update(dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))

RESULTS = Path(__file__).parents[1] / "results" / "benchmarks"


@dataclass(frozen=True, kw_only=True)
class Row:
    """One measurement with its requirement (`must`) and target (`aim`). `met` is None without a requirement."""

    what: str
    ours: str
    peer: str = ""
    result: str = ""
    must: str = ""
    aim: str = ""
    met: bool | None = None


def measure_cpu_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the minimum CPU time in seconds over `repeats` calls of `function`."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def write_results(name: str, rows: Iterable[Row]) -> None:
    """Print each row as it is measured, and write them all to results/benchmarks/<name>.csv."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    with (RESULTS / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(Row.__dataclass_fields__))
        writer.writeheader()
        for row in rows:
            writer.writerow(asdict(row))
            file.flush()
            verdict = {True: "met", False: "MISSED", None: ""}[row.met]
            print("|", " | ".join([row.what, row.ours, row.peer, row.result, row.must, row.aim, verdict]), "|")
