"""Solver selection: branch and cut, or Mišić's MILP through cvxpy."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from surrolab.core import Floats, make_unknown_name_error
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.branch_cut.incumbent import Incumbent
from surrolab.trees.branch_cut.search import find_initial_solution, solve_problem
from surrolab.trees.cell_problem import CellProblem, update_incumbent
from surrolab.trees.cells import Cells
from surrolab.trees.expressions import Constraint, Expression, build_problem
from surrolab.trees.options import SolverOptions, SolverResult

_BUILT_IN_SOLVERS = ("auto", "branch_cut", "cvxpy")


def resolve_solver_name(name: str, threads: int) -> str:
    """Return the canonical solver name: lower case if built in, upper case for an installed cvxpy solver."""
    if name.lower() in _BUILT_IN_SOLVERS:
        return name.lower()
    from surrolab.trees.milp import call_in_solver_process, list_installed_solvers

    installed = call_in_solver_process(list_installed_solvers, threads=threads, deadline=math.inf) or []
    if name.upper() not in installed:
        raise make_unknown_name_error("solver", name.lower(), [*_BUILT_IN_SOLVERS, *map(str.lower, installed)])
    return name.upper()


def maximize_cells(
    cells: Cells,
    options: SolverOptions,
    cutoff: float = -math.inf,
    *,
    objective: Expression | None = None,
    constraints: Sequence[Constraint] = (),
    start: Floats | None = None,
) -> SolverResult:
    """Maximize `objective`, by default `cells.model`, subject to `constraints` and the domain's linear constraints.

    The search may stop once no point can exceed `cutoff`. The cell of the point `start` is the first incumbent.
    """
    if cells.is_empty:
        return SolverResult()
    problem, result = build_problem(cells, objective or Expression(cells.model), constraints), SolverResult()
    if start is not None and (start_bins := cells.find_bins(start)).min() >= 0:
        with suppress(TimeoutError):
            result = update_incumbent(result, problem, start_bins, options.deadline)
    if options.solver in ("auto", "branch_cut"):
        result = solve_problem(problem, options, cutoff, result)
    else:
        result = _solve_with_cvxpy(problem, options, cutoff, result)
    if result.x is None or result.bins is None or result.value <= cutoff:
        return replace(result, x=None, value=-math.inf, bound=max(result.bound, result.value), bins=None)
    x = result.x
    with suppress(TimeoutError):
        x = CellProblem.from_bins(problem, result.bins).simplify_point(
            x, cells.select_point(result.bins), options.deadline
        )
    return replace(result, x=cells.project_to_cell(x, result.bins))


def _solve_with_cvxpy(
    problem: BinnedProblem, options: SolverOptions, cutoff: float, initial: SolverResult
) -> SolverResult:
    """Solve Mišić's MILP. After a timeout, which may leave no incumbent, add the result of annealing."""
    from surrolab.trees.misic import solve_misic

    solver = "HIGHS" if options.solver == "cvxpy" else options.solver
    incumbent = Incumbent(problem, options, cutoff, initial)
    early_options = replace(options, solver=solver, deadline=options.compute_early_deadline(0.1))
    with suppress(TimeoutError):
        incumbent.result = replace(initial, bound=float(problem.row_limits[1, 0]), is_optimal=False)
        incumbent.result = solve_misic(problem, early_options, cutoff, incumbent.result)
        if not incumbent.result.is_optimal:
            find_initial_solution(incumbent)
    return incumbent.result
