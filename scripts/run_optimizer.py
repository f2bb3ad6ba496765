"""Run one block of repetitions of one optimizer on one problem or suite."""

from pathlib import Path

from surrolab.benchmarking.runner import run_block
from surrolab.benchmarking.runs import write_runs
from surrolab.benchmarking.specs import ComponentSpec
from surrolab.pipeline.script import run_job


def main(
    runs: Path,
    *,
    optimizer_spec: ComponentSpec,
    label: str,
    problem_spec: ComponentSpec,
    block: str,
    size: int,
    budget: int | str,
    seed: int,
    timeout: float,
) -> list[str]:
    repetitions = range(int(block) * size, (int(block) + 1) * size)
    optimizer = optimizer_spec | {"label": label}
    results = run_block(optimizer, problem_spec, repetitions, budget=budget, seed=seed, timeout=timeout)
    write_runs(results, runs)
    # The readers of `runs` apply the current label.
    return ["label"] if any(run.status == "timed out" for run in results) else ["label", "timeout"]


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
