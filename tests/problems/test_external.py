import numpy as np
import pytest
from numpy.testing import assert_allclose
from pymoo.core.problem import ElementwiseProblem
from pymoo.core.variable import Binary, Choice, Integer, Real
from scipy.optimize import minimize

from surrolab.problems.external import bbob, convert_pymoo_problem, load_pymoo_suite


def test_external_suites_reproduce_known_values(rng):
    (sphere,) = bbob(functions=[1], dimension=3)
    assert minimize(lambda x: sphere(x)[0], np.zeros(3)).fun == pytest.approx(sphere.optimum)
    (bnh,) = load_pymoo_suite(names=["bnh"])
    assert_allclose(bnh([1, 1])[:2], [8, 32])
    assert bnh.constraints == 2


def test_pymoo_problem_keeps_optimum():
    (ackley,) = load_pymoo_suite(names=["ackley"], n_var=2)
    assert ackley.optimum == pytest.approx(ackley([0, 0])[0], abs=1e-12)


@pytest.mark.parametrize(("vtype", "high"), [(int, 3), (bool, 1)])
def test_pymoo_problem_keeps_integer_type(vtype, high):
    class LookupProblem(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"] = np.array([5, 7])[x].sum() if vtype is bool else [5, 7, 1, 9][x[0]] + x[1]

    problem = convert_pymoo_problem("lookup", LookupProblem(n_var=2, xl=0, xu=high, vtype=vtype))
    assert problem.space.size == (high + 1) ** 2
    assert problem([1, 0]) == [5 if vtype is bool else 7]


def test_pymoo_problem_keeps_mixed_variables():
    class MixedProblem(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"] = x["a"] + len(x["c"] * x["n"]) + x["b"]

    variables = {"a": Real(bounds=(0, 1)), "n": Integer(bounds=(1, 3)), "c": Choice(options=["x", "yy"]), "b": Binary()}
    problem = convert_pymoo_problem("mixed", MixedProblem(vars=variables))
    assert problem(problem.space.encode({"a": 0.5, "n": 3, "c": "yy", "b": True})) == [7.5]
