"""The solver's entry point: presolve and branch and cut, inside a level search if categorical splits require one."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from surrolab.core import Bools
from surrolab.trees.binned_problem import BinnedProblem
from surrolab.trees.branch_cut.annealing import Annealer
from surrolab.trees.branch_cut.forest import count_expanded_nodes
from surrolab.trees.branch_cut.incumbent import Incumbent
from surrolab.trees.branch_cut.levels import LevelSearch
from surrolab.trees.branch_cut.presolve import presolve_problem
from surrolab.trees.branch_cut.tree_search import BranchAndCut
from surrolab.trees.options import SolverOptions, SolverResult

UNCONSTRAINED_SWEEP_COUNTS = (1,)  # Of the annealing runs before the search.
CONSTRAINED_SWEEP_COUNTS = (20, 20)


def solve_problem(
    problem: BinnedProblem, options: SolverOptions, cutoff: float = -math.inf, initial: SolverResult | None = None
) -> SolverResult:
    """Return the best solution of `problem`, starting from the incumbent `initial`, with a dual bound.

    Subproblems whose bound is at most `cutoff` are pruned.
    """
    if not problem.has_cell(problem.allowed):
        return SolverResult()
    incumbent = Incumbent(problem, options, cutoff, initial or SolverResult())
    bound, is_optimal = float(problem.row_limits[1, 0]), False

    def report_bound(open_bound: float) -> None:
        if options.on_progress:
            options.on_progress(incumbent.result.value, max(min(open_bound, bound), incumbent.value))

    with suppress(TimeoutError):
        if cutoff == -math.inf:
            find_initial_solution(incumbent)
        # Bins are removed only if they cannot reach the incumbent's value, so the bound need not cover them.
        allowed = problem.propagate_rows(problem.allowed, incumbent.value)
        if not problem.has_cell(allowed):
            search_bound, is_optimal = -math.inf, True
        elif not len(problem.model.goes_left) or count_expanded_nodes(problem.model, allowed) < math.inf:
            search_bound, is_optimal = _solve_subproblem(incumbent, allowed, report_bound)
        else:
            search_bound, is_optimal = LevelSearch(incumbent, _solve_subproblem, report_bound).solve_model(allowed)
        bound = -math.inf if is_optimal and incumbent.value == -math.inf else min(bound, search_bound)
    return replace(incumbent.result, bound=max(bound, incumbent.value), is_optimal=is_optimal)


def find_initial_solution(incumbent: Incumbent) -> None:
    """Improve `incumbent` by annealing. The first run ignores the deadline, so that a timeout still gives a point."""
    problem, rng = incumbent.problem, np.random.default_rng(0)
    for sweep_count in CONSTRAINED_SWEEP_COUNTS if len(problem.lower) > 1 else UNCONSTRAINED_SWEEP_COUNTS:
        if problem.has_cell(allowed := problem.propagate_rows(problem.allowed, incumbent.value)):
            annealer = Annealer(problem, allowed)
            incumbent.offer_cell(annealer.anneal_bins(annealer.find_central_bins(), sweep_count, rng))
        if time.monotonic() >= incumbent.options.deadline:
            break


def _solve_subproblem(
    incumbent: Incumbent, allowed: Bools, report_bound: Callable[[float], None]
) -> tuple[float, bool]:
    """Search the `allowed` bins. Return a dual bound on them, and whether the search completed."""
    problem, deadline = incumbent.problem, incumbent.options.deadline
    presolved, bound = presolve_problem(problem, allowed, incumbent.compute_cutoff(), deadline)
    if presolved is None or time.monotonic() >= deadline:
        return bound, presolved is None
    domain = presolved.domain
    if presolved.node_bounds.bin_index.max() < 0 and (np.diff(domain.start)[problem.has_terms] == 1).all():
        incumbent.offer_cell(presolved.postsolve_bins(domain.start[:-1]))  # No row depends on the remaining choices.
        return incumbent.value, True
    annealer = Annealer(problem, np.bincount(domain.bins, minlength=len(allowed)) > 0)
    search = BranchAndCut(presolved, incumbent, annealer)
    is_optimal = search.solve_model(report_bound)
    return min(bound, search.compute_dual_bound()), is_optimal
