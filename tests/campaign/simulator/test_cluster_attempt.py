"""Jobs on submitit's local executor or, under `tools/with_slurm.sh`, on a real SLURM."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from surrolab import InputError
from surrolab.campaign.job_file import read_job
from surrolab.campaign.simulator.schedulers import LocalScheduler, SlurmScheduler
from surrolab.cli.main import app
from surrolab.optimizers import read_journal

from .helpers import Job, has_exited, wait_until

HAS_TEST_CLUSTER = "SURROLAB_TEST_SLURM" in os.environ
SLURM = {"executor": "slurm" if HAS_TEST_CLUSTER else "local", "memory": "300 MB"}
requires_slurm = pytest.mark.skipif(not HAS_TEST_CLUSTER, reason="run under tools/with_slurm.sh")


def list_active_jobs(job):
    entries = (SlurmScheduler if HAS_TEST_CLUSTER else LocalScheduler)().list_jobs()
    names = [path.name for path in job.directory.glob("job-evaluations/*/surrolab-*")]
    return [entries[name].id for name in names if name in entries and entries[name].is_active]


def list_events(job, kind):
    return [event for event in read_journal(job.journal).events if event["event"] == kind]


def read_status(job):
    return CliRunner().invoke(app, ["status", str(job.journal)], catch_exceptions=False).output


def run_client(*argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def mock_slurm(tmp_path, monkeypatch):
    """Return a function that replaces SLURM's commands with shell scripts, by name."""

    def install_scripts(**scripts):
        (directory := tmp_path / "bin").mkdir(exist_ok=True)
        for name in ("sbatch", "squeue", "scancel", "srun"):
            (directory / name).write_text(f"#!/bin/bash\ncd '{tmp_path}'\n{scripts.get(name, '')}\n")
            (directory / name).chmod(0o755)
        monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)
        monkeypatch.setattr(SlurmScheduler, "poll_interval", 0.2)

    return install_scripts


def test_example_runs_without_wrapper_script(tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "examples" / "cluster", tmp_path, dirs_exist_ok=True)
    path = tmp_path / "job.yaml"
    path.write_text(path.read_text().replace("executor: auto", f"executor: {SLURM['executor']}"))
    CliRunner().invoke(app, ["optimize", str(path), "--budget=2"], catch_exceptions=False)
    trials = read_journal(tmp_path / "job.jsonl").get_trials("done")
    assert trials
    for x, y in ((trial.x, trial.y) for trial in trials):
        density = {"aluminium": 2700, "copper": 8960}[x["material"]]
        assert y["mass"] == pytest.approx(density * 1e-7 * (320 + x["fins"] * x["height"] * x["thickness"]))
        assert y["temperature"] > 25


def test_jobs_report_failures_and_setup(tmp_path):
    step = "assert os.environ['MODULE'] == 'loaded'\nif x == 0: sys.exit('no mesh')\nif x == 1: block()"
    settings = {"slurm": SLURM | {"setup": ["export MODULE=loaded"]}, "first": [{"x": 0}, {"x": 1}], "timeout": 2}
    (job := Job(tmp_path / "a b", step, workers=3, **settings)).run_cli()
    assert job.table.error[1].startswith("exit status 1: no mesh")
    assert job.table.error[2].startswith("timed out after 2 s")
    assert job.table.y[3] == job.table.x[3] ** 2
    assert len({event["job"] for event in list_events(job, "submit")}) == 3


@pytest.mark.parametrize("is_finished", [True, False], ids=["finished meanwhile", "still running"])
def test_resume_reattaches_job_after_sigkill(tmp_path, is_finished):
    run, _ = (job := Job(tmp_path, "if call == 1: block()", slurm=SLURM, budget=1)).start_blocked_run()
    run.kill()
    run.wait()
    assert "Running (1):\n  #1  for 0:00:" in read_status(job)
    job.journal.write_text("".join(line for line in job.journal.open() if '"submit"' not in line))
    if is_finished:
        job.unblock_simulator()
        wait_until(lambda: not list_active_jobs(job))
        job.run_cli()
    else:
        resumed = job.spawn_run()
        wait_until(lambda: list_events(job, "submit"))
        job.unblock_simulator()
        assert resumed.wait(60) == 0
    assert (job.evaluated_designs, len(list_events(job, "submit"))) == (list(job.table.x), 1)


def test_interrupt_cancels_jobs_and_ignores_their_last_output(tmp_path):
    step = "import signal; signal.signal(15, lambda *_: (write(-1.0), os._exit(0)))\nblock()"
    run, _ = (job := Job(tmp_path, step, slurm=SLURM, workers=3)).start_blocked_run()
    run.send_signal(signal.SIGTERM)
    assert (run.wait(120), list_active_jobs(job)) == (128 + signal.SIGTERM, [])
    pids = [int(line.split()[0]) for line in (tmp_path / "call_log").open()]
    assert all(not psutil.pid_exists(pid) or has_exited(psutil.Process(pid)) for pid in pids)
    job.unblock_simulator()
    Job(tmp_path, step).run_cli()
    assert job.table.y.equals(job.table.x**2)


def test_result_is_ignored_if_job_was_cancelled_before_exit(tmp_path):
    step = "import glob\nif call == 1: print('*** JOB 7 CANCELLED AT 10:00', file=open(glob.glob('*/*.out')[0], 'a'))"
    (job := Job(tmp_path, step, slurm=SLURM, budget=1)).run_cli()
    assert job.evaluated_designs == [job.table.x[1]] * 2


def test_exclude_cancels_job_of_killed_run(tmp_path):
    run, _ = (job := Job(tmp_path, "if call == 1: block()", slurm=SLURM, budget=2)).start_blocked_run()
    run.kill()
    run.wait()
    Job(tmp_path, budget=2).run_cli("--exclude=1")
    assert (list(job.table.state), list_active_jobs(job)) == (["failed", "done"], [])


@pytest.mark.parametrize(
    ("state", "log", "expected_error"),
    [
        ("PREEMPTED", "", None),
        ("NODE_FAIL", "", None),
        ("", "", None),
        ("TIMEOUT", "", "time limit"),
        ("OUT_OF_MEMORY", "", "out of memory"),
        ("", "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO TIME LIMIT ***", "time limit"),
    ],
)
def test_job_state_or_log_classifies_failure(tmp_path, mock_slurm, state, log, expected_error):
    sbatch = f'logs=$(dirname "$1"); basename "$logs" >name; echo "{log}" >"$logs/7_0_log.out"; echo Submitted job 7'
    mock_slurm(sbatch=sbatch, squeue=f'echo "7 {state} $(cat name)"')
    with pytest.raises(InputError, match=f"evaluation failed.*{expected_error}" if expected_error else "transient"):
        Job(tmp_path, slurm={}).run_cli("--check")


@pytest.mark.parametrize(("squeue", "expected"), [("exit 0", "slurm"), ("exit 1", "local")])
def test_auto_executor_needs_responding_cluster(tmp_path, mock_slurm, squeue, expected):
    mock_slurm(squeue=squeue)
    assert read_job(Job(tmp_path, slurm={"executor": "auto"}).file).command.slurm.executor == expected


def test_refused_submission_is_retried_and_leaves_trial_pending(tmp_path, mock_slurm):
    mock_slurm(sbatch="echo >>count; echo 'sbatch: error: invalid partition specified: gpu' >&2; exit 1")
    with pytest.raises(InputError, match=r"after 2 retries: the job could not be submitted: .*invalid partition"):
        (job := Job(tmp_path, slurm={"partition": "gpu"})).run_cli()
    assert (list(job.table.state), (tmp_path / "count").read_text()) == (["pending"], "\n" * 3)


def test_job_is_cancelled_if_reply_to_submission_is_lost(tmp_path, mock_slurm):
    sbatch = 'basename "$(dirname "$1")" >name; echo "Socket timed out" >&2; exit 1'
    mock_slurm(sbatch=sbatch, squeue='echo "7 PENDING $(cat name)"; echo "8 PENDING other"', scancel='echo "$@" >ids')
    with pytest.raises(InputError, match="Socket timed out"):
        Job(tmp_path, slurm={}).run_cli("--check")
    assert (tmp_path / "ids").read_text() == "--quiet 7\n"


def test_resume_keeps_job_while_queue_is_unreachable(tmp_path, mock_slurm):
    sbatch = 'basename "${1%/*}" >>names; echo job 7'
    mock_slurm(sbatch=sbatch, squeue='echo "7 PENDING $(cat names)"')
    run = (job := Job(tmp_path, slurm={})).spawn_run()
    wait_until(lambda: job.journal.exists() and '"submit"' in job.journal.read_text())
    run.kill()
    run.wait()
    assert re.search(r"Queued \(1\):\n  #1  for 0:00:\d\d  job 7", read_status(job))
    mock_slurm(sbatch=sbatch, squeue='echo >>count; (($(wc -l <count) > 3)) && echo "7 TIMEOUT $(tail -1 names)"')
    with pytest.raises(InputError, match="time limit"):
        job.run_cli("--check")
    assert len((tmp_path / "names").read_text().split()) == 1


def test_job_is_kept_while_queue_is_unreachable(tmp_path, mock_slurm, monkeypatch):
    sbatch = 'cp "$1" script; echo "$SBATCH_ACCOUNT$SBATCH_PARTITION" >>variables; basename "${1%/*}" >name; echo job 7'
    mock_slurm(sbatch=sbatch, squeue='echo >>count; (($(wc -l <count) > 8)) && echo "7 TIMEOUT $(cat name)"')
    monkeypatch.setenv("SBATCH_ACCOUNT", "site")
    monkeypatch.setenv("SBATCH_PARTITION", "other")
    slurm = {"partition": "long", "time": "1-02:00:00", "cores": 4, "memory": "16 GB", "options": {"exclusive": True}}
    with pytest.raises(InputError, match="time limit"):
        Job(tmp_path, slurm=slurm).run_cli("--check")
    assert (tmp_path / "variables").read_text() == "site\n"
    expected = {"--partition=long", "--time=1560", "--cpus-per-task=4", "--mem=16G", "--exclusive", "--no-requeue"}
    assert expected <= set((tmp_path / "script").read_text().split())


@pytest.mark.parametrize(
    ("slurm", "message"),
    [
        ({"time": 90}, "with a unit"),
        ({"memory": 16}, "with a unit"),
        ({"options": {"job_name": "a"}}, "cannot set job_name"),
        ({"partition": "a\nb"}, "whitespace"),
        ({}, "sbatch was not found"),
    ],
)
def test_invalid_slurm_settings_are_rejected(tmp_path, monkeypatch, slurm, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=message):
        Job(tmp_path, slurm=slurm).run_cli()


@requires_slurm
def test_timeout_excludes_queue_time(tmp_path):
    job = Job(tmp_path, slurm=SLURM | {"options": {"hold": True}}, budget=1, timeout=3)
    run = job.spawn_run()
    wait_until(lambda: list_active_jobs(job))
    wait_until(lambda: re.search(r"Queued \(1\):\n  #1  for 0:00:(0[5-9]|[1-5])", read_status(job)))
    run_client("scontrol", "release", *list_active_jobs(job))
    assert (run.wait(60), list(job.table.state)) == (0, ["done"])


@requires_slurm
def test_command_starts_job_steps(tmp_path):
    settings = {"command": "srun sh -c 'echo y = $SLURM_PROCID'", "outputs": {"y": {"pattern": "y =", "take": "max"}}}
    (job := Job(tmp_path, slurm=SLURM | {"options": {"ntasks": 2}}, budget=1, **settings)).run_cli()
    assert list(job.table.y) == [1]


@requires_slurm
def test_target_cancels_queued_jobs(tmp_path):
    (job := Job(tmp_path, slurm=SLURM | {"cores": 2}, workers=3, target=1)).run_cli()
    assert sorted(job.table.state) == ["done", "pending", "pending"]
    wait_until(lambda: not list_active_jobs(job))
    assert len(job.evaluated_designs) < 3


@requires_slurm
@pytest.mark.parametrize("cause", ["PREEMPTED", "NODE_FAIL", "CANCELLED", "time limit", "out of memory"])
def test_slurm_termination_is_classified(tmp_path, cause):
    step = "import signal; signal.signal(15, lambda *_: (write(-1.0), os._exit(0)))\n"
    step += f"if call == 1: data = b'1' * {400_000_000 * (cause == 'out of memory')}; block()"
    run, _ = (job := Job(tmp_path, step, slurm=SLURM | {"cores": 2}, budget=2)).start_blocked_run()
    (job_id,) = [trial.job_id for trial in read_journal(job.journal).get_trials("pending")][:1]
    match cause:
        case "PREEMPTED":
            run_client("srun", "--partition=urgent", "--cpus-per-task=2", "true")
        case "NODE_FAIL":
            run_client("scontrol", "update", "nodename=localhost", "state=down", "reason=test")
            run_client("scontrol", "update", "nodename=localhost", "state=resume")
        case "CANCELLED":
            run_client("scancel", job_id)
        case "time limit":
            run_client("scontrol", "update", f"jobid={job_id}", "timelimit=0:01")
    assert run.wait(300) == 0
    if cause.isupper():
        assert job.table.y.equals(job.table.x**2)
        assert [cause in event["error"] for event in list_events(job, "fault")] == [True]
    else:
        assert (cause in job.table.error[1], len(job.evaluated_designs)) == (True, 2)
