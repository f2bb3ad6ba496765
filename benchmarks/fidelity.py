"""The regret of multi-fidelity search against single-fidelity search at equal cost.

The cheap level costs a tenth of the target. It is either biased (a shifted and rescaled target plus a linear trend) or
useless (an unrelated function of the same scale).
"""

from harness import Row, write_results  # isort: skip

import argparse

import numpy as np
from scipy.stats import gmean

import surrolab
from surrolab import Categorical, Real, Space, problems

SPLITS = {
    "development": ["camel", "hartmann3"],
    "test": ["branin", "goldstein_price", "hartmann6", "shekel10", "styblinski_tang"],
}
FIDELITY = {"variable": "level", "target": "fine", "costs": {"coarse": 0.1, "fine": 1}}
BUDGET_PER_VARIABLE, MIN_BUDGET = 5, 15
SOLVED_REGRET, RATIO_LIMITS = 0.001, (0.1, 10)


def create_styblinski_tang():
    def evaluate_designs(x):
        return (x**4 - 16 * x**2 + 5 * x).sum(axis=1) / 2

    return surrolab.Problem("Styblinski-Tang", Space.box([(-5, 5)] * 4), evaluate_designs, optimum=-156.6646628)


def measure_regret(problem, kind, seed):
    """Return the final regret of one run, as a fraction of the median random design's regret."""
    rng, dimension = np.random.default_rng(seed), len(problem.space)
    quartiles = np.quantile(problem(problem.space.sample(2000, rng)), [0.25, 0.5, 0.75])
    spread, names = quartiles[2] - quartiles[0], problem.space.names
    shift, slopes = rng.uniform(-0.05, 0.05, dimension), rng.normal(0, 0.3 / np.sqrt(dimension), dimension)
    frequencies = rng.normal(0, 4, (5, dimension))

    def evaluate_design(x):
        unit = np.array([x[name] for name in names])
        if x.get("level", "fine") == "fine":
            return problem(problem.space.from_unit(unit))
        if kind == "useless":
            return quartiles[1] + spread * np.sin(frequencies @ unit).mean()
        return 0.8 * problem(problem.space.from_unit(unit + shift)) + spread * (0.5 + slopes @ unit)

    variables = [Real(name, 0, 1) for name in names] + [Categorical("level", ["coarse", "fine"])] * (kind != "single")
    budget, fidelity = max(BUDGET_PER_VARIABLE * dimension, MIN_BUDGET), None if kind == "single" else FIDELITY
    result = surrolab.minimize(evaluate_design, Space(variables), budget=budget, fidelity=fidelity, seed=seed)
    return (problem(problem.space.from_unit(np.array([result.x[name] for name in names]))).item() - problem.optimum) / (
        quartiles[1] - problem.optimum
    )


def generate_rows(split, seeds):
    ratios = {"biased": [], "useless": []}
    for name in SPLITS[split]:
        problem = create_styblinski_tang() if name == "styblinski_tang" else getattr(problems, name)()
        regrets = {
            kind: max(np.mean([measure_regret(problem, kind, seed) for seed in range(seeds)]), SOLVED_REGRET)
            for kind in ("single", *ratios)
        }
        for kind, values in ratios.items():
            values.append(np.clip(regrets[kind] / regrets["single"], *RATIO_LIMITS))
            yield Row(
                what=f"{name}, {kind}",
                ours=f"{regrets[kind]:.3g}",
                peer=f"single fidelity {regrets['single']:.3g}",
                result=f"{values[-1]:.2f}x",
            )
    for kind, (must, aim) in {"biased": (0.5, 0.25), "useless": (1.5, 1.1)}.items():
        ratio = gmean(ratios[kind])
        yield Row(
            what=f"{kind} cheap level",
            ours=f"{seeds} seeds",
            result=f"{ratio:.2f}x",
            must=f"{must}x",
            aim=f"{aim}x",
            met=bool(ratio <= must),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="test", help="tune only on development")
    parser.add_argument("--seeds", type=int, default=10)
    write_results("fidelity", generate_rows(**vars(parser.parse_args())))
