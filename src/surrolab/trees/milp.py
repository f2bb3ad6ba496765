"""A mixed-integer linear program (MILP), solved through cvxpy in a child process."""

import math
import operator
import os
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from scipy.sparse import csr_array

from surrolab.core import Bools, Floats
from surrolab.subprocesses import ChildProcess

# By (parent process id, thread count), because HiGHS fixes its thread count on the first solve in a process.
_idle_processes: defaultdict[tuple[int, int], list[ChildProcess]] = defaultdict(list)


@dataclass(frozen=True, kw_only=True, eq=False)
class Milp:
    """Maximize objective @ z over 0 <= z <= upper, with equality_matrix @ z == 1 and inequality_matrix @ z <= rhs."""

    objective: Floats
    upper: Floats
    is_integer: Bools
    equality_matrix: csr_array
    inequality_matrix: csr_array
    rhs: Floats


@dataclass(frozen=True, eq=False)
class MilpResult:
    """The best solution, if any, and an upper bound, which is -inf if the MILP is infeasible."""

    z: Floats | None
    bound: float
    is_complete: bool


def call_in_solver_process[Result](function: Callable[[], Result], *, threads: int, deadline: float) -> Result | None:
    """Return `function()` from a reusable child process, or None if `deadline` passes first.

    External solvers ignore SIGINT and, in some phases, their own time limit, so they must be killable.
    """
    idle = _idle_processes[os.getpid(), threads]
    child = idle.pop() if idle else ChildProcess(operator.call, start_method="spawn")
    try:
        return cast(Result, child.call(function, timeout=deadline - time.monotonic()))
    except TimeoutError:
        return None
    except ChildProcessError as error:
        raise RuntimeError(f"The solver failed, possibly out of memory: {error}.") from None
    finally:
        idle.append(child)


def list_installed_solvers() -> list[str]:
    from cvxpy.reductions.solvers.defines import INSTALLED_MI_SOLVERS

    return list(INSTALLED_MI_SOLVERS)


def solve_milp(milp: Milp, *, solver: str, tolerance: float, deadline: float, threads: int) -> MilpResult:
    """Solve `milp` to the absolute gap `tolerance`. A solver unknown to `_build_solver_options` uses its defaults."""
    import cvxpy as cp

    bounds = [np.zeros(len(milp.upper)), milp.upper]
    z = cp.Variable(len(milp.upper), integer=(np.flatnonzero(milp.is_integer),), bounds=bounds)
    problem = cp.Problem(
        cp.Minimize(-milp.objective @ z), [milp.equality_matrix @ z == 1, milp.inequality_matrix @ z <= milp.rhs]
    )
    problem.get_problem_data(solver)  # compile first, so that time_limit excludes the compilation
    time_limit = min(max(deadline - time.monotonic(), 1e-3), 1e9)
    with warnings.catch_warnings(action="ignore"):
        try:
            problem.solve(solver=solver, **_build_solver_options(solver, tolerance, time_limit, threads))
        except cp.SolverError:
            if time.monotonic() < deadline:
                raise
            return MilpResult(None, math.inf, False)
    if problem.status in cp.settings.INF_OR_UNB:
        return MilpResult(None, -math.inf, True)
    is_complete, solution = problem.status == cp.OPTIMAL, None if z.value is None else np.asarray(z.value, dtype=float)
    solver_stats: Any = problem.solver_stats.extra_stats
    if solver == "HIGHS":
        return MilpResult(
            solution if solver_stats.primal_solution_status == 2 else None, -solver_stats.mip_dual_bound, is_complete
        )
    if solver == "SCIP":
        is_complete = solver_stats["model"].getStatus() in ("optimal", "gaplimit")
        return MilpResult(solution, -solver_stats["model"].getDualbound(), is_complete)
    return MilpResult(
        solution,
        float(milp.objective @ solution) + tolerance if is_complete and solution is not None else math.inf,
        is_complete,
    )


def _build_solver_options(solver: str, tolerance: float, time_limit: float, threads: int) -> dict[str, object]:
    options_by_solver: dict[str, dict[str, object]] = {
        "HIGHS": {"time_limit": time_limit, "mip_rel_gap": 0.0, "mip_abs_gap": tolerance, "threads": threads},
        "SCIP": {"scip_params": {"limits/time": time_limit, "limits/absgap": tolerance}},
        "SCIPY": {"scipy_options": {"time_limit": time_limit, "mip_rel_gap": 0.0}},
        "GUROBI": {"TimeLimit": time_limit, "MIPGap": 0.0, "MIPGapAbs": tolerance, "Threads": threads},
    }
    return options_by_solver.get(solver, {})
