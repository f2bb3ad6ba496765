"""The coverage of the output model's 95% intervals on new measurements, from 8 to 200 rows, and its CPU time.

The lab tables need SURROLAB_REFERENCE.
"""

from harness import Row, measure_cpu_seconds, write_results  # isort: skip

import argparse
import os
from functools import partial

import numpy as np
from regret import build_space
from regret_problems import SPLITS, build_problem, get_family_name, select_problem_names
from regret_score import Run

from surrolab import Space
from surrolab.surrogates.output_model import fit_output_model

ROW_COUNTS = (8, 12, 20, 50, 100, 200)
NEW_DESIGN_COUNT = 200
LEVELS = (0.025, 0.975)


def encode_designs(problem, designs):
    """`designs` of the regret benchmark, with the value of each ordinal level in place of its index."""
    columns = [
        np.take(variable.levels, column.astype(int)) if variable.kind == "ordinal" else column
        for variable, column in zip(problem.variables, designs.T, strict=True)
    ]
    return np.column_stack(columns).astype(float)


def measure_coverage(name, row_count, seed):
    """The covered fraction of new random designs, and of the tenth of them with the best predictions."""
    problem, rng = build_problem(name), np.random.default_rng([seed, row_count])
    designs = problem.sample_designs(row_count + NEW_DESIGN_COUNT, rng)
    values = rng.normal(problem.evaluate(designs)[:, 0], Run(name, seed).noise_deviations[0])
    x, row_count = encode_designs(problem, designs), min(row_count, len(designs) * 3 // 4)
    if (model := fit_output_model(build_space(problem), x[:row_count], values[:row_count])) is None:
        return np.nan, np.nan
    low, high = model.predict_quantiles(x[row_count:], LEVELS)
    is_covered = (low <= values[row_count:]) & (values[row_count:] <= high)
    return is_covered.mean(), is_covered[np.argsort(low + high)[: len(low) // 10]].mean()


def generate_coverage_rows(names, seed_count):
    families = np.array([get_family_name(name) for name in names])
    for row_count in ROW_COUNTS:
        runs = [[measure_coverage(name, row_count, seed) for seed in range(seed_count)] for name in names]
        coverages, best_coverages = np.nanmean(runs, axis=1).T
        details = [f"{family} {coverages[families == family].mean():.1%}" for family in dict.fromkeys(families)]
        yield Row(
            what=f"coverage, {row_count} rows",
            ours=f"{coverages.mean():.1%}",
            result=f"{', '.join(details)}; best predicted tenth {best_coverages.mean():.1%}",
            must="90-98%",
            aim="93-97%",
            met=bool(0.9 <= coverages.mean() <= 0.98),
        )


def generate_time_rows():
    rng = np.random.default_rng(0)
    for row_count, dimension in [(50, 6), (200, 100), (3000, 8)]:
        x = rng.random((row_count, dimension))
        y = np.sin(5 * x[:, :6]).sum(axis=1) + rng.normal(0, 0.1, row_count)
        fit_model = partial(fit_output_model, Space.box([(0, 1)] * dimension), x, y)
        yield Row(
            what=f"fit, {row_count:,} rows, {dimension} variables", ours=f"{measure_cpu_seconds(fit_model):.2f} s"
        )
        if row_count == 50:
            predict = partial(fit_model().predict_quantiles, rng.random((1_000_000, dimension)), LEVELS)
            yield Row(what="its intervals for 1,000,000 designs", ours=f"{measure_cpu_seconds(predict, 1):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="test", help="tune only on development")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    patterns = ["noisy/", "mixed/", *["lab/"] * ("SURROLAB_REFERENCE" in os.environ)]
    coverage_rows = generate_coverage_rows(select_problem_names(arguments.split, patterns), arguments.seeds)
    write_results("intervals", [*coverage_rows, *generate_time_rows()])
