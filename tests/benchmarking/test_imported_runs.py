import pytest

from surrolab import InputError
from surrolab.benchmarking.imported_runs import read_imported_runs
from surrolab.benchmarking.scores import score_runs


def test_read_imported_runs_applies_budget_and_direction(make_run, tmp_path):
    path, other_runs = tmp_path / "external.csv", [make_run("a", [[-1]], negated=True)]
    path.write_text("Algorithm;Problem;Run;Evaluations;Value\nNA;p;x;9;7,5\nNA;p;x;2;4,5\nNA;p;y;5;6\n")
    final = score_runs(other_runs + read_imported_runs(path, other_runs, 5), 5, {}).final
    assert final[["algorithm", "best", "status"]].to_numpy().tolist() == [
        ["a", 1, "finished"],
        ["NA", 4.5, "over budget"],
        ["NA", 6, "finished"],
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [("b,q,5,1", "Did you mean 'p'"), ("b,p,5,1\n,p,5,2", "row 3"), ("b,p,1,9\nb,p,5,2", "`run`"), ("", "no runs")],
)
def test_read_imported_runs_rejects_invalid_table(make_run, tmp_path, rows, message):
    (tmp_path / "external.csv").write_text(f"algorithm,problem,evaluations,value\n{rows}")
    with pytest.raises(InputError, match=message):
        read_imported_runs(tmp_path / "external.csv", [make_run("a", [[1]])], 5)
