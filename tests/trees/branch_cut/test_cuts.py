import numpy as np

from surrolab.trees.branch_cut.cuts import CutPool, allocate_cuts
from surrolab.trees.branch_cut.relaxation import RelaxationSolver, create_root_node

from .helpers import enumerate_solutions, make_random_model


def test_separate_cuts_preserves_all_integer_solutions(rng):
    lp, rows, x, y = enumerate_solutions(make_random_model(rng, [2, 2, 2, 2, 4, 5, 6], 80, 3))
    cuts, node, index_by_hash = allocate_cuts(lp, rows, 1), create_root_node(lp), {}
    cut_pool = CutPool(lp, cuts, range(1, len(cuts.rhs)), 0, index_by_hash)
    lp_solver = RelaxationSolver(lp, rows, np.ones(lp.first_leaf, dtype=bool), len(cuts.rhs))
    for _ in range(10):
        lp_solver.solve_nodes([node], cut_pool, -np.inf, 1.0, 32, np.inf)
        node = node._replace(warm_start=lp_solver.get_warm_start(0, 0))
        lp_solver.separate_cuts(0, cut_pool, rng)
    cut_pool.publish_cuts()
    assert len(index_by_hash) > 20
    for cut in index_by_hash.values():
        entries = slice(*cuts.start[cut : cut + 2])
        assert (np.hstack([x, y])[:, cuts.column[entries]] @ cuts.coefficient[entries]).max() <= cuts.rhs[cut]
