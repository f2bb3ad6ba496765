"""Give continuous variables decimal steps, so that suggested designs can be weighed out as printed."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.experiments.inputs import Spec
from surrolab.problems.space import Space
from surrolab.problems.variables import Real, Variable


def add_decimal_steps(space: Space, designs: Floats, specs: Mapping[str, Spec]) -> Space:
    """Return `space` with a decimal step for each continuous variable.

    The variables of a constraint stay continuous where steps could not satisfy it.
    """
    equalities = [limit.weights for limit in space.linear_limits if limit.low == limit.high]
    weighted = {name for weights in equalities if len(set(map(abs, weights.values()))) > 1 for name in weights}

    def build_space(continuous: Collection[str]) -> Space:
        pairs = zip(space.variables, designs.T, strict=True)
        return Space(
            [v if v.name in continuous else _add_decimal_step(v, x, specs.get(v.name, {})) for v, x in pairs],
            space.limits,
        )

    try:
        return build_space(weighted)
    except InputError:
        return build_space({name for limit in space.limits for name in limit.names})


def _add_decimal_step(variable: Variable, values: Floats, spec: Spec) -> Variable:
    """Choose a step of at most 1% of the range, which resolves the smallest of `values` and the declared bounds."""
    if not isinstance(variable, Real) or variable.step or variable.low == variable.high:
        return variable
    width = variable.high - variable.low
    digits = 2 - math.floor(math.log10(min(width, variable.low) if variable.log else width))
    smallest = np.abs(values[values != 0]).min(initial=width)
    bounds = [spec[key] for key in ("low", "high") if key in spec]
    digits = next(
        count
        for count in range(digits, digits + 6)
        if count == digits + 5 or (10.0**-count <= smallest * 1.000001 and all(round(b, count) == b for b in bounds))
    )
    low = round(math.ceil(variable.low * 10.0**digits - 1e-9) / 10.0**digits, digits)
    return replace(variable, low=low, step=round(10.0**-digits, max(digits, 0)))
