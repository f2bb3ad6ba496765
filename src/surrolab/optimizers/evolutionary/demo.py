"""DEMO, differential evolution for multi-objective optimization (Robič and Filipič 2005).

`Population` compares and selects solutions by their confidence intervals. With exact values this reduces to Pareto
dominance, so GP-DEMO and generational evolution control use the same class, with some candidates predicted instead of
evaluated.
"""

from collections.abc import Callable

import numpy as np

from surrolab.core import Floats, InputError, Ints
from surrolab.optimizers.evolutionary.selection import prune_by_crowding, select_survivors
from surrolab.optimizers.protocol import Steps
from surrolab.problems.problem import Task
from surrolab.surrogates.relations import Boxes, Relation, Relations, evaluate_first, relate

_DIFFERENTIAL_WEIGHT, _CROSSOVER_RATE = 0.5, 0.3  # F and CR of DE/rand/1/bin, as in the GP-DEMO paper
type Predictor = Callable[[Floats], tuple[Floats, Floats]]  # designs -> centers and half-widths of the output intervals


def demo(task: Task, rng: np.random.Generator, *, population: int | None = None, batch: int = 1) -> Steps:
    """Run DEMO. The default `population` is a tenth of the budget, clipped to [8, 100].

    As published, each candidate is generated after the previous one has been compared with its parent. `batch`
    generates that many at a time, for parallel evaluation.
    """
    state = Population(task, rng, size=population, candidates=None, batch=batch)
    yield from state.evaluate_initial_members()
    while not state.is_finished:
        yield from state.run_generation(None)


class Population:
    """Each candidate is a row of `x`, `centers`, `half_widths` and `is_exact`. `members` lists the current rows."""

    def __init__(self, task: Task, rng: np.random.Generator, *, size: int | None, candidates: int | None, batch: int):
        self.task, self.rng, self.batch = task, rng, batch
        self.size = min(100, max(8, task.budget // 10)) if size is None else size
        candidates = max(10_000, task.budget) if candidates is None else candidates
        if not 4 <= self.size <= min(2000, candidates) or batch < 1:
            raise InputError(
                "Expected 4 <= population <= 2000, candidates >= population and batch >= 1, "
                f"got population={self.size}, candidates={candidates} and batch={batch}."
            )
        self.x = np.zeros((candidates, len(task.space)))
        self.centers, self.half_widths = np.zeros((2, candidates, task.objectives + task.constraints))
        self.is_exact = np.zeros(candidates, dtype=bool)
        self.members = np.arange(min(self.size, task.budget))
        self.evaluation_cache: dict[bytes, int] = {}  # the row of each evaluated design, oldest first
        self._candidate_count = 0
        self._reserved_budget = 0  # the evaluations that the final front would require

    @property
    def is_finished(self) -> bool:
        """Whether the candidates or the budget are used up, or mutation has no differences to work with."""
        has_collapsed = len(self.members) < 4 or (self.x[self.members] == self.x[self.members[0]]).all()
        return bool(self._candidate_count == len(self.x) or self._remaining_budget <= 0 or has_collapsed)

    def evaluate_initial_members(self) -> Steps:
        yield from self.evaluate_rows(self._add_candidates(self.task.space.sample(len(self.members), self.rng)))

    def run_generation(self, predict: Predictor | None) -> Steps:
        """Generate a candidate for each member, then select. If `predict` is None, the candidates are evaluated."""
        for start in range(0, self.size, self.batch):
            if self.is_finished:
                break
            indices = np.arange(start, min(start + self.batch, self.size))[: len(self.x) - self._candidate_count]
            rows = self._add_candidates(self._generate_candidates(indices))
            is_new = (self.x[rows] != self.x[self.members[indices]]).any(axis=1)
            if predict is None:
                yield from self.evaluate_rows(rows[is_new])
                is_new &= self.is_exact[rows]
            else:
                self.centers[rows], self.half_widths[rows] = predict(self.x[rows])
            yield from self._compare_with_parents(indices[is_new], rows[is_new])
        yield from self._truncate_population()

    def evaluate_final_front(self) -> Steps:
        """Evaluate the predicted members of the first front, or an evenly spread subset that fits the budget."""
        self._reserved_budget, rows = 0, self._find_predicted_front()
        objectives = self.centers[rows, : self.task.objectives]
        yield from self.evaluate_rows(rows[prune_by_crowding(objectives, self._remaining_budget)])

    def evaluate_rows(self, rows: Ints) -> Steps:
        """Evaluate `rows` within the remaining budget. No design is evaluated twice."""
        cache, keys = self.evaluation_cache, {row: self.x[row].tobytes() for row in rows.tolist()}
        uncached = {key: row for row, key in keys.items() if key not in cache}
        if requested_rows := list(uncached.values())[: max(self._remaining_budget, 0)]:
            self.centers[requested_rows] = yield self.x[requested_rows]
            cache.update((keys[row], row) for row in requested_rows)
        cached_rows = [row for row, key in keys.items() if key in cache]
        self.centers[cached_rows] = self.centers[[cache[keys[row]] for row in cached_rows]]
        self.half_widths[cached_rows], self.is_exact[cached_rows] = 0, True

    @property
    def _remaining_budget(self) -> int:
        return self.task.budget - len(self.evaluation_cache) - self._reserved_budget

    def _add_candidates(self, designs: Floats) -> Ints:
        rows = np.arange(self._candidate_count, self._candidate_count + len(designs))
        self.x[rows], self._candidate_count = designs, self._candidate_count + len(designs)
        return rows

    def _generate_candidates(self, indices: Ints) -> Floats:
        """Cross each member in `indices` with a mutant of three other members (DE/rand/1/bin)."""
        space, batch_rows = self.task.space, np.arange(len(indices))
        sort_keys = self.rng.random((len(indices), len(self.members)))
        sort_keys[batch_rows, indices] = np.inf
        parents, donors = self.x[self.members[indices]], self.members[sort_keys.argpartition((0, 1, 2))[:, :3]]
        a, b, c = space.to_unit(self.x[donors.T])
        is_crossed = self.rng.random(parents.shape) < _CROSSOVER_RATE
        is_crossed[batch_rows, self.rng.integers(len(space), size=len(indices))] = True
        children = space.from_unit(np.where(is_crossed, a + _DIFFERENTIAL_WEIGHT * (b - c), space.to_unit(parents)))
        # The round trip through the unit cube adds rounding error to unchanged variables.
        children = np.where(np.abs(children - parents) <= 1e-14 * (space.upper - space.lower), parents, children)
        return space.repair(children) if space.limits else children

    def _compare_with_parents(self, indices: Ints, rows: Ints) -> Steps:
        """Replace each parent in `indices` that its candidate in `rows` dominates, and add incomparable candidates."""
        pairs = np.array([self.members[indices], rows])
        while True:
            boxes = self._build_boxes(pairs)
            relations = relate(boxes[0], boxes[1])
            if relations.all() or self._remaining_budget <= 0:
                break
            yield from self.evaluate_rows(np.where(evaluate_first(boxes[0], boxes[1]), *pairs)[relations == 0])
        self.members[indices] = np.where(relations == Relation.DOMINATED, rows, pairs[0])
        self.members = np.append(self.members, rows[np.isin(relations, (Relation.INCOMPARABLE, Relation.UNDETERMINED))])

    def _truncate_population(self) -> Steps:
        """Evaluate the members whose membership of the first front is undetermined, then truncate to `size`."""
        while True:
            relations = _relate_all_pairs(self._build_boxes(self.members))
            np.fill_diagonal(relations, Relation.INCOMPARABLE)
            dominates = relations == Relation.DOMINATES
            is_undetermined = ~self.is_exact[self.members] & ~dominates.any(axis=0) & ~relations.all(axis=0)
            if not is_undetermined.any() or self._remaining_budget <= 0:
                break
            yield from self.evaluate_rows(self.members[is_undetermined][: self.batch])
        objectives = self.centers[self.members, : self.task.objectives]
        self.members = self.members[select_survivors(dominates, objectives, self.size)]
        self._reserved_budget = len(self._find_predicted_front())

    def _find_predicted_front(self) -> Ints:
        """Return the rows of the unevaluated members whose interval centers are nondominated."""
        if (mask := ~self.is_exact[self.members]).any():
            centers = Boxes.around(self.centers[self.members], constraints=self.task.constraints)
            mask &= (_relate_all_pairs(centers) != Relation.DOMINATES).all(axis=0)
        return self.members[mask]

    def _build_boxes(self, rows: Ints) -> Boxes:
        return Boxes.around(self.centers[rows], self.half_widths[rows], constraints=self.task.constraints)


def _relate_all_pairs(boxes: Boxes) -> Relations:
    return relate(boxes[:, None], boxes)
