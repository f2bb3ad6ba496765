import itertools

import numpy as np
import pytest

from surrolab import InputError
from surrolab.landscapes import Landscape


@pytest.fixture
def landscape(rng):
    sequences = ["".join(letters) for letters in itertools.product("ACGT", "01", "x", "αβγ")]
    return Landscape.from_sequences(sequences, rng.normal(size=len(sequences)))


def test_from_sequences_averages_duplicates_with_many_constant_sites():
    suffix = "M" * 200
    landscape = Landscape.from_sequences([f"A{suffix}", f"C{suffix}"] * 2, [1, 5, 2, np.nan])
    assert landscape([f"C{suffix}", f"A{suffix}"]).tolist() == [5, 1.5]
    assert landscape.measures().local_optima == 1


@pytest.mark.parametrize(
    ("sequences", "fitness", "message"),
    [
        ([], [], "got none"),
        ("ACGT", [1, 2, 3, 4], "single string"),
        ([10, 11], [1, 2], "dtype=str"),
        (["110", "10", "111"], [1, 2, 3], "'10' has 2. A spreadsheet"),
        (["A", "C"], [1], "each of 2 sequences"),
        (["A", "C"], [1, np.inf], "finite fitness for 'C', got inf"),
        (["A", "C"], [1, "high"], "a number"),
        (["A" * 30, "C" * 30], [1, 2], r"2\^30 = 1,073,741,824 sequences.*m points"),
        (["AAA", "CCC"], [1, 2], "2 of its space's 8 sequences"),
    ],
)
def test_landscape_rejects_invalid_table(sequences, fitness, message):
    with pytest.raises(InputError, match=message):
        Landscape.from_sequences(sequences, fitness).measures()


def test_problem_minimizes_negated_fitness_with_known_optimum(landscape):
    problem = landscape.problem()
    designs = problem.space.enumerate_designs()
    sequences = ["".join(problem.space.decode(x).values()) for x in designs]
    assert problem(designs)[:, 0].tolist() == (-landscape(sequences)).tolist()
    assert problem.optimum == problem(designs).min() == -landscape([landscape.best])[0]
    with pytest.raises(InputError, match=r"letter indices below \(4, 2, 1, 3\), got the design \[0.0, 2.0"):
        problem([0, 2, 0, 0])


def test_select_subspace_preserves_fitness(landscape):
    table = landscape.select_subspace("1xβ").to_table()
    assert table["sequence"].tolist() == ["A1xβ", "C1xβ", "G1xβ", "T1xβ"]
    assert table["fitness"].tolist() == landscape(table["sequence"]).tolist()


def test_compute_ranks_counts_strictly_fitter_sequences():
    landscape = Landscape.from_sequences(list("ACGT"), [3, 3, 1, np.nan])
    assert landscape.compute_ranks(np.array([3, 1, -np.inf])).tolist() == [1, 3, 4]


def test_save_and_load_round_trip(landscape, tmp_path):
    landscape.save(tmp_path / "saved.npz")
    assert Landscape.load(tmp_path / "saved.npz").to_table().equals(landscape.to_table())


def test_load_accepts_only_documented_format(tmp_path):
    np.savez(path := tmp_path / "saved.npz", format=1, alphabets=["AC", "01"], fitness=[1, 2, 3, np.nan])
    assert Landscape.load(path).best == "C0"
    np.savez(path, format=2)
    with pytest.raises(InputError, match="expected format 1, got 2"):
        Landscape.load(path)
    path.write_text("sequence,fitness")
    with pytest.raises(InputError, match="not a valid landscape file"):
        Landscape.load(path)


def test_to_ioh_exposes_fitness_and_optimum_when_name_is_reused(landscape, rng):
    pytest.importorskip("ioh")
    landscape.to_ioh("reused")
    other = Landscape(landscape.alphabets, rng.normal(size=len(landscape)))
    ioh_problem = other.to_ioh("reused")
    assert [
        ioh_problem(x) for x in other.problem().space.enumerate_designs().astype(int).tolist()
    ] == other.fitness.tolist()
    assert ioh_problem.state.optimum_found
    assert ioh_problem.optimum.y == ioh_problem.state.current_best.y == other.optimum
    assert ioh_problem.bounds.ub.tolist() == [3, 1, 0, 2]
