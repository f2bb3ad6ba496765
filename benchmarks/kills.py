"""Kill `surrolab optimize` and a Python call at random moments, and count the evaluations lost or repeated.

The simulator logs each evaluation's start and end, and the journal is compared with that log.
"""

import argparse
import contextlib
import itertools
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil
from harness import Row, write_results

BUDGET = 24
SIMULATOR = """
import json, math, os, time

def log_event(*fields):
    with open(os.path.join(os.path.dirname(__file__), "call_log"), "a") as call_log:
        print(json.dumps(fields), file=call_log)

def simulate(a, b, deliver=lambda y: None):
    log_event("began", a, b, os.getpid())
    time.sleep(0.05 + 0.2 * (1000 * a % 1))
    y = (a - 0.3) ** 2 + math.sin(5 * b) if a + b < 1.6 else math.nan
    deliver(y)
    log_event("finished", a, b, y)
    return y

def write(y):
    with open("result.json", "w") as result:
        json.dump({"f": y}, result)

if __name__ == "__main__":
    with open("inputs.json") as inputs:
        simulate(*json.load(inputs).values(), write)
"""
CALL = f"""
import simulator, surrolab
surrolab.minimize(lambda x: simulator.simulate(*x), [(0, 1)] * 2, budget={BUDGET}, batch=3, journal="job.jsonl")
"""
SIGNALS = {"Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM, "SIGHUP": signal.SIGHUP}
DEPTHS = {"kill -9 of the run": 0, "of its supervisors too": 1, "of everything": 2}


def create_job(directory: Path, workers: int | None) -> list[str]:
    """Write a job for `workers` workers, or a Python call if None, and return its command line."""
    directory.mkdir()
    (directory / "call_log").touch()
    (directory / "simulator.py").write_text(SIMULATOR)
    job = {
        "command": [sys.executable, "-S", "{here}/simulator.py"],
        "variables": {"x1": [0, 1], "x2": [0, 1]},
        "objectives": {"f": "minimize"},
        "budget": BUDGET,
        "workers": workers,
        "retry": {"wait": 0},
    }
    (directory / "job.yaml").write_text(json.dumps(job))
    program = str(Path(sys.executable).with_name("surrolab"))
    return [program, "optimize", "job.yaml"] if workers else [sys.executable, "-c", CALL]


def read_json_lines(path: Path) -> list:
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_results(directory: Path) -> list[tuple]:
    events = read_json_lines(directory / "job.jsonl")
    return [(*event["x"].values(), event["y"] and event["y"]["f"]) for event in events if event["event"] == "result"]


def kill_run(command: list[str], directory: Path, kill_mode: str, rng: random.Random) -> list[psutil.Process] | None:
    """Signal a run at a random time. Return its child processes, or None if it finished first."""
    call_log = directory / "call_log"
    before = call_log.stat().st_size
    run = psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if rng.random() < 0.8:  # the rest may fall into its start or its replay
        while run.poll() is None and call_log.stat().st_size == before:
            time.sleep(0.02)
    try:
        assert run.wait(rng.uniform(0, 1.5)) == 0, f"a run failed in {directory}"
        return None
    except psutil.TimeoutExpired:
        pass
    generations = [[run], run.children(), run.children(recursive=True)]
    for process in itertools.chain(*generations[: DEPTHS.get(kill_mode, 0) + 1]):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(SIGNALS.get(kill_mode, signal.SIGKILL))
    run.wait()
    return generations[2]


def count_running(processes: list[psutil.Process]) -> int:
    count = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            count += process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return count


def run_kill_series(
    root: Path, workers: int | None, kill_modes: list[str], kills: int, rng: random.Random
) -> Counter[str]:
    """Run jobs to completion, killing each repeatedly, until `kills` signals have been sent."""
    root.mkdir()
    subprocess.run(create_job(root / "reference", workers), cwd=root / "reference", check=True, capture_output=True)
    counts: Counter[str] = Counter()
    while counts["kills"] < kills:
        command = create_job(directory := root / str(counts["jobs"]), workers)
        while (
            counts["kills"] < kills
            and (children := kill_run(command, directory, kill_mode := rng.choice(kill_modes), rng)) is not None
        ):
            counts.update(["kills", kill_mode] + ["with running commands"] * bool(children))
            counts["left running"] += count_running(children) if kill_mode in SIGNALS else 0
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        call_log, journal = read_json_lines(directory / "call_log"), read_results(directory)
        finished = [(a, b, y if y == y else None) for kind, a, b, y in call_log if kind == "finished"]
        counts["jobs"] += 1
        counts["evaluations"] += len(journal)
        counts["off budget"] += len(journal) != BUDGET
        counts["lost"] += len(set(finished) - set(journal))
        counts["evaluated twice"] += len(finished) - len(set(finished))
        counts["restarted"] += sum(kind == "began" for kind, *_ in call_log) - BUDGET
        counts["differing"] += workers in (1, None) and journal != read_results(root / "reference")
    return counts


def measure_kills(kills: int, seed: int) -> Iterator[Row]:
    driver_only, rng = list(DEPTHS)[:1], random.Random(seed)
    cases = {
        "1 worker, kill -9 of the run alone": (1, driver_only, 0.15),
        "1 worker, every kind": (1, [*SIGNALS, *DEPTHS], 0.35),
        "4 workers, every kind": (4, [*SIGNALS, *DEPTHS], 0.35),
        "Python call in batches of 3": (None, [*SIGNALS, *driver_only], 0.15),
    }
    with tempfile.TemporaryDirectory() as root:
        for number, (name, (workers, kill_modes, fraction)) in enumerate(cases.items()):
            counts = run_kill_series(Path(root, str(number)), workers, kill_modes, round(fraction * kills), rng)
            faults = ["lost", "evaluated twice", "left running", "differing", "off budget"]
            faults += ["restarted"] * (kill_modes == driver_only)
            yield Row(
                what=f"{name}: " + ", ".join(f"{counts[key]} {key}" for key in ("kills", "jobs", "evaluations")),
                ours=", ".join(f"{counts[fault]} {fault}" for fault in faults),
                result=", ".join(
                    f"{counts[kill_mode]} {kill_mode}"
                    for kill_mode in [*kill_modes, *["with running commands"] * bool(workers)]
                ),
                must="all 0",
                met=not any(counts[fault] for fault in faults),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=120)
    parser.add_argument("--seed", type=int, default=0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or the jobs of a background run would ignore Ctrl-C
    write_results("kills", measure_kills(**vars(parser.parse_args())))
