"""A user's external command: its arguments, its input and result files, and its logs."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from surrolab.campaign.simulator import supervisor
from surrolab.campaign.simulator.outputs import get_file_name
from surrolab.config.models import OutputConfig, SlurmConfig
from surrolab.core import InputError, make_unknown_name_error
from surrolab.problems.variables import Level

INPUTS_FILE, SBATCH_LOG_GLOB = "inputs.json", "slurm-[0-9]*.out"
_PLACEHOLDER = re.compile(r"\{(\{[^{}]*\}|[^{}]*)\}")
_SHELL_OPERATOR = re.compile(r"\|\|?|&&?|<|[12&]?>>?([A-Za-z/&].*)?")
# In a file, `${name}` is a shell's variable, and `{name:10.3f}` has a format.
_FILE_PLACEHOLDER = re.compile(r"\{(?P<escaped>\{\w+\})\}|(?<!\$)\{(?P<name>[^{}:\n]+)(?::(?P<format>[^{}\n]*))?\}")
_TRANSIENT_PATTERNS = [
    "No space left on device|Disk quota exceeded",
    "CANCELLED .*DUE TO (PREEMPTION|NODE FAILURE)|Batch job submission failed",
]


@dataclass(frozen=True, kw_only=True)
class Command:
    """A program and its arguments, in which `{name}` is a variable's value and `{here}` is the job file's directory.

    A failure is transient if it has one of the retry exit codes, or if one of the last log lines matches a retry
    pattern. It is retried up to `retries` times, with exponential backoff that starts at `wait` seconds.
    """

    argv: Sequence[str]
    job_directory: Path
    template: Path | None
    timeout: float
    retries: int
    wait: float
    retry_exit_codes: Sequence[int]
    retry_patterns: Sequence[str]
    variable_names: Sequence[str] = ()  # the placeholder of an inactive variable expands to an empty string
    substitute: Sequence[str] = ()  # glob patterns of the template's files that have placeholders
    output_sources: Mapping[str, OutputConfig] = field(default_factory=dict)  # by name; others are in the result file
    slurm: SlurmConfig | None = None

    @property
    def output_files(self) -> list[str]:
        return list(dict.fromkeys([supervisor.RESULT_FILE, *map(get_file_name, self.output_sources.values())]))

    def check_runnable(self, example_design: Mapping[str, Level]) -> None:
        """Raise InputError if the command cannot run, substituting `example_design` for its placeholders."""
        if operator := next(filter(_SHELL_OPERATOR.fullmatch, self.argv), None):
            raise InputError(f"command: {operator!r} needs a shell, but none is used. Move the command into a script.")
        if self.template and not self.template.is_dir():
            raise InputError(f"template: {self.template} is not a directory.")
        for pattern in self.retry_patterns:
            try:
                re.compile(pattern)
            except re.PatternError as error:
                raise InputError(f"retry.messages: {pattern!r} is not a regular expression: {error}.") from None
        for path in self._list_substituted_files():
            if self._substitute_file(path, example_design) == path.read_bytes():
                raise InputError(f"substitute: {path} has no placeholder, such as {{{self.variable_names[0]}}}.")
        program = self.build_argv(example_design)[0]
        if self.slurm and self.slurm.setup and not (self.job_directory / program).is_file():
            return  # the program may exist only after the setup
        if not shutil.which(self.template / program if self.template and os.sep in program else program):
            is_local_file = os.sep not in program and (self.job_directory / program).is_file()
            hint = f" For the file in the job file's directory, write ./{program}." if is_local_file else ""
            raise InputError(f"command: the program {program!r} was not found or is not executable.{hint}")

    def compute_fingerprint(self) -> dict[str, object]:
        """Return what determines the results: the arguments, and digests of the script and of the template's files.

        The script is the first file in the job file's directory that the command names. Others may be logs.
        """
        names = (argument.replace("{here}", str(self.job_directory)) for argument in self.argv if os.sep in argument)
        paths = [self.job_directory / name for name in names]
        scripts = [path for path in paths if path.is_relative_to(self.job_directory) and path.is_file()]
        fingerprint: dict[str, object] = {"command": list(self.argv)}
        fingerprint |= {"substitute": list(self.substitute)} if self.substitute else {}
        fingerprint |= {f"outputs.{name}": source.model_dump() for name, source in self.output_sources.items()}
        for path in [*scripts[:1], *sorted(self.template.rglob("*") if self.template else [])]:
            if path.is_file():
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
                fingerprint[f"the file {path.relative_to(self.job_directory, walk_up=True)}"] = digest
        return fingerprint

    def build_argv(self, design: Mapping[str, Level]) -> list[str]:
        """Return the arguments with the values of `design` substituted.

        A relative program path refers to the template if it exists there, and otherwise to the job file's directory.
        """
        values = {name: _format_argument(value) for name, value in self._get_placeholder_values(design).items()}

        def expand_placeholder(match: re.Match[str]) -> str:
            if match[1] not in values and match[1].isidentifier():
                raise make_unknown_name_error(
                    f"placeholder in the command (write {{{match[0]}}} to keep the braces):", match[1], values
                )
            return values.get(match[1], match[1] if match[1].startswith("{") else match[0])

        program, *arguments = (_PLACEHOLDER.sub(expand_placeholder, argument) for argument in self.argv)
        if os.sep in program and not (self.template and (self.template / program).exists()):
            program = str(self.job_directory / program)
        return [program, *arguments]

    def prepare_directory(self, directory: Path, design: Mapping[str, Level]) -> None:
        """Create `directory` as a copy of the template, and write `design` to its inputs file."""
        directory.mkdir(parents=True)
        if self.template:
            shutil.copytree(self.template, directory, dirs_exist_ok=True)
            directory.chmod(directory.stat().st_mode | 0o700)
            stale_names = [INPUTS_FILE, supervisor.STDOUT_FILE, supervisor.STDERR_FILE, *self.output_files]
            stale_names += [supervisor.STOPPED_MARKER, supervisor.TIMEOUT_MARKER]
            for path in [*(directory / name for name in stale_names), *directory.glob(SBATCH_LOG_GLOB)]:
                path.unlink(missing_ok=True)  # from a run in the template itself
            for source in self._list_substituted_files():
                (path := directory / source.relative_to(self.template)).unlink(missing_ok=True)  # it may be read-only
                path.write_bytes(self._substitute_file(source, design))
                shutil.copymode(source, path)
        (directory / INPUTS_FILE).write_text(json.dumps(design, indent=1) + "\n")

    def is_transient_failure(self, exit_code: int | None, log_lines: Sequence[str]) -> bool:
        """Return whether `exit_code` or one of `log_lines` indicates a transient failure."""
        patterns = [*self.retry_patterns, *_TRANSIENT_PATTERNS]
        return exit_code in self.retry_exit_codes or any(
            re.search(pattern, line, re.IGNORECASE) for pattern in patterns for line in log_lines
        )

    def _get_placeholder_values(self, design: Mapping[str, Level]) -> dict[str, Level]:
        return {"here": str(self.job_directory), **dict.fromkeys(self.variable_names, ""), **design}

    def _list_substituted_files(self) -> list[Path]:
        paths = []
        for pattern in self.substitute:
            if not (matches := list(filter(Path.is_file, self.template.glob(pattern) if self.template else ()))):
                raise InputError(f"substitute: expected files in the directory `template`, but {pattern!r} is none.")
            paths += matches
        return paths

    def _substitute_file(self, path: Path, design: Mapping[str, Level]) -> bytes:
        """Return the content of `path` with the values of `design`. All other bytes are unchanged."""
        text, values = path.read_bytes().decode(errors="surrogateescape"), self._get_placeholder_values(design)

        def expand_placeholder(match: re.Match[str]) -> str:
            name, format_spec = match["name"], match["format"]
            try:
                if name in values:
                    value = values[name]
                    return format(value, format_spec) if format_spec and value != "" else _format_argument(value)
                if name and name.isidentifier() and format_spec is None:
                    raise make_unknown_name_error(f"placeholder (write {{{match[0]}}} to keep it):", name, values)
            except ValueError as error:
                line_number = text.count("\n", 0, match.start()) + 1
                raise InputError(f"substitute: {path}, line {line_number}, {match[0]}: {error}") from None
            return match["escaped"] or match[0]

        return _FILE_PLACEHOLDER.sub(expand_placeholder, text).encode(errors="surrogateescape")


def read_last_lines(log_path: Path, count: int) -> list[str]:
    """Return up to `count` non-blank lines from the last 4,096 bytes of `log_path`."""
    if not log_path.is_file():
        return []
    with log_path.open("rb") as file:
        file.seek(max(0, log_path.stat().st_size - 4096))
        lines = file.read(4096).decode(errors="replace").splitlines()
    return [line.strip() for line in lines if line.strip()][-count:]


def _format_argument(value: Level) -> str:
    """Format `value` exactly and without an exponent, because argument parsers treat -1e-05 as an option."""
    if isinstance(value, float):
        return np.format_float_positional(value, trim="0")
    return value if isinstance(value, str) else json.dumps(value)
