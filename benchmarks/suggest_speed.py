"""Benchmark the CPU time of one batch of 5 from 50 results, beside BayBE, and the refusal of oversized tables.

In the comparison both tools build the space, take the results and propose the batch, after a warm-up that excludes
imports. PEER_PYTHON may name another interpreter for BayBE. The other rows time the whole command with its start.
"""

import harness  # isort: split

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd

from surrolab import Campaign, Categorical, Ordinal, Space

BATCH_SIZE, RESULT_COUNT, SEED_COUNT = 5, 50, 5
SMALL_LEVELS = {  # 5,000 designs
    "ligand": [f"L{index}" for index in range(10)],
    "solvent": [f"S{index}" for index in range(5)],
    "base": [f"B{index}" for index in range(4)],
    "temperature": [40, 55, 70, 85, 100],
    "concentration": [0.05, 0.1, 0.2, 0.4, 0.8],
}

type Levels = dict[str, list]


def build_levels(variable_count: int) -> Levels:
    """Return variables with ten levels each, of which half are categorical."""
    return {
        f"x{index}": [f"{letter}{index}" for letter in "abcdefghij"] if index % 2 else list(range(10, 110, 10))
        for index in range(variable_count)
    }


def simulate_results(levels: Levels, seed: int) -> pd.DataFrame:
    """Return random designs with a noisy result that has main effects and one interaction."""
    rng = np.random.default_rng(seed)
    codes = {name: rng.integers(len(values), size=RESULT_COUNT) for name, values in levels.items()}
    effects = [
        rng.normal(size=len(values))[codes[name]]
        if isinstance(values[0], str)
        else -8 * (codes[name] / len(values) - rng.random()) ** 2
        for name, values in levels.items()
    ]
    y = 60 + 5 * sum(effects) + 3 * effects[0] * effects[-1] + rng.normal(size=RESULT_COUNT)
    return pd.DataFrame({name: np.take(levels[name], codes[name]) for name in levels}).assign(y=y.round(1))


def ask_surrolab(levels: Levels, results: pd.DataFrame) -> None:
    space = Space((Categorical if isinstance(v[0], str) else Ordinal)(name, v) for name, v in levels.items())
    campaign = Campaign(space, {"y": "maximize"})
    campaign.tell(results)
    assert len(campaign.ask(BATCH_SIZE)) == BATCH_SIZE


def compare_with_baybe() -> harness.Row:
    tables = [simulate_results(SMALL_LEVELS, seed) for seed in range(1 + SEED_COUNT)]  # the first is the warm-up
    times = [harness.measure_cpu_seconds(partial(ask_surrolab, SMALL_LEVELS, table), repeats=1) for table in tables]
    version, peer_times = json.loads(
        subprocess.check_output(
            [os.environ.get("PEER_PYTHON", sys.executable), Path(__file__).with_name("suggest_peers.py")],
            input=json.dumps([SMALL_LEVELS, [table.to_dict("list") for table in tables], BATCH_SIZE]).encode(),
        )
    )
    seconds, peer_seconds = statistics.median(times[1:]), statistics.median(peer_times[1:])
    return harness.Row(
        what=f"a product space of 5,000, median of {SEED_COUNT} tables",
        ours=f"{seconds:.3f} s",
        peer=f"BayBE {version}: {peer_seconds:.2f} s",
        result=f"{peer_seconds / seconds:.1f}x faster",
        must="5x",
        aim="20x",
        met=peer_seconds >= 5 * seconds,
    )


def measure_command(what: str, directory: Path, arguments: str, *, is_refused: bool = False) -> harness.Row:
    """Return the CPU time and peak memory of `surrolab suggest` with `arguments`, run in `directory`."""
    command = [sys.executable, "-c", "from surrolab.cli.main import main; main()", "suggest", *arguments.split()]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        message = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    assert (status != 0) == is_refused == ("limit" in message), message
    seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    max_seconds, max_gigabytes = (5, 1) if is_refused else (20, 2)
    return harness.Row(
        what=what,
        ours=f"{seconds:.1f} s, {gigabytes:.2f} GB",
        must=f"{max_seconds} s, {max_gigabytes} GB",
        aim="" if is_refused else "5 s",
        met=seconds < max_seconds and gigabytes < max_gigabytes,
    )


def measure_commands(directory: Path) -> Iterator[harness.Row]:
    simulate_results(levels := build_levels(6), 0).to_csv(directory / "results.csv", index=False)
    scope = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame()
    scope.to_csv(directory / "scope.csv", index=False)
    arguments = "results.csv --maximize y --candidates scope.csv --ranking ranked.csv"
    yield measure_command("1,000,000 candidates, with the ranking written", directory, arguments)

    simulate_results(levels := build_levels(12), 0).to_csv(directory / "results.csv", index=False)
    variables = {name: {"choices" if isinstance(v[0], str) else "levels": v} for name, v in levels.items()}
    (directory / "plan.yaml").write_text(f"variables: {variables}")
    yield measure_command("a product space of 10^12", directory, "results.csv --maximize y --plan plan.yaml")

    with (directory / "long.csv").open("w") as file:
        file.writelines(["a,b,y\n", *["0.123456,1234.567,12.345678901\n" * 4000] * 1000])
    pd.DataFrame(np.ones((20, 20_000), int)).add_prefix("x").assign(y=1).to_csv(directory / "wide.csv", index=False)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in [["a", "b", "y"], *np.random.default_rng(0).random((100_000, 3)).tolist()]:
        sheet.append(row)
    workbook.save(directory / "long.xlsx")
    for name, what in (
        ("long.csv", "124 MB of CSV"),
        ("wide.csv", "20,000 columns"),
        ("long.xlsx", "100,000 workbook rows"),
    ):
        yield measure_command(f"refusing {what}", directory, f"{name} --maximize y", is_refused=True)


def measure_rows() -> Iterator[harness.Row]:
    yield compare_with_baybe()
    with tempfile.TemporaryDirectory() as directory:
        yield from measure_commands(Path(directory))


if __name__ == "__main__":
    harness.write_results("suggest_speed", measure_rows())
