"""Cross-validation of each surrogate on a measured data set and on the test problems."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from surrolab.core import Floats, create_rng
from surrolab.problems.multi import mlakar
from surrolab.problems.single import branin, hartmann3
from surrolab.surrogates.registry import make_surrogate
from surrolab.surrogates.validation import cross_validate


def sample_problems(point_count: int, seed: int) -> Iterator[tuple[str, tuple[Floats, Floats]]]:
    """Yield `(name, (x, y))` for each objective of the test problems, on a Latin hypercube of `point_count` designs."""
    for problem in [branin(), hartmann3(), *mlakar()]:
        x = problem.space.latin_hypercube(point_count, create_rng(seed, "validation", problem.name))
        for i, y in enumerate(problem(x).T[: problem.objectives], 1):
            yield problem.name if problem.objectives == 1 else f"{problem.name} f{i}", (x, y)


def validate_surrogates(
    surrogates: Iterable[str], data_sets: Mapping[str, tuple[Floats, Floats]], *, folds: int, seed: int
) -> pd.DataFrame:
    """Return the scores of each surrogate on each data set, with the standard deviation of the targets as `spread`.

    All surrogates use the same folds.
    """
    return pd.DataFrame(
        {"surrogate": surrogate, "data": name, "rows": len(y), "spread": y.std()}
        | cross_validate(make_surrogate(surrogate), x, y, create_rng(seed, "folds", name), folds=folds).scores()
        for surrogate in surrogates
        for name, (x, y) in data_sets.items()
    )
