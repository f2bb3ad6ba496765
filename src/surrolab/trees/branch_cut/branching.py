"""Rounding of a node's relaxation, and selection of the thresholds to branch on."""

import numpy as np

from surrolab.core import Bools, Floats
from surrolab.jit import jit_compile
from surrolab.trees.branch_cut.batch import Batch, get_literal_value, is_free, negate_literal
from surrolab.trees.branch_cut.compiler import HELPER, KERNEL
from surrolab.trees.branch_cut.lanes import (
    add_to_row,
    broadcast32,
    broadcast64,
    count_true,
    load_row,
    maximum,
    store_row,
    where,
)
from surrolab.trees.branch_cut.program import LinearRelaxation


@jit_compile(**KERNEL)
def evaluate_trees(lp: LinearRelaxation, batch: Batch, rounded_gains: Floats, max_gains: Floats) -> None:
    """Add the gain of each row's trees at the assignment x > 1/2 to `rounded_gains`, and a bound to `max_gains`."""
    for threshold in range(lp.first_leaf):
        is_true = where(load_row(batch.state, threshold) > 0.5, broadcast32(1), 0)
        store_row(batch.scratch, threshold, is_true)
        store_row(batch.scratch, negate_literal(batch, threshold), 1 - is_true)
    for tree in range(len(batch.tree_max)):
        rounded_gain, max_gain = broadcast64(0), broadcast64(0)
        for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
            gain = where(load_row(batch.reduced_gain, lp.first_leaf + leaf) > -np.inf, broadcast64(lp.gain[leaf]), 0)
            max_gain = maximum(max_gain, gain)
            if count_true(gain > rounded_gain):
                for step in range(lp.path_start[leaf], lp.path_start[leaf + 1]):
                    gain *= load_row(batch.scratch, lp.literal[lp.path[step]])
                rounded_gain = maximum(rounded_gain, gain)
        add_to_row(rounded_gains, lp.tree_row[tree], rounded_gain)
        add_to_row(max_gains, lp.tree_row[tree], max_gain)


@jit_compile(**HELPER)
def _estimate_degradations(lp: LinearRelaxation, batch: Batch) -> None:
    """Estimate in `batch.scratch` the objective degradation if each literal is false.

    The estimate sums the literal's own gain, which `batch.bound_change` holds by threshold, the duals of its link
    rows, and the dual costs of the leaves that contain it.
    """
    for threshold in range(lp.first_leaf):
        gain, x = load_row(batch.bound_change, threshold), load_row(batch.state, threshold)
        store_row(batch.scratch, threshold, maximum(gain, 0) * x)
        store_row(batch.scratch, negate_literal(batch, threshold), maximum(0 - gain, 0) * (1 - x))
    for link in range(len(lp.literal)):
        literal = lp.literal[link]
        add_to_row(
            batch.scratch, literal, load_row(batch.state, lp.first_link + link) * get_literal_value(batch, literal)
        )
    for tree in range(len(batch.tree_max)):
        multiplier = load_row(batch.state, lp.first_cut + lp.tree_row[tree])
        for leaf in range(lp.leaf_start[tree], lp.leaf_start[tree + 1]):
            y = load_row(batch.state, lp.first_leaf + leaf)
            if count_true(y > 0):
                reduced_gain = load_row(batch.reduced_gain, lp.first_leaf + leaf)
                dual_cost = where(reduced_gain > -np.inf, y * maximum(multiplier * lp.gain[leaf] - reduced_gain, 0), 0)
                for step in range(lp.path_start[leaf], lp.path_start[leaf + 1]):
                    add_to_row(batch.scratch, lp.literal[lp.path[step]], dual_cost)


@jit_compile(**KERNEL)
def score_thresholds(lp: LinearRelaxation, batch: Batch) -> None:
    """Write each threshold's branching score to `batch.bound_change`: the product rule, or -1 if it is fixed."""
    _estimate_degradations(lp, batch)
    for chain in range(len(lp.chain_start) - 1):
        start, stop = lp.chain_start[chain], lp.chain_start[chain + 1]
        for literal in range(negate_literal(batch, stop - 1), negate_literal(batch, start)):
            add_to_row(batch.scratch, literal + 1, load_row(batch.scratch, literal))
        down_loss = broadcast64(0)
        for threshold in range(start, stop):
            down_loss += load_row(batch.scratch, threshold)
            up_loss, x = load_row(batch.scratch, negate_literal(batch, threshold)), load_row(batch.state, threshold)
            score = (down_loss + 1e-9) * (up_loss + 1e-9) + 1e-12 * x * (1 - x)
            store_row(batch.bound_change, threshold, where(is_free(batch, threshold), score, -1))


def create_children(lp: LinearRelaxation, is_allowed: Bools, scores: Floats, depth: int) -> list[Bools]:
    """Branch on the best thresholds of up to `depth` features, and return `is_allowed` for each child.

    Overwrites `scores`. A node without a free threshold has no children: rounding has evaluated its only solution.
    """
    children = [is_allowed]
    for _ in range(depth):
        threshold = int(np.argmax(scores))
        if scores[threshold] < 0:
            break
        chain = np.searchsorted(lp.chain_start, threshold, side="right")
        start, stop = lp.chain_start[chain - 1 : chain + 1]
        scores[start:stop] = -1
        copies = [child.copy() for child in children]
        for down_child, up_child in zip(children, copies, strict=True):
            down_child[::-1][threshold:stop] = up_child[start : threshold + 1] = False
        children += copies
    return children if len(children) > 1 else []
