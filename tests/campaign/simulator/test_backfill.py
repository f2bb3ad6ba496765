import shutil

import pytest

from surrolab import InputError

from .helpers import Job

STEP = "print('w =', 3 * x); json.dump({'y': x * x, 'z': 2 * x}, open('result.json', 'w')); sys.exit()"


@pytest.mark.parametrize(
    ("settings", "name", "factor"),
    [
        ({"constraints": ["z >= 0"]}, "z", 2),
        ({"objectives": {"z": "maximize"}}, "z", 2),
        ({"constraints": ["w >= 0"], "outputs": {"w": {"pattern": "w ="}}}, "w", 3),
    ],
)
def test_new_output_is_read_from_earlier_evaluations(tmp_path, settings, name, factor):
    Job(tmp_path, STEP).run_cli()
    assert "from 3 of 3" in (job := Job(tmp_path, STEP, budget=4, **settings)).run_cli()
    assert job.table[name].equals(factor * job.table.x)
    (job := Job(tmp_path, STEP, budget=4)).run_cli()
    assert job.table.y.equals(job.table.x**2)
    assert len(job.evaluated_designs) == 4


def test_new_output_is_missing_where_directory_was_deleted(tmp_path):
    Job(tmp_path, STEP, method="kriging").run_cli()
    shutil.rmtree(tmp_path / "job-evaluations" / "0002")
    assert "2 of 3" in (job := Job(tmp_path, STEP, method="kriging", budget=4, constraints=["z >= 0"])).run_cli()
    assert list(job.table.z.isna()) == [False, True, False, False]


def test_unknown_output_leaves_journal_unchanged(tmp_path):
    (job := Job(tmp_path, STEP, budget=1)).run_cli()
    content = job.journal.read_bytes()
    with pytest.raises(InputError, match="no earlier evaluation gives the new output 'zz'"):
        Job(tmp_path, STEP, constraints=["z >= 0", "zz >= 0"]).run_cli()
    assert job.journal.read_bytes() == content


def test_changed_source_of_output_is_rejected(tmp_path):
    Job(tmp_path, STEP, budget=1).run_cli()
    with pytest.raises(InputError, match=r"outputs\.y changed"):
        Job(tmp_path, STEP, outputs={"y": {"pattern": "w ="}}).run_cli()
