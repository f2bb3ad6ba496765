"""Export a benchmark's runs as IOHprofiler data, and those on BBOB also as COCO data."""

from pathlib import Path

from surrolab.benchmarking.histories import build_histories
from surrolab.benchmarking.imported_runs import read_all_runs
from surrolab.pipeline.script import run_job
from surrolab.stats.formats.export import write_coco, write_iohprofiler


def main(
    runs: list[Path],
    imported: list[Path],
    iohprofiler: Path,
    coco: Path,
    *,
    budget: int | str,
    repetitions: int,
    labels: dict[str, str],
) -> None:
    histories = build_histories(read_all_runs(runs, imported, repetitions, budget, labels))
    coco.mkdir()
    write_iohprofiler(histories, iohprofiler)
    write_coco([history for history in histories if history.suite == "bbob"], coco)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
