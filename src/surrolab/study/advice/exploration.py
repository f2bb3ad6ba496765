"""The inputs' effects and the optimum near the data, computed in a child process because users' surrogates may hang."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial

import pandas as pd

from surrolab.benchmarking.specs import ComponentSpec
from surrolab.core import InputError
from surrolab.experiments.table import ExperimentTable
from surrolab.study.advice.optimum import find_optimum_near_data
from surrolab.study.advice.surrogates import build_pipeline, compute_partial_dependence
from surrolab.subprocesses import ChildProcess

type Exploration = tuple[pd.DataFrame, dict[str, object], dict[str, list[str]]]


def explore_experiments(
    specs: Sequence[ComponentSpec],
    experiments: ExperimentTable,
    seed: int,
    *,
    distance: float,
    time_limit: float,
    timeout: float,
) -> Exploration:
    """Return the partial dependence curves of the regressors `specs`, and the results of `find_optimum_near_data`.

    Each regressor, and the fit of the boosted trees, adds `timeout` seconds to the solver's `time_limit`.
    """
    explore = partial(_run_exploration, experiments, seed, distance, time_limit)
    with closing(ChildProcess(explore, start_method="spawn")) as process:
        try:
            exploration: Exploration = process.call(specs, timeout=time_limit + timeout * (len(specs) + 1))
        except (TimeoutError, ChildProcessError) as error:
            labels = ", ".join(spec["label"] for spec in specs)
            raise InputError(f"advice.surrogates: fitting {labels} to all rows failed: {error}.") from None
    return exploration


def _run_exploration(
    experiments: ExperimentTable, seed: int, distance: float, time_limit: float, specs: Sequence[ComponentSpec]
) -> Exploration:
    space, designs, y = experiments.space, experiments.designs, experiments.target_values
    models = {spec["label"]: build_pipeline(spec, space, seed).fit(designs, y) for spec in specs}
    curves = compute_partial_dependence(models, experiments, seed)
    return curves, *find_optimum_near_data(experiments, models, distance=distance, time_limit=time_limit)
