"""The run table, which stores a benchmark's raw results in Parquet with one row per run.

pyarrow is imported on use: its allocator starts a thread, and the runner must fork from a single-threaded process.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from surrolab.core import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class Run:
    """One repetition of one optimizer on one problem. `reason` explains any `status` other than "finished"."""

    algorithm: str
    problem: str
    repetition: int
    objectives: int
    optimum: float | None
    negated: bool
    status: str
    reason: str
    seconds: float  # CPU time, including the evaluations
    spent: Ints  # (n,) the cumulative evaluation count at each row: 1, 2, ... unless the run was imported
    x: Floats  # (n, d)
    values: Floats  # (n, objectives + constraints), NaN for a failure
    budget: int | None = None
    dimension: int | None = None
    entry: str = ""  # the label of the problem's entry in the config
    function: str | None = None  # the name of a suite's function, without dimension and instance
    bbob_id: int | None = None
    instance: int = 1


def write_runs(runs: Sequence[Run], path: Path) -> None:
    """Write `runs` to `path`. `x` and `values` are flattened in row-major order and stored with their widths."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {field.name: [getattr(run, field.name) for run in runs] for field in fields(Run)}
    for name in ("x", "values"):
        columns[f"{name}_width"] = [array.shape[1] for array in columns[name]]
        columns[name] = [array.ravel() for array in columns[name]]
    # Designs are mostly distinct, so dictionaries and statistics would only cost time.
    pq.write_table(pa.table(columns), path, compression="zstd", use_dictionary=False, write_statistics=False)


def read_runs(paths: Iterable[Path], repetitions: int, labels: Mapping[str, str] | None = None) -> list[Run]:
    """Return the runs with a repetition index below `repetitions`. The last block of a benchmark may have more.

    `labels` has the optimizers' current names by slug, for the paths SLUG/PROBLEM/BLOCK.parquet.
    """
    import pyarrow.parquet as pq

    runs = []
    for path in paths:
        table = pq.ParquetFile(path).read()
        for i, row in enumerate(table.drop_columns(["spent", "x", "values"]).to_pylist()):
            spent, x, values = (np.array(table[name][i].values) for name in ("spent", "x", "values"))
            x, values = x.reshape(len(spent), row.pop("x_width")), values.reshape(len(spent), row.pop("values_width"))
            row["algorithm"] = labels[path.parents[1].name] if labels else row["algorithm"]
            runs.append(Run(**row, spent=spent, x=x, values=values))
    return [run for run in runs if run.repetition < repetitions]


def pool_runs(runs: Sequence[Run]) -> list[Run]:
    """Add the entry's label to a problem name that several entries use, and number pooled instances as repetitions."""
    entries: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        entries[run.problem].add(run.entry)
    pooled, counters = [], defaultdict[tuple[str, str], Iterator[int]](itertools.count)
    for run in runs:
        name = f"{run.problem} ({run.entry})" if len(entries[run.problem]) > 1 else run.problem
        pooled.append(replace(run, problem=name, repetition=next(counters[run.algorithm, name])))
    # The scaling plot and the log formats take a function to have one problem in each dimension.
    names_by_key = defaultdict(set)
    for run in pooled:
        names_by_key[run.function, run.dimension].add(run.problem)
    ambiguous = {function for (function, _), names in names_by_key.items() if function and len(names) > 1}
    return [replace(run, function=None) if run.function in ambiguous else run for run in pooled]
