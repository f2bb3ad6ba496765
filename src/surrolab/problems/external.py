"""Problems from other libraries."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.problems.problem import Problem
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Integer, Real, Variable

_MAX_RANGE_LENGTH = 10_000

type Integers = int | str | Sequence[int | str]  # a string is a range such as "1-24"


@dataclass(frozen=True, kw_only=True)
class SuiteProblem(Problem):
    """A function of a suite, in one dimension and instance. Problems with equal `pooled_name` are repetitions."""

    pooled_name: str
    function_name: str
    bbob_id: int | None = None
    instance: int = 1
    # A compiled single objective of a design (d,) or of designs (n, d). It is finite in the space, and keeps no array.
    native_function: Callable[[Floats], Any] | None = None


def parse_integers(name: str, value: Integers, low: int, high: int) -> list[int]:
    """Return the distinct integers that the option `name` lists, which must lie from `low` to `high`."""
    integers: list[int] = []
    for item in ",".join(map(str, np.atleast_1d(np.array(value, object)))).split(","):
        match = re.fullmatch(r"\s*(\d+)(?:\s*-\s*(\d+))?\s*", item)
        first, last = (int(match[1]), int(match[2] or match[1])) if match else (-1, -1)
        if not low <= first <= last <= min(high, first + _MAX_RANGE_LENGTH):
            raise InputError(f"{name}: expected integers from {low} to {high} or ranges such as 2-5, got {value!r}.")
        integers += range(first, last + 1)
    return list(dict.fromkeys(integers))


def convert_pymoo_problem(name: str, problem: Any) -> Problem:
    """Convert a pymoo `problem` with bounded real, integer, binary or mixed variables, and its optimum if known."""
    variables = getattr(problem, "vars", None)
    if problem.n_eq_constr or not (variables or isinstance(problem.xl, np.ndarray)):
        raise InputError(
            f"{name}: expected bounded variables and no equality constraints, "
            f"got xl={problem.xl!r} and n_eq_constr={problem.n_eq_constr}."
        )
    dtype = np.dtype(problem.vtype or float)
    if variables:
        space = Space(_convert_pymoo_variable(*item) for item in variables.items())
    elif dtype.kind in "biu":
        bounds = zip(np.ceil(problem.xl).tolist(), np.floor(problem.xu).tolist(), strict=True)
        space = Space(Integer(f"x{i}", low, high) for i, (low, high) in enumerate(bounds, 1))
    else:
        space = Space.box(zip(problem.xl, problem.xu, strict=True))

    def evaluate_designs(x: Floats) -> Floats:
        designs = np.array([space.decode(row) for row in x]) if variables else x.astype(dtype)
        return np.hstack(problem.evaluate(designs, return_values_of=["F", "G"]))

    front = problem.pareto_front() if problem.n_obj == 1 else None
    return Problem(
        name,
        space,
        evaluate_designs,
        objectives=problem.n_obj,
        constraints=problem.n_ieq_constr,
        optimum=None if front is None else float(np.min(front)),
    )


def load_pymoo_suite(*, names: Sequence[str], n_var: Integers | None = None, **arguments: Any) -> list[Problem]:
    """Return the pymoo problems called `names`, built with `arguments`, in each dimension of `n_var`."""
    from pymoo.problems import get_problem

    def build_problem(function_name: str, options: dict[str, Any]) -> Problem:
        name = function_name if isinstance(n_var, int | None) else f"{function_name} {options['n_var']}D"
        try:
            problem = convert_pymoo_problem(name, get_problem(function_name, **options))
        except Exception as error:  # pymoo raises a bare Exception for an unknown name
            raise InputError(f"pymoo cannot build {function_name!r} with {options=}: {error}") from None
        return SuiteProblem(**vars(problem), pooled_name=name, function_name=function_name)

    sizes = [{}] if n_var is None else [{"n_var": count} for count in parse_integers("n_var", n_var, 1, 10_000)]
    return [build_problem(name, arguments | size) for name in np.atleast_1d(names).tolist() for size in sizes]


def bbob(*, functions: Integers, dimension: Integers, instance: Integers = 1) -> list[Problem]:
    """Return the noiseless BBOB `functions` (1 to 24) in each dimension and instance. A list of instances is pooled."""
    try:
        import ioh
    except ImportError:
        raise InputError("BBOB needs the package `ioh`: install surrolab with its extra `ioh`.") from None
    spaces = [Space.box([(-5, 5)] * count) for count in parse_integers("dimension", dimension, 2, 1000)]

    def build_problem(function_id: int, space: Space, instance_id: int) -> Problem:
        ioh_problem: Any = ioh.get_problem(function_id, instance_id, len(space))
        function_name = f"f{function_id} {ioh_problem.meta_data.name}"
        name = (pooled_name := f"{function_name} {len(space)}D") + f" instance {instance_id}" * (instance_id != 1)
        return SuiteProblem(
            name,
            space,
            lambda x: np.array([ioh_problem(row) for row in x]),
            optimum=ioh_problem.optimum.y,
            pooled_name=name if isinstance(instance, int) else pooled_name,
            function_name=function_name,
            bbob_id=function_id,
            instance=instance_id,
            native_function=ioh_problem,
        )

    return [
        build_problem(function_id, space, instance_id)
        for function_id in parse_integers("functions", functions, 1, 24)
        for space in spaces
        for instance_id in parse_integers("instance", instance, 1, 1_000_000)
    ]


def _convert_pymoo_variable(name: str, variable: Any) -> Variable:
    if variable.vtype in (int, float):
        return (Integer if variable.vtype is int else Real)(name, *variable.bounds)
    return Categorical(name, [False, True] if variable.vtype is bool else variable.options)
