"""Building a `Job` from the job file of `surrolab optimize`, whose keys `JobConfig` defines."""

import math
import shlex
from pathlib import Path
from typing import Any

from surrolab.campaign.settings import CampaignSettings
from surrolab.campaign.simulator.command import Command
from surrolab.campaign.simulator.job import Job
from surrolab.campaign.simulator.schedulers import resolve_executor
from surrolab.config.loading import read_config_file
from surrolab.config.models import JobConfig
from surrolab.core import Floats, InputError, make_unknown_name_error
from surrolab.problems.fidelity import Fidelity
from surrolab.problems.outputs import OutputSpec, parse_output_constraints
from surrolab.problems.space import Space
from surrolab.problems.spec import deserialize_space


def read_job(path: Path, **overrides: int | None) -> Job:
    """Return the job that the file `path` describes. `overrides` that are not None replace the file's values."""
    config = read_config_file(path, JobConfig)
    config = config.model_copy(update={key: value for key, value in overrides.items() if value is not None})
    journal_path = path.parent / (config.journal or path.with_suffix(".jsonl").name)
    try:
        settings = _build_settings(config, path.parent)
        command = _build_command(config, path.parent.resolve(), settings.output_spec.names)
        return Job(settings, command, journal_path, config.workers)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _build_settings(config: JobConfig, job_directory: Path) -> CampaignSettings:
    space = deserialize_space(config.variables, config.limits, config.candidates, directory=job_directory)
    output_spec = OutputSpec(config.objectives, parse_output_constraints(config.constraints))
    warm_start = []
    if config.warm_start:
        from surrolab.campaign.simulator.warm_start import read_warm_start

        warm_start = read_warm_start(job_directory / config.warm_start, space, config.variables, output_spec)
    return CampaignSettings(
        space=space,
        output_spec=output_spec,
        budget=config.budget,
        seed=config.seed,
        method=config.method,
        options=config.options,
        max_consecutive_failures=config.patience,
        warm_start=warm_start,
        initial_designs=[_encode_initial_design(design, index, space) for index, design in enumerate(config.first)],
        fidelity=Fidelity.from_spec(config.fidelity.model_dump(), space) if config.fidelity else None,
        target=config.target,
        time_limit=config.time_limit,
    )


def _build_command(config: JobConfig, job_directory: Path, output_names: list[str]) -> Command:
    try:
        argv = shlex.split(config.command) if isinstance(config.command, str) else config.command
    except ValueError as error:
        raise InputError(f"command: cannot split {config.command!r} into arguments: {error}.") from None
    for name in config.outputs.keys() - set(output_names):
        raise make_unknown_name_error("objective or constraint under `outputs`:", name, output_names)
    return Command(
        argv=argv,
        job_directory=job_directory,
        template=None if config.template is None else (job_directory / config.template).resolve(),
        timeout=config.timeout or math.inf,
        retries=config.retry.times,
        wait=config.retry.wait,
        retry_exit_codes=config.retry.statuses,
        retry_patterns=config.retry.messages,
        variable_names=list(config.variables),
        substitute=config.substitute,
        output_sources=config.outputs,
        slurm=config.slurm and resolve_executor(config.slurm),
    )


def _encode_initial_design(design: dict[str, Any], index: int, space: Space) -> Floats:
    """Return `design`, item `index` of the key `first`, as a row of `space`. Fixed variables may be omitted."""
    is_fixed = dict(zip(space.names, space.lower == space.upper, strict=True))
    fixed_values = {name: value for name, value in space.decode(space.lower).items() if is_fixed[name]}
    try:
        for name in design:
            space.index(name)  # raises for an unknown name
        return space.encode(fixed_values | design)
    except (TypeError, ValueError) as error:
        raise InputError(f"first[{index}]: {error}") from None
