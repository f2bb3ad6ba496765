"""From logs to ERT tables and ECDF figures: speed against cocopp and iohinspector, and agreement with their values.

IOHexperimenter logs 5 optimizers on BBOB. cocopp reads the same runs from `write_coco`, and iohinspector also reads
them from `write_iohprofiler`, which tests both writers. Each tool runs in a new process: see anytime_tools.py.
"""

from harness import RESULTS, Row, write_results  # isort: skip

import itertools
import resource
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import ioh
import numpy as np
import pandas as pd

from surrolab.stats import analyze_anytime, read_histories, write_coco, write_iohprofiler

DIRECTORY = RESULTS / "anytime"
POPULATION_SIZE = 10
STEP_DECAYS = {"random": None, "ES-95": 0.95, "ES-80": 0.8, "ES-50": 0.5, "ES-25": 0.25}


def generate_logs(output_directory):
    """Run random search, and four (1+10) evolution strategies whose step shrinks after a generation without success."""
    for index, (name, decay) in enumerate(STEP_DECAYS.items()):
        logger = ioh.logger.Analyzer(root=str(output_directory), folder_name=str(index), algorithm_name=name)
        for function_id, dimension, instance in itertools.product(range(1, 25), (2, 5, 10), range(1, 16)):
            problem = ioh.get_problem(function_id, instance, dimension)
            problem.attach_logger(logger)
            rng, step, parent_value = np.random.default_rng([index, function_id, dimension, instance]), 2.0, np.inf
            parent = rng.uniform(-4, 4, dimension)
            if decay is None:
                problem(rng.uniform(-5, 5, (100 * dimension, dimension)).tolist())
            for noise in rng.normal(size=(10 * dimension, POPULATION_SIZE, dimension)) if decay else ():
                values = problem((offspring := np.clip(parent + step * noise, -5, 5)).tolist())
                if min(values) < parent_value:
                    parent, parent_value = offspring[np.argmin(values)], min(values)
                else:
                    step *= decay
            problem.reset()
            problem.detach_logger()
        logger.close()


def measure_process(*arguments):
    """Return the CPU seconds of a new interpreter."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def run_tool(tool, logs):
    (output_directory := DIRECTORY / "outputs" / tool).mkdir(parents=True, exist_ok=True)
    return measure_process(Path(__file__).with_name("anytime_tools.py"), tool, DIRECTORY / logs, output_directory)


def check_agreement(tool, histories) -> Row:
    """Compare with the ERTs that `tool` wrote, at its own targets, and with its ECDF if that is over targets."""
    keys, output_directory = ["algorithm", "function_id", "dimension", "target"], DIRECTORY / "outputs" / tool
    theirs = pd.read_csv(output_directory / "ert.csv")
    ours = analyze_anytime(histories, targets=theirs["target"].unique()).ert
    ours["function_id"] = ours["function"].str.extract(r"(\d+)").astype(int)
    pairs = ours.merge(theirs, on=keys, validate="1:1")
    is_equal = np.isclose(pairs["ert_x"], pairs["ert_y"], rtol=1e-9)
    result, is_met = f"{is_equal.sum():,} of {len(ours):,} ERTs equal", is_equal.sum() == len(ours)
    if tool == "cocopp":
        anytime, errors = analyze_anytime(histories), []
        for dimension, rows in pd.read_csv(output_directory / "ecdf.csv").groupby("dimension"):
            expected = rows.pivot(index="evaluations", columns="algorithm", values="fraction")
            ecdf = anytime.compute_ecdf(expected.index, anytime.runs["problem"][anytime.runs["dimension"] == dimension])
            errors.append(np.abs(ecdf[expected.columns].to_numpy() - expected.to_numpy()).max())
        result, is_met = f"{result}; ECDFs differ by {max(errors):.0e}", is_met and max(errors) < 1e-9
    return Row(what=f"agreement with {tool}", ours=result, must="equal", met=bool(is_met))


def benchmark_anytime() -> Iterator[Row]:
    if not (DIRECTORY / "logs").exists():
        generate_logs(DIRECTORY / "partial")
        (DIRECTORY / "partial").rename(DIRECTORY / "logs")
    histories = read_histories([DIRECTORY / "logs"])
    for name, write in [("coco", write_coco), ("exported", write_iohprofiler)]:
        shutil.rmtree(DIRECTORY / name, ignore_errors=True)
        write(histories, DIRECTORY / name)
    times = {}
    for tool, logs in [("cocopp", "coco"), ("iohinspector", "logs")]:
        times[tool] = run_tool(tool, logs), run_tool("surrolab", logs)
        yield check_agreement(tool, histories)
    fastest = min(times, key=times.get)
    for tool, (peer_seconds, seconds) in times.items():
        yield Row(
            what=f"ERT table and 18 ECDF panels from {len(histories):,} runs in {tool}'s format, in a new process",
            ours=f"{seconds:.1f} s",
            peer=f"{tool} {peer_seconds:.1f} s",
            result=f"{peer_seconds / seconds:.1f}x",
            **{"must": "2x", "aim": "10x", "met": peer_seconds >= 2 * seconds} if tool == fastest else {},
        )
    command = "from surrolab.cli.main import main; main()"
    seconds = measure_process("-c", command, "compare", DIRECTORY / "logs", "--output", DIRECTORY / "outputs/compare")
    yield Row(what="`surrolab compare` on those logs, with all tests, tables and figures", ours=f"{seconds:.1f} s")
    from iohinspector import DataManager

    (manager := DataManager()).add_folder(str(DIRECTORY / "exported"))
    best_values = manager.load().group_by("data_id").min()["raw_y"].sort().to_numpy()
    is_equal = np.array_equal(best_values, np.sort([run.values.min() for run in histories]))
    yield Row(
        what="iohinspector reads `write_iohprofiler`", ours=f"{len(best_values):,} runs", must="equal", met=is_equal
    )


if __name__ == "__main__":
    write_results("anytime", benchmark_anytime())
