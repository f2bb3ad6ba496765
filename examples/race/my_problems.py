"""A problem is a function of one design: an array with `bounds`, or a dict by name with `variables`."""


def valley(x):
    """Return Rosenbrock's function, which is minimized."""
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2
