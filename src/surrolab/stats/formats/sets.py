"""Reader of moocore set files: one point per line, with runs separated by a blank line or a comment."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from surrolab.core import InputError
from surrolab.formatting import detect_encoding
from surrolab.stats.formats.results import DEFAULT_PROBLEM_NAME, ReadOptions, ResultTable
from surrolab.stats.formats.text import parse_blocks


def is_set_file(path: Path) -> bool:
    """Return whether the first non-comment line of `path` is numeric rather than a table header."""
    with path.open("rb") as file:
        head = file.read(2**16)
    lines = map(str.strip, head.decode(detect_encoding(head), "replace").splitlines())
    first_line = next((line for line in lines if line and not line.startswith("#")), "")
    return path.suffix == ".xz" or bool(re.fullmatch(r"(?i)(?:[-+.\de\s]|inf|nan)+", first_line))


def read_set_files(paths: Sequence[Path], options: ReadOptions) -> Iterator[ResultTable]:
    """Read one algorithm per file. Each directory is a problem, unless no two `paths` have the same directory.

    With one objective, a run's result is its best value. If no such file has a separator, each line is a run.
    """
    directories = [path.resolve().parent for path in paths]
    names = [re.sub(r"([._](dat|txt|out))?(\.xz)?$", "", path.name, flags=re.IGNORECASE) for path in paths]
    problems = [directory.name for directory in directories]
    if len(set(directories)) == len(paths):
        names, problems = names if len(set(names)) == len(names) else problems, [DEFAULT_PROBLEM_NAME] * len(paths)
    sets_by_file = [parse_blocks(path, "set file", r"\n[ \t]*(?:#.*)?(?=\n|$)") for path in paths]
    has_separators, sign = any(len(sets) > 1 for sets in sets_by_file), -1 if options.maximize else 1
    for path, algorithm, problem, sets in zip(paths, names, problems, sets_by_file, strict=True):
        if not sets:
            raise InputError(f"{path} is not a set file: it has no points.")
        if sets[0].shape[1] > 1:
            run_numbers = np.repeat(np.arange(len(sets)) + 1, list(map(len, sets)))
            runs = pd.DataFrame(sign * np.concatenate(sets)).assign(run=run_numbers)
        else:
            values = [sign * np.fmin.reduce(sign * block[:, 0]) for block in sets] if has_separators else sets[0][:, 0]
            runs = pd.DataFrame({"run": np.arange(len(values)) + 1, "value": values})
            runs = runs.assign(indicator="value", maximize=False)
        yield ResultTable(runs.assign(algorithm=algorithm, problem=problem, source=str(path)))
