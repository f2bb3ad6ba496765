"""Wall time and memory of the presets on two cores, each from a cold start, and the latency of `--help`."""

import harness  # isort: split

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil
from typer.main import get_command

from surrolab.cli.main import app
from surrolab.config.bundle import BUNDLE

TIME_LIMITS = {"smoke": 180, "default": 1200}  # seconds
COMMAND = [sys.executable, "-c", "from surrolab.cli.main import main; main()"]


def measure_command(arguments, directory):
    """Return a command's wall time in seconds, and the peak total RSS of its processes in megabytes."""
    environment = os.environ | {"PYTHONPATH": str(directory / "src"), "PYTHONDONTWRITEBYTECODE": ""}
    start, peak_bytes = time.perf_counter(), 0
    with (directory / "output.log").open("a") as log:
        process = psutil.Popen([*COMMAND, *arguments], cwd=directory, env=environment, stdout=log, stderr=log)
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak_bytes = max(
                peak_bytes, sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
            )
        with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
            process.wait(0.25)
    assert process.returncode == 0, (directory / "output.log").read_text()[-3000:]
    return time.perf_counter() - start, peak_bytes / 2**20


def copy_project(directory):
    for name in ("src", "workflow", "scripts", "config", "envs", "profiles", "reports/template"):
        shutil.copytree(BUNDLE / name, directory / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(BUNDLE / "Snakefile", directory)
    return directory


def sum_cpu_seconds_by_rule(logs):
    cpu_seconds = Counter()
    for log in logs.rglob("*.log"):
        rule = "/".join(log.relative_to(logs).with_suffix("").parts[: 1 + ("run_optimizer" in log.parts)])
        cpu_seconds[rule] += float(re.findall(r"Used ([\d.]+) s of CPU", log.read_text())[-1])
    return cpu_seconds


def measure_presets(presets, root) -> Iterator[harness.Row]:
    for preset in presets:
        directory = copy_project(root / preset)
        arguments = ["run", "--cores", "2", *["--configfile", "config/smoke.yaml"] * (preset == "smoke")]
        seconds, megabytes = measure_command(arguments, directory)
        cpu_seconds = sum_cpu_seconds_by_rule(directory / "results" / preset / "logs")
        yield harness.Row(
            what=f"`{preset}`, cold",
            ours=f"{seconds:.0f} s, {megabytes:.0f} MB; {cpu_seconds.total():.0f} s of CPU in its jobs",
            result=", ".join(f"{rule} {rule_seconds:.0f}" for rule, rule_seconds in cpu_seconds.most_common(8)),
            must=f"{TIME_LIMITS[preset]} s, 4 GB",
            met=seconds < TIME_LIMITS[preset] and megabytes < 4096,
        )
        yield harness.Row(what=f"`{preset}`, again", ours=f"{measure_command(arguments, directory)[0]:.1f} s")
    seconds = measure_command(["run", "--dry-run", "--configfile", "config/full.yaml"], directory)[0]
    yield harness.Row(what="`full`, dry run", ours=f"{seconds:.1f} s", must="20 s", met=seconds < 20)
    slowest = max(
        min(measure_command([name, "--help"], directory)[0] for _ in range(3)) for name in get_command(app).commands
    )
    yield harness.Row(what="the slowest `--help`", ours=f"{slowest:.2f} s", must="0.5 s", met=slowest < 0.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=TIME_LIMITS, default=list(TIME_LIMITS))
    parser.add_argument("--keep", type=Path, help="a new directory in which to keep the runs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        harness.write_results("workflow", measure_presets(options.presets, options.keep or Path(temporary_directory)))
