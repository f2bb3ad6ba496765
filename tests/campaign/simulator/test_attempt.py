import time

import psutil
import pytest

from .helpers import Job, has_exited


@pytest.mark.parametrize(
    ("step", "error"),
    [
        ("sys.exit(0)", "left no result.json"),
        (
            "write(0.0); sys.exit('GPL license, no warranty\\nno mesh')",
            "exit status 1: GPL license, no warranty | no mesh",
        ),
        ("write(float('nan')); sys.exit()", "gives nan for 'y'"),
        ("open('result.json', 'w').write('{\"y\": 1.'); sys.exit()", "is not JSON"),
        ("open('result.json', 'w').write('{\"Y\": 1}'); sys.exit()", "has no 'y'"),
    ],
)
def test_optimize_records_failure_without_retry(tmp_path, step, error):
    (tmp_path / "template").mkdir()
    (tmp_path / "template" / "result.json").write_text('{"y": -5}')
    (job := Job(tmp_path, f"if call == 1: {step}", template="template", budget=2)).run_cli()
    assert (list(job.table.state), len(job.evaluated_designs)) == (["failed", "done"], 2)
    assert error in job.table.error[1]


def test_timeout_terminates_command_and_descendants(tmp_path):
    step = "if call == 1: pid = os.fork(); pid or os.setsid(); open(f'{here}/{os.getpid()}.pid', 'w'); block()"
    (job := Job(tmp_path, step, timeout="2 s", budget=2)).run_cli()
    assert job.table.error[1].startswith("timed out after 2 s")
    pids = [int(path.stem) for path in tmp_path.glob("*.pid")]
    assert len(pids) == 2
    assert all(not psutil.pid_exists(pid) or has_exited(psutil.Process(pid)) for pid in pids)


@pytest.mark.parametrize(
    "fault", ["sys.exit(75)", "sys.exit('ERROR: license server is down')", "os.kill(os.getpid(), 9)"]
)
def test_optimize_retries_transient_failure(tmp_path, fault):
    (job := Job(tmp_path, f"if call in (1, 2): {fault}", budget=2)).run_cli()
    assert job.evaluated_designs[:3] == [job.table.x[1]] * 3
    assert list(job.table.state) == ["done", "done"]


@pytest.mark.parametrize(
    ("log_name", "message", "exit_code", "expected_error"),
    [
        ("slurm-7.out", "ERROR: license server is down", 1, None),
        ("slurm-7.out", "*** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO PREEMPTION ***", 1, None),
        ("stderr.log", "*** STEP 7.0 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO NODE FAILURE, SEE", 1, None),
        ("stderr.log", "sbatch: error: Batch job submission failed: Socket timed out", 1, None),
        ("stderr.log", "*** STEP 7.0 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO TIME LIMIT ***", 143, "time limit"),
        ("slurm-7.out", "error: Detected 1 oom_kill event in StepId=7.batch.", 137, "out of memory"),
        ("slurm-7.out", "the mesh is invalid", 1, "the mesh is invalid"),
    ],
)
def test_scheduler_message_classifies_failure(tmp_path, log_name, message, exit_code, expected_error):
    step = f"if call == 1: print({message!r}, file=open({log_name!r}, 'a'), flush=True); sys.exit({exit_code})"
    (job := Job(tmp_path, step, budget=2)).run_cli()
    assert list(job.table.state) == ["failed" if expected_error else "done", "done"]
    assert not expected_error or expected_error in job.table.error[1]


def test_resume_ignores_partial_log_after_supervisor_is_killed(tmp_path):
    step = "print('y =', 99, flush=True)\nif call == 1: block()\nprint('y =', x * x)"
    run, children = (job := Job(tmp_path, step, budget=1, outputs={"y": {"pattern": "y ="}})).start_blocked_run()
    for process in [run, *children]:
        process.kill()
    run.wait()
    job.run_cli()
    assert job.table.y.equals(job.table.x**2)


def test_timeout_excludes_suspension(tmp_path):
    run, children = (job := Job(tmp_path, "block()", budget=1, timeout=5)).start_blocked_run()
    for process in children:
        process.suspend()
    time.sleep(5.5)
    children[0].resume()
    time.sleep(0.3)
    job.unblock_simulator()
    children[1].resume()
    assert (run.wait(60), list(job.table.state)) == (0, ["done"])
