"""Classical single-objective test problems."""

import numpy as np

from surrolab.core import Floats
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space

BRANIN_MINIMA = np.array([[-np.pi, 12.275], [np.pi, 2.275], [3 * np.pi, 2.475]])


def branin() -> Problem:
    """Return the Branin function: two variables and three global minima."""

    def compute_objective(x: Floats) -> Floats:
        a, b = x.T
        quadratic_term = b - 5.1 * a**2 / (4 * np.pi**2) + 5 * a / np.pi - 6
        return np.asarray(quadratic_term**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10)

    return Problem("branin", Space.box([(-5, 10), (0, 15)]), compute_objective, optimum=5 / (4 * np.pi))


def camel() -> Problem:
    """Return the six-hump camel function of two variables."""

    def compute_objective(x: Floats) -> Floats:
        a, b = x.T
        return np.asarray((4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2)

    return Problem("camel", Space.box([(-3, 3), (-2, 2)]), compute_objective, optimum=-1.0316284535)


def goldstein_price() -> Problem:
    """Return the Goldstein-Price function: two variables, with values from 3 to about a million."""

    def compute_objective(x: Floats) -> Floats:
        a, b = x.T
        first_factor = 1 + (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
        second_factor = 30 + (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2)
        return np.asarray(first_factor * second_factor)

    return Problem("goldstein_price", Space.box([(-2, 2)] * 2), compute_objective, optimum=3.0)


def hartmann3() -> Problem:
    """Return the Hartmann function of three variables, a sum of four Gaussian terms."""
    precisions = [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]]
    centers = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381.5, 5743, 8828]]
    return _build_hartmann(np.array(precisions), np.array(centers) / 1e4, optimum=-3.8627821479)


def hartmann6() -> Problem:
    """Return the Hartmann function of six variables, a sum of four Gaussian terms."""
    precisions = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centers = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    return _build_hartmann(np.array(precisions), np.array(centers) / 1e4, optimum=-3.3223680115)


def shekel10() -> Problem:
    """Return the Shekel function: four variables and ten narrow local minima."""
    centers = np.tile([[4, 4], [1, 1], [8, 8], [6, 6], [3, 7], [2, 9], [5, 5], [8, 1], [6, 2], [7, 3.6]], 2)
    centers[6] = [5, 5, 3, 3]
    widths = np.array([0.1, 0.2, 0.2, 0.4, 0.4, 0.6, 0.3, 0.7, 0.5, 0.5])

    def compute_objective(x: Floats) -> Floats:
        return np.asarray(-(1 / (((x[:, None] - centers) ** 2).sum(axis=2) + widths)).sum(axis=1))

    return Problem("shekel10", Space.box([(0, 10)] * 4), compute_objective, optimum=-10.5364098167)


def dixon_szego() -> list[Problem]:
    """Return the suite of the six problems in this module, which have two to six variables."""
    return [branin(), camel(), goldstein_price(), hartmann3(), shekel10(), hartmann6()]


def _build_hartmann(precisions: Floats, centers: Floats, *, optimum: float) -> Problem:
    def compute_objective(x: Floats) -> Floats:
        return np.asarray(-np.exp(-(precisions * (x[:, None] - centers) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2])

    dimension = centers.shape[1]
    return Problem(f"hartmann{dimension}", Space.box([(0, 1)] * dimension), compute_objective, optimum=optimum)
