"""Adapters from a benchmark's specs to problems and optimizers, for each supported form of user code."""

import contextlib
import copy
import functools
import inspect
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surrolab.benchmarking.recorder import Recorder
from surrolab.benchmarking.specs import ComponentSpec, build_keyword_arguments
from surrolab.campaign.evaluators import ObjectiveWrapper
from surrolab.config.references import import_reference
from surrolab.core import InputError, get_signature, make_unknown_name_error
from surrolab.optimizers.protocol import Optimizer, Steps
from surrolab.optimizers.registry import check_keywords
from surrolab.problems.external import SuiteProblem, convert_pymoo_problem
from surrolab.problems.outputs import OutputSpec
from surrolab.problems.problem import Problem, Task
from surrolab.problems.registry import PROBLEMS
from surrolab.problems.spec import deserialize_space


def load_problems(spec: ComponentSpec) -> list[Problem]:
    """Return the problem, or the suite of problems, that `spec` refers to. Their names are distinct."""
    source = import_reference(spec["code"])
    if "variables" in spec or "bounds" in spec:
        return [_wrap_objective_function(source, spec)]
    is_instance = isinstance(source, Problem | list | tuple) or _is_pymoo_class(type(source))
    created = source if is_instance else _call_with_options(source, spec)
    is_suite = isinstance(created, list | tuple) and len(created) != 1
    problems = [
        convert_pymoo_problem(type(item).__name__ if is_suite else spec["label"], item)
        if _is_pymoo_class(type(item))
        else item
        for item in (created if isinstance(created, list | tuple) else [created])
    ]
    if not problems or not all(isinstance(problem, Problem) for problem in problems):
        raise InputError(
            f"{spec['label']}: expected a Problem or a list of them. An objective function needs `bounds`."
        )
    if "name" in spec and not is_suite:
        return [_rename_problem(problems[0], spec["name"])]
    counts = Counter(problem.name for problem in problems)
    return [
        _rename_problem(problem, f"{problem.name} #{position}") if counts[problem.name] > 1 else problem
        for position, problem in enumerate(problems, 1)
    ]


def run_optimizer(spec: ComponentSpec, recorder: Recorder, rng: np.random.Generator) -> None:
    """Run the optimizer of `spec` on the problem of `recorder`, until it returns or `BudgetExhausted` is raised."""
    method, budget = import_reference(spec["code"]), recorder.budget
    if inspect.isfunction(method) and "budget" in get_signature(method).parameters:
        _call_with_options(method, spec, recorder.create_problem(), budget, rng)
        return
    optimizer = _create_optimizer(spec, recorder.problem.create_task(budget), rng)
    if isinstance(optimizer, Generator):
        values = None
        with contextlib.suppress(StopIteration):
            while recorder.count < budget and len(designs := optimizer.send(values)):  # type: ignore[arg-type]
                is_matrix = isinstance(designs, np.ndarray) and designs.ndim == 2
                values = recorder.evaluate(designs) if is_matrix else np.array([*map(recorder.evaluate, designs)])
        return
    while recorder.count < budget and (trials := optimizer.ask(1)):
        for trial in trials:
            optimizer.tell(trial, recorder.evaluate(trial.x))


def _rename_problem(problem: Problem, name: str) -> Problem:
    renamed = replace(problem, name=name)
    return replace(renamed, pooled_name=name) if isinstance(renamed, SuiteProblem) else renamed


def _create_optimizer(spec: ComponentSpec, task: Task, rng: np.random.Generator) -> Optimizer | Steps:
    method = import_reference(spec["code"])
    optimizer: Optimizer | Steps
    if _is_pymoo_class(type(method)):
        if options := build_keyword_arguments(spec):
            raise InputError(f"{spec['code']} is an instance, so it takes no `options`, got {', '.join(options)}.")
        optimizer = copy.deepcopy(method)
    elif _is_pymoo_class(method):
        _check_pymoo_options(method, build_keyword_arguments(spec))
        optimizer = _call_with_options(method, spec)
    else:
        optimizer = _call_with_options(method, spec, task, rng)
    if _is_pymoo_class(type(optimizer)):
        from surrolab.optimizers.evolutionary.pymoo_adapter import run_pymoo_algorithm

        optimizer = run_pymoo_algorithm(optimizer, task, rng)
    return optimizer


def _check_pymoo_options(algorithm_class: type, options: Iterable[str]) -> None:
    """Reject an option that the source of the class and its bases never mentions, since pymoo would ignore it."""
    with contextlib.suppress(OSError, TypeError):  # no source file
        for option in options:
            if option not in (identifiers := _list_identifiers(algorithm_class)):
                raise make_unknown_name_error("option", option, identifiers)


@functools.cache
def _list_identifiers(algorithm_class: type) -> set[str]:
    paths = {inspect.getfile(base) for base in algorithm_class.__mro__ if base.__module__ not in ("builtins", "abc")}
    return {word for path in paths for word in re.findall(r"\w+", Path(path).read_text(errors="replace"))}


def _call_with_options(function: Callable[..., Any], spec: ComponentSpec, *arguments: Any) -> Any:
    check_keywords(function, build_keyword_arguments(spec), "option", after=len(arguments))
    try:
        get_signature(function).bind(*arguments, **build_keyword_arguments(spec))
    except TypeError as error:
        hint = "An optimizer takes (task, rng) or (problem, budget, rng)" if arguments else "A function needs `bounds`"
        explanation = "It comes" if spec["code"] in PROBLEMS.values() else f"{hint}, and the rest comes"
        raise InputError(f"Cannot call {spec['code']}: {error}. {explanation} from `options`.") from None
    return function(*arguments, **build_keyword_arguments(spec))


def _is_pymoo_class(candidate: object) -> bool:
    return isinstance(candidate, type) and any(base.__module__.startswith("pymoo.") for base in candidate.__mro__)


def _wrap_objective_function(function: Callable[..., Any], spec: ComponentSpec) -> Problem:
    """Build a problem from a function of one design, in the form that `minimize` accepts."""
    variables = spec.get("variables") or {f"x{i}": pair for i, pair in enumerate(spec["bounds"], 1)}
    space = deserialize_space(variables, spec["limits"], spec.get("candidates"))
    if build_keyword_arguments(spec):
        check_keywords(function, build_keyword_arguments(spec), "option", after=1)
    objective_count = spec["objectives"]
    constraint_count = spec["constraints"]
    negated = spec["maximize"]
    signs = np.array([-1.0 if negated else 1.0] * objective_count + [1.0] * constraint_count)

    output_spec = OutputSpec.from_counts(objective_count, constraint_count)
    objective = ObjectiveWrapper(
        functools.partial(function, **build_keyword_arguments(spec)),
        space if "variables" in spec else None,
        output_spec,
    )
    optimum = signs[0] * spec["optimum"] if "optimum" in spec else None
    return Problem(
        spec["label"],
        space,
        lambda designs: signs * np.vstack([objective(x[None]) for x in designs]),
        objectives=objective_count,
        constraints=constraint_count,
        optimum=optimum,
        negated=negated,
    )
