"""The problems of the regret benchmark. Tune only on the development split. This module does not import surrolab."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import moocore
import numpy as np
import pandas as pd
import regret_functions as functions


@dataclass(frozen=True)
class Family:
    budget: int
    batch_size: int
    peers: tuple[str, ...]


FAMILIES = {
    "lab": Family(50, 5, ("baybe", "baybe_mordred", "optuna_tpe")),
    "noisy": Family(80, 4, ("botorch", "optuna_gp")),
    "constrained": Family(100, 1, ("cobyqa", "optuna_gp")),
    "high_dimensional": Family(200, 10, ("botorch", "cobyqa", "cma_es")),
    "mixed": Family(100, 1, ("optuna_gp", "optuna_tpe")),
    "pareto": Family(60, 4, ("botorch",)),
}


@dataclass(frozen=True)
class Variable:
    """`kind` is real, integer, ordinal or categorical. For the last two, a design holds an index into `levels`."""

    name: str
    kind: str = "real"
    low: float = 0
    high: float = 1
    levels: tuple = ()
    smiles: dict[str, str] | None = None
    descriptors: pd.DataFrame | None = None  # indexed by level


@dataclass(frozen=True)
class Problem:
    """`function` maps (n, d) designs to noise-free objectives, all minimized, and then constraints."""

    variables: list[Variable]
    function: Callable[[np.ndarray], np.ndarray]
    optimum: float = 0  # with several objectives, the hypervolume of the Pareto front
    objective_count: int = 1
    constraint_count: int = 0
    noise_fraction: float = 0  # of each objective's standard deviation over random designs
    candidates: np.ndarray | None = None  # the designs of a lab table
    reference_point: np.ndarray | None = None

    @property
    def bounds(self):
        return np.array([(variable.low, variable.high) for variable in self.variables], dtype=float)

    def evaluate(self, designs):
        return self.function(designs).reshape(len(designs), -1)

    def sample_designs(self, count, rng):
        """Uniform random designs; from a lab table, at most all of its rows, each once."""
        if self.candidates is not None:
            return rng.permutation(self.candidates)[:count]
        low, high = self.bounds.T
        is_discrete = np.array([variable.kind != "real" for variable in self.variables])
        designs = rng.uniform(low, high + is_discrete, (count, len(low)))
        return np.where(is_discrete, np.floor(designs), designs)


def build_level_variable(name, kind, levels, **annotations):
    return Variable(name, kind, 0, len(levels) - 1, tuple(levels), **annotations)


def build_box(bounds):
    return [Variable(f"x{index}", "real", low, high) for index, (low, high) in enumerate(bounds)]


def sample_minimizer(dimension, rng):
    """Coordinates in [0, 1] that are away from the center and from the bounds."""
    return 0.5 + rng.choice([-1, 1], dimension) * rng.uniform(0.08, 0.35, dimension)


def sample_rotation(dimension, rng):
    return np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]


def read_lab_file(file_name):
    return pd.read_csv(Path(os.environ["SURROLAB_REFERENCE"]) / "lab" / file_name)


def read_annotations(file_name, column, levels):
    """The SMILES and descriptors that exist for a categorical `column` of a lab table."""
    if file_name.startswith("buchwald"):
        return {"smiles": dict(zip(levels, levels, strict=True))}
    if file_name == "direct_arylation.csv":
        table = read_lab_file(f"direct_arylation_{column}.csv").set_index(column).loc[levels]
        return {"smiles": table.pop("smiles").to_dict(), "descriptors": table}
    if file_name == "perovskites.csv":
        table = read_lab_file("perovskites_descriptors.csv").query("variable == @column")
        return {"descriptors": table.pivot(index="level", columns="descriptor", values="value").loc[levels]}
    return {}


def build_lab(file_name, input_count, output, sign, rng):
    """Minimize `sign * output`. A design that is not in the table gets the result of the nearest row."""
    table, variables = read_lab_file(file_name), []
    for column in table.columns[:input_count]:
        levels = sorted(table[column].unique().tolist())
        if pd.api.types.is_numeric_dtype(table[column]):
            variables.append(build_level_variable(column, "ordinal", levels))
        else:
            levels = rng.permutation(levels).tolist()
            annotations = read_annotations(file_name, column, levels)
            variables.append(build_level_variable(column, "categorical", levels, **annotations))
    candidates = np.column_stack([table[variable.name].map(variable.levels.index) for variable in variables])
    values, widths = sign * table[output].to_numpy(), candidates.max(axis=0)

    def look_up(designs):
        return values[[np.abs((candidates - design) / widths).sum(axis=1).argmin() for design in designs]]

    return Problem(variables, look_up, values.min(), candidates=candidates.astype(float))


def build_shifted(function, dimension, rng, *, active_count=None, decay=1, rotate=False, noise_fraction=0):
    """`function` of `active_count` random variables, whose scales fall geometrically from 1 to `decay`."""
    active = rng.permutation(dimension)[:active_count]
    minimizer, transform = sample_minimizer(len(active), rng), np.diag(np.geomspace(1, decay, len(active)))
    if rotate:
        transform = transform @ sample_rotation(len(active), rng)
    return Problem(
        build_box([(0, 1)] * dimension),
        lambda designs: function((designs[:, active] - minimizer) @ transform),
        noise_fraction=noise_fraction,
    )


def build_hartmann(dimension, rng, *, noise_fraction=0):
    active = rng.permutation(dimension)[:6]
    return Problem(
        build_box([(0, 1)] * dimension),
        lambda designs: functions.compute_hartmann(designs[:, active]),
        functions.HARTMANN_MINIMUM,
        noise_fraction=noise_fraction,
    )


def build_constrained(function, bounds, optimum, rng):
    constraint_count = function(np.mean(bounds, axis=1)[None]).shape[1] - 1
    return Problem(build_box(bounds), function, optimum, constraint_count=constraint_count)


def build_mixed(function, real_count, integer_highs, level_counts, rng, *, rotate=False):
    """Each level moves the numeric minimizer and adds a penalty, which is 0 for one level of each categorical."""
    variables = build_box([(0, 1)] * real_count)
    variables += [Variable(f"n{index}", "integer", 0, high) for index, high in enumerate(integer_highs)]
    widths = np.array([variable.high for variable in variables])
    numeric_count = len(variables)
    for index, count in enumerate(level_counts):
        variables.append(build_level_variable(f"c{index}", "categorical", "abcdefgh"[:count]))
    base = sample_minimizer(numeric_count, rng)
    rotation = sample_rotation(numeric_count, rng) if rotate else np.eye(numeric_count)
    shifts = [rng.normal(0, 0.2 / np.sqrt(len(level_counts)), (count, numeric_count)) for count in level_counts]
    penalty_scale = np.median(function((rng.random((1000, numeric_count)) - base) @ rotation)) / len(level_counts)
    penalties = [penalty_scale * rng.permutation([0, *rng.uniform(0.05, 0.5, count - 1)]) for count in level_counts]

    def compute_objective(designs):
        levels = designs[:, numeric_count:].astype(int).T
        shift = sum(table[level] for table, level in zip(shifts, levels, strict=True))
        penalty = sum(table[level] for table, level in zip(penalties, levels, strict=True))
        minimizers = widths * np.clip(base + shift, 0.05, 0.95)
        minimizers[:, real_count:] = minimizers[:, real_count:].round()
        return function((designs[:, :numeric_count] - minimizers) / widths @ rotation) + penalty

    return Problem(variables, compute_objective)


def build_pareto(function, objective_count, dimension, noise_fraction, rng):
    """The reference point is a tenth of the front's range beyond its nadir."""
    position_count = objective_count - 1
    minimizer = sample_minimizer(dimension - position_count, rng)
    axes = [np.linspace(0, 1, round(250_000 ** (1 / position_count)))] * position_count
    positions = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, position_count)
    front = moocore.filter_dominated(function(positions, np.zeros(len(positions))))
    reference_point = front.max(axis=0) + 0.1 * np.ptp(front, axis=0)

    def compute_objectives(designs):
        distance = 6 * ((designs[:, position_count:] - minimizer) ** 2).mean(axis=1)
        return function(designs[:, :position_count], distance)

    return Problem(
        build_box([(0, 1)] * dimension),
        compute_objectives,
        moocore.hypervolume(front, ref=reference_point),
        objective_count,
        noise_fraction=noise_fraction,
        reference_point=reference_point,
    )


# A name is FAMILY/PROBLEM, and seeds its problem's shifts. Changing either invalidates the peers' recorded rows.
# fmt: off
SPLITS = {
    "development": {
        "lab/buchwald_b": partial(build_lab, "buchwald_b.csv.gz", 4, "yield", -1),
        "lab/direct_arylation": partial(build_lab, "direct_arylation.csv", 5, "yield", -1),
        "lab/perovskites": partial(build_lab, "perovskites.csv", 3, "hse_gap", 1),
        "lab/lnp3_loading": partial(build_lab, "lnp3.csv", 5, "drug_loading", -1),
        "noisy/hartmann_6": partial(build_hartmann, 6, noise_fraction=0.2),
        "noisy/ellipsoid_10":
            partial(build_shifted, functions.compute_ellipsoid, 10, rotate=True, noise_fraction=0.1),
        "noisy/absolute_sum_7": partial(build_shifted, functions.compute_absolute_sum, 7, noise_fraction=0.1),
        "noisy/ackley_5": partial(build_shifted, functions.compute_ackley, 5, noise_fraction=0.15),
        "noisy/levy_8": partial(build_shifted, functions.compute_levy, 8, noise_fraction=0.03),
        "constrained/g04":
            partial(build_constrained, functions.compute_g04, [(78, 102), (33, 45), *[(27, 45)] * 3], -30665.5387),
        "constrained/g07": partial(build_constrained, functions.compute_g07, [(-10, 10)] * 10, 24.3062091),
        "constrained/spring":
            partial(build_constrained, functions.compute_spring, [(0.05, 2), (0.25, 1.3), (2, 15)], 0.01266523),
        "constrained/pressure_vessel": partial(
            build_constrained, functions.compute_pressure_vessel, [*[(0.0625, 6.1875)] * 2, *[(10, 200)] * 2], 5885.3328
        ),
        "high_dimensional/hartmann_6_of_50": partial(build_hartmann, 50),
        "high_dimensional/levy_10_of_100": partial(build_shifted, functions.compute_levy, 100, active_count=10),
        "high_dimensional/decaying_absolute_sum_60":
            partial(build_shifted, functions.compute_absolute_sum, 60, decay=0.003),
        "high_dimensional/rosenbrock_30": partial(build_shifted, functions.compute_rosenbrock, 30),
        "mixed/ellipsoid_8": partial(build_mixed, functions.compute_ellipsoid, 5, [10], [4, 3], rotate=True),
        "mixed/ackley_7": partial(build_mixed, functions.compute_ackley, 4, [], [3, 3, 5]),
        "mixed/absolute_sum_12": partial(build_mixed, functions.compute_absolute_sum, 6, [5, 20], [2, 3, 4, 5]),
        "mixed/log_rosenbrock_7": partial(build_mixed, functions.compute_log_rosenbrock, 4, [8, 15], [6]),
        "pareto/zdt1_6": partial(build_pareto, functions.compute_zdt1, 2, 6, 0.1),
        "pareto/zdt3_4": partial(build_pareto, functions.compute_zdt3, 2, 4, 0.05),
        "pareto/dtlz2_5": partial(build_pareto, functions.compute_dtlz2, 3, 5, 0.1),
        "pareto/dtlz2_4": partial(build_pareto, functions.compute_dtlz2, 2, 4, 0.2),
    },
    "test": {
        "lab/buchwald_a": partial(build_lab, "buchwald_a.csv.gz", 4, "yield", -1),
        "lab/lnp3_diameter": partial(build_lab, "lnp3.csv", 5, "particle_diameter", 1),
        "lab/crossed_barrel": partial(build_lab, "crossed_barrel.csv", 4, "toughness", -1),
        "noisy/gaussian_well_8":
            partial(build_shifted, functions.compute_gaussian_well, 8, rotate=True, noise_fraction=0.2),
        "noisy/absolute_maximum_6":
            partial(build_shifted, functions.compute_absolute_maximum, 6, rotate=True, noise_fraction=0.1),
        "noisy/rastrigin_5": partial(build_shifted, functions.compute_rastrigin, 5, noise_fraction=0.05),
        "constrained/welded_beam": partial(
            build_constrained, functions.compute_welded_beam, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 1.724852
        ),
        "constrained/g10": partial(
            build_constrained, functions.compute_g10, [(100, 1e4), *[(1e3, 1e4)] * 2, *[(10, 1e3)] * 5], 7049.24802
        ),
        "constrained/speed_reducer": partial(
            build_constrained,
            functions.compute_speed_reducer,
            [(2.6, 3.6), (0.7, 0.8), (17, 28), (7.3, 8.3), (7.3, 8.3), (2.9, 3.9), (5, 5.5)],
            2994.471066,
        ),
        "high_dimensional/ackley_6_of_80": partial(build_shifted, functions.compute_ackley, 80, active_count=6),
        "high_dimensional/decaying_rastrigin_40": partial(build_shifted, functions.compute_rastrigin, 40, decay=0.01),
        "high_dimensional/different_powers_25":
            partial(build_shifted, functions.compute_different_powers, 25, rotate=True),
        "mixed/gaussian_well_10": partial(build_mixed, functions.compute_gaussian_well, 5, [6, 12], [3, 4, 4]),
        "mixed/levy_8": partial(build_mixed, functions.compute_levy, 5, [16], [5, 3]),
        "mixed/different_powers_9":
            partial(build_mixed, functions.compute_different_powers, 6, [9], [8, 2], rotate=True),
        "pareto/zdt2_5": partial(build_pareto, functions.compute_zdt2, 2, 5, 0.15),
        "pareto/dtlz7_4": partial(build_pareto, functions.compute_dtlz7, 2, 4, 0.05),
    },
}
# fmt: on


def get_family_name(problem_name):
    return problem_name.partition("/")[0]


@cache
def build_problem(name):
    builder = (SPLITS["development"] | SPLITS["test"])[name]
    return builder(np.random.default_rng(zlib.crc32(name.encode())))


def select_problem_names(split, patterns=()):
    """The names in `split` that contain any of `patterns`, or all of them without `patterns`."""
    return [name for name in SPLITS[split] if not patterns or any(pattern in name for pattern in patterns)]
