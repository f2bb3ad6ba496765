"""Pricing: the Lagrangian dual bound of each node in float64, and reduced-cost fixing.

The constraints, link rows and cuts are dualized. The remaining problem separates into the best leaf of each tree and
the best bin of each feature. Any nonnegative duals give a valid bound, so the LP solver need not be exact or converge.
"""

import numpy as np

from surrolab.core import Floats, Ints
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.batch import Batch, is_free, negate_literal
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL
from surrolab.trees.branch_cut.cuts import Cuts
from surrolab.trees.branch_cut.lanes import (
    Indices,
    Vector,
    add_to_row,
    broadcast32,
    broadcast64,
    count_true,
    load_row,
    maximum,
    minimum,
    store_row,
    where,
)
from surrolab.trees.branch_cut.program import LinearRelaxation


@jit_compile(**HELPER)
def _price_links(lp: LinearRelaxation, batch: Batch, tree: int) -> Vector:
    """Apply the duals of the link rows of `tree` to the reduced gains, and return the constant term."""
    constant, nested_dual, first_link = broadcast64(0), broadcast64(0), lp.link_start[tree]
    for link in range(lp.link_start[tree + 1] - 1, first_link - 1, -1):
        literal = lp.literal[link]
        dual = where(is_free(batch, literal), load_row(batch.state, lp.first_link + link), 0)
        store_row(batch.state, lp.first_link + link, dual)
        nested_dual = (broadcast64(0) if lp.nest_end[link] == link + 1 else nested_dual) + dual
        store_row(batch.scratch, link - first_link, where(load_row(batch.is_allowed, literal) > 0, nested_dual, np.inf))
        if literal < lp.first_leaf:
            add_to_row(batch.reduced_gain, literal, dual)
        else:
            add_to_row(batch.reduced_gain, negate_literal(batch, literal), 0 - dual)
            constant += dual
    multiplier = broadcast64(0) + load_row(batch.state, lp.first_cut + lp.tree_row[tree])
    for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
        reduced_gain = multiplier * lp.gain[leaf]
        for step in range(lp.path_start[leaf], lp.path_start[leaf + 1]):
            reduced_gain -= load_row(batch.scratch, lp.path[step] - first_link)
        store_row(batch.reduced_gain, lp.first_leaf + leaf, reduced_gain)
    return constant


@jit_compile(**HELPER)
def _price_cut(cuts: Cuts, batch: Batch, cut: int, dual: Vector) -> Vector:
    for entry in range(cuts.start[cut], cuts.start[cut + 1]):
        add_to_row(batch.reduced_gain, cuts.column[entry], dual * -cuts.coefficient[entry])
    return dual * float(cuts.rhs[cut])


@jit_compile(**HELPER)
def _maximize_tree(lp: LinearRelaxation, batch: Batch, tree: int) -> Vector:
    tree_max = broadcast64(0)
    for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
        tree_max = maximum(tree_max, load_row(batch.reduced_gain, lp.first_leaf + leaf))
    store_row(batch.tree_max, tree, tree_max)
    return tree_max


@jit_compile(**HELPER)
def _maximize_chain(batch: Batch, start: int, stop: int) -> Vector:
    """Return the highest reduced gain of an allowed bin of the chain from `start` to `stop`.

    Set each literal's `batch.bound_change` to the maximum over its own bins minus that value.
    """
    bin_value, chain_max, is_bin_allowed = broadcast64(0), broadcast64(-np.inf), broadcast32(1)
    for threshold in range(stop - 1, start - 1, -1):
        negated_literal = negate_literal(batch, threshold)
        chain_max = maximum(
            chain_max, where(is_bin_allowed * load_row(batch.is_allowed, negated_literal) > 0, bin_value, -np.inf)
        )
        store_row(batch.bound_change, negated_literal, chain_max)
        bin_value, is_bin_allowed = (
            bin_value + load_row(batch.reduced_gain, threshold),
            load_row(batch.is_allowed, threshold),
        )
        store_row(batch.bound_change, threshold, bin_value)
    prefix_max, is_bin_allowed = broadcast64(-np.inf), broadcast32(1)
    for threshold in range(start, stop):
        bin_value = where(
            is_bin_allowed * load_row(batch.is_allowed, threshold) > 0, load_row(batch.bound_change, threshold), -np.inf
        )
        prefix_max, is_bin_allowed = (
            maximum(prefix_max, bin_value),
            load_row(batch.is_allowed, negate_literal(batch, threshold)),
        )
        store_row(batch.bound_change, threshold, prefix_max)
    chain_max = maximum(chain_max, prefix_max)
    for threshold in range(start, stop):
        add_to_row(batch.bound_change, threshold, 0 - chain_max)
        add_to_row(batch.bound_change, negate_literal(batch, threshold), 0 - chain_max)
    return chain_max


@jit_compile(**HELPER)
def _fix_by_reduced_cost(batch: Batch, bounding_literal: Ints, bound: Vector, cutoff: float) -> Vector:
    """Disallow the literals whose bound is at most `cutoff`, and return the highest pruned bound."""
    pruned_bound = broadcast64(-np.inf)
    for literal in range(len(batch.is_allowed)):
        literal_bound = bound + load_row(batch.bound_change, bounding_literal[literal])
        store_row(batch.is_allowed, literal, where(literal_bound > cutoff, load_row(batch.is_allowed, literal), 0))
        pruned_bound = maximum(pruned_bound, where(literal_bound > cutoff, pruned_bound, literal_bound))
    for threshold in range(len(batch.is_allowed) // 2):
        x = maximum(load_row(batch.state, threshold), 1 - load_row(batch.is_allowed, negate_literal(batch, threshold)))
        store_row(batch.state, threshold, minimum(x, load_row(batch.is_allowed, threshold)))
    return pruned_bound


@jit_compile(**KERNEL)
def price_trees(lp: LinearRelaxation, cuts: Cuts, active_cuts: Indices, batch: Batch, bounds: Floats) -> None:
    """Apply the duals of the link rows and `active_cuts` to the reduced gains, and add the trees to `bounds[0]`."""
    bound = load_row(bounds, 0)
    for tree in range(len(batch.tree_max)):
        bound += _price_links(lp, batch, tree)
    for index in range(len(active_cuts)):
        cut = active_cuts[index]
        dual = broadcast64(0) + load_row(batch.state, lp.first_cut + cut)
        if count_true(dual > 0):
            bound += _price_cut(cuts, batch, cut, dual)
    for tree in range(len(batch.tree_max)):
        bound += _maximize_tree(lp, batch, tree)
    store_row(bounds, 0, bound)


@jit_compile(**KERNEL)
def price_chains(chain_start: Ints, bounding_literal: Ints, batch: Batch, cutoff: float, bounds: Floats) -> None:
    """Add the chains to `bounds[0]`, fix literals against `cutoff`, and write the bound on those to `bounds[1]`.

    A literal is fixed by the bound of its `bounding_literal`, which differs from it if that is needed to cover a bin.
    """
    bound = load_row(bounds, 0)
    for chain in range(len(chain_start) - 1):
        bound += _maximize_chain(batch, chain_start[chain], chain_start[chain + 1])
    store_row(bounds, 0, bound)
    store_row(bounds, 1, _fix_by_reduced_cost(batch, bounding_literal, bound, cutoff))
