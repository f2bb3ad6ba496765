"""The experiment behind Tables 1-6 of Mlakar, Tušar and Filipič.

NSGA-II runs on exact values. Each comparison in its selection is repeated with a surrogate trained once on random
designs: by Pareto dominance on the predicted means, and by the relations under uncertainty on the prediction intervals.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.mutation.pm import PM

from surrolab.core import Floats, Ints, create_rng
from surrolab.optimizers.evolutionary.pymoo_adapter import run_pymoo_algorithm
from surrolab.problems.problem import Problem
from surrolab.surrogates.forest import Forest
from surrolab.surrogates.kriging import Kriging
from surrolab.surrogates.relations import Boxes, evaluate_first, relate
from surrolab.surrogates.validation import INTERVAL_STD_COUNT

_POPULATION_SIZE = 100
_MAX_GP_TRAINING_SIZE = 200  # the paper uses larger training sets only for forests


@dataclass(frozen=True)
class Trajectory:
    """The distinct designs of a run, their outputs, and the row indices that take part in each selection."""

    x: Floats
    values: Floats
    selection_indices: Ints  # (generations - 1, parents and offspring)
    constraint_count: int


def trace_nsga2(problem: Problem, generations: int, rng: np.random.Generator) -> Trajectory:
    """Run NSGA-II on `problem` with the paper's settings, and record the parents and offspring of each selection."""
    mutation = PM(prob=1.0, prob_var=1 / len(problem.space), eta=20)
    algorithm = NSGA2(_POPULATION_SIZE, crossover=SBX(prob=0.9, eta=20), mutation=mutation, eliminate_duplicates=False)
    steps, populations = run_pymoo_algorithm(algorithm, problem.create_task(_POPULATION_SIZE * generations), rng), []
    offspring = next(steps)
    for _ in range(generations - 1):
        offspring = steps.send(problem(offspring))
        populations += [problem.space.repair(algorithm.pop.get("X")), offspring]
    x, rows = np.unique(np.vstack(populations), axis=0, return_inverse=True)
    return Trajectory(x, problem(x), rows.reshape(generations - 1, -1), problem.constraints)


def count_comparisons(trajectory: Trajectory, centers: Floats, half_widths: Floats) -> Counter[str]:
    """Count the ordered pairs of all selections: in total, incorrectly related, and needing an interval reduction.

    As in the paper, an exact evaluation is discarded after each pair.
    """
    make_boxes = partial(Boxes.around, constraints=trajectory.constraint_count)
    all_exact = make_boxes(trajectory.values)
    all_means, all_intervals = make_boxes(centers), make_boxes(centers, half_widths)
    counts: Counter[str] = Counter()
    off_diagonal = ~np.eye(trajectory.selection_indices.shape[1], dtype=bool)
    for rows in trajectory.selection_indices:
        exact, means, intervals = all_exact[rows], all_means[rows], all_intervals[rows]
        expected = relate(exact[:, None], exact)
        unreduced, reduced = relate(intervals[:, None], intervals), relate(exact[:, None], intervals)
        undetermined, row_first = ~unreduced.astype(bool), evaluate_first(intervals[:, None], intervals)
        # Incorrect after evaluating the row's solution (transposed: the column's). Evaluating both is always correct.
        wrong_if_reduced = reduced.astype(bool) & (reduced != expected)
        masks = {
            "comparisons": off_diagonal,
            "pareto_incorrect": relate(means[:, None], means) != expected,
            "incorrect": (~undetermined & (unreduced != expected))
            | (undetermined & ((row_first & wrong_if_reduced) | (~row_first & wrong_if_reduced.T))),
            "reductions": undetermined,
        }
        counts.update({name: int(np.count_nonzero(mask & off_diagonal)) for name, mask in masks.items()})
    return counts


def compare_models(
    problem: Problem,
    repetition: int,
    *,
    sizes: Sequence[int],
    trees: int,
    generations: int,
    seed: int,
    published_widths: Mapping[int, float],
) -> Iterator[dict[str, object]]:
    """Yield one row per model and training size, all computed on the same NSGA-II trajectory.

    `implied` counts the reductions of intervals centered on the true values, with the GP's published width.
    """
    trajectory = trace_nsga2(problem, generations, create_rng(seed, "nsga2", problem.name, repetition))
    for size in sizes:
        rng = create_rng(seed, "training", problem.name, repetition, size)
        x = problem.space.sample(size, rng)
        gp = {"gp": Kriging("gaussian", prior=False)} if size <= _MAX_GP_TRAINING_SIZE else {}
        for name, model in {**gp, "forest": Forest(trees, random_state=int(rng.integers(2**31)))}.items():
            # Only the objectives are modeled: the constraints keep their exact values.
            centers, half_widths = trajectory.values.copy(), np.zeros_like(trajectory.values)
            for j, y in enumerate(problem(x).T[: problem.objectives]):
                centers[:, j], std = model.fit(x, y).predict(trajectory.x, return_std=True)
                half_widths[:, j] = INTERVAL_STD_COUNT * std
            is_covered = np.abs(centers - trajectory.values) <= half_widths
            row = {
                "model": name,
                "problem": problem.name,
                "n_train": size,
                "repetition": repetition,
                **count_comparisons(trajectory, centers, half_widths),
                "width": 2 * half_widths[trajectory.selection_indices, : problem.objectives].mean(),
                "coverage": is_covered[trajectory.selection_indices, : problem.objectives].mean(),
            }
            if name == "gp" and size in published_widths:
                half_widths[:, : problem.objectives] = published_widths[size] / 2
                row["implied"] = count_comparisons(trajectory, trajectory.values, half_widths)["reductions"]
            yield row
