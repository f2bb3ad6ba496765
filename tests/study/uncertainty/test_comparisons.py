import itertools
from collections import Counter
from dataclasses import replace

import numpy as np

from surrolab.problems.multi import srn
from surrolab.study.uncertainty.comparisons import count_comparisons, trace_nsga2
from surrolab.surrogates.relations import Boxes, evaluate_first, relate


def test_count_comparisons_matches_pairwise_resolution(rng):
    trajectory = trace_nsga2(srn(), 3, rng)
    assert trajectory.selection_indices.shape == (2, 200)
    assert set(trajectory.selection_indices[1, :100]) <= set(
        trajectory.selection_indices[0]
    )  # the survivors are the next parents
    trajectory, half_widths = (
        replace(trajectory, selection_indices=trajectory.selection_indices[:, :25]),
        np.zeros_like(trajectory.values),
    )
    half_widths[:, :2] = 20
    centers = trajectory.values + half_widths * rng.standard_normal(half_widths.shape)
    exact, means, intervals = (
        Boxes.around(*arguments, constraints=2)
        for arguments in [(trajectory.values,), (centers,), (centers, half_widths)]
    )
    expected = Counter()
    for p, q in (pair for rows in trajectory.selection_indices for pair in itertools.permutations(rows, 2)):
        a, b, true_relation = intervals[p], intervals[q], relate(exact[p], exact[q])
        expected.update(
            comparisons=1,
            reductions=int(not relate(a, b)),
            pareto_incorrect=int(relate(means[p], means[q]) != true_relation),
        )
        while not relate(a, b):
            a, b = (exact[p], b) if evaluate_first(a, b) else (a, exact[q])
        expected["incorrect"] += int(relate(a, b) != true_relation)
    assert count_comparisons(trajectory, centers, half_widths) == expected
    assert expected["incorrect"] > 0
