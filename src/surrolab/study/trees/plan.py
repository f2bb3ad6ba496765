"""Resolution and validation of the `trees` configuration before any job runs."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from surrolab.core import InputError, make_unknown_name_error

_MAX_JOB_SECONDS = 20 * 3600


def resolve_datasets(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each data set's settings by name. A data set inherits the grid, and its solve batches inherit from it."""
    datasets: dict[str, dict[str, Any]] = {}
    for index, item in enumerate(settings["data"]):
        config_path = f"trees.data[{index}]"
        if ("merck" in item) == ("table" in item) or ("table" in item) != ("target" in item):
            raise InputError(f"{config_path}: expected either `table` and `target`, or `merck`; got {sorted(item)}.")
        if item["name"] in datasets:
            raise InputError(f"{config_path}.name={item['name']!r} is a duplicate; expected a unique name.")
        dataset = {key: settings[key] for key in ("sizes", "depths", "bins", "learners")} | item
        dataset["solves"] = [
            {"sizes": dataset["sizes"], "depths": dataset["depths"]} | batch for batch in item["solves"]
        ]
        for batch in dataset["solves"]:
            _check_in_grid(dataset, batch["learner"], batch["sizes"], batch["depths"], f"{config_path}.solves")
        datasets[item["name"]] = dataset
    if (name := settings["problems"]["data"]) not in datasets:
        raise make_unknown_name_error("value for trees.problems.data:", name, datasets)
    for model in settings["problems"]["models"]:
        _check_in_grid(datasets[name], "boosting", [model["trees"]], [model["depth"]], "trees.problems.models")
    return datasets


def pack_solve_jobs(batches: Iterable[Mapping[str, Any]]) -> list[list[dict[str, Any]]]:
    """Return the distinct solves of `batches`, packed into jobs whose time limits sum to at most 20 hours."""
    time_limits: dict[tuple[str, str, int, int], float] = {}
    for batch in batches:
        for depth, trees in itertools.product(batch["depths"], batch["sizes"]):
            time_limits.setdefault((batch["solver"], batch["learner"], depth, trees), batch["time_limit"])
    jobs: list[list[dict[str, Any]]] = []
    for key, time_limit in time_limits.items():
        if not jobs or time_limit + sum(solve["time_limit"] for solve in jobs[-1]) > _MAX_JOB_SECONDS:
            jobs.append([])
        jobs[-1].append(
            dict(zip(("solver", "learner", "depth", "trees"), key, strict=True)) | {"time_limit": time_limit}
        )
    return jobs


def _check_in_grid(
    dataset: Mapping[str, Any], learner: str, sizes: Iterable[int], depths: Iterable[int], config_path: str
) -> None:
    for key, requested in ("learners", [learner]), ("sizes", sizes), ("depths", depths):
        if missing := [value for value in requested if value not in dataset[key]]:
            raise InputError(
                f"{config_path}: {missing[0]} is not among the {key} of {dataset['name']}, {dataset[key]}."
            )
