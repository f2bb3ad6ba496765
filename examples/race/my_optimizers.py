"""Two ways to define an optimizer. Draw all random numbers from `rng`, so that each run is reproducible."""

import numpy as np
from scipy.optimize import minimize

from surrolab import Trial


class OnePlusOne:
    """An ask/tell class: a (1+1) evolution strategy with the one-fifth rule. `task` has the space and the budget."""

    def __init__(self, task, rng, step=0.2):
        self.space, self.rng, self.step = task.space, rng, step
        self.parent, self.best_value, self.trial_count = rng.random(len(task.space)), np.inf, 0

    def ask(self, n):
        """Return up to n trials. `from_unit` maps any point of the unit cube to a valid design."""
        self.trial_count += 1
        child = self.parent + self.step * self.rng.standard_normal(len(self.parent))
        return [Trial(self.trial_count, self.space.from_unit(child))]

    def tell(self, trial, values):
        """Record a result. `values` holds the objectives, then the constraints; all are NaN after a failure."""
        if values[0] < self.best_value:
            self.parent, self.best_value = self.space.to_unit(trial.x), values[0]
            self.step *= 1.5
        else:
            self.step *= 1.5**-0.25


def nelder_mead(problem, budget, rng):
    """Run restarted Nelder-Mead in its own loop. Calls of `problem` are recorded; exceeding `budget` stops the run."""
    space = problem.space
    bounds = np.column_stack([space.lower, space.upper])
    while budget > 0:
        start = space.sample(1, rng)[0]
        result = minimize(
            lambda x: problem(x)[0], start, method="Nelder-Mead", bounds=bounds, options={"maxfev": budget}
        )
        budget -= result.nfev
