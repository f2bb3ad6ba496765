import os
import signal
import sys

import pytest

from surrolab import InputError

from .helpers import Job, has_exited


def test_consecutive_failures_stop_run_without_using_budget(tmp_path):
    job = Job(tmp_path, "if 2 <= call <= 3: sys.exit('the share is not mounted')", patience=2, budget=4)
    with pytest.raises(InputError, match=r"2 consecutive evaluations failed.*not mounted"):
        job.run_cli()
    job.run_cli()
    assert list(job.table.state) == ["done", "excluded", "excluded", "done", "done", "done"]


def test_consecutive_failures_are_counted_by_trial_id(tmp_path):
    step = "if x < 0: sys.exit(1)\nwhile open(here + '/job.jsonl').read().count('exit status') < 2: time.sleep(0.02)"
    first = [{"x": x} for x in (-0.1, 0.1, -0.2, 0.2)]
    (job := Job(tmp_path, step, patience=2, budget=4, workers=4, first=first)).run_cli()
    assert list(job.table.state) == ["failed", "done"] * 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_terminates_children_and_ignores_their_last_output(tmp_path, number):
    if signal.getsignal(number) is signal.SIG_IGN and number == signal.SIGHUP:
        pytest.skip("under nohup SIGHUP is ignored")
    step = "import signal; signal.signal(15, lambda *_: (write(-1.0), os._exit(0)))\nif call == 2: block()"
    run, children = (job := Job(tmp_path, step)).start_blocked_run()
    run.send_signal(number)
    assert run.wait(60) == 128 + number
    assert all(map(has_exited, children))
    job.run_cli()
    assert job.table.y.equals(job.table.x**2)
    assert job.evaluated_designs == list(job.table.x[[1, 2, 2, 3]])


def test_optimize_waits_for_commands_when_journal_is_unwritable(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        if b'"result"' in job.journal.read_bytes():
            job.unblock_simulator()
            raise OSError(28, "No space left on device")

    job = Job(tmp_path, "if call == 2: block(); time.sleep(0.3)", workers=2)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_full)
        with pytest.raises(InputError, match="No space"):
            job.run_cli()
    job.run_cli()
    assert sorted(job.evaluated_designs) == sorted(job.table.x)


@pytest.mark.parametrize("change", ["command", "simulator.py", "template/mesh.txt"])
def test_optimize_rejects_changed_simulator_unless_results_are_kept(tmp_path, change):
    (tmp_path / "template").mkdir()
    (job := Job(tmp_path, template="template")).run_cli("--budget=1")
    if change == "command":
        job = Job(tmp_path, template="template", command=[sys.executable, "-S", "{here}/simulator.py", "--fine"])
    else:
        with (tmp_path / change).open("a") as file:
            file.write("\n")
    with pytest.raises(InputError, match=f"{change} changed"):
        job.run_cli()
    job.run_cli("--budget=2", "--keep-results")
    job.run_cli()
    assert len(job.evaluated_designs) == 3


def test_optimize_rejects_directories_of_deleted_journal(tmp_path):
    (job := Job(tmp_path, budget=1)).run_cli()
    job.journal.unlink()
    for _ in range(2):
        with pytest.raises(InputError, match="journal is missing"):
            job.run_cli()
