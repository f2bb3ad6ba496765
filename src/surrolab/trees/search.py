"""The steps that every question about an ensemble shares: prepare the inputs, solve, and report the solutions."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.problems.formula import linearize_limit
from surrolab.problems.space import Space
from surrolab.problems.variables import Level
from surrolab.trees.alternatives import Neighborhood
from surrolab.trees.cells import discretize_ensemble
from surrolab.trees.domain import Bounds, InputDomain, build_input_domain, infer_sum_limits
from surrolab.trees.ensemble import Ensemble, Rows, as_frame
from surrolab.trees.expressions import Constraint
from surrolab.trees.models import as_ensemble
from surrolab.trees.objectives import Objective
from surrolab.trees.options import SolverOptions, SolverResult
from surrolab.trees.prediction_limits import PredictionLimit, Requirement, build_requirement
from surrolab.trees.progress import GapPrinter
from surrolab.trees.region import Region, build_expression, group_breakpoints
from surrolab.trees.separable import SeparableSum
from surrolab.trees.solvers import resolve_solver_name
from surrolab.trees.transforms import add_category_codes, align_inputs
from surrolab.trees.trust_region import TrustRegion, impute_missing_values

if TYPE_CHECKING:
    import pandas as pd

MAX_OBSERVED_CELL_COUNT = 50_000_000  # rows times columns of `near`


@dataclass(frozen=True, kw_only=True, eq=False)
class Optimum:
    """The best point found, the objective's `value` there, and a `bound` on its value at all feasible points.

    `inputs` is the point by name, with categories by label; `x` and `frame` are the same point as the array and as the
    data frame that the model takes. If no point was found, `x` is None and `value` is NaN. `predictions` has the
    prediction of each constrained model. With `near`, `row` is the index of the observed row whose trust region
    contains the point. `alternatives` are the further solutions, in order.
    """

    x: Floats | None
    value: float
    bound: float
    status: Literal["optimal", "time_limit", "infeasible"]
    inputs: dict[str, Level] = field(default_factory=dict, repr=False)
    predictions: tuple[float, ...] = ()
    row: int | None = None
    alternatives: tuple[Optimum, ...] = field(default=(), repr=False)
    ensemble: Ensemble | None = field(default=None, repr=False)

    @property
    def frame(self) -> pd.DataFrame | None:
        """The point as one row with the column names and dtypes that the model's own `predict` requires."""
        return None if self.x is None or self.ensemble is None else self.ensemble.build_frame(self.x)


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """The options that all questions have. `optimize_ensemble` describes them."""

    solver: str
    time_limit: float | None
    threads: int
    gap: float
    solution_count: int
    min_distance: float
    verbose: bool
    generate_rows: bool = False
    start_time: float = field(default_factory=lambda: time.monotonic())

    def __post_init__(self) -> None:
        for name, minimum in {"time_limit": 0, "threads": 1, "gap": 0, "solution_count": 1, "min_distance": 0}.items():
            if (argument := getattr(self, name)) is not None and not argument >= minimum:
                raise InputError(f"Expected {name} to be at least {minimum}, got {argument}.")

    def build_options(self, objective: Objective, remaining_count: int) -> SolverOptions:
        """Return the options of the next solve, which gets an equal share of the time with the remaining ones."""
        now = time.monotonic()
        deadline = self.start_time + (math.inf if self.time_limit is None else self.time_limit)
        return SolverOptions(
            solver=resolve_solver_name(self.solver, self.threads),
            generate_rows=self.generate_rows,
            gap=self.gap,
            deadline=now + (deadline - now) / remaining_count,
            threads=self.threads,
            on_progress=GapPrinter(objective.convert_value) if self.verbose else None,
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchSpace:
    """The models of a question over common inputs, and the constraints on these inputs."""

    model: Ensemble  # the first model, over its own inputs
    ensembles: list[Ensemble]  # the first model, then that of each of `limits`
    limits: Sequence[PredictionLimit]
    domain: InputDomain
    rows: Floats | None  # encoded, with NaN where missing
    box: tuple[Floats, Floats] | None = None  # further bounds, which leave the grids and the ranges as they are
    trust_region: TrustRegion | None = None


def build_search_space(
    model: object, limits: Sequence[PredictionLimit], bounds: Bounds, rows: Rows | None, distance: float | None
) -> SearchSpace:
    """Import the models and encode `rows`, which are the centers of a trust region unless `distance` is None."""
    for limit in limits:
        if not isinstance(limit, PredictionLimit):
            raise InputError(
                f"Expected constraints to be PredictionLimits, got {limit!r:.80}. Put a Limit in the Space."
            )
    if rows is not None and not 0 < (cell_count := math.prod(np.shape(cast(Any, rows)))) <= MAX_OBSERVED_CELL_COUNT:
        raise InputError(f"Expected near to have 1 to {MAX_OBSERVED_CELL_COUNT:,} cells, got {cell_count:,}.")
    data = bounds if (frame := as_frame(rows)) is None and isinstance(bounds, Space) else frame
    first = as_ensemble(model, data)
    ensembles = [first, *(first if limit.model is model else as_ensemble(limit.model, data) for limit in limits)]
    known_codes: dict[int, Floats] = {}
    if any(ensemble is not first for ensemble in ensembles):
        ensembles, known_codes = align_inputs(ensembles)
    x = None if rows is None else ensembles[0].encode(rows)
    domain, trust_region = build_input_domain(ensembles[0], bounds), None
    extra_codes = {i: _list_requested_codes(ensembles[0], domain, x, i) for i in ensembles[0].categories}
    if x is not None and distance is not None:
        domain, trust_region = _build_trust_region(ensembles[0], bounds, x, distance)
    for column, codes in known_codes.items():
        if len(codes) < len(ensembles[0].categories[column].codes):
            domain.choices[column] = np.intersect1d(domain.choices.get(column, codes), codes)
    return SearchSpace(
        model=add_category_codes(first, extra_codes),
        ensembles=[add_category_codes(ensemble, extra_codes) for ensemble in ensembles],
        limits=limits,
        domain=domain,
        rows=x,
        trust_region=trust_region,
    )


def _list_requested_codes(ensemble: Ensemble, domain: InputDomain, rows: Floats | None, column: int) -> Floats:
    """Return the codes that the rows or the bounds show to exist, although the model may not list them."""
    levels = ensemble.categories[column]
    next_codes = [levels.codes[-1] + 1] * int(
        levels.is_open_ended and levels.codes[-1] + 1 <= domain.upper[column] < np.inf
    )
    return np.concatenate([domain.get_explicit_values(column), [] if rows is None else rows[:, column], next_codes])


def _build_trust_region(
    ensemble: Ensemble, bounds: Bounds, rows: Floats, distance: float
) -> tuple[InputDomain, TrustRegion]:
    if not 0 <= distance < math.inf:
        raise InputError(f"Expected distance to be finite and at least 0, got {distance}.")
    centers = impute_missing_values(ensemble, rows)
    if distance == 0 or np.ptp(centers, axis=0).any():
        domain = build_input_domain(ensemble, bounds, centers)
        for limit in infer_sum_limits(ensemble, rows, domain) if distance else ():
            terms = SeparableSum.from_linear_form(linearize_limit(limit, ensemble.names), ensemble)
            domain = domain.add_limit(terms, limit.low, limit.high)
        return domain, TrustRegion(centers, distance * np.ptp(centers, axis=0) * ~ensemble.categorical)
    domain = build_input_domain(ensemble, bounds)
    ranges = np.where(domain.is_nominal, 0, domain.upper - np.where(domain.or_zero, 0, domain.lower))
    if np.isinf(ranges).any():
        raise InputError(
            f"near has a single distinct row, so distance={distance} is a fraction of each input's bounds; "
            f"{ensemble.names[np.isinf(ranges).argmax()]} has none. See also `find_counterfactual`."
        )
    return domain, TrustRegion(centers, distance * ranges)


def run_search(space: SearchSpace, objective: Objective, settings: SearchSettings) -> Optimum:
    """Return the optimum, with the best solutions that differ from it and from each other as its alternatives."""
    requirements = [build_requirement(*pair) for pair in zip(space.limits, space.ensembles[1:], strict=True)]
    optima, points, neighborhoods = list[Optimum](), list[Floats](), list[Neighborhood]()
    for remaining_count in range(settings.solution_count, 0, -1):
        if points:
            radius = settings.min_distance * space.domain.compute_ranges(space.ensembles) * ~space.domain.is_nominal
            neighborhoods.append(Neighborhood.from_point(space.ensembles, points[-1], radius))
        region = _build_region(space, objective, requirements, neighborhoods)
        result, row = objective.optimize(region, settings.build_options(objective, remaining_count))
        if result.x is not None or not optima:
            optima.append(_build_optimum(space, objective, requirements, result, row))
        if result.x is None:
            break
        points.append(result.x)
    # Within the gap or after a timeout, a later solve can find a better point. The bounds stay in their order.
    best_first = sorted(optima, key=lambda optimum: -objective.sign * optimum.value)
    first, *alternatives = (
        replace(
            point,
            bound=objective.sign * max(objective.sign * solve.bound, objective.sign * point.value),
            status=solve.status,
        )
        for point, solve in zip(best_first, optima, strict=True)
    )
    return replace(first, alternatives=tuple(alternatives))


def _build_region(
    space: SearchSpace, objective: Objective, requirements: list[Requirement], neighborhoods: list[Neighborhood]
) -> Region:
    domain, first = space.domain, space.ensembles[0]
    breakpoints = objective.list_breakpoints(domain)
    breakpoints += [edge for neighborhood in neighborhoods for edge in neighborhood.list_breakpoints()]
    breakpoints += [edge for terms, _, _ in domain.indicator_limits for edge in terms.list_breakpoints()]
    # Only the bins of `cells.model` are used: each objective and requirement discretizes its own trees.
    placeholder = replace(first.head(1), value=np.zeros(first.tree_start[1]))
    cells = discretize_ensemble(
        placeholder, domain, 1, space.ensembles, group_breakpoints(breakpoints, list(first.categories))
    )
    cells = cells if space.box is None else cells.intersect_box(*space.box)
    constraints = [
        Constraint(build_expression(terms, cells), low, high) for terms, low, high in domain.indicator_limits
    ]
    constraints += [neighborhood.build_exclusion(cells) for neighborhood in neighborhoods]
    constraints += [constraint for requirement in requirements for constraint in requirement.build_constraints(cells)]
    return Region(cells, requirements, constraints, space.trust_region)


def _build_optimum(
    space: SearchSpace, objective: Objective, requirements: list[Requirement], result: SolverResult, row: int | None
) -> Optimum:
    """Convert `result` to the user's units. The value is recomputed by `predict`, not taken from a solver."""
    bound = objective.convert_value(result.bound)
    if result.x is None:
        return Optimum(x=None, value=math.nan, bound=bound, status="infeasible" if result.is_optimal else "time_limit")
    x = result.x if space.rows is None or space.trust_region else np.where(np.isnan(space.rows[0]), np.nan, result.x)
    return Optimum(
        x=x[: space.model.n_features],
        value=objective.evaluate(result.x),
        bound=bound,
        status="optimal" if result.is_optimal else "time_limit",
        inputs=space.ensembles[0].decode(x),
        predictions=tuple(float(requirement.prediction.evaluate(result.x)[0]) for requirement in requirements),
        row=row,
        ensemble=space.model,
    )
