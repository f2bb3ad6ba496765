from collections import Counter

import pandas as pd
import pytest

from surrolab.data.locate import data_path
from surrolab.study.uncertainty.claims import evaluate_table_claims
from surrolab.study.uncertainty.published import read_published


@pytest.fixture(scope="module")
def published():
    return read_published(data_path("mlakar_tables"))


def repeat_cells(cells, repetitions):
    return pd.concat(cells.assign(coverage=0.95, repetition=i).reset_index() for i in range(repetitions))


def test_table_claims_hold_on_published_values_with_enough_repetitions(published):
    assert published.loc[("gp", "poloni", 20), ["incorrect", "pareto_incorrect"]].tolist() == [1515, 367_684]
    verdicts = {
        n: Counter(claim.holds for claim in evaluate_table_claims(repeat_cells(published, n), published))
        for n in (4, 5, 30)
    }
    assert verdicts == {4: {None: 10}, 5: {True: 8, None: 2}, 30: {True: 9, None: 1}}


def test_table_claims_name_inconsistent_cell(published):
    cells = published.assign(implied=published["reductions"].where(published["width"] < 100))
    cells.loc[("gp", "srn", 30), ["reductions", "implied"]] = 10_000
    (failed_claim,) = [
        claim for claim in evaluate_table_claims(repeat_cells(cells, 30), published) if claim.holds is False
    ]
    assert "Outside for SRN at 30. No sound Gaussian process gives the cells SRN at 30:" in failed_claim.reason
