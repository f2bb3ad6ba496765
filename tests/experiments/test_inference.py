import numpy as np
import pandas as pd

from surrolab import Categorical, Integer, Real
from surrolab.experiments.steps import add_decimal_steps


def test_infer_space_uses_observed_ranges_and_levels(parse_csv):
    space = parse_csv("n,dose,solvent,y\n4,0.123,water,1\n9,2.5,oil,2\n").space
    assert space.variables == (Integer("n", 4, 9), Real("dose", 0.123, 2.5), Categorical("solvent", ["oil", "water"]))
    assert add_decimal_steps(space, np.array([[4, 0.123, 0]]), {}).variables[1] == Real("dose", 0.13, 2.5, step=0.01)


def test_infer_space_finds_no_sum_constraint_in_fractional_factorial(parse_csv):
    rows = [f"{a},{b},{c},{(a + b + c) % 2},1" for a, b, c in np.ndindex(2, 2, 2)]
    assert not parse_csv("\n".join(["a,b,c,d,y", *rows])).space.limits


def test_infer_space_finds_one_sum_constraint_per_mixture(parse_csv, rng):
    rows = pd.DataFrame(rng.dirichlet([1] * 3, (12, 2)).reshape(12, 6), columns=list("abcdef"))
    text = rows.assign(y=1).to_csv(index=False)
    assert sorted(map(str, parse_csv(text).space.limits)) == ["a + b + c = 1", "d + e + f = 1"]
