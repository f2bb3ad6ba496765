"""Record the peers of the regret benchmark. Rows are appended as runs end, and recorded runs are skipped.

Each peer has its default settings, or those of its tutorials where it has no default, and is told about noise.
"""

import harness  # noqa: F401 (limits BLAS to one thread) # isort: skip

import argparse
import importlib.metadata
import itertools
import math
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from regret_problems import FAMILIES, SPLITS, build_problem, get_family_name, select_problem_names
from regret_score import score_run, warm_up_optimizer

PEER_ROWS_PATH = Path(__file__).with_suffix(".csv")


def run_random(run):
    for design in run.problem.sample_designs(run.budget, np.random.default_rng(run.seed)):
        run.measure(design)


def run_optuna(run, sampler_name):
    import optuna

    def suggest_value(trial, variable):
        if variable.kind == "real":
            return trial.suggest_float(variable.name, variable.low, variable.high)
        if variable.kind == "categorical":
            return trial.suggest_categorical(variable.name, range(len(variable.levels)))
        return trial.suggest_int(variable.name, variable.low, variable.high)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if sampler_name == "gp":
        sampler = optuna.samplers.GPSampler(seed=run.seed, deterministic_objective=not run.problem.noise_fraction)
    else:
        sampler = optuna.samplers.TPESampler(seed=run.seed)
    study = optuna.create_study(sampler=sampler)
    while run.remaining_count > 0:
        batch = []
        for _ in range(run.batch_size):
            trial = study.ask()
            batch.append((trial, [suggest_value(trial, variable) for variable in run.problem.variables]))
        for trial, design in batch:
            objective, *constraints = run.measure(design).tolist()
            for index, value in enumerate(constraints):
                trial.set_constraint(f"g{index}", value)
            study.tell(trial, objective)


def run_cobyqa(run):
    """In the unit cube and without batches: from near the center, and then from random designs."""
    from scipy.optimize import NonlinearConstraint, minimize

    rng, (low, high), outputs = np.random.default_rng(run.seed), run.problem.bounds.T, {}

    def measure_once(unit):
        if (key := unit.tobytes()) not in outputs:
            outputs[key] = run.measure(low + np.clip(unit, 0, 1) * (high - low))
        return outputs[key]

    constraint = NonlinearConstraint(lambda unit: measure_once(unit)[1:], -np.inf, 0)
    start = rng.uniform(0.4, 0.6, len(low))
    while run.remaining_count > 0:
        minimize(
            lambda unit: measure_once(unit)[0],
            start,
            method="COBYQA",
            bounds=[(0, 1)] * len(low),
            constraints=[constraint] if run.problem.constraint_count else [],
            # SciPy advises a tenth of the greatest expected change of the variables.
            options={"maxfev": run.remaining_count, "initial_tr_radius": 0.1},
        )
        start = rng.random(len(low))


def run_cma_es(run):
    """From the center, with the default population and the advised step size of a quarter of the range."""
    import cma

    low, high = run.problem.bounds.T
    options = {"bounds": [0, 1], "seed": run.seed + 1, "verbose": -9}  # a seed of 0 would mean the clock
    strategy = cma.CMAEvolutionStrategy(np.full(len(low), 0.5), 0.25, options)
    while run.remaining_count > 0:
        population = strategy.ask()
        strategy.tell(population, [run.measure(low + unit * (high - low))[0] for unit in population])


def run_botorch(run):
    """qLogEI, qLogNEI with noise, or qLogNEHVI with several objectives, which is given the reference point."""
    import torch
    from botorch.acquisition import qLogExpectedImprovement, qLogNoisyExpectedImprovement
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from botorch.optim import optimize_acqf
    from botorch.utils.sampling import draw_sobol_samples
    from gpytorch.mlls import ExactMarginalLogLikelihood

    def measure_negated(designs):
        return -torch.tensor(np.array([run.measure(design) for design in designs.numpy()]))

    torch.manual_seed(run.seed)
    problem, bounds = run.problem, torch.tensor(run.problem.bounds.T)
    dimension, is_pareto = len(problem.variables), problem.objective_count > 1
    initial_count = run.batch_size * math.ceil(min(2 * (dimension + 1), run.budget / 5) / run.batch_size)
    x = draw_sobol_samples(bounds, initial_count, 1, seed=run.seed)[:, 0]
    y = measure_negated(x)
    while run.remaining_count > 0:
        variances = torch.tensor(run.noise_deviations**2).expand_as(y) if problem.noise_fraction else None
        model = SingleTaskGP(x, y, variances, input_transform=Normalize(dimension, bounds=bounds))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        if is_pareto:
            reference_point = (-problem.reference_point).tolist()
            acquisition = qLogNoisyExpectedHypervolumeImprovement(model, reference_point, x, prune_baseline=True)
        elif problem.noise_fraction:
            acquisition = qLogNoisyExpectedImprovement(model, x)
        else:
            acquisition = qLogExpectedImprovement(model, y.max())
        settings = {"num_restarts": 10, "raw_samples": 512, "options": {"maxiter": 200}, "sequential": is_pareto}
        batch = optimize_acqf(acquisition, bounds, run.batch_size, **settings)[0].detach()
        x, y = torch.cat([x, batch]), torch.cat([y, measure_negated(batch)])


def run_baybe(run, use_mordred):
    from baybe import Campaign, Settings
    from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter, SubstanceParameter
    from baybe.searchspace import SearchSpace
    from baybe.targets import NumericalTarget

    def build_parameter(variable):
        if variable.kind == "ordinal":
            return NumericalDiscreteParameter(variable.name, variable.levels)
        if use_mordred and variable.smiles:
            return SubstanceParameter(variable.name, variable.smiles, encoding="MORDRED")
        return CategoricalParameter(variable.name, variable.levels, encoding="OHE")

    variables = run.problem.variables
    columns = zip(variables, run.problem.candidates.astype(int).T, strict=True)
    candidates = pd.DataFrame({variable.name: np.take(variable.levels, indices) for variable, indices in columns})
    with Settings(random_seed=run.seed):
        space = SearchSpace.from_dataframe(candidates, [build_parameter(variable) for variable in variables])
        campaign = Campaign(space, NumericalTarget("objective", minimize=True).to_objective())
        while run.remaining_count > 0:
            batch = campaign.recommend(run.batch_size)
            designs = np.column_stack([batch[variable.name].map(variable.levels.index) for variable in variables])
            campaign.add_measurements(batch.assign(objective=[run.measure(design)[0] for design in designs]))


# Each optimizer, and the package whose version is recorded.
CHEAP_PEERS = {
    "random": (run_random, "numpy"),
    "optuna_tpe": (partial(run_optuna, sampler_name="tpe"), "optuna"),
    "cobyqa": (run_cobyqa, "scipy"),
    "cma_es": (run_cma_es, "cma"),
}
EXPENSIVE_PEERS = {
    "baybe": (partial(run_baybe, use_mordred=False), "baybe"),
    "baybe_mordred": (partial(run_baybe, use_mordred=True), "baybe"),
    "botorch": (run_botorch, "botorch"),
    "optuna_gp": (partial(run_optuna, sampler_name="gp"), "optuna"),
}
PEERS = CHEAP_PEERS | EXPENSIVE_PEERS


def is_applicable(peer, problem_name):
    if peer == "baybe_mordred" and not any(variable.smiles for variable in build_problem(problem_name).variables):
        return False
    return peer == "random" or peer in FAMILIES[get_family_name(problem_name)].peers


def record_runs(peers, problem_names, seed_count, path):
    """Seed by seed, so that an interrupted record is balanced."""
    recorded = set(pd.read_csv(path).set_index(["seed", "problem", "optimizer"]).index) if path.exists() else set()
    started_peers = set()
    for seed, problem_name, peer in itertools.product(range(seed_count), problem_names, peers):
        if (seed, problem_name, peer) in recorded or not is_applicable(peer, problem_name):
            continue
        optimize, package = PEERS[peer]
        if peer not in started_peers:
            started_peers.add(peer)
            warm_up_optimizer(optimize, problem_name)
        version = importlib.metadata.version(package)
        row = {"optimizer": peer, "version": version, **score_run(optimize, problem_name, seed)}
        pd.DataFrame([row]).to_csv(path, mode="a", header=not path.exists(), index=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="parts of problem names, such as lab/ or g10; by default all")
    parser.add_argument("--split", choices=SPLITS, default="test", help="of the expensive peers; the others run both")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--output", type=Path, default=PEER_ROWS_PATH)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for peers, splits in [(CHEAP_PEERS, SPLITS), (EXPENSIVE_PEERS, [arguments.split])]:
        problem_names = [name for split in splits for name in select_problem_names(split, arguments.patterns)]
        record_runs(peers, problem_names, arguments.seeds, arguments.output)


if __name__ == "__main__":
    main()
