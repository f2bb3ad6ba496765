"""Measure how busy the default optimizers keep 64 workers whose evaluations take 10 to 100 s.

The clock is simulated. It advances by the run times and by the CPU time that the campaign really takes, in the loop of
`surrolab optimize` and with a journal on disk. A scheduler's queue time and the start of a process are not included.
"""

import argparse
import heapq
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from harness import Row, write_results  # before numpy, for one thread

# isort: split
import numpy as np

from surrolab.campaign.campaign import Campaign
from surrolab.campaign.runner import CampaignRunner
from surrolab.campaign.settings import CampaignSettings
from surrolab.optimizers.history import Evaluation
from surrolab.optimizers.journal.file import Journal
from surrolab.problems import Space
from surrolab.problems.outputs import OutputSpec

WORKER_COUNT = 64


def compute_rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


CASES = {  # the variable count, objective count, constraint count and function
    "6 variables": (6, 1, 0, lambda x: [compute_rosenbrock(x)]),
    "10 variables, 2 constraints": (10, 1, 2, lambda x: [compute_rosenbrock(x), x @ x - 8, np.sin(3 * x).sum()]),
    "6 variables, 2 objectives": (6, 2, 0, lambda x: [compute_rosenbrock(x), np.sum((x + 1) ** 2)]),
}


class SimulatedEvaluator:
    """Workers on a clock that is the process's CPU time plus the time spent waiting for results."""

    def __init__(self, function) -> None:
        self.function, self.rng, self.clock_offset = function, np.random.default_rng(0), -time.process_time()
        self.running, self.intervals = [], []

    def __len__(self) -> int:
        return len(self.running)

    def get_time(self) -> float:
        return time.process_time() + self.clock_offset

    def count_free_slots(self) -> int:
        return WORKER_COUNT - len(self)

    def submit_trial(self, trial) -> None:
        start_time = self.get_time()
        self.intervals.append((start_time, end_time := start_time + self.rng.uniform(10, 100)))
        heapq.heappush(self.running, (end_time, trial.id, trial))

    def collect_results(self):
        self.clock_offset += max(self.running[0][0] - self.get_time(), 0)
        now = self.get_time()
        while self.running and self.running[0][0] <= now:
            trial = heapq.heappop(self.running)[2]
            yield trial, Evaluation(trial.x, np.array(self.function(trial.x)))

    def cancel_queued(self) -> None:
        pass

    def compute_utilization(self) -> float:
        """Return the busy fraction until the last submission, after which there is nothing left to give a worker."""
        start_times, end_times = np.array(self.intervals).T
        return (end_times.clip(max=start_times[-1]) - start_times).sum() / (WORKER_COUNT * start_times[-1])


def measure_utilization(budget: int) -> Iterator[Row]:
    for name, (variable_count, objective_count, constraint_count, function) in CASES.items():
        output_spec = OutputSpec.from_counts(objective_count, constraint_count)
        settings = CampaignSettings(space=Space.box([(-2, 2)] * variable_count), output_spec=output_spec, budget=budget)
        with tempfile.TemporaryDirectory() as directory, Journal(Path(directory, "job.jsonl")) as journal:
            start_time, evaluator = time.process_time(), SimulatedEvaluator(function)
            CampaignRunner(Campaign.from_settings(settings, journal)).run_campaign(evaluator)
        assert len(evaluator.intervals) == budget
        yield Row(
            what=f"{WORKER_COUNT} workers, {budget} evaluations, {name}",
            ours=f"{(utilization := evaluator.compute_utilization()):.1%}",
            result=f"{(time.process_time() - start_time) / budget:.3f} CPU s per evaluation",
            must="95%",
            aim="99%",
            met=utilization >= 0.95,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=int, default=640)
    write_results("utilization", measure_utilization(**vars(parser.parse_args())))
