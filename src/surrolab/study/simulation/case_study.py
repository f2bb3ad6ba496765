"""The case study of Zaefferer et al.: how closely test functions fitted to a sample match the true landscape."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import kendalltau

from surrolab.core import Floats, InputError, Ints, create_rng
from surrolab.landscapes.field import tabulate
from surrolab.landscapes.interpolation import simulate_at
from surrolab.landscapes.landscape import Landscape
from surrolab.landscapes.sequence_model import SequenceModel
from surrolab.problems.problem import Problem
from surrolab.stats.ranking import dsc_rank
from surrolab.surrogates.likelihood import fit_kriging

TRUTH, ESTIMATION, INTERPOLATION, FULL_SPACE = KINDS = ("truth", "estimation", "m points", "whole space")
MAX_SUBSPACE_SIZE = 1024  # of the slides' workaround, which simulates all sequences with a fixed suffix


def find_equivalent_indices(truth: Landscape) -> Ints:
    """Return each sequence's reverse-complement index if `truth` is symmetric under that map, else the identity."""
    indices = np.arange(len(truth))
    if set(truth.alphabets.letters) not in ({"ACGT"}, {"ACGU"}):
        return indices
    complements = indices[::-1].reshape(truth.alphabets.shape).T.ravel()
    return complements if np.array_equal(truth.fitness, truth.fitness[complements], equal_nan=True) else indices


def split_train_test(truth: Landscape, training_size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the flat indices of a random training set and of the test set.

    Equivalent sequences are one measurement: the training set has at most one of them, and the test set then has none.
    """
    equivalents, measured = find_equivalent_indices(truth), truth.measured_indices
    distinct = measured[measured <= equivalents[measured]]
    if training_size + 2 > len(distinct):
        raise InputError(
            f"Expected a training size of at most {len(distinct) - 2:,}, which leaves 2 of the landscape's "
            f"{len(distinct):,} measurements for testing, got {training_size:,}."
        )
    sample = rng.choice(distinct, training_size, replace=False)
    training_indices = np.where(rng.random(training_size) < 0.5, sample, equivalents[sample])
    return training_indices, measured[~np.isin(measured, [sample, equivalents[sample]])]


class InstanceGenerator:
    """Generates test functions of each kind from one random training set of `truth`. `point_count` is m."""

    def __init__(self, truth: Landscape, training_size: int, point_count: int, rng: np.random.Generator) -> None:
        self._alphabets, self._point_count, self._rng = truth.alphabets, point_count, rng
        indices, self.test_indices = split_train_test(truth, training_size, rng)
        codes, fitness = self._alphabets.unravel_indices(indices).astype(float), truth.fitness[indices]
        self._kriging = fit_kriging(
            codes, fitness, categorical=np.ones(codes.shape[1], dtype=bool), noise=False, shared=True, prior=False
        )
        self._model = SequenceModel(self._alphabets.letters).fit(self._alphabets.decode_indices(indices), fitness)

    def generate_instance(self, kind: str) -> Landscape:
        """Return a new instance of `kind`. All but `FULL_SPACE` use the slides' model: isotropic, without a nugget."""
        if kind == FULL_SPACE:
            return self._model.simulate(int(self._rng.integers(2**63)))
        if kind == ESTIMATION:
            return tabulate(self._kriging, self._alphabets)
        size = self._alphabets.size
        return self.simulate_at(self._rng.choice(size, min(self._point_count, size), replace=False))

    def simulate_at(self, indices: Ints) -> Landscape:
        """Return the interpolant of an unconditional simulation at the flat `indices`."""
        points = self._alphabets.unravel_indices(indices).astype(float)
        return tabulate(simulate_at(self._kriging, points, self._rng, conditional=False), self._alphabets)


def choose_suffix(truth: Landscape) -> str:
    """Return the suffix that defines the subspace. It cycles through the alphabet, which gives the slides' ACGTA."""
    prefix_length = int((np.cumprod(truth.alphabets.shape) <= MAX_SUBSPACE_SIZE).sum())
    suffix_alphabets = truth.alphabets.letters[min(prefix_length, len(truth.alphabets.letters) - 1) :]
    return "".join(letters[site % len(letters)] for site, letters in enumerate(suffix_alphabets))


def measure_instances(
    truth: Landscape, generator: InstanceGenerator, instance_count: int
) -> Iterator[dict[str, object]]:
    """Yield a row for each instance of each kind: its measures, and its correlation with `truth` on the test set."""
    suffix, test_indices = choose_suffix(truth), generator.test_indices
    index_landscape = Landscape(truth.alphabets, np.arange(len(truth), dtype=float))
    subspace_indices = index_landscape.select_subspace(suffix).fitness.astype(int)
    for kind in KINDS[1:]:
        for _ in range(1 if kind == ESTIMATION else instance_count):
            instance = generator.generate_instance(kind)
            subspace_instance = generator.simulate_at(subspace_indices) if kind == INTERPOLATION else instance
            yield {
                "kind": kind,
                **build_measures_row(instance, subspace_instance.select_subspace(suffix)),
                "accuracy": np.corrcoef(instance.fitness[test_indices], truth.fitness[test_indices])[0, 1],
            }


def build_measures_row(landscape: Landscape, subspace: Landscape) -> dict[str, object]:
    """Return the measures of `landscape`, and the number of local optima of `subspace`."""
    return asdict(landscape.measures()) | {"subspace_optima": subspace.measures().local_optima}


def load_problems(**files: Path) -> list[Problem]:
    """Load saved landscapes as benchmark problems, each named by its keyword."""
    return [Landscape.load(path).problem(name) for name, path in files.items()]


def compute_log_ranks(scores: pd.DataFrame, instances: Mapping[str, tuple[str, str, Path]]) -> pd.DataFrame:
    """Return the log10 rank of each run's best sequence. `instances` maps a problem to its landscape, kind and file."""
    tables = []
    for problem, (name, kind, path) in instances.items():
        runs = scores[scores["problem"] == problem]
        log_ranks = np.log10(Landscape.load(path).compute_ranks(runs["best"].to_numpy(float)))
        tables.append(runs[["algorithm"]].assign(landscape=name, kind=kind, value=log_ranks))
    return pd.concat(tables)


def summarize_performance(runs: pd.DataFrame, *, test: str, alpha: float) -> pd.DataFrame:
    """Return the mean log rank, its standard error and the DSC rank, by landscape, kind and optimizer."""
    keys = ["landscape", "kind", "algorithm"]
    table = runs.groupby(keys, sort=False)["value"].agg(["mean", "sem", "size"]).reset_index()
    ranks = {
        name: dsc_rank(rows.rename(columns={"kind": "problem"}), test=test, alpha=alpha).ranks
        for name, rows in runs.groupby("landscape")
    }
    return table.assign(rank=[ranks[name].loc[kind, algorithm] for name, kind, algorithm in table[keys].to_numpy()])


def join_truth(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Join the test functions' rows with the true landscape's on `keys`. The latter's columns end in `_true`."""
    is_truth = table["kind"] == TRUTH
    return table[~is_truth].merge(table[is_truth].drop(columns="kind"), on=keys, suffixes=("", "_true"))


def compute_prediction_errors(performance: pd.DataFrame) -> pd.DataFrame:
    """Return, by kind, the errors of `performance` as a prediction of that on the true landscape.

    The column `noise` is the mean absolute error expected from sampling noise alone.
    """
    rows = join_truth(performance, ["landscape", "algorithm"])
    bias, noise = rows["mean"] - rows["mean_true"], np.sqrt(2 / np.pi) * np.hypot(rows["sem"], rows["sem_true"])
    rows = rows.assign(error=bias.abs(), bias=bias, noise=noise, rank_error=(rows["rank"] - rows["rank_true"]).abs())
    taus = rows.groupby(["kind", "landscape"])[["rank", "rank_true"]].apply(
        lambda ranks: kendalltau(*ranks.to_numpy().T)[0]
    )
    means = rows.groupby("kind", sort=False)[["error", "bias", "noise", "rank_error"]].mean()
    return means.assign(tau=taus.groupby("kind").mean())


def simulate_example(seed: int) -> pd.DataFrame:
    """Return the curves (`kind`, `draw`, `x`, `y`) of the slides' 1-D example, with 6 training points and m = 100."""

    def evaluate_truth(x: Floats) -> Floats:
        return np.asarray(np.exp(-20 * x) + np.sin(6 * x**2) + x)[:, 0]

    rng = create_rng(seed, "one dimension")
    x_train = (np.arange(6)[:, None] + rng.random((6, 1))) / 6
    grid = np.sort(np.append(np.linspace(0, 1, 201), x_train))[:, None]
    kriging = fit_kriging(x_train, evaluate_truth(x_train), kernel="gaussian", noise=False)
    curves = [
        ("data", 0, x_train, evaluate_truth(x_train)),
        (TRUTH, 0, grid, evaluate_truth(grid)),
        (ESTIMATION, 0, grid, kriging.predict(grid)),
    ]
    for kind in ("non-conditional", "conditional"):
        samples = [simulate_at(kriging, rng.random((100, 1)), rng, conditional=kind == "conditional") for _ in range(6)]
        curves += [(kind, number, grid, sample.predict(grid)) for number, sample in enumerate(samples)]
    return pd.concat(
        pd.DataFrame({"kind": kind, "draw": number, "x": x[:, 0], "y": y}) for kind, number, x, y in curves
    )
