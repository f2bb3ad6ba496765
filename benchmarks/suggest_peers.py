"""Time BayBE for suggest_speed.py: read levels and tables of results as JSON, and print each batch's CPU time."""

import harness  # isort: split

import json
import sys
import warnings
from functools import partial

import baybe
import pandas as pd
from baybe.parameters import CategoricalParameter, NumericalDiscreteParameter
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget


def recommend_batch(levels, results, batch_size):
    parameters = [
        (CategoricalParameter if isinstance(values[0], str) else NumericalDiscreteParameter)(name, values)
        for name, values in levels.items()
    ]
    campaign = baybe.Campaign(SearchSpace.from_product(parameters), NumericalTarget("y").to_objective())
    campaign.add_measurements(pd.DataFrame(results))
    assert len(campaign.recommend(batch_size)) == batch_size


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    levels, tables, batch_size = json.load(sys.stdin)
    times = [harness.measure_cpu_seconds(partial(recommend_batch, levels, t, batch_size), repeats=1) for t in tables]
    print(json.dumps([baybe.__version__, times]))
