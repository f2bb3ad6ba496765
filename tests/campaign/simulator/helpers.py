"""A job whose simulator logs its calls, and can be made to block or fail."""

import json
import subprocess
import sys
import time

import psutil
from typer.testing import CliRunner

from surrolab.cli.main import app
from surrolab.optimizers import read_journal

# Each call adds its design to a call_log and then runs `step.py`, in which `call` is its number, from 1.
SIMULATOR = """
import json, os, sys, time
here = os.path.dirname(__file__)
x = json.load(open("inputs.json"))["x"]
with open(here + "/call_log", "a") as call_log:
    print(os.getpid(), x, file=call_log)
call = [line.split()[0] for line in open(here + "/call_log")].index(str(os.getpid())) + 1

def write(y):
    with open("result.json", "w") as result:
        json.dump({"y": y}, result)

def block():
    open(f"{here}/blocked", "w").close()
    while not os.path.exists(here + "/go"):
        time.sleep(0.02)

exec(open(here + "/step.py").read())
write(x * x)
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Job:
    def __init__(self, directory, step="", **settings):
        self.directory, self.file, self.journal = directory, directory / "job.yaml", directory / "job.jsonl"
        defaults = {
            "command": [sys.executable, "-S", "{here}/simulator.py"],
            "variables": {"x": [-1, 1]},
            "objectives": {"y": "minimize"},
            "budget": 3,
            "method": "random",
            "retry": {"wait": 0, "times": 2},
        }
        directory.mkdir(exist_ok=True)
        self.file.write_text(json.dumps(defaults | settings))
        (directory / "simulator.py").write_text(SIMULATOR)
        (directory / "step.py").write_text(step)

    def run_cli(self, *options):
        return CliRunner().invoke(app, ["optimize", str(self.file), *options], catch_exceptions=False).output

    def spawn_run(self):
        program = [sys.executable, "-c", "from surrolab.cli.main import main; main()"]
        return psutil.Popen([*program, "optimize", self.file], stderr=subprocess.DEVNULL)

    def start_blocked_run(self):
        """Start a run, wait until its simulator blocks, and return the process and its descendants."""
        run = self.spawn_run()
        wait_until((self.directory / "blocked").exists)
        return run, run.children(recursive=True)

    def unblock_simulator(self):
        (self.directory / "go").touch()

    @property
    def evaluated_designs(self):
        return [float(line.split()[1]) for line in (self.directory / "call_log").read_text().splitlines()]

    @property
    def table(self):
        return read_journal(self.journal).table()
