from surrolab.data.locate import data_path
from surrolab.landscapes import Landscape
from surrolab.landscapes.analysis import read_landscape
from surrolab.study.simulation.case_study import choose_suffix, split_train_test


def reverse_complement(sequence):
    return sequence[::-1].translate(str.maketrans("ACGT", "TGCA"))


def test_split_train_test_excludes_reverse_complements_of_training_sequences(rng):
    truth = read_landscape(data_path("six6_tf8"))[0]
    training, test = (set(truth.alphabets.decode_indices(indices)) for indices in split_train_test(truth, 3000, rng))
    complements = set(map(reverse_complement, training))
    assert len(training) == 3000
    assert all(sequence == reverse_complement(sequence) for sequence in training & complements)
    assert len(test) == 4**8 - len(training | complements)
    assert not test & (training | complements)


def test_choose_suffix_matches_slides_for_ten_sites():
    assert choose_suffix(Landscape.from_sequences(["A" * 10], [1], alphabet="ACGT")) == "ACGTA"
