"""Inverse questions: the cheapest input, or the smallest change to a row, that reaches a prediction."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from surrolab.core import Bools, InputError
from surrolab.problems.formula import LinearForm, find_linear_form
from surrolab.problems.syntax import parse_expression
from surrolab.problems.variables import Level
from surrolab.trees.domain import Bounds, build_input_domain, find_min_amounts
from surrolab.trees.ensemble import Ensemble, Rows, as_frame
from surrolab.trees.objectives import CostObjective
from surrolab.trees.prediction_limits import PredictionLimit
from surrolab.trees.search import Optimum, SearchSettings, build_search_space, run_search
from surrolab.trees.separable import SeparableSum
from surrolab.trees.transforms import fix_inputs_as_missing

type Target = Level | Sequence[float | None]
type Cost = str | Mapping[str, float | Mapping[Level, float]]


def find_cheapest_input(
    model: object,
    cost: Cost,
    target: Target,
    bounds: Bounds = None,
    time_limit: float | None = None,
    *,
    target_class: Level = None,
    constraints: Sequence[PredictionLimit] = (),
    near: Rows | None = None,
    distance: float = 0.1,
    solution_count: int = 1,
    min_distance: float = 0.1,
    solver: str = "auto",
    threads: int = 1,
    gap: float = 1e-4,
    verbose: bool = True,
) -> Optimum:
    """Find the input of least cost whose prediction reaches `target`. The result's `value` is that cost.

    cost: by input name, a price per unit or a dict of prices by level; or a formula such as
        "0.1 * cement + 5 * (region == 'north')". An input with a price per unit needs finite bounds.
    target: a class, which must be the predicted one, or a range (low, high) with None for an open end. For a
        classifier, the range is that of the probability of `target_class`.

    The other parameters are those of `optimize_ensemble`.
    """
    settings = SearchSettings(
        solver=solver,
        time_limit=time_limit,
        threads=threads,
        gap=gap,
        solution_count=solution_count,
        min_distance=min_distance,
        verbose=verbose,
    )
    space = build_search_space(
        model, [_convert_target(model, target, target_class), *constraints], bounds, near, distance
    )
    ensemble, domain = space.ensembles[0], space.domain
    terms, zeros = _parse_cost(cost, ensemble), np.zeros(ensemble.n_features)
    if (is_unbounded := (terms.slopes != 0) & np.isinf(domain.upper - domain.lower)).any():
        raise InputError(
            f"Expected finite bounds for {ensemble.names[is_unbounded.argmax()]}, which has a price per unit."
        )
    if space.trust_region is not None:
        min_amounts = find_min_amounts(ensemble, space.trust_region.centers)
        has_no_bounds = np.isinf(build_input_domain(ensemble, bounds).lower)
        is_dosed = (terms.slopes != 0) & has_no_bounds & (min_amounts > 0) & (min_amounts <= domain.upper)
        domain = replace(domain, lower=np.where(is_dosed, min_amounts, domain.lower), or_zero=domain.or_zero | is_dosed)
    return run_search(replace(space, domain=domain), CostObjective(terms, zeros, zeros), settings)


def find_counterfactual(
    model: object,
    row: Rows,
    target: Target,
    bounds: Bounds = None,
    time_limit: float | None = None,
    *,
    fixed: Sequence[str] = (),
    increasing: Sequence[str] = (),
    decreasing: Sequence[str] = (),
    target_class: Level = None,
    constraints: Sequence[PredictionLimit] = (),
    solution_count: int = 1,
    min_distance: float = 0.1,
    solver: str = "auto",
    threads: int = 1,
    gap: float = 1e-4,
    verbose: bool = True,
) -> Optimum:
    """Find the smallest change to `row` whose prediction reaches `target`.

    The result's `value` is the distance: the sum of abs(change) / (high - low) over the numeric inputs, plus 1 for
    each changed category. Where an input has no bound, the model's outermost threshold stands in for it in that sum.

    row: a one-row data frame, a series, a dict or an array. A missing value stays missing.
    target: a class, which must be the predicted one, or a range (low, high) with None for an open end. For a
        classifier, the range is that of the probability of `target_class`.
    fixed, increasing, decreasing: the names of the inputs that may not change, not decrease, and not increase.

    The other parameters are those of `optimize_ensemble`.
    """
    settings = SearchSettings(
        solver=solver,
        time_limit=time_limit,
        threads=threads,
        gap=gap,
        solution_count=solution_count,
        min_distance=min_distance,
        verbose=verbose,
    )
    space = build_search_space(model, [_convert_target(model, target, target_class), *constraints], bounds, row, None)
    ensemble, domain = space.ensembles[0], space.domain
    if space.rows is None or len(space.rows) != 1:
        raise InputError(f"Expected row to be one row, got {0 if space.rows is None else len(space.rows)}.")
    is_missing = np.isnan(space.rows[0])
    if (is_missing & domain.is_constrained).any():
        name = ensemble.names[(is_missing & domain.is_constrained).argmax()]
        raise InputError(f"Expected a value for {name} in row, because a constraint uses it; got a missing value.")
    origin = np.where(is_missing, 0, space.rows[0])
    for column in np.flatnonzero(is_missing & ensemble.categorical).tolist():
        origin[column] = ensemble.categories[column].codes[0]
    for name in [] if (frame := as_frame(row)) is None else frame.select_dtypes(["bool", "boolean"]):
        if name in ensemble.names and not ensemble.categorical[column := ensemble.find_column(name)]:
            domain.choices.setdefault(column, np.array([0.0, 1.0]))
            domain.is_nominal[column] = True
    nominal_weights = {(column, origin[column]): -1.0 for column in np.flatnonzero(domain.is_nominal).tolist()}
    objective = CostObjective(
        SeparableSum(np.zeros(len(origin)), nominal_weights, len(nominal_weights)),
        origin,
        ~domain.is_nominal / domain.compute_ranges(space.ensembles),
    )
    space = replace(
        space,
        ensembles=[fix_inputs_as_missing(member, np.flatnonzero(is_missing)) for member in space.ensembles],
        domain=domain.fix_inputs(is_missing | _select_inputs(ensemble, fixed), origin),
        box=(
            np.where(_select_inputs(ensemble, increasing), origin, -np.inf),
            np.where(_select_inputs(ensemble, decreasing), origin, np.inf),
        ),
    )
    result = run_search(space, objective, settings)
    # A column that a pipeline drops keeps the row's value, which may be text.
    names = [ensemble.names[column] for column in ensemble.dropped_inputs if is_missing[column]]
    values = {name: frame[name].iloc[0] for name in names if frame is not None and name in frame}
    first, *others = (replace(r, inputs=r.inputs and r.inputs | values) for r in (result, *result.alternatives))
    return replace(first, alternatives=tuple(others))


def _convert_target(model: object, target: Target, target_class: Level) -> PredictionLimit:
    if isinstance(target, tuple | list) and len(target) == 2:
        return PredictionLimit(model, *target, target_class=target_class)
    if np.asarray(target).ndim or target is None or target_class is not None:
        raise InputError(
            f"Expected target to be a range (low, high) or, without target_class, a class; got {target!r}."
        )
    return PredictionLimit(model, target_class=np.asarray(target).item())


def _select_inputs(ensemble: Ensemble, names: Sequence[str]) -> Bools:
    columns = [ensemble.find_column(name) for name in ([names] if isinstance(names, str) else names)]
    return np.isin(np.arange(ensemble.n_features), columns)


def _parse_cost(cost: Cost, ensemble: Ensemble) -> SeparableSum:
    if isinstance(cost, str):
        comparison = ast.Compare(parse_expression(cost, ensemble.names), [ast.LtE()], [ast.Constant(0)])
        if (form := find_linear_form(comparison, ensemble.names)) is None:
            raise InputError(
                f"The cost {cost!r} is not linear. Expected a sum of terms such as `0.1 * {ensemble.names[0]}`, "
                "`3 * (region == 'north')` and `count_nonzero(a, b)`."
            )
    else:
        prices = {name: price for name, price in cost.items() if not isinstance(price, Mapping)}
        level_prices = {
            (name, level): price
            for name, price_by_level in cost.items()
            if isinstance(price_by_level, Mapping)
            for level, price in price_by_level.items()
        }
        if not np.isfinite([*prices.values(), *level_prices.values()]).all():
            raise InputError(f"Expected finite prices, got {cost!r:.200}.")
        form = LinearForm(prices, level_prices, {}, -np.inf, 0)
    terms = SeparableSum.from_linear_form(form, ensemble)
    return replace(terms, constant=terms.constant - form.high)
