import os
import signal
import time

import pytest
from distributed import Client, LocalCluster

from surrolab import minimize


@pytest.fixture(scope="module")
def client():
    """Return a client of two workers on loopback. A task that kills a worker twice fails."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"allowed_failures": 1}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


def test_dask_repeats_evaluation_of_killed_worker(client, tmp_path):
    def evaluate(x):
        with (tmp_path / "calls").open("a") as file:
            print(x[0], file=file)
        if x[0] == 0.25 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return x[0] ** 2

    x0 = [[0.5], [0.75], [0.25]]
    history = minimize(evaluate, [(0, 1)], budget=6, batch=2, x0=x0, executor=client.get_executor()).history
    assert history.f.equals(history.x1**2)
    assert sorted(map(float, (tmp_path / "calls").read_text().split())) == sorted([*history.x1, 0.25])


def test_dask_fails_design_that_always_kills_worker(client):
    def evaluate(x):
        return os._exit(1) if x[0] == 0.25 else x[0]

    history = minimize(evaluate, [(0, 1)], budget=3, x0=[0.25], method="random", executor=client).history
    assert history.error[0].startswith("KilledWorker")
    assert list(history.f.isna()) == [True, False, False]


def test_dask_keeps_running_evaluation_at_target(client):
    def evaluate(x):
        time.sleep(x[0])
        return x[0]

    result = minimize(evaluate, [(0, 1)], batch=2, x0=[[0], [0.5]], target=0, executor=client.get_executor())
    assert {0, 0.5} <= set(result.history.f)
