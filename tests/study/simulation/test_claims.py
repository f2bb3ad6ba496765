import pandas as pd
import pytest

from surrolab.study.simulation.claims import evaluate_landscape_claims


@pytest.mark.parametrize(
    ("name", "optimum_count", "expected"),
    [
        ("aptamers", 40, ["reproduced"] * 6),
        ("aptamers", 5000, ["not reproduced", *["reproduced"] * 4, "not reproduced"]),
        ("other", 40, ["reproduced"] * 3 + ["not testable"] * 3),
    ],
)
def test_landscape_claims_derive_verdicts_from_measures(name, optimum_count, expected):
    columns = ["kind", "training", "set", "local_optima", "correlation_length", "fdc", "subspace_optima"]
    rows = [("truth", 0, 0, 6805, 4.5, -0.32, 16), ("estimation", 100, 3, 5, 7, -0.5, 2)]
    measures = pd.DataFrame([*rows, ("m points", 100, 3, optimum_count, 4.4, -0.4, 12)], columns=columns).assign(
        landscape=name
    )
    assert [claim.verdict for claim in evaluate_landscape_claims(measures, 1000)] == expected
    assert {claim.verdict for claim in evaluate_landscape_claims(measures, 500)} == {"not testable"}
