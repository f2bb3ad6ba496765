import itertools
import math
from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surrolab.data.locate import data_path
from surrolab.landscapes import Landscape
from surrolab.landscapes.analysis import read_landscape


def list_sequences(alphabets):
    return ["".join(letters) for letters in itertools.product(*alphabets)]


@given(
    st.lists(st.sampled_from(["A", "01", "xyz", "ACGT"]), max_size=2), st.integers(0, 999), st.booleans(), st.booleans()
)
def test_measures_equal_pairwise_enumeration(extra_alphabets, seed, has_ties, has_missing):
    rng, alphabets = np.random.default_rng(seed), [*extra_alphabets, "ACGT", "xyz"]
    sequences = rng.permutation(list_sequences(alphabets))
    sequences = sequences[: len(sequences) * 4 // 5 if has_missing else None]
    letters = np.array([list(sequence) for sequence in sequences])
    fitness = (4 * (letters[:, -1] == "x") + rng.normal(size=len(sequences))).round(0 if has_ties else 9)
    distances = (letters[:, None] != letters).sum(axis=2)
    indices, neighbors = np.nonzero(distances == 1)
    correlation = np.corrcoef(fitness[indices], fitness[neighbors])[0, 1]

    measures = Landscape.from_sequences(sequences, fitness, alphabet=alphabets).measures()
    assert measures.local_optima == len(sequences) - len(set(indices[fitness[neighbors] > fitness[indices]]))
    assert measures.fdc == pytest.approx(np.corrcoef(fitness, distances[fitness == fitness.max()].min(axis=0))[0, 1])
    assert measures.correlation_length == pytest.approx(-1 / math.log(correlation) if correlation > 0 else 0)


def test_measures_match_closed_form_on_additive_landscape():
    sequences = list_sequences(["ACGT"] * 5)
    measures = Landscape.from_sequences(sequences, [1e9 + sequence.count("G") for sequence in sequences]).measures()
    assert (measures.local_optima, measures.fdc) == (1, pytest.approx(-1))
    assert measures.correlation_length == pytest.approx(-1 / math.log(1 - 4 / (3 * 5)))


def test_measures_match_independent_values_on_measured_landscapes(reference):
    for path, expected in [
        (data_path("six6_tf8"), (335, -0.084, 1.467)),
        (reference / "landscapes/eqfp611_poelwijk.csv.gz", (75, 0.074, 2.552)),
    ]:
        assert astuple(read_landscape(path)[0].measures()) == pytest.approx(expected, abs=0.005)


def test_measures_have_nan_correlations_on_constant_landscape():
    measures = Landscape.from_sequences(["00", "01", "10", "11"], [0.1] * 4).measures()
    assert measures.local_optima == 4
    assert np.isnan([measures.fdc, measures.correlation_length]).all()
