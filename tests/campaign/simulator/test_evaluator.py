import pytest
from typer.testing import CliRunner

from surrolab import InputError
from surrolab.cli.main import app
from surrolab.optimizers import read_journal

from .helpers import Job, has_exited, wait_until


def test_outage_stops_run_and_leaves_trial_pending(tmp_path):
    job = Job(tmp_path, "if 2 <= call <= 4: sys.exit(75)")
    with pytest.raises(InputError, match="after 2 retries: exit status 75"):
        job.run_cli()
    assert (list(job.table.state), len(job.evaluated_designs)) == (["done", "pending"], 4)
    job.run_cli()
    assert list(job.table.state) == ["done"] * 3


def test_workers_continue_during_slow_evaluation(tmp_path):
    step = "if call == 1: block()\nif call == 5: open(here + '/go', 'w')"
    (job := Job(tmp_path, step, budget=5, workers=2, timeout=60)).run_cli()
    assert list(job.table.state) == ["done"] * 5


def test_optimize_recovers_results_after_journal_restore(tmp_path):
    (job := Job(tmp_path)).run_cli("--budget=1")
    backup = job.journal.read_bytes()
    job.run_cli()
    job.journal.write_bytes(backup)
    job.run_cli()
    assert job.evaluated_designs == list(job.table.x)


@pytest.mark.parametrize("process_count", [1, 2], ids=["the run", "its supervisor too"])
@pytest.mark.parametrize("finished", [True, False], ids=["finished meanwhile", "still running"])
def test_resume_collects_command_after_sigkill(tmp_path, process_count, finished):
    run, children = (job := Job(tmp_path, "if call == 2: block()")).start_blocked_run()
    for process in [run, *children][:process_count]:
        process.kill()
    run.wait()
    if finished:
        job.unblock_simulator()
        wait_until(lambda: all(map(has_exited, children)))
        job.run_cli()
    else:
        job = Job(tmp_path, workers=2)
        resumed = job.spawn_run()
        wait_until(lambda: len(read_journal(job.journal).get_trials("done")) == 2)
        assert CliRunner().invoke(app, ["status", str(job.journal)]).output.startswith("Running: 2 of 3")
        with pytest.raises(InputError, match="in use"):
            job.run_cli()
        job.unblock_simulator()
        assert resumed.wait(60) == 0
    assert job.evaluated_designs == list(job.table.x)
    assert job.table.y.equals(job.table.x**2)


def test_resume_does_not_repeat_failure_after_supervisor_is_killed(tmp_path):
    run, children = (job := Job(tmp_path, "if call == 2: write(float('nan')); block()")).start_blocked_run()
    for process in [run, *children]:
        process.kill()
    run.wait()
    job.run_cli()
    assert (list(job.table.state), job.evaluated_designs) == (["done", "failed", "done"], list(job.table.x))


def test_resume_after_killing_all_processes_equals_uninterrupted_run(tmp_path):
    (reference := Job(tmp_path / "reference", method="kriging", budget=8)).run_cli()
    step = "if call == 7: open('result.json', 'w').write('{\"y\": 0.1'); block()"
    run, children = (job := Job(tmp_path, step, method="kriging", budget=8)).start_blocked_run()
    for process in [run, *children]:
        process.kill()
    run.wait()
    job.run_cli()
    assert job.table[["x", "y", "state"]].equals(reference.table[["x", "y", "state"]])
