"""Benchmark kriging against GPy and scikit-learn: one fit and 1,000 predictions with standard deviations.

Each library estimates one length scale per input and the noise variance by maximum likelihood, with its default initial
values and tolerances. The log likelihoods are in the units of the targets, so they are comparable.
"""

import harness  # isort: split

import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial

import GPy
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern, WhiteKernel

from surrolab.core import Floats, create_rng
from surrolab.problems.multi import osy, poloni
from surrolab.problems.problem import Problem
from surrolab.problems.single import hartmann6
from surrolab.surrogates.kriging import Kriging

CASES = [(hartmann6(), "gaussian"), (osy(), "matern52"), (poloni(), "gaussian")]
REPEATS_BY_ROW_COUNT = {50: 5, 200: 3, 1000: 1}  # row count: timing repeats


def run_surrolab(x: Floats, y: Floats, x_test: Floats, kernel: str) -> float:
    model = Kriging(kernel, prior=False).fit(x, y)
    model.predict(x_test, return_std=True)
    return model.posterior_.log_likelihood


def run_gpy(x: Floats, y: Floats, x_test: Floats, kernel: str) -> float:
    radial_kernel = GPy.kern.RBF if kernel == "gaussian" else GPy.kern.Matern52
    model = GPy.models.GPRegression(x, y[:, None], radial_kernel(x.shape[1], ARD=True))
    model.optimize()
    model.predict(x_test)
    return float(model.log_likelihood())


def run_scikit_learn(x: Floats, y: Floats, x_test: Floats, kernel: str) -> float:
    length_scales = np.ones(x.shape[1])
    radial_kernel = RBF(length_scales) if kernel == "gaussian" else Matern(length_scales, nu=2.5)
    model = GaussianProcessRegressor(ConstantKernel() * radial_kernel + WhiteKernel()).fit(x, y)
    model.predict(x_test, return_std=True)
    return float(model.log_marginal_likelihood_value_)


def sample_data(problem: Problem, n: int) -> tuple[Floats, Floats, Floats]:
    """Return inputs in the unit cube, standardized targets with 10% noise, and test inputs, as suits the peers."""
    rng = create_rng(0, problem.name, n)
    x = rng.random((n + 1000, len(problem.space)))
    y = problem(problem.space.from_unit(x[:n]))[:, 0]
    y += 0.1 * y.std() * rng.standard_normal(n)
    return x[:n], (y - y.mean()) / y.std(), x[n:]


def measure_fit_and_predict(problem: Problem, kernel: str, n: int) -> harness.Row:
    data, likelihoods = (*sample_data(problem, n), kernel), {}

    def record_likelihood(run_library) -> None:
        likelihoods[run_library] = run_library(*data)

    seconds = {
        run_library: harness.measure_cpu_seconds(partial(record_likelihood, run_library), REPEATS_BY_ROW_COUNT[n])
        for run_library in (run_surrolab, run_gpy, run_scikit_learn)
    }
    peer = min((run_gpy, run_scikit_learn), key=seconds.__getitem__)
    ratio, gain = (
        seconds[peer] / seconds[run_surrolab],
        likelihoods[run_surrolab] - max(likelihoods[run_gpy], likelihoods[run_scikit_learn]),
    )
    return harness.Row(
        what=f"{problem.name}, {kernel}, d = {len(problem.space)}, n = {n:,}",
        ours=f"{1000 * seconds[run_surrolab]:.1f} ms",
        peer=f"{1000 * seconds[peer]:.0f} ms ({peer.__name__.removeprefix('run_')})",
        result=f"{ratio:.1f}x, log likelihood {gain:+.2f} on the better peer",
        must="4x",
        aim="8x",
        met=ratio >= 4 and gain > -0.05,
    )


def measure_first_call() -> harness.Row:
    def time_subprocess(import_statement: str, model: str) -> str:
        code = f"{import_statement}; {model}.fit([[0], [1], [2]], [0, 1, 4]); "
        code += "import time; print(f'{time.process_time():.2f} s')"
        return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()

    return harness.Row(
        what="imports and a first fit",
        ours=time_subprocess("from surrolab.surrogates import Kriging", "Kriging()"),
        peer=time_subprocess("from sklearn.gaussian_process import GaussianProcessRegressor as GP", "GP()")
        + " (scikit_learn)",
    )


def generate_rows() -> Iterator[harness.Row]:
    warnings.simplefilter("ignore")
    for n in REPEATS_BY_ROW_COUNT:
        for problem, kernel in CASES:
            yield measure_fit_and_predict(problem, kernel, n)
    yield measure_first_call()


if __name__ == "__main__":
    harness.write_results("kriging", generate_rows())
