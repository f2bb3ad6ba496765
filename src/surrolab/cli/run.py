"""`surrolab run`"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from surrolab.config.bundle import BUNDLE

_CORE_COUNT_OPTIONS = ("--cores", "-c", "--jobs", "-j", "--executor", "-e", "--profile", "--workflow-profile")


def run(arguments: Annotated[list[str] | None, typer.Argument(help="Any of Snakemake's arguments.")] = None) -> None:
    """Run the workflow in the working directory, from data to reports/STUDY/paper.pdf.

    It runs ./study.yaml if that exists, and otherwise the five bundled studies, by default on all cores. The bundled
    config/smoke.yaml, config/full.yaml and profiles/slurm can be named from any directory.

    \b
    Example:
      surrolab run --cores 2 --configfile config/smoke.yaml
    """
    argv = [_resolve_bundled_path(argument) for argument in arguments or []]
    if "SNAKEMAKE_PROFILE" not in os.environ and not any(argument.startswith(_CORE_COUNT_OPTIONS) for argument in argv):
        argv.insert(0, "--cores=all")
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(BUNDLE / "Snakefile"), *argv]
    # Snakemake's jobs look up `python` on PATH, which need not include this environment.
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    os.execve(sys.executable, command, os.environ | {"PATH": search_path})


def _resolve_bundled_path(argument: str) -> str:
    """Return `argument` with a config or profile path made absolute, if it exists only in the bundle."""
    option, separator, value = argument.rpartition("=")
    is_bundled = value.startswith(("config/", "profiles/")) and not Path(value).exists() and (BUNDLE / value).exists()
    return f"{option}{separator}{BUNDLE / value}" if is_bundled else argument
