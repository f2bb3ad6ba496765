import itertools
import json
import tracemalloc

import pytest
from typer.testing import CliRunner

from surrolab import InputError
from surrolab.cli.main import app
from surrolab.landscapes import Landscape
from surrolab.landscapes.analysis import LandscapeAnalysis, read_landscape

SEQUENCES = ["".join(letters) for letters in itertools.product("01", repeat=7)]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_table(path, sequences, header="sequence,fitness", extra_rows=()):
    rows = [f"{sequence},{sequence.count('1') + int(sequence[-3:], 2) / 10}" for sequence in sequences]
    path.write_text("\n".join([header, *rows, *extra_rows]))
    return path.name


def run_landscape(*arguments):
    return CliRunner().invoke(app, ["landscape", *arguments], catch_exceptions=False)


def test_landscape_reports_exact_measures_and_row_counts_for_complete_table(tmp_path):
    result = run_landscape(
        write_table(tmp_path / "a.csv", SEQUENCES, "Sequence,binding", ["0000000,0", "0000001,"]), "--json"
    )
    measures = json.loads(result.stdout)
    assert (measures["exact"], measures["local_optima"], measures["best"]) == (True, 1, "1111111")
    assert "skipped: 1" in result.stderr
    assert "averaged: 1" in result.stderr
    assert (tmp_path / "a_landscape/landscape.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_landscape_writes_readable_instances_for_sparse_table(suffix, tmp_path):
    sequences = ["=A" + sequence for sequence in SEQUENCES[::3]]
    options = ["--instances", "1", "--out", ".", *["--npz"] * (suffix == "npz")]
    assert "too few for exact measures" in run_landscape(write_table(tmp_path / "a.csv", sequences), *options).stdout
    instance, table = (read_landscape(tmp_path / name)[0] for name in (f"instance_1.{suffix}", "a.csv"))
    assert instance.coverage == 1
    assert instance(sequences) == pytest.approx(table(sequences))
    assert b"\n=A" not in (tmp_path / f"instance_1.{suffix}").read_bytes()


def test_landscape_rejects_overwriting_input_file(tmp_path):
    with pytest.raises(InputError, match="would overwrite"):
        run_landscape(write_table(tmp_path / "instance_1.csv", SEQUENCES), "--instances", "1", "--out", ".")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dna,value\nAC,1\nAG,2", "Name them with --sequence"),
        ("sequence,fitness\nAC,1\nag,2", "mix upper and lower case"),
        ("sequence,fitness\nAC,1\nAG,2\nACG,1.5", r"a\.csv, column 'sequence'.*'ACG'"),
    ],
)
def test_landscape_rejects_ambiguous_table(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        run_landscape("a.csv")


def test_landscape_estimates_measures_when_sequences_are_missing(tmp_path):
    sequences = [sequence for sequence in SEQUENCES if sequence.count("1") != 4]  # isolates 35 false local optima
    measures = json.loads(run_landscape(write_table(tmp_path / "a.csv", sequences), "--json").stdout)
    assert not measures["exact"]
    assert measures["local_optima"] <= 3


@pytest.mark.parametrize("options", [[], ["--npz"]])
def test_landscape_keeps_instance_of_another_seed(tmp_path, monkeypatch, options):
    monkeypatch.setattr("surrolab.report.landscape.save_figure", lambda *_: None)
    arguments = [write_table(tmp_path / "a.csv", SEQUENCES[::5]), "--instances", "1", "--out", "out", *options]
    run_landscape(*arguments)
    [path] = (tmp_path / "out").iterdir()
    content = path.read_bytes()
    assert run_landscape(*arguments).exit_code == 0
    with pytest.raises(InputError, match="holds another instance"):
        run_landscape(*arguments, "--seed", "5")
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [content]


def test_landscape_analysis_needs_few_arrays_of_the_size_of_the_space(rng):
    sequences = ["".join(letters) for letters in rng.choice(list("ACGT"), (30, 10))]
    analysis = LandscapeAnalysis(Landscape.from_sequences(sequences, rng.random(30), alphabet="ACGT"), 30, seed=0)
    assert analysis.model.accuracy() < 1  # fits the model outside the measurement
    tracemalloc.start()
    analysis.complete_landscape(1).measures()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 4 * analysis.landscape.fitness.nbytes
