import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from surrolab.core import InputError
from surrolab.surrogates.relations import Boxes, Relation, evaluate_first, relate


@st.composite
def draw_population(draw):
    """Draw true outputs and boxes that contain them, on a coarse grid so that ties and touching boxes are common."""
    objective_count, constraint_count = draw(st.integers(1, 4)), draw(st.integers(0, 2))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    outputs = rng.integers(-4, 3, (25, objective_count + constraint_count)).astype(float)
    half_widths = rng.integers(3, size=outputs.shape) * (rng.random((25, 1)) < 0.7)
    if draw(st.booleans()):
        half_widths[:, objective_count:] = 0
    centers = outputs + rng.integers(-half_widths, half_widths + 1)
    return outputs, Boxes.around(centers, half_widths, constraints=constraint_count), objective_count


def compute_exact_relation(a, b, objective_count):
    violations = [sum(max(value, 0) for value in row[objective_count:]) for row in (a, b)]
    first, second = (
        ([violations[0]], [violations[1]]) if any(violations) else (a[:objective_count], b[:objective_count])
    )
    better, worse = (any(p < q for p, q in zip(*pair, strict=True)) for pair in [(first, second), (second, first)])
    return Relation.INCOMPARABLE if better == worse else Relation.DOMINATES if better else Relation.DOMINATED


@given(draw_population())
def test_relate_matches_exact_dominance_when_determined(population):
    outputs, boxes, objective_count = population
    expected = np.array(
        [[compute_exact_relation(a, b, objective_count) for b in outputs.tolist()] for a in outputs.tolist()]
    )
    exact = Boxes.around(outputs, constraints=outputs.shape[1] - objective_count)
    assert_array_equal(relate(exact[:, None], exact), expected)
    unreduced, reduced = relate(boxes[:, None], boxes), relate(exact[:, None], boxes)
    assert_array_equal(unreduced[unreduced > 0], expected[unreduced > 0])
    assert_array_equal(reduced[reduced > 0], expected[reduced > 0])
    assert (reduced[unreduced > 0] > 0).all()


@given(draw_population())
def test_relate_is_antisymmetric_irreflexive_and_transitive(population):
    boxes = population[1]
    relations = relate(boxes[:, None], boxes)
    dominates = relations == Relation.DOMINATES
    assert_array_equal(np.array([0, 2, 1, 3])[relations], relations.T)
    assert not dominates.diagonal().any()
    assert not (dominates @ dominates & ~dominates).any()


@given(draw_population())
def test_evaluate_first_never_selects_exact_solution(population):
    boxes = population[1]
    selected_is_exact = np.where(evaluate_first(boxes[:, None], boxes), boxes.is_exact[:, None], boxes.is_exact)
    assert not selected_is_exact[relate(boxes[:, None], boxes) == Relation.UNDETERMINED].any()


@pytest.mark.parametrize(
    ("other", "expected", "expected_first"),
    [
        ([3, 2, -5], Relation.DOMINATES, None),  # touching in one objective
        ([3, -3, -5], Relation.INCOMPARABLE, None),
        ([-9, -9, 2], Relation.DOMINATES, None),  # certainly infeasible
        ([3, 0, -5], Relation.UNDETERMINED, True),  # disjoint boxes that overlap in the second objective
        ([-3, 0, -5], Relation.UNDETERMINED, False),  # the solution that may dominate is evaluated first
        ([0, 0, 0], Relation.UNDETERMINED, False),  # otherwise the one that may be infeasible
        ([np.nan] * 3, Relation.DOMINATES, None),
    ],
)
def test_relate_and_evaluate_first_match_worked_examples(other, expected, expected_first):
    a, b = (Boxes.around(centers, 1, constraints=1) for centers in ([0, 0, -5], other))
    assert {relate(a, b)} == {expected}  # a hashable scalar
    assert expected_first is None or evaluate_first(a, b) == expected_first


@pytest.mark.parametrize("half_width", [-1, np.nan])
def test_around_rejects_invalid_half_width(half_width):
    with pytest.raises(InputError, match="half_widths must be 0 or more"):
        Boxes.around([0, 0], [1, half_width])
