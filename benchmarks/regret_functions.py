"""The test functions of the regret benchmark. Each takes an (n, d) array, and is to be minimized."""

import numpy as np

# Functions whose minimum is 0 at z = 0, scaled for z in about [-1, 1]^d.


def compute_ellipsoid(z):
    return z**2 @ np.geomspace(1, 30, z.shape[1])


def compute_gaussian_well(z):
    return 1 - np.exp(-6 * (z**2 @ np.geomspace(0.3, 2, z.shape[1])) / z.shape[1])


def compute_different_powers(z):
    return np.sqrt((np.abs(2 * z) ** np.linspace(2, 6, z.shape[1])).sum(axis=1))


def compute_rosenbrock(z):
    x = 3 * z + 1
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (x[:, :-1] - 1) ** 2).sum(axis=1)


def compute_log_rosenbrock(z):
    return np.log1p(compute_rosenbrock(z))


def compute_absolute_sum(z):
    return np.abs(z) @ np.geomspace(1, 4, z.shape[1])


def compute_absolute_maximum(z):
    return np.abs(z).max(axis=1)


def compute_ackley(z):
    x = 15 * z
    envelope = 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1)))
    return 20 + np.e - envelope - np.exp(np.cos(2 * np.pi * x).mean(axis=1))


def compute_levy(z):
    w = 1 + 15 * z / 4
    middle = ((w[:, :-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:, :-1] + 1) ** 2)).sum(axis=1)
    return np.sin(np.pi * w[:, 0]) ** 2 + middle + (w[:, -1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[:, -1]) ** 2)


def compute_rastrigin(z):
    x = 10 * z
    return (x**2 + 10 * (1 - np.cos(2 * np.pi * x))).sum(axis=1)


HARTMANN_MINIMUM = -3.32237


def compute_hartmann(x):
    """Hartmann's function on [0, 1]^6 (Dixon and Szegö 1978)."""
    rates = [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
    centers = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    return -np.exp(-(np.array(rates) * (x[:, None] - centers) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


# Constrained problems: the objective, and then constraints that hold when at most 0.
# The g problems are those of CEC 2006 (Liang et al. 2006).


def compute_g04(x):
    x1, x2, x3, x4, x5 = x.T
    u = 85.334407 + 0.0056858 * x2 * x5 + 0.0006262 * x1 * x4 - 0.0022053 * x3 * x5
    v = 80.51249 + 0.0071317 * x2 * x5 + 0.0029955 * x1 * x2 + 0.0021813 * x3**2
    w = 9.300961 + 0.0047026 * x3 * x5 + 0.0012547 * x1 * x3 + 0.0019085 * x3 * x4
    objective = 5.3578547 * x3**2 + 0.8356891 * x1 * x5 + 37.293239 * x1 - 40792.141
    return np.column_stack([objective, -u, u - 92, 90 - v, v - 110, 20 - w, w - 25])


def compute_g07(x):
    x1, x2, x3, x4, x5, x6, x7, x8, x9, x10 = x.T
    separable = (x[:, 2:] - [10, 5, 3, 1, 0, 11, 10, 7]) ** 2 @ [1, 4, 1, 2, 5, 7, 2, 1]
    return np.column_stack(
        [
            x1**2 + x2**2 + x1 * x2 - 14 * x1 - 16 * x2 + separable + 45,
            4 * x1 + 5 * x2 - 3 * x7 + 9 * x8 - 105,
            10 * x1 - 8 * x2 - 17 * x7 + 2 * x8,
            -8 * x1 + 2 * x2 + 5 * x9 - 2 * x10 - 12,
            3 * (x1 - 2) ** 2 + 4 * (x2 - 3) ** 2 + 2 * x3**2 - 7 * x4 - 120,
            5 * x1**2 + 8 * x2 + (x3 - 6) ** 2 - 2 * x4 - 40,
            x1**2 + 2 * (x2 - 2) ** 2 - 2 * x1 * x2 + 14 * x5 - 6 * x6,
            0.5 * (x1 - 8) ** 2 + 2 * (x2 - 4) ** 2 + 3 * x5**2 - x6 - 30,
            -3 * x1 + 6 * x2 + 12 * (x9 - 8) ** 2 - 7 * x10,
        ]
    )


def compute_g10(x):
    x1, x2, x3, x4, x5, x6, x7, x8 = x.T
    return np.column_stack(
        [
            x1 + x2 + x3,
            0.0025 * (x4 + x6) - 1,
            0.0025 * (x5 + x7 - x4) - 1,
            0.01 * (x8 - x5) - 1,
            -x1 * x6 + 833.33252 * x4 + 100 * x1 - 83333.333,
            -x2 * x7 + 1250 * x5 + x2 * x4 - 1250 * x4,
            -x3 * x8 + 1250000 + x3 * x5 - 2500 * x5,
        ]
    )


def compute_spring(x):
    """The weight of a tension spring (Arora 1989)."""
    wire, coil, turns = x.T
    return np.column_stack(
        [
            (turns + 2) * coil * wire**2,
            1 - coil**3 * turns / (71785 * wire**4),
            (4 * coil**2 - wire * coil) / (12566 * (coil * wire**3 - wire**4)) + 1 / (5108 * wire**2) - 1,
            1 - 140.45 * wire / (coil**2 * turns),
            (wire + coil) / 1.5 - 1,
        ]
    )


def compute_pressure_vessel(x):
    """The cost of a pressure vessel (Sandgren 1990), with continuous thicknesses."""
    shell, head, radius, length = x.T
    material = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    welding = 3.1661 * shell**2 * length + 19.84 * shell**2 * radius
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return np.column_stack([material + welding, 0.0193 * radius - shell, 0.00954 * radius - head, 1 - volume / 1296000])


def compute_welded_beam(x):
    """The cost of a welded beam (Coello 2000), without the constraints on cost and weld size, which are inactive."""
    weld, length, height, width = x.T
    load, span, young, shear = 6000, 14, 30e6, 12e6
    radius = np.hypot(length, weld + height) / 2
    inertia = 2 * np.sqrt(2) * weld * length * (length**2 / 12 + (weld + height) ** 2 / 4)
    primary, secondary = load / (np.sqrt(2) * weld * length), load * (span + length / 2) * radius / inertia
    buckling = 4.013 * young * height * width**3 / 6 / span**2 * (1 - height / (4 * span) * np.sqrt(young / shear))
    return np.column_stack(
        [
            1.10471 * weld**2 * length + 0.04811 * height * width * (span + length),
            np.sqrt(primary**2 + primary * secondary * length / radius + secondary**2) / 13600 - 1,
            6 * load * span / (width * height**2) / 30000 - 1,
            weld - width,
            4 * load * span**3 / (young * height**3 * width) / 0.25 - 1,
            1 - buckling / load,
        ]
    )


def compute_speed_reducer(x):
    """The weight of a speed reducer (Golinski 1973), with a continuous number of teeth."""
    x1, x2, x3, x4, x5, x6, x7 = x.T
    gears = 0.7854 * x1 * x2**2 * (3.3333 * x3**2 + 14.9334 * x3 - 43.0934)
    shafts = -1.508 * x1 * (x6**2 + x7**2) + 7.4777 * (x6**3 + x7**3) + 0.7854 * (x4 * x6**2 + x5 * x7**2)
    ratios = [
        27 / (x1 * x2**2 * x3),
        397.5 / (x1 * x2**2 * x3**2),
        1.93 * x4**3 / (x2 * x3 * x6**4),
        1.93 * x5**3 / (x2 * x3 * x7**4),
        np.sqrt((745 * x4 / (x2 * x3)) ** 2 + 16.9e6) / (110 * x6**3),
        np.sqrt((745 * x5 / (x2 * x3)) ** 2 + 157.5e6) / (85 * x7**3),
        x2 * x3 / 40,
        5 * x2 / x1,
        x1 / (12 * x2),
        (1.5 * x6 + 1.9) / x4,
        (1.1 * x7 + 1.9) / x5,
    ]
    return np.column_stack([gears + shafts, *(ratio - 1 for ratio in ratios)])


# Several objectives, from a `position` in [0, 1]^(objectives - 1) along the Pareto front and a `distance` >= 0 from it:
# the shapes of Zitzler, Deb and Thiele (2000) and of Deb, Thiele, Laumanns and Zitzler (2005).


def compute_zdt1(position, distance):
    first, g = position[:, 0], 1 + distance
    return np.column_stack([first, g - np.sqrt(first * g)])


def compute_zdt2(position, distance):
    first, g = position[:, 0], 1 + distance
    return np.column_stack([first, g - first**2 / g])


def compute_zdt3(position, distance):
    first, g = position[:, 0], 1 + distance
    return np.column_stack([first, g - np.sqrt(first * g) - first * np.sin(10 * np.pi * first)])


def compute_dtlz2(position, distance):
    angles, radius = np.pi / 2 * position, 1 + distance[:, None]
    cosines = np.cumprod(np.hstack([radius, np.cos(angles)]), axis=1)
    return cosines * np.hstack([np.sin(angles), np.ones_like(radius)])


def compute_dtlz7(position, distance):
    last = (position.shape[1] + 1) * (2 + distance) - (position * (1 + np.sin(3 * np.pi * position))).sum(axis=1)
    return np.column_stack([position, last])
