"""Families of test problems simulated from a table of experiments in any space."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from surrolab.core import Floats, InputError, create_rng
from surrolab.landscapes.interpolation import MAX_POINT_COUNT, simulate_at
from surrolab.landscapes.pathwise import sample_path
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space
from surrolab.surrogates.likelihood import fit_kriging

MAX_ROW_COUNT = 4000


class TableModel:
    """A kriging model of `designs` (n, d) and `values` (n,) that generates deterministic test problems on `space`.

    Designs may be duplicated or out of bounds. With `maximize`, the problems minimize the negated value.
    """

    def __init__(
        self, space: Space, designs: ArrayLike, values: ArrayLike, *, maximize: bool = False, kernel: str = "matern52"
    ) -> None:
        x, y = np.asarray(designs, dtype=float), np.asarray(values, dtype=float)
        if y.ndim != 1 or x.shape != (len(y), len(space)):
            raise InputError(f"Expected designs (n, {len(space)}) and values (n,), got {x.shape} and {y.shape}.")
        if not 2 <= len(y) <= MAX_ROW_COUNT:
            raise InputError(f"designs: expected 2 to {MAX_ROW_COUNT:,} rows, got {len(y):,}.")
        is_level = (x == np.rint(x).clip(0, space.upper)) | ~space.categorical
        if not (is_valid := np.isfinite(y) & (np.isfinite(x) & is_level & ((x > 0) | ~space.log)).all(axis=1)).all():
            raise InputError(
                "Expected finite numbers, positive on a log scale, and level indices for categorical variables, "
                f"got the design {x[is_valid.argmin()].tolist()} with the value {y[is_valid.argmin()]}."
            )
        if y.min() == y.max():
            raise InputError(f"values: expected at least two distinct values, but all are {y[0]:g}.")
        self.space, self.maximize = space, maximize
        self.posterior = fit_kriging(
            _apply_log_scale(space, x), -y if maximize else y, kernel=kernel, categorical=space.categorical
        )

    def simulate(self, seed: int = 0, *, conditional: bool = True) -> Problem:
        """Sample a function from the posterior if `conditional`, and otherwise from the fitted prior."""
        level_counts = {
            column: int(self.space.upper[column]) + 1 for column in np.flatnonzero(self.space.categorical).tolist()
        }
        path = sample_path(self.posterior, level_counts, create_rng(seed, "path"), conditional=conditional)
        return self._build_problem(f"simulation {seed}", path)

    def interpolate(self, seed: int = 0, *, points: int = 1000, conditional: bool = True) -> Problem:
        """Simulate at `points` random designs and interpolate between them, as Zaefferer et al. do."""
        if not 1 <= points <= MAX_POINT_COUNT:
            raise InputError(f"points: expected 1 to {MAX_POINT_COUNT:,}, got {points:,}.")
        rng = create_rng(seed, "points")
        designs = _apply_log_scale(self.space, self.space.sample(points, rng))
        return self._build_problem(
            f"interpolation {seed}", simulate_at(self.posterior, designs, rng, conditional=conditional).predict
        )

    def estimate(self) -> Problem:
        """Return the posterior mean. It has a lower error than a simulation, but is smoother and easier to optimize."""
        return self._build_problem("estimate", self.posterior.predict)

    def _build_problem(self, name: str, function: Callable[[Floats], Floats]) -> Problem:
        return Problem(name, self.space, partial(_evaluate_designs, function, self.space), negated=self.maximize)


def _evaluate_designs(function: Callable[[Floats], Floats], space: Space, x: Floats) -> Floats:
    return function(_apply_log_scale(space, x))


def _apply_log_scale(space: Space, x: Floats) -> Floats:
    """Return the model inputs: the designs `x` with their log-scaled variables log-transformed."""
    return np.log(x, out=x.copy(), where=space.log)
