"""Writers of run histories as IOHprofiler and COCO data, with one directory for each algorithm."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from surrolab.core import Floats, InputError, Ints
from surrolab.stats import bbob
from surrolab.stats.formats.iohprofiler import find_index_files
from surrolab.stats.histories import FINAL_TARGET, RunHistory, group_histories
from surrolab.stats.samples import get_natural_sort_key

_FIRST_CUSTOM_ID = 1001  # above the function ids of IOHexperimenter's BBOB and PBO suites
_COCO_MAX_REGRET = 1e99  # stands for no feasible point, since cocopp never finishes reading an infinite value
_COCO_HEADER = (
    "% f evaluations | g evaluations | best noise-free fitness - Fopt ({:.12e}) + sum g_i+ | measured fitness | "
    "best measured fitness or single-digit g-values | x1 | x2..."
)


def write_iohprofiler(histories: Iterable[RunHistory], output_directory: str | Path) -> None:
    """Write `histories` as IOHexperimenter's logger does, for IOHanalyzer and iohinspector.

    On BBOB the logged value is the regret. The optimum, budget and CPU seconds are run attributes if they are known.
    """
    for directory, function_id, function, runs_by_dimension in _group_by_index_file(histories, Path(output_directory)):
        first = next(iter(runs_by_dimension.values()))[0]
        name = bbob.NAME_BY_ID[function_id] if _is_bbob(first) else function
        stem = f"f{function_id}_{_to_file_name(name)}"
        attributes = ["evaluations", "raw_y", *(f"F{i + 1}" for i in range(1, math.prod(first.values.shape[1:])))]
        scenarios, run_attributes = [], _find_run_attributes([r for runs in runs_by_dimension.values() for r in runs])
        for dimension, runs in runs_by_dimension.items():
            lines, entries, log_path = [], [], f"data_{stem}/IOHprofiler_f{function_id}_DIM{dimension}.dat"
            for run in runs:
                evaluations, values = _select_log_rows(run)
                rows = zip(evaluations.tolist(), np.c_[values].tolist(), strict=True)
                lines += [" ".join(attributes), *(" ".join(map(repr, [n, *row])) for n, row in rows)]
                best_row = (run.sign * np.c_[values][:, 0]).argmin()
                best = {"evals": int(evaluations[best_row]), "y": np.c_[values][best_row, 0], "x": []}
                entry = {"instance": int(run.instance), "evals": int(evaluations[-1]), "best": best}
                entries.append(entry | {key: float(getattr(run, key)) for key in run_attributes})
            _write_lines(directory / log_path, lines)
            scenarios.append({"dimension": dimension, "path": log_path, "runs": entries})
        index = {
            "version": "0.4.2",
            "suite": "BBOB" if _is_bbob(first) else first.suite or "unknown_suite",
            "function_id": function_id,
            "function_name": name,
            "maximization": bool(first.maximize),
            "algorithm": {"name": first.algorithm, "info": "surrolab"},
            **({"run_attributes": run_attributes} if run_attributes else {}),
            "attributes": attributes,
            "scenarios": scenarios,
        }
        _write_lines(directory / f"IOHprofiler_{stem}.json", [json.dumps(index)])


def write_coco(histories: Iterable[RunHistory], output_directory: str | Path) -> None:
    """Write `histories` as COCO's observer does, for cocopp, which identifies a function by its BBOB number."""
    histories = list(histories)
    if others := [run for run in histories if not _is_bbob(run) or not run.dimension]:
        raise InputError(
            f"COCO data requires suite='bbob', a function_id from 1 to 24, a dimension and an optimum, which "
            f"{others[0].problem} lacks. Use write_iohprofiler."
        )
    for directory, function_id, _, runs_by_dimension in _group_by_index_file(histories, Path(output_directory)):
        index_lines = []
        for dimension, runs in runs_by_dimension.items():
            lines, entries, log_path = [], [], f"data_f{function_id}/bbobexp_f{function_id}_DIM{dimension}.dat"
            for run in runs:
                (evaluations, regrets), optimum = _select_log_rows(run), float(run.optimum or 0)
                regrets = np.minimum(regrets, _COCO_MAX_REGRET)
                rows = zip(evaluations.tolist(), regrets.tolist(), (regrets + optimum).tolist(), strict=True)
                lines += [_COCO_HEADER.format(optimum), *(f"{n} 0 {regret} {y} {y}" for n, regret, y in rows)]
                entries.append(f"{run.instance}:{evaluations[-1]}|{regrets[-1]:.1e}")
            _write_lines(directory / log_path, lines)
            _write_lines((directory / log_path).with_suffix(".tdat"), lines)
            index_lines += [
                f"suite = 'bbob', funcId = {function_id}, DIM = {dimension}, Precision = {FINAL_TARGET:.3e}, "
                f"algId = {runs[0].algorithm!r}, coco_version = '', logger = 'bbob', data_format = 'bbob-new2'",
                "% surrolab",
                ", ".join([log_path, *entries]),
            ]
        _write_lines(directory / f"bbobexp_f{function_id}.info", index_lines)


def _is_bbob(run: RunHistory) -> bool:
    return run.suite == "bbob" and run.function_id in bbob.NAME_BY_ID and run.optimum is not None


def _group_by_index_file(
    histories: Iterable[RunHistory], output_directory: Path
) -> Iterator[tuple[Path, int, str, dict[int, list[RunHistory]]]]:
    """Yield the directory, function id, function name and runs by dimension of each algorithm and function."""
    if find_index_files(output_directory):
        raise InputError(f"{output_directory} already contains logs. Delete them, or choose another output_directory.")
    directory_names: dict[str, str] = {}
    runs_by_function = group_histories(histories, lambda run: run.function or run.problem)
    for custom_id, function in enumerate(sorted(runs_by_function, key=get_natural_sort_key), _FIRST_CUSTOM_ID):
        for algorithm, runs in group_histories(runs_by_function[function], lambda run: run.algorithm).items():
            name = directory_names.get(algorithm) or _to_file_name(algorithm)  # cocopp's name for the algorithm
            while algorithm not in directory_names and name.casefold() in map(str.casefold, directory_names.values()):
                name += "_"
            directory_names[algorithm] = name
            runs_by_dimension = group_histories(runs, lambda run: int(run.dimension or 1))
            yield output_directory / name, int(runs[0].function_id or custom_id), function, runs_by_dimension


def _find_run_attributes(runs: list[RunHistory]) -> list[str]:
    names = ["budget", "seconds"] if _is_bbob(runs[0]) else ["budget", "seconds", "optimum"]
    return [name for name in names if np.isfinite(np.array([getattr(run, name) for run in runs], float)).all()]


def _select_log_rows(run: RunHistory) -> tuple[Ints, Floats]:
    """Return the evaluations and values to log. The peers' readers need rows for the first and the last evaluation."""
    if run.values.ndim == 1:
        evaluations, losses = run.find_improvements()
    else:
        is_valid = np.isfinite(run.values).all(axis=1)
        evaluations, losses = run.evaluations[is_valid], run.sign * run.values[is_valid]
    if 1 not in evaluations[:1]:
        evaluations, losses = np.insert(evaluations, 0, 1), np.insert(losses, 0, np.inf, axis=0)
    if evaluations[-1] < run.evaluation_count:
        evaluations, losses = np.append(evaluations, run.evaluation_count), np.concatenate([losses, losses[-1:]])
    return evaluations, np.maximum(losses - (run.optimum or 0), 0) if _is_bbob(run) else run.sign * losses


def _to_file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9-]+", "_", name)[:60] or "_"


def _write_lines(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")
