"""Reader of IOHprofiler and COCO directories: index files (.json or .info) and the .dat logs that they list."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from surrolab.core import Floats, InputError
from surrolab.stats import bbob
from surrolab.stats.formats.results import ReadOptions, ResultTable
from surrolab.stats.formats.text import parse_blocks, read_text
from surrolab.stats.histories import FINAL_TARGET, RunHistory
from surrolab.stats.samples import format_names

_LOG_RESOLUTION = 1e-10  # IOHexperimenter logs ten decimals
_REGRET_SUITES = ("bbob", "sbox")  # prefixes of the suites whose logs hold regrets


@dataclass(frozen=True)
class _LoggedRun:
    """`fields` are those of a `RunHistory`. `final_value` is the index's best value, with more digits than the log."""

    fields: dict[str, Any]
    variant: str
    log_path: Path
    final_value: float = math.nan
    is_penalized: bool = False


def find_index_files(directory: Path) -> list[Path]:
    return sorted(path for pattern in ("IOHprofiler_*.json", "[!.]*.info") for path in directory.rglob(pattern))


def read_logs(index_paths: Sequence[Path], options: ReadOptions) -> ResultTable:
    """Read the history of each run that the files `index_paths` list."""
    runs: list[_LoggedRun] = []
    for path in index_paths:
        try:
            runs += _read_info_index(path, options) if path.suffix == ".info" else _read_json_index(path, options)
        except InputError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{path} is not a valid IOHprofiler index: {error!r}.") from None
    if not runs:
        raise InputError(f"{format_names(index_paths)} lists no runs.")
    histories = _build_histories(runs)
    table = pd.DataFrame(
        {
            "algorithm": [history.algorithm for history in histories],
            "problem": [history.function for history in histories],
            "source": [str(run.log_path) for run in runs],
            "indicator": "value",
            "maximize": [history.maximize for history in histories],
            "history": histories,
            "final_value": [run.final_value for run in runs],
            "precision": [FINAL_TARGET * history.suite.startswith(_REGRET_SUITES) for history in histories],
        }
    )
    metadata = pd.DataFrame([(run.dimension, run.instance) for run in histories], columns=["dimension", "instance"])
    cells = table.groupby(["algorithm", "problem", metadata["dimension"]])
    notes = []
    if penalized := dict.fromkeys(table["problem"][[run.is_penalized for run in runs]]):
        notes.append(
            f"The logs of {format_names(penalized)} omit constraint penalties. Points that evidently had one were "
            "ignored; log the property VIOLATION to identify all of them."
        )
    if len(pooled := table["algorithm"][cells["source"].transform("nunique") > 1].unique()):
        notes.append(f"Runs of {format_names(pooled)} from several log files were pooled, since the names are equal.")
    return ResultTable(
        table.assign(run=cells.cumcount() + 1), metadata.astype(str), frozenset(["dimension"]), (*notes,)
    )


def _build_histories(runs: Sequence[_LoggedRun]) -> list[RunHistory]:
    """Name the algorithms and problems. A name includes the variant or suite only if it would be ambiguous."""
    variants, suites, function_names, histories = defaultdict(set), defaultdict(set), {}, []
    for run in runs:
        variants[run.fields["algorithm"]].add(run.variant)
        if run.fields["suite"] == "bbob" and " " in run.fields["problem"]:  # COCO's "f1" is IOHprofiler's "f1 Sphere"
            function_names["bbob", f"f{run.fields['function_id']}"] = run.fields["problem"]
    names = [function_names.get((run.fields["suite"], run.fields["problem"]), run.fields["problem"]) for run in runs]
    for run, name in zip(runs, names, strict=True):
        suites[name].add(run.fields["suite"])
    for run, name in zip(runs, names, strict=True):
        algorithm, suite = run.fields["algorithm"], run.fields["suite"]
        function = f"{suite} {name}".strip() if len(suites[name] - {""}) > 1 else name
        labels: dict[str, Any] = {
            "algorithm": f"{algorithm} ({run.variant})" if len(variants[algorithm]) > 1 else algorithm,
            "problem": f"{function} {run.fields['dimension']}D",
            "function": function,
        }
        try:
            histories.append(RunHistory(**run.fields | labels))
        except InputError as error:
            raise InputError(f"{run.log_path}: {error}") from None
    return histories


def _resolve_log_path(index_path: Path, relative_path: str) -> Path:
    path = Path(relative_path.strip().replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not (index_path.parent / path).is_file():
        raise InputError(f"{index_path} lists the log {str(path)!r}, which is not a file below its directory.")
    return index_path.parent / path


def _read_log(path: Path, columns: Sequence[int], run_count: int) -> list[Floats]:
    """Return `columns` of each run. A log may end with an interrupted run that its index does not list."""
    blocks = parse_blocks(path, "complete log", r"\n[ \t]*[^\d\s].*", columns, run_count)
    if len(blocks) < run_count:
        raise InputError(f"{path} contains {len(blocks)} runs, but its index lists {run_count}.")
    if not all(np.abs(block[:, 0]).max() < 2**53 for block in blocks):
        raise InputError(f"{path}: expected an evaluation count in the first column of each line.")
    return blocks


def _read_json_index(path: Path, options: ReadOptions) -> Iterator[_LoggedRun]:
    text = read_text(path)
    if re.search(r"(?:inf|nan)[,\]}]", text):
        text = re.sub(r'("(?:[^"\\]|\\.)*")|(-?)\b(inf|nan)\b', _to_json_constant, text)
    index = json.loads(text)
    attributes, name, suite = index["attributes"], str(index["function_name"]), index.get("suite", "").casefold()
    function_id, declares_maximization = int(index["function_id"]), bool(index["maximization"])
    if suite in ("", "unknown_suite"):
        suite = "bbob" if bbob.NAME_BY_ID.get(function_id) == name and not declares_maximization else ""
    objective_columns = [1, *(i for i, attribute in enumerate(attributes) if re.fullmatch(r"F\d+", attribute))]
    violation_columns = [i for i, attribute in enumerate(attributes) if attribute in ("violation", "penalty")]
    settings = [f"{key}={value}" for entry in index.get("experiment_attributes", []) for key, value in entry.items()]
    variant = ", ".join(filter(None, [index["algorithm"].get("info"), *settings]))
    maximize = declares_maximization if options.maximize is None else options.maximize
    sign, default_optimum = -1 if maximize else 1, 0 if suite.startswith(_REGRET_SUITES) and not maximize else None
    for scenario in index["scenarios"]:
        log_path, entries = _resolve_log_path(path, scenario["path"]), scenario["runs"]
        blocks = _read_log(log_path, [0, *objective_columns, *violation_columns], len(entries))
        final_values, is_penalized = [math.nan] * len(entries), False
        if violation_columns:
            for block in blocks:
                block[(block[:, -len(violation_columns) :] > 0).any(axis=1), 1:] = sign * np.inf
        elif len(objective_columns) == 1 and maximize == declares_maximization:
            best_rows = [(max(int(entry["best"]["evals"]), 1), float(entry["best"]["y"])) for entry in entries]
            blocks = list(map(_insert_best_row, blocks, best_rows, strict=True))
            final_values, is_penalized = [y for _, y in best_rows], _mask_penalized_rows(blocks, best_rows, sign)
        for entry, block, final_value in zip(entries, blocks, final_values, strict=True):
            run_attributes = entry if variant == "surrolab" else {}  # other loggers' run attributes may mean anything
            optimum = run_attributes.get("optimum", default_optimum)
            fields = {
                "algorithm": str(index["algorithm"]["name"]),
                "problem": f"f{function_id} {name}",
                "evaluations": block[:, 0],
                "values": block[:, 1 : 1 + len(objective_columns)],
                "evaluation_count": int(entry["evals"]),
                "budget": int(run_attributes.get("budget", 0)) or None,
                "maximize": maximize,
                "optimum": None if optimum is None or len(objective_columns) > 1 else float(optimum),
                "function_id": function_id,
                "suite": suite,
                "dimension": int(scenario["dimension"]),
                "instance": int(entry["instance"]),
                "seconds": float(run_attributes.get("seconds", math.nan)),
            }
            yield _LoggedRun(fields, variant, log_path, final_value, is_penalized)


def _insert_best_row(block: Floats, best_row: tuple[int, float]) -> Floats:
    """Return `block` with the index's best result, which a logger with another trigger may have skipped."""
    row = int(block[:, 0].searchsorted(best_row[0]))
    return block if row < len(block) and block[row, 0] == best_row[0] else np.insert(block, row, best_row, axis=0)


def _mask_penalized_rows(blocks: list[Floats], best_rows: list[tuple[int, float]], sign: int) -> bool:
    """Give the worst value to the rows that must have had a penalty, and return whether there are any.

    A log holds values without their constraint penalties, but the logger judges improvements with them. So a row that
    beats the index's best had a penalty, and in a log of improvements, so had a row that beats a later one.
    """
    bounds = [sign * value - _LOG_RESOLUTION * (1 + abs(value)) for _, value in best_rows]
    if not any((sign * block[:, 1] < bound).any() for block, bound in zip(blocks, bounds, strict=True)):
        return False
    masks = [block[:, 0] <= evaluation for block, (evaluation, _) in zip(blocks, best_rows, strict=True)]
    logs_improvements = all(mask[:-1].all() for mask in masks)  # only the run's last evaluation follows its best
    for block, bound, is_improvement in zip(blocks, bounds, masks, strict=True):
        losses = sign * block[:, 1]
        later_losses = np.fmax.accumulate(np.where(is_improvement & logs_improvements, losses, bound)[::-1])[::-1]
        block[losses < np.fmax(later_losses, bound), 1] = sign * np.inf
    return True


def _to_json_constant(match: re.Match[str]) -> str:
    """Convert the logger's C-style inf or nan, outside a string, to the spelling that `json.loads` accepts."""
    return match[1] or (f"{match[2]}Infinity" if match[3] == "inf" else "NaN")


def _read_info_index(path: Path, options: ReadOptions) -> Iterator[_LoggedRun]:
    """Parse records of a key-value line, a comment, and a log path followed by instance:evaluations|best per run."""
    header: dict[str, str] = {}
    entries_by_log = defaultdict[Path, list[tuple[dict[str, str], str]]](list)
    for line in read_text(path).splitlines():
        if line.lstrip().startswith("%"):
            continue
        pairs = re.findall(r"""(\w+) *= *('(?:[^'\\]|\\.)*'|"[^"]*"|[^,]*)""", line)
        header = header | {key: _unquote(value.strip()) for key, value in pairs}
        if match := re.search(r"(?:^|,)([^,='\"]*\.dat)\s*(?:,(.*)|$)", line):
            log_path = _resolve_log_path(path, str(Path(header.get("folder", ""), match[1].strip())))
            entries_by_log[log_path] += [(header, entry) for entry in (match[2] or "").split(",") if entry.strip()]
    for log_path, entries in entries_by_log.items():
        # COCO's .dat file has a line for each target reached, and its .tdat file one for each of a series of budgets.
        paths = [log_path, *filter(Path.is_file, [log_path.with_suffix(".tdat")])]
        finished = [index for index, (_, entry) in enumerate(entries) if ":" in entry]
        columns = [0, 1 if "indicator" in header else 2]  # the bi-objective suite logs the missing hypervolume
        logs = [
            _read_log(file, columns, max(finished, default=-1) + 1) for file in paths[: 1 + ("algInfo" not in header)]
        ]
        is_increasing = any(block[-1, 1] > block[0, 1] for block in logs[0])
        for index in finished:
            record, entry = entries[index]
            block = np.concatenate([log[index] for log in logs])
            block = block[block[:, 0].argsort(kind="stable")]
            function_id = int(record.get("funcId") or record["function"])
            suite = record.get("suite", _infer_coco_suite(record, function_id)).casefold()
            maximize = record.get("maximization", str(is_increasing or suite == "pbo")).startswith("T")
            maximize = maximize if options.maximize is None else options.maximize
            instance, evaluation_count = map(int, entry.partition("|")[0].split(":"))
            fields = {
                "algorithm": record.get("algId") or record["algorithm"],
                "problem": f"f{function_id}",
                "evaluations": block[:, 0].clip(1),  # a constrained run may start with constraint evaluations
                "values": block[:, 1],
                "evaluation_count": evaluation_count,
                "maximize": maximize,
                "optimum": 0.0 if suite.startswith(_REGRET_SUITES) and not maximize else None,
                "function_id": function_id,
                "suite": suite,
                "dimension": int(record.get("DIM") or record["dim"]),
                "instance": instance,
            }
            yield _LoggedRun(fields, record.get("algInfo", ""), log_path)


def _infer_coco_suite(record: dict[str, str], function_id: int) -> str:
    """Return the suite of a record from a COCO version that did not name it, or "" for other loggers."""
    if "indicator" in record:
        return "bbob-biobj"
    return "" if "Precision" not in record else "bbob-noisy" if function_id > 100 else "bbob"


def _unquote(text: str) -> str:
    return re.sub(r"\\(['\\])", r"\1", text[1:-1]) if text.startswith(("'", '"')) else text
