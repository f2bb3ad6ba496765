"""The smoke study writes the same tables however it is run. Each test takes minutes, so a variable enables it."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from surrolab.config.bundle import BUNDLE

SURROLAB = os.environ.get("SURROLAB_COMMAND", Path(sys.executable).with_name("surrolab"))  # may be an installed wheel's
SMOKE_COMMAND = [SURROLAB, "run", "--configfile", "config/smoke.yaml"]
TIMING_FILE_PREFIXES = ("timings", "solves_", "claims")


def read_tables(directory):
    """Return the exact contents of the result tables by relative path, without files and columns of timings."""
    tables = {}
    for path in (directory / "results/smoke").rglob("*"):
        if path.suffix in (".csv", ".parquet") and not path.name.startswith(TIMING_FILE_PREFIXES):
            table = pd.read_csv(path, dtype=str) if path.suffix == ".csv" else pd.read_parquet(path)
            cells = table.loc[:, ~table.columns.str.contains("seconds")]
            tables[path.relative_to(directory)] = cells.map(
                lambda cell: getattr(cell, "tobytes", cell.__str__)()
            ).to_dict()
    assert len(tables) > 30
    return tables


def list_job_directories(directory):
    """Return the temporary output directories that running or killed jobs have created."""
    return set(directory.glob("results/smoke/logs/**/.unfinished-*"))


def wait_until_jobs_started(process, directory, job_count, timeout=900):
    """Wait for `job_count` new jobs. Waiting for progress, not for a duration, works at any machine speed."""
    stale_directories, new_directories = list_job_directories(directory), set()
    deadline = time.monotonic() + timeout
    while len(new_directories) < job_count:
        assert process.poll() is None, f"Snakemake exited with code {process.returncode} before it could be killed"
        assert time.monotonic() < deadline, f"{len(new_directories)} of {job_count} jobs started in {timeout} s"
        new_directories |= list_job_directories(directory) - stale_directories
        time.sleep(0.02)


@pytest.fixture(scope="module")
def two_core_tables(tmp_path_factory):
    directory = tmp_path_factory.mktemp("two_cores")
    subprocess.run([*SMOKE_COMMAND, "--cores", "2"], cwd=directory, check=True)
    return read_tables(directory)


@pytest.mark.skipif("SURROLAB_SLOW" not in os.environ, reason="set SURROLAB_SLOW")
def test_tables_are_identical_on_one_core_after_kills(two_core_tables, tmp_path):
    rng = random.Random(0)
    # os.kill signals Snakemake alone, and os.killpg its jobs too. These runs start about half of the study's jobs.
    for send_signal in [os.kill, os.killpg] * 2:
        for signal_number in signal.SIGTERM, signal.SIGKILL:
            with subprocess.Popen([*SMOKE_COMMAND, "--cores", "1"], cwd=tmp_path, start_new_session=True) as process:
                try:
                    wait_until_jobs_started(process, tmp_path, job_count=rng.randint(1, 3))
                    time.sleep(rng.uniform(0, 0.3))
                finally:
                    if process.poll() is None:
                        send_signal(process.pid, signal_number)
    assert not (tmp_path / "reports/smoke/paper.pdf").exists()
    subprocess.run([*SMOKE_COMMAND, "--cores", "1"], cwd=tmp_path, check=True)
    assert read_tables(tmp_path) == two_core_tables


@pytest.mark.skipif("SURROLAB_SLURM" not in os.environ, reason="set SURROLAB_SLURM")
def test_tables_are_identical_on_slurm(two_core_tables, tmp_path):
    polling_options = ["--slurm-status-command=squeue", "--slurm-init-seconds-before-status-checks=2"]
    command = [BUNDLE / "tools/with_slurm.sh", *SMOKE_COMMAND, "--profile", "profiles/slurm", *polling_options]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert read_tables(tmp_path) == two_core_tables
