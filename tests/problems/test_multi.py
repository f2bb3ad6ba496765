import pytest
from numpy.testing import assert_allclose
from pymoo.problems import get_problem
from pymoo.problems.multi.srn import SRN

from surrolab.problems.multi import osy, poloni, srn


@pytest.mark.parametrize(("problem", "pymoo_problem"), [(osy(), get_problem("osy")), (srn(), SRN())])
def test_constrained_problem_matches_pymoo(problem, pymoo_problem, rng):
    x = problem.space.sample(500, rng)
    objectives, constraints = pymoo_problem.evaluate(x)
    assert_allclose(problem(x)[:, :2], objectives)
    assert ((problem(x)[:, 2:] <= 0) == (constraints <= 0)).all()


def test_poloni_attains_known_minimum_of_each_objective():
    assert_allclose(poloni()([1, 2]), [1, 25])
    assert poloni()([-3, -1])[1] == 0
