"""Execution of benchmark runs in a child process, so that a crash or a hang affects only its own run."""

import random
import signal
import time
import traceback
from collections.abc import Iterable
from contextlib import closing

import numpy as np

from surrolab.benchmarking.adapters import load_problems, run_optimizer
from surrolab.benchmarking.recorder import BudgetExhausted, Recorder
from surrolab.benchmarking.runs import Run
from surrolab.benchmarking.specs import ComponentSpec, resolve_budget
from surrolab.config.references import import_reference
from surrolab.core import InputError, create_rng
from surrolab.problems.external import SuiteProblem
from surrolab.problems.problem import Problem
from surrolab.subprocesses import ChildProcess

_GRACE_PERIOD = 5  # seconds between a run's timeout and the kill of its process


class _RunTimeout(BaseException):
    """Raised in a run by SIGALRM. It is not an `Exception`, so `except Exception` cannot catch it."""


def run_block(
    optimizer: ComponentSpec,
    problems: ComponentSpec,
    repetitions: Iterable[int],
    *,
    budget: int | str,
    seed: int,
    timeout: float,
) -> list[Run]:
    """Run `repetitions` of one optimizer on a problem or suite. A crash or timeout becomes the run's status."""
    suite = load_problems(problems)
    cases = [(problem, repetition) for repetition in repetitions for problem in suite]

    def create_recorder(problem: Problem) -> Recorder:
        return Recorder(problem, resolve_budget(budget, len(problem.space)))

    def run_case(index: int) -> Run:
        problem, repetition = cases[index]
        outcome = _run_once(optimizer, recorder := create_recorder(problem), repetition, seed=seed, timeout=timeout)
        return build_run(optimizer, problems, repetition, recorder, *outcome)

    runs = []
    # Fork, because a problem may be unpicklable or expensive to load.
    with closing(ChildProcess(run_case, start_method="fork")) as child:
        for index, (problem, repetition) in enumerate(cases):
            try:
                runs.append(child.call(index, timeout=timeout + _GRACE_PERIOD))
                continue
            except TimeoutError:
                status, reason = "timed out", f"killed after {timeout:g} s"
            except ChildProcessError as error:
                status, reason = "crashed", str(error)
            runs.append(build_run(optimizer, problems, repetition, create_recorder(problem), status, reason))
    return runs


def _run_once(
    optimizer: ComponentSpec, recorder: Recorder, repetition: int, *, seed: int, timeout: float
) -> tuple[str, str, float]:
    """Return the run's status, the reason for it, and its CPU seconds."""

    def raise_timeout(*_: object) -> None:
        raise _RunTimeout

    name, start_time = recorder.problem.name, time.process_time()
    status, reason = "finished", ""
    signal.signal(signal.SIGALRM, raise_timeout)
    try:
        signal.setitimer(signal.ITIMER_REAL, timeout)
        import_reference(optimizer["code"])
        start_time = time.process_time()  # excludes the import time
        # For code that draws from the global generators, such as a noisy problem.
        random.seed(global_seed := int(create_rng(seed, name, repetition, "global").integers(2**32)))
        np.random.seed(global_seed)  # noqa: NPY002
        # The optimizer's name is not part of the seed, so that all optimizers get the same initial designs.
        run_optimizer(optimizer, recorder, create_rng(seed, name, repetition))
    except BudgetExhausted:
        pass
    except _RunTimeout:
        status, reason = "timed out", f"stopped after {timeout:g} s"
    except InputError as error:
        status, reason = "crashed" if recorder.count else "not applicable", str(error)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        status, reason = "crashed", f"{type(error).__name__}: {error}"
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return status, reason, time.process_time() - start_time


def build_run(
    optimizer: ComponentSpec,
    problems: ComponentSpec,
    repetition: int,
    recorder: Recorder,
    status: str = "finished",
    reason: str = "",
    seconds: float = np.nan,
) -> Run:
    """Return the run with the evaluations of `recorder`. A design outside the space counts as a failure."""
    problem, errors = recorder.problem, recorder.errors
    x, values = recorder.x[: recorder.count], recorder.values[: recorder.count]
    is_outside = ~problem.space.contains(x)
    values[is_outside] = np.nan
    if status == "finished" and is_outside.any():
        status, reason = "left the space", f"{is_outside.sum()} designs violate a bound, step or limit and are ignored"
    elif status == "finished" and errors:
        status, reason = "evaluations failed", f"{len(errors)} of {len(x)}, the first with: {errors[0]}"
    member = problem if isinstance(problem, SuiteProblem) else None
    return Run(
        algorithm=optimizer["label"],
        problem=member.pooled_name if member else problem.name,
        repetition=repetition,
        objectives=problem.objectives,
        optimum=problem.optimum,
        negated=problem.negated,
        status=status,
        reason=reason,
        seconds=seconds,
        spent=np.arange(1, len(x) + 1),
        x=x,
        values=values,
        budget=recorder.budget,
        dimension=len(problem.space),
        entry=problems["label"],
        function=member.function_name if member else None,
        bbob_id=member.bbob_id if member else None,
        instance=member.instance if member else 1,
    )
