"""Kill `surrolab optimize` and its SLURM jobs at random moments, and count what is lost, paid twice or left behind.

Run it as `tools/with_slurm.sh python benchmarks/slurm_kills.py`. The simulator's own log is the ground truth.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from harness import Row, write_results
from kills import read_json_lines, read_results

# On SIGTERM it writes a wrong result and exits with 0, as a solver that saves its last iteration does.
SIMULATOR = """
import json, os, signal, time

def log_event(*fields):
    with open(os.path.join(os.path.dirname(__file__), "call_log"), "a") as call_log:
        print(json.dumps(fields), file=call_log)

def write(y):
    with open("result.json", "w") as result:
        json.dump({"f": y}, result)

a, b = json.load(open("inputs.json")).values()
signal.signal(signal.SIGTERM, lambda *_: (write(-1.0), os._exit(0)))
log_event("began", a, b, os.environ["SLURM_JOB_ID"])
time.sleep(1 + 2 * (1000 * a % 1))
write(y := (a - 0.3) ** 2 + b)
log_event("finished", a, b, y)
os._exit(0)
"""
DRIVER_SIGNALS = {"kill -9 of the driver": signal.SIGKILL, "Ctrl-C": signal.SIGINT, "SIGTERM": signal.SIGTERM}
JOB_KILLS = {"scancel": ["scancel"], "kill -9 of a job": ["scancel", "--full", "--signal=KILL"]}
WEIGHTS = {"kill -9 of the driver": 4, "Ctrl-C": 1, "SIGTERM": 1, "scancel": 2, "kill -9 of a job": 2}


def list_jobs(states: str = "PENDING,RUNNING,SUSPENDED") -> list[str]:
    return subprocess.check_output(["squeue", "--noheader", "--format=%i", f"--states={states}"], text=True).split()


def measure_kills(kills: int, seed: int, directory: Path) -> Iterator[Row]:
    rng, counts, killed_jobs = random.Random(seed), Counter(), set()
    (directory / "simulator.py").write_text(SIMULATOR)
    job = {
        "command": [sys.executable, "-S", "{here}/simulator.py"],
        "variables": {"x1": [0, 1], "x2": [0, 1]},
        "objectives": {"f": "minimize"},
        "budget": 1000,
        "workers": 4,  # on 2 CPUs, so that some jobs are queued
        "method": "random",
        "retry": {"wait": 0, "times": 20},
        "slurm": {"memory": "300 MB"},
    }
    (directory / "job.yaml").write_text(json.dumps(job))
    command, run = [str(Path(sys.executable).with_name("surrolab")), "optimize", "job.yaml"], None
    while counts["kills"] < kills:
        if run is None:
            run = subprocess.Popen(command, cwd=directory, stderr=subprocess.PIPE, text=True)
            run.stderr.readline()  # it holds the journal, and is about to reattach
        time.sleep(rng.uniform(0, 2))
        assert run.poll() is None, run.stderr.read()
        (kill_mode,) = rng.choices(list(WEIGHTS), WEIGHTS.values())
        if kill_mode in DRIVER_SIGNALS:
            jobs = list_jobs()
            run.send_signal(DRIVER_SIGNALS[kill_mode])
            run.communicate()
            if kill_mode != "kill -9 of the driver":
                killed_jobs |= set(list_jobs("CANCELLED"))
                counts["jobs left behind"] += len(set(list_jobs()) - list_finished_jobs(directory))
            counts["with live jobs"] += bool(jobs)
            run = None
        elif jobs := list_jobs("PENDING,RUNNING" if kill_mode == "scancel" else "RUNNING"):
            killed_jobs.add(job_id := rng.choice(jobs))
            subprocess.run([*JOB_KILLS[kill_mode], job_id], capture_output=True)
            counts["with live jobs"] += 1
        else:
            continue
        counts.update(["kills", kill_mode])
    if run:
        run.kill()
        run.communicate()
    budget = sum(len(event.get("designs", ())) for event in read_json_lines(directory / "job.jsonl"))
    subprocess.run([*command, f"--budget={budget}"], cwd=directory, check=True, capture_output=True)
    time.sleep(3)  # the last job exits after its result is collected
    call_log, journal = read_json_lines(directory / "call_log"), read_results(directory)
    finished = [tuple(row[1:]) for row in call_log if row[0] == "finished"]
    spared_starts = [tuple(row[1:3]) for row in call_log if row[0] == "began" and row[3] not in killed_jobs]
    faults = {
        "lost": len(set(finished) - set(journal)) + budget - len(journal),
        "wrong": len(set(journal) - set(finished)),
        "paid twice": len(finished) - len(set(finished)) + len(spared_starts) - len(set(spared_starts)),
        "jobs left behind": counts["jobs left behind"] + len(list_jobs()),
    }
    yield Row(
        what=f"SLURM, 4 workers: {kills} kills, {len(list_jobs('all'))} jobs, {len(journal)} evaluations",
        ours=", ".join(f"{count} {fault}" for fault, count in faults.items()),
        result=", ".join(f"{counts[key]} {key}" for key in [*WEIGHTS, "with live jobs"]),
        must="all 0",
        met=not any(faults.values()),
    )


def list_finished_jobs(directory: Path) -> set[str]:
    """Return the jobs whose simulator has finished, and which are about to exit by themselves."""
    call_log = read_json_lines(directory / "call_log")
    last_jobs = {tuple(row[1:3]): row[3] for row in call_log if row[0] == "began"}
    return {last_jobs[tuple(row[1:3])] for row in call_log if row[0] == "finished"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments = vars(parser.parse_args())
    if "SURROLAB_TEST_SLURM" not in os.environ:
        parser.error("run it under tools/with_slurm.sh, since it cancels arbitrary jobs")
    signal.signal(signal.SIGINT, signal.default_int_handler)  # or the driver of a background run would ignore Ctrl-C
    root = tempfile.mkdtemp()
    Path(root, "call_log").touch()
    print(f"The run's files are in {root}.", flush=True)
    write_results("slurm_kills", measure_kills(**arguments, directory=Path(root)))
