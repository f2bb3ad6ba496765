import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from surrolab import InputError
from surrolab.landscapes import Landscape, SequenceModel
from surrolab.landscapes.alphabets import Alphabets


def sample_training_data(truth, size):
    indices = np.random.default_rng(0).choice(len(truth), size, replace=False)
    return truth.alphabets.decode_indices(indices), truth.fitness[indices]


@pytest.fixture(scope="module")
def model(intron):
    return SequenceModel(alphabet="ACGT").fit(*sample_training_data(intron, 500))


def test_simulate_is_seeded_and_reproduces_training_data(intron, model):
    sequences, fitness = sample_training_data(intron, 500)
    instance = model.simulate(seed=1)
    assert instance(sequences).tolist() == fitness.tolist()
    assert np.array_equal(instance.fitness, model.simulate(seed=1).fitness)
    assert 0.2 < np.corrcoef(instance.fitness, model.simulate(seed=2).fitness)[0, 1] < 0.8
    assert abs(np.corrcoef(model.simulate(conditional=False)(sequences), fitness)[0, 1]) < 0.5


def test_estimate_has_lower_error_and_simulate_matches_ruggedness(intron, model):
    estimate, instance, expected = model.estimate(), model.simulate(), intron.measures()
    assert np.std(estimate.fitness - intron.fitness) < 0.85 * np.std(instance.fitness - intron.fitness)
    assert estimate.fitness.mean() == pytest.approx(intron.fitness.mean(), abs=0.1 * intron.fitness.std())
    assert estimate.measures().local_optima < expected.local_optima / 10
    assert 0.5 < instance.measures().local_optima / expected.local_optima < 2
    assert instance.measures().correlation_length == pytest.approx(expected.correlation_length, rel=0.25)
    assert model.accuracy() == pytest.approx(stats.spearmanr(estimate.fitness, intron.fitness)[0], abs=0.1)


def test_fit_is_invariant_to_row_order_and_fitness_unit(rng):
    alphabets = Alphabets(("ACGT", "01", "x", "abc", "ACGT"))
    codes = alphabets.unravel_indices(np.arange(alphabets.size))
    sequences, fitness = sample_training_data(Landscape(alphabets, codes.sum(axis=1) + rng.normal(size=len(codes))), 40)
    expected = SequenceModel(alphabets.letters).fit(sequences, fitness).simulate()
    rescaled = SequenceModel(alphabets.letters).fit(sequences[::-1], 1e-9 * fitness[::-1] + 1e-6).simulate()
    assert_allclose((rescaled.fitness - 1e-6) * 1e9, expected.fitness, atol=1e-6)


def test_simulate_preserves_ties_at_minimum():
    alphabets = Alphabets(("ACGT",) * 6)
    codes = alphabets.unravel_indices(np.arange(4096))
    truth = Landscape(alphabets, np.maximum(codes @ np.sqrt([1, 2, 3, 5, 6, 7]) - 20, 0))
    instance = SequenceModel().fit(*sample_training_data(truth, 200)).simulate()
    assert instance.fitness.min() == 0
    assert np.mean(instance.fitness == 0) == pytest.approx(np.mean(truth.fitness == 0), abs=0.06)


@pytest.mark.parametrize(
    ("alphabet", "sequences", "fitness", "message"),
    [
        ("ACGT", ["A" * 14, "C" * 14], [1, 2], r"4\^14 = 268,435,456 sequences.*interpolate"),
        ("ACGT", ["A" * 900, "C" * 900], [1, 2], r"about 10\^542"),
        ("ACGT", ["AC", "AU"], [1, 2], "one of 'ACGT' at site 2, got 'AU'"),
        ("ACGA", ["AC", "AG"], [1, 2], "distinct letters"),
        (["AC"], ["AC", "AA"], [1, 2], "of 1 letters"),
        ("ACGT", ["AC", "AG"], [1, 1], "two distinct values"),
        ("01", [f"{i:012b}" for i in range(4001)], range(4001), "at most 4,000"),
    ],
)
def test_fit_rejects_invalid_data(alphabet, sequences, fitness, message):
    with pytest.raises(InputError, match=message):
        SequenceModel(alphabet).fit(sequences, fitness)


def test_fit_accepts_two_sequences():
    model = SequenceModel("AC").fit(["A", "C"], [0, 1])
    assert model.simulate().fitness.tolist() == [0, 1]
    assert np.isfinite(model.estimate().fitness).all()
