"""Test problems drawn from the kriging posterior of a user's table."""

from dataclasses import replace
from pathlib import Path

from surrolab.core import create_rng
from surrolab.landscapes.table_model import TableModel
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical
from surrolab.study.advice.table import load_experiments


def simulate_problems(record: Path, *, count: int, seed: int) -> list[Problem]:
    """Draw `count` problems on the user's space from a model of all rows and levels in the saved table `record`."""
    experiments = load_experiments(record)
    space, levels = experiments.space, experiments.levels
    # The choices of `space` are a prefix of `levels`, so the codes agree in both spaces.
    full_space = Space(
        Categorical(v.name, levels[v.name]) if v.name in levels else replace(v, active_if=None) for v in space.variables
    )
    model = TableModel(full_space, experiments.designs, experiments.target_values, maximize=experiments.is_maximized)
    draws = [model.simulate(int(create_rng(seed, "simulation", index).integers(2**32))) for index in range(count)]
    return [replace(draw, name=f"simulation {number}", space=space) for number, draw in enumerate(draws, 1)]
