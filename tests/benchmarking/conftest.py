import numpy as np
import pytest

from surrolab.benchmarking.runs import Run


@pytest.fixture
def make_run():
    def build_run(algorithm, values, objectives=1, optimum=None, negated=False):
        values = np.array(values, dtype=float)
        return Run(
            algorithm=algorithm,
            problem="p",
            repetition=0,
            objectives=objectives,
            optimum=optimum,
            negated=negated,
            status="finished",
            reason="",
            seconds=0,
            spent=np.arange(len(values)) + 1,
            x=np.zeros((len(values), 1)),
            values=values,
        )

    return build_run
