"""Searches that mutate a few variables at a time. They are designed for sequences and accept any space.

Neither evaluates a design twice, and both terminate when they find no new one. Designs are ordered by total constraint
violation and then by objective value, with failures last.
"""

from collections.abc import Generator, Iterator

import numpy as np

from surrolab.core import Floats, InputError, Ints
from surrolab.optimizers.protocol import Steps
from surrolab.problems.problem import Task
from surrolab.problems.space import Space

type Cost = tuple[float, float]  # violation, objective
_NUMERIC_NEIGHBOR_COUNT = 6  # the hill climber's neighbors along each numeric variable
_MAX_STALLED_ITERATIONS = 1000  # after this many without a new design, the space counts as exhausted


def hill_climber(task: Task, rng: np.random.Generator) -> Steps:
    """Run first-improvement hill climbing, with neighbors in random order and a random restart at local optima."""
    archive = _Archive(task)
    while archive.start_iteration():
        x = task.space.sample(1, rng)
        [cost] = yield from archive.evaluate_designs(x)
        neighbors = _generate_neighbors(task.space, x, rng)
        while (neighbor := next(neighbors, None)) is not None:
            [neighbor_cost] = yield from archive.evaluate_designs(neighbor)
            if neighbor_cost < cost:
                cost, neighbors = neighbor_cost, _generate_neighbors(task.space, neighbor, rng)


def evolution(
    task: Task,
    rng: np.random.Generator,
    *,
    population: int = 20,
    offspring: int = 10,
    mutations: int = 1,
    crossover: float = 0.5,
) -> Steps:
    """Run a (`population` + `offspring`) evolutionary algorithm with binary tournament selection.

    A child is the uniform crossover of two parents with probability `crossover`, and otherwise a copy of one. Then
    `mutations` of its variables are mutated, plus one for each consecutive generation without a new design.
    """
    if min(population, offspring, mutations) < 1 or not 0 <= crossover <= 1:
        raise InputError(
            "Expected population, offspring and mutations >= 1 and 0 <= crossover <= 1, "
            f"got {population=}, {offspring=}, {mutations=} and {crossover=}."
        )
    space, archive = task.space, _Archive(task)
    free_columns = np.flatnonzero(space.upper > space.lower)
    children = space.sample(population, rng)
    members: list[tuple[Cost, bytes]] = []
    while archive.start_iteration():
        costs = yield from archive.evaluate_designs(children)
        # Children precede the members and so win ties, which allows neutral drift across plateaus.
        candidates = dict.fromkeys([*zip(costs, map(np.ndarray.tobytes, children), strict=True), *members])
        members = sorted(candidates, key=lambda member: member[0])[:population]
        winners = rng.integers(len(members), size=(2, 2 * offspring)).min(axis=0)
        parents: Floats = np.array([np.frombuffer(members[i][1]) for i in winners])
        is_crossed = (rng.random((offspring, 1)) < crossover) & (rng.random((offspring, len(space))) < 0.5)
        mutation_count = min(mutations + archive.stalled_count, len(free_columns))
        columns = free_columns[rng.random((offspring, len(free_columns))).argsort(axis=1)[:, :mutation_count]]
        children = _mutate_designs(space, np.where(is_crossed, parents[offspring:], parents[:offspring]), columns, rng)
        if mutation_count == len(free_columns) and archive.stalled_count > mutation_count:
            children = space.sample(offspring, rng)


class _Archive:
    """A cache of the cost of every evaluated design."""

    def __init__(self, task: Task) -> None:
        if task.objectives != 1:
            raise InputError(f"Methods 'hill_climber' and 'evolution' expect one objective, got {task.objectives}.")
        self._costs: dict[bytes, Cost] = {}
        self._space_size = task.space.size
        self.stalled_count = 0  # iterations since the last new design

    def start_iteration(self) -> bool:
        """Count an iteration, and return False if the space is exhausted."""
        self.stalled_count += 1
        return len(self._costs) < self._space_size and self.stalled_count < _MAX_STALLED_ITERATIONS

    def evaluate_designs(self, designs: Floats) -> Generator[Floats, Floats, list[Cost]]:
        """Yield the uncached rows of `designs` (n, d) for evaluation, and return the costs of all rows."""
        keys = [(x + 0.0).tobytes() for x in designs]  # adding zero turns -0.0 into 0.0
        if uncached := {key: x for key, x in zip(keys, designs, strict=True) if key not in self._costs}:
            values = yield np.array(list(uncached.values()))
            values = np.where(np.isnan(values), np.inf, values)
            costs = zip(np.maximum(values[:, 1:], 0).sum(axis=1).tolist(), values[:, 0].tolist(), strict=True)
            self._costs.update(zip(uncached, costs, strict=True))
            self.stalled_count = 0
        return [self._costs[key] for key in keys]


def _generate_neighbors(space: Space, x: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """Yield designs (1, d) that differ from `x` in one variable: each other category, or a random numeric step."""
    counts = np.where(space.categorical, space.upper, _NUMERIC_NEIGHBOR_COUNT * (space.upper > space.lower)).astype(int)
    columns = np.repeat(np.arange(len(space)), counts)
    for move in rng.permutation(len(columns)):
        if space.categorical[j := columns[move]]:
            neighbor = x.copy()
            neighbor[0, j] = (x[0, j] + 1 + move % counts[j]) % (counts[j] + 1)
            yield space.repair(neighbor)
        else:
            yield _mutate_designs(space, x, np.array([[j]]), rng)


def _mutate_designs(space: Space, designs: Floats, columns: Ints, rng: np.random.Generator) -> Floats:
    """Return `designs` (n, d) with `columns` (n, k) set to another category, or moved by 1% to 100% of their range."""
    rows = np.arange(len(designs))[:, None]
    level_counts = np.where(space.categorical, space.upper + 1, 2)[columns]
    mutants = designs.copy()
    mutants[rows, columns] = (designs[rows, columns] + rng.integers(1, level_counts.astype(int))) % level_counts
    if space.categorical.all():
        return space.repair(mutants)
    unit = space.to_unit(np.where(space.categorical, mutants, designs))
    level_spacing = (space.step / np.maximum(space.upper - space.lower + space.step, np.finfo(float).tiny))[columns]
    steps = np.maximum(10 ** rng.uniform(-2, 0, columns.shape), level_spacing) * rng.choice([-1, 1], columns.shape)
    unit[rows, columns] += steps * ~space.categorical[columns]
    perturbed = space.from_unit(unit)
    # Rounding error from the round trip through the unit cube would make an unchanged design appear new.
    return space.repair(np.where(np.abs(perturbed - designs) <= 1e-12 * np.abs(designs), designs, perturbed))
