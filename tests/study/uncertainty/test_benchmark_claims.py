import pandas as pd
import pytest

from surrolab.study.uncertainty.benchmark_claims import evaluate_benchmark_claims


@pytest.mark.parametrize(
    ("evaluations", "hypervolume", "expected"),
    [(2000, 0.98, [True, True, True]), (4000, 0.98, [True, False, False]), (2000, 0.8, [False, False, False])],
)
def test_benchmark_claims_depend_on_evaluations_and_hypervolume(evaluations, hypervolume, expected):
    def make_table(*results):
        columns = ["algorithm", "evaluations", "hypervolume", "problem", "repetition"]
        return pd.DataFrame([(*result, "srn", i) for result in results for i in range(10)], columns=columns)

    scores = make_table(
        ("GP-DEMO", evaluations, hypervolume), ("DEMO", 10_000, 1), ("GP-DEMO (forest)", 8000, 1), ("GEC", 5000, 1)
    )
    curves = make_table(("GEC", 1000, 0.5), ("GEC", 3000, 0.9), ("GEC", 10_000, 1))
    assert [claim.holds for claim in evaluate_benchmark_claims(scores, curves, 10_000)] == expected
