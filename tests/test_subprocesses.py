import math
import operator
import os
import time
from contextlib import closing
from functools import partial

import psutil
import pytest

from surrolab.subprocesses import ChildProcess


@pytest.fixture(params=["fork", "spawn"])
def child(request):
    with closing(ChildProcess(operator.call, start_method=request.param)) as child:
        yield child


def test_call_reuses_process_after_exception(child):
    pid = child.call(os.getpid, timeout=math.inf)
    with pytest.raises(ZeroDivisionError):
        child.call(partial(operator.truediv, 1, 0), timeout=60)
    assert child.call(os.getpid, timeout=60) == pid != os.getpid()


def test_call_kills_process_on_timeout(child):
    pid = child.call(os.getpid, timeout=60)
    with pytest.raises(TimeoutError):
        child.call(partial(time.sleep, 60), timeout=0.1)
    assert not psutil.pid_exists(pid)
    assert child.call(os.getpid, timeout=60) != pid


def test_call_reports_exit_code_and_restarts_process(child):
    with pytest.raises(ChildProcessError, match="code 7"):
        child.call(partial(os._exit, 7), timeout=60)
    assert child.call(partial(abs, -2), timeout=60) == 2
