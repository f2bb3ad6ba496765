"""The peer solvers of the tree benchmarks: HiGHS, SCIP and CP-SAT on Mišić's formulation, Veritas and OCEAN.

Each runs on one thread in a child process, with a CPU time limit. Timing starts after its model is built. A builder
returns a function that maximizes, stores the value and the bound in `progress`, and returns whether it closed the gap.
"""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

GAP = 1e-4
CP_SAT_RESOLUTION = 10**6  # CP-SAT has only integer variables, so fractions and their coefficients are scaled by this


class Milp(NamedTuple):
    """Maximize objective @ z over z in [0, 1], with lower <= matrix @ z <= upper.

    The columns are a binary for each of the flat bins `binaries`, then the leaves, then `input_count` scaled inputs.
    """

    objective: np.ndarray
    matrix: sparse.csr_array
    lower: np.ndarray
    upper: np.ndarray
    binaries: np.ndarray
    input_count: int = 0


class PeerResult(NamedTuple):
    seconds: float
    value: float
    bound: float
    is_optimal: bool


def build_misic_milp(model):
    """Return Mišić's formulation of the binned `model`."""
    is_split, first_bin = model.feature >= 0, model.bin_start[model.feature]
    is_categorical_split = is_split & model.categorical[model.feature]
    levels = np.flatnonzero(np.repeat(model.categorical, model.n_bins))
    binaries = np.union1d(
        (first_bin + model.cut)[is_split & ~is_categorical_split], levels
    )  # thresholds and levels, by their bins
    column = np.searchsorted(binaries, first_bin + model.cut * ~is_categorical_split)
    column[~is_split] = len(binaries) + np.arange(np.sum(~is_split))
    rows = []

    def add_split_rows(root, node):
        if not is_split[node]:
            return {column[node]: 1}
        left, right = (add_split_rows(root, root + child[node]) for child in (model.left, model.right))
        to_left = (
            model.goes_left[model.cut[node] :][: model.n_bins[model.feature[node]]]
            if is_categorical_split[node]
            else [True]
        )
        left_columns = column[node] + np.flatnonzero(to_left)
        rows.extend(
            [(left | dict.fromkeys(left_columns, -1), -np.inf, 0), (right | dict.fromkeys(left_columns, 1), -np.inf, 1)]
        )
        return left | right

    for root in model.tree_start[:-1]:
        rows.append((add_split_rows(root, root), 1, 1))
    binary_feature = np.searchsorted(model.bin_start, binaries, side="right") - 1
    is_ordered_pair = (np.diff(binary_feature) == 0) & ~model.categorical[binary_feature[1:]]
    rows += [({j: 1, j + 1: -1}, -np.inf, 0) for j in np.flatnonzero(is_ordered_pair)]
    rows += [(dict.fromkeys(np.flatnonzero(binary_feature == f), 1), 1, 1) for f in np.flatnonzero(model.categorical)]
    terms, lower, upper = zip(*rows, strict=True)
    row, col, data = np.array([(i, j, a) for i, term in enumerate(terms) for j, a in term.items()]).T
    objective = np.concatenate([np.zeros(len(binaries)), model.value[~is_split]])
    return Milp(objective, sparse.csr_array((data, (row, col))), np.array(lower), np.array(upper), binaries)


def append_rows(milp, rows, lower, upper):
    matrix = sparse.vstack([milp.matrix, sparse.csr_array(rows)], format="csr")
    return milp._replace(matrix=matrix, lower=np.append(milp.lower, lower), upper=np.append(milp.upper, upper))


def linearize_bin_values(milp, model, values):
    """Return the coefficients (inputs, columns) and constants (inputs,) of `values` at each input's selected bin."""
    coefficients = np.zeros((len(model.n_bins), len(milp.objective)))
    features = np.searchsorted(model.bin_start, milp.binaries, side="right") - 1
    coefficients[features, np.arange(len(features))] = values[milp.binaries] - values[milp.binaries + 1]
    return coefficients, values[model.bin_start[1:] - 1]


def build_constrained_milp(cells, space):
    """Return the formulation with the linear constraints of `space`, whose bounds contain every threshold.

    Each input is a fraction of its range, between the ends of its bin (Mistry et al., 2021).
    """
    milp, width = build_misic_milp(cells.model), space.upper - space.lower
    if not space.limits:
        return milp
    padding = sparse.csr_array((len(milp.lower), len(space)))
    milp = milp._replace(
        objective=np.append(milp.objective, np.zeros(len(space))),
        matrix=sparse.hstack([milp.matrix, padding], format="csr"),
        input_count=len(space),
    )
    inputs = np.eye(len(space), len(milp.objective), len(milp.objective) - len(space))
    for ends, sign in (cells.low, 1), (cells.high, -1):
        fractions = np.clip((ends - space.lower[cells.bin_feature]) / width[cells.bin_feature], 0, 1)
        coefficients, constants = linearize_bin_values(milp, cells.model, fractions)
        milp = append_rows(milp, sign * (coefficients - inputs), np.full(len(space), -np.inf), -sign * constants)
    low, high = np.array([(limit.low, limit.high) for limit in space.limits]).T - space.weights @ space.lower
    scale = np.abs(space.weights * width).max(axis=1)
    return append_rows(milp, (space.weights * width / scale[:, None]) @ inputs, low / scale, high / scale)


def build_counterfactual_milp(cells, row, min_margin):
    """Return the formulation that maximizes minus the distance from `row`, with the trees' sum >= `min_margin`."""
    milp, centers = build_misic_milp(cells.model), row[cells.bin_feature]
    distances = np.abs(np.clip(centers, cells.low, cells.high) - centers)
    coefficients, constants = linearize_bin_values(milp, cells.model, distances)
    objective = -coefficients.sum(axis=0)
    objective[len(milp.binaries) :][: np.sum(cells.model.feature[: cells.model.tree_start[1]] < 0)] -= constants.sum()
    return append_rows(milp, -milp.objective[None], -np.inf, -min_margin)._replace(objective=objective)


def build_cp_sat_solver(milp):
    from ortools.sat.python import cp_model

    is_input = np.arange(len(milp.objective))[::-1] < milp.input_count
    model, maxima = cp_model.CpModel(), np.where(is_input, CP_SAT_RESOLUTION, 1)
    variables = [model.new_int_var(0, int(maximum), "") for maximum in maxima]
    for start, stop, low, high in zip(milp.matrix.indptr, milp.matrix.indptr[1:], milp.lower, milp.upper, strict=False):
        columns = milp.matrix.indices[start:stop]
        weights = milp.matrix.data[start:stop] / maxima[columns]
        scale = CP_SAT_RESOLUTION * (10**4 if is_input[columns].all() else 1) if (weights % 1).any() else 1
        row = cp_model.LinearExpr.weighted_sum(
            [variables[j] for j in columns], np.rint(scale * weights).astype(int).tolist()
        )
        model.add_linear_constraint(row, round(max(scale * low, -(2**60))), round(min(scale * high, 2**60)))
    model.maximize(cp_model.LinearExpr.weighted_sum(variables, milp.objective.tolist()))

    def solve(progress):
        class IncumbentRecorder(cp_model.CpSolverSolutionCallback):
            def on_solution_callback(self):
                progress[0] = self.objective_value

        solver = cp_model.CpSolver()
        solver.parameters.num_workers = 1
        solver.parameters.linearization_level = 2
        solver.parameters.relative_gap_limit = GAP
        solver.best_bound_callback = lambda bound: progress.__setitem__(1, bound)
        status = solver.solve(model, IncumbentRecorder())
        progress[:] = solver.objective_value, solver.best_objective_bound
        return status == cp_model.OPTIMAL

    return solve


def build_scip_solver(milp):
    import pyscipopt

    model, matrix = pyscipopt.Model(), milp.matrix
    variables = [
        model.addVar(vtype="B" if j < len(milp.binaries) else "C", ub=1, obj=c) for j, c in enumerate(milp.objective)
    ]
    for start, stop, low, high in zip(matrix.indptr, matrix.indptr[1:], milp.lower, milp.upper, strict=False):
        row = pyscipopt.quicksum(float(matrix.data[k]) * variables[matrix.indices[k]] for k in range(start, stop))
        model.addCons(pyscipopt.ExprCons(row, lhs=max(low, -model.infinity()), rhs=min(high, model.infinity())))
    model.setMaximize()
    model.setParam("limits/gap", GAP)
    model.hideOutput()

    def solve(progress):
        def record_gap(*_):
            progress[:] = model.getPrimalbound(), model.getDualbound()

        model.attachEventHandlerCallback(record_gap, [pyscipopt.SCIP_EVENTTYPE.GAPUPDATED])
        model.optimize()
        record_gap()
        return model.getStatus() in ("optimal", "gaplimit")

    return solve


def build_highs_solver(milp):
    import highspy

    model, columns, matrix = highspy.Highs(), np.arange(len(milp.objective)), milp.matrix
    for option, setting in {"output_flag": False, "threads": 1, "mip_rel_gap": GAP}.items():
        model.setOptionValue(option, setting)
    model.addVars(len(columns), np.zeros(len(columns)), np.ones(len(columns)))
    model.changeColsCost(len(columns), columns, -milp.objective)
    binary_count = len(milp.binaries)
    model.changeColsIntegrality(binary_count, columns[:binary_count], np.ones(binary_count, dtype=np.uint8))
    model.addRows(len(milp.lower), milp.lower, milp.upper, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)

    def solve(progress):
        def record_gap(event):
            progress[:] = -event.data_out.mip_primal_bound, -event.data_out.mip_dual_bound

        model.cbMipInterrupt.subscribe(record_gap)
        model.cbMipImprovingSolution.subscribe(record_gap)
        model.run()
        progress[:] = -model.getObjectiveValue(), -model.getInfo().mip_dual_bound
        return model.getModelStatus() == highspy.HighsModelStatus.kOptimal

    return solve


def build_veritas_solver(model):
    import veritas

    def copy_subtree(tree, target, root, node):
        if model.feature[node] < 0:
            tree.set_leaf_value(target, 0, model.value[node])
        else:
            tree.split(target, model.feature[node], model.cut[node] + 0.5)
            copy_subtree(tree, tree.left(target), root, root + model.left[node])
            copy_subtree(tree, tree.right(target), root, root + model.right[node])

    trees = veritas.AddTree(1, veritas.AddTreeType.REGR)
    for root in model.tree_start[:-1]:
        tree = trees.add_tree()
        copy_subtree(tree, tree.root(), root, root)

    def solve(progress):
        search = veritas.Config(veritas.HeuristicType.MAX_OUTPUT).get_search(trees)
        while (reason := search.steps(100)) != veritas.StopReason.OUT_OF_MEMORY:
            value = search.get_solution(0).output if search.num_solutions() else -np.inf
            progress[:] = value, max(value, search.current_bounds().top_of_open)
            if reason != veritas.StopReason.NONE or (value > -np.inf and progress[1] - value <= GAP * abs(value)):
                return value > -np.inf
        return False

    return solve


def build_ocean_solver(classifier, row, target):
    """Return OCEAN's CP-SAT backend on inputs in [0, 1]. Its MILP backend needs a Gurobi license at this size."""
    import ocean
    import pandas as pd

    names = list(classifier.feature_names_in_)
    features = {
        name: ocean.feature.Feature(ocean.feature.Feature.Type.CONTINUOUS, levels=(-0.5, 1.5)) for name in names
    }
    mapper = ocean.abc.Mapper(features, columns=pd.Index(names))
    explainer = ocean.ConstraintProgrammingExplainer(classifier, mapper=mapper)

    def solve(progress):
        explainer.explain(row, y=target, norm=1, max_time=10**6, num_workers=1)
        progress[:] = [-explainer.get_objective_value()] * 2
        return explainer.get_solving_status() == "OPTIMAL"

    return solve


MILP_PEERS = {"CP-SAT": build_cp_sat_solver, "SCIP": build_scip_solver, "HiGHS": build_highs_solver}


def run_peer(build_solver, time_limit):
    """Return the result of the solver from `build_solver()`, which is terminated after `time_limit` CPU seconds."""
    context = multiprocessing.get_context("fork")
    progress, outcome = context.RawArray("d", [-np.inf, np.inf]), context.RawArray("d", [time_limit, False])

    def solve_in_child():
        solve, start = build_solver(), time.process_time()
        signal.setitimer(signal.ITIMER_PROF, time_limit)  # The default action of SIGPROF terminates the process.
        is_optimal = solve(progress)
        signal.setitimer(signal.ITIMER_PROF, 0)
        outcome[:] = time.process_time() - start, is_optimal

    process = context.Process(target=solve_in_child)
    process.start()
    process.join()
    if process.exitcode not in (0, -signal.SIGPROF):
        raise RuntimeError(f"A peer crashed with exit code {process.exitcode}")
    return PeerResult(outcome[0], *progress, bool(outcome[1]))


def run_ocean(classifier, row, target, time_limit):
    """Run OCEAN in the environment OCEAN_PYTHON, because it pins an older OR-Tools than the other peers use."""
    arguments = pickle.dumps((classifier, row, target, time_limit))
    output = subprocess.check_output([os.environ["OCEAN_PYTHON"], __file__], input=arguments)
    return PeerResult(*pickle.loads(output))


def find_fastest_peer(model, time_limit):
    """Return the name, CPU time and optimum of the fastest peer, or (None, time_limit, None) if none finishes.

    A first stage limits each peer to one second. A peer is terminated once it exceeds the best time so far. Veritas is
    skipped on models with categorical splits, which it does not support.
    """
    milp, best = build_misic_milp(model), (None, time_limit, None)
    builders = {name: partial(build_solver, milp) for name, build_solver in MILP_PEERS.items()}
    if not len(model.goes_left):
        builders["Veritas"] = partial(build_veritas_solver, model)
    for stage_limit in (min(1, time_limit), time_limit):
        for name, build_solver in builders.items():
            result = run_peer(build_solver, min(stage_limit, best[1]))
            if result.is_optimal and result.seconds < best[1]:
                best = name, result.seconds, result.value
        if best[0]:
            break
    return best


if __name__ == "__main__":
    *ocean_arguments, seconds = pickle.load(sys.stdin.buffer)
    pickle.dump(tuple(run_peer(partial(build_ocean_solver, *ocean_arguments), seconds)), sys.stdout.buffer)
