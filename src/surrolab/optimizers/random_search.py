"""Random search, the baseline for the other optimizers."""

import numpy as np

from surrolab.optimizers.protocol import Steps
from surrolab.problems.problem import Task


def random_search(task: Task, rng: np.random.Generator) -> Steps:
    """Yield independent random designs."""
    while True:
        yield task.space.sample(256, rng)
