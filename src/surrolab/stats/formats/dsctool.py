"""DSCTool's JSON formats: the runs of a rank request, and the ranked matrix of a response."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrolab.core import InputError
from surrolab.stats.formats.results import ResultTable
from surrolab.stats.samples import group_samples

Json = Mapping[str, Any]


def parse_samples(data: Iterable[Json]) -> dict[tuple[str, str], Sequence[Any]]:
    """Map (algorithm, problem) to its sample in a request's `data`. Problems are matched by name, not by position."""
    samples = {}
    for entry in data:
        for problem in entry["problems"]:
            key = (str(entry["algorithm"]), str(problem["name"]))
            if key in samples or not len(problem["data"]):
                raise InputError(f"{key[0]} on {key[1]} {'is listed twice' if key in samples else 'has no runs'}.")
            samples[key] = problem["data"]
    if not samples:
        raise InputError("data is empty; expected at least one run.")
    return samples


def parse_runs(data: Iterable[Json]) -> pd.DataFrame:
    samples = parse_samples(data)
    runs = pd.DataFrame(list(samples), columns=["algorithm", "problem"])
    runs = runs.loc[runs.index.repeat([len(sample) for sample in samples.values()])]
    values = np.concatenate([np.array(sample, float) for sample in samples.values()])
    return runs.assign(run=runs.groupby(level=0).cumcount() + 1, value=values).reset_index(drop=True)


def _flatten_ranked_matrix(matrix: Iterable[Json]) -> pd.DataFrame:
    rows = [
        (str(cell["algorithm"]), str(row["problem"]), 1, float(cell["rank"]))
        for row in matrix
        for cell in row["result"]
    ]
    return pd.DataFrame(rows, columns=["algorithm", "problem", "run", "value"])


def parse_ranked_matrix(matrix: Iterable[Json]) -> pd.DataFrame:
    """Return the ranked `matrix` as a table of shape (problems, algorithms)."""
    samples = group_samples(_flatten_ranked_matrix(matrix))
    if samples.counts.max() > 1:
        problem, algorithm = np.argwhere(samples.counts > 1)[0]
        raise InputError(f"{samples.algorithms[algorithm]} is ranked twice on {samples.problems[problem]}.")
    return pd.DataFrame(samples.values.reshape(samples.counts.shape), samples.problems, samples.algorithms)


def to_ranked_matrix(ranks: pd.DataFrame) -> list[Json]:
    """Return `ranks` as a ranked matrix, with the algorithms in case-insensitive alphabetical order as in DSCTool."""
    return [
        {"problem": problem, "result": [{"algorithm": name, "rank": rank} for name, rank in row.items()]}
        for problem, row in ranks[sorted(ranks.columns, key=str.casefold)].to_dict("index").items()
    ]


def read_dsctool(path: Path) -> ResultTable:
    try:
        content = json.loads(path.read_bytes())
        content = content.get("result", content)
        if "ranked_matrix" in content:
            runs, notes = _flatten_ranked_matrix(content["ranked_matrix"]).assign(indicator="rank"), []
        else:
            runs = parse_runs(content["data"]).assign(indicator="value")
            notes = [_format_request_options_note(content)] if "method" in content else []
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is neither a DSCTool rank request nor a ranked matrix: {cause}.") from None
    return ResultTable(runs.assign(source=str(path), maximize=False), notes=tuple(notes))


def _format_request_options_note(request: Json) -> str:
    options = {"test": request["method"]["name"].lower(), "alpha": request["method"]["alpha"]}
    options |= {"epsilon": request.get("epsilon"), "monte-carlo": request.get("monte_carlo_iterations")}
    flags = " ".join(f"--{name} {value}" for name, value in options.items() if value)
    return f"The options in the request are not applied. To reproduce DSCTool, use {flags} --convention dsctool."
