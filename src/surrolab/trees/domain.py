"""The feasible input domain, as arrays in the model's feature order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from surrolab.core import Bools, Floats, InputError
from surrolab.problems.formula import linearize_limit
from surrolab.problems.space import Space
from surrolab.problems.variables import Categorical, Limit, Ordinal
from surrolab.trees.ensemble import Ensemble
from surrolab.trees.separable import SeparableSum, encode_level

type Pair = Sequence[float | None] | None
type Bounds = Space | Sequence[Pair] | Mapping[str, Pair] | Floats | None
_ZERO_THRESHOLD = 1e-30  # LightGBM splits zero from other values at -1e-35 and 1e-35.
_MAX_SUM_INFERENCE_COLUMN_COUNT = 500  # its time is quadratic in the number of columns


@dataclass(frozen=True, kw_only=True, eq=False)
class InputDomain:
    """A `Space` whose bounds may be infinite. An input is on its grid in [lower, upper], or is 0 if `or_zero`."""

    lower: Floats
    upper: Floats
    step: Floats  # 0 when continuous
    decimal_scale: Floats  # the power of ten that makes every grid point an integer
    or_zero: Bools
    choices: dict[int, Floats]  # the allowed values of categorical and ordinal variables, by input index
    is_nominal: Bools  # the inputs whose values are unordered
    weights: Floats  # weights @ x <= rhs; a two-sided constraint has two rows
    rhs: Floats
    is_equality: Bools  # the rows that are half of an equality
    indicator_limits: tuple[tuple[SeparableSum, float, float], ...] = ()  # (sum, low, high)

    @property
    def is_constrained(self) -> Bools:
        """The mask of the inputs whose value is a term of a constraint."""
        return np.asarray(
            np.vstack([self.weights, *(terms.slopes for terms, _, _ in self.indicator_limits)]).any(axis=0)
        )

    def get_explicit_values(self, column: int) -> Floats:
        """Return the choices of input `column`, its fixed value, or an empty array."""
        return self.choices.get(column, self.upper[[column] if self.lower[column] == self.upper[column] else []])

    def add_limit(self, terms: SeparableSum, low: float, high: float) -> InputDomain:
        """Return the domain with the constraint low <= terms <= high."""
        if terms.indicator_weights:
            return replace(self, indicator_limits=(*self.indicator_limits, (terms, low, high)))
        is_finite = np.isfinite([high, low])
        return replace(
            self,
            weights=np.r_[self.weights, np.outer([1, -1], terms.slopes)[is_finite]],
            rhs=np.append(self.rhs, np.array([high, -low])[is_finite]),
            is_equality=np.append(self.is_equality, np.full(is_finite.sum(), low == high)),
        )

    def fix_inputs(self, mask: Bools, x: Floats) -> InputDomain:
        """Return the domain in which the inputs in `mask` equal those of `x`, even outside their bounds."""
        return replace(
            self,
            lower=np.where(mask, x, self.lower),
            upper=np.where(mask, x, self.upper),
            step=self.step * ~mask,
            or_zero=self.or_zero & ~mask,
            choices={column: values for column, values in self.choices.items() if not mask[column]},
        )

    def contains(self, rows: Floats) -> Bools:
        """Return whether each of the observed `rows` satisfies the bounds and the constraints. Steps are ignored."""
        is_in_bounds = ((rows >= self.lower) | (self.or_zero & (rows == 0))) & (rows <= self.upper)
        tolerance = 1e-9 * np.abs(rows) @ np.abs(self.weights.T)
        conditions = [is_in_bounds.all(axis=1), (rows @ self.weights.T <= self.rhs + tolerance).all(axis=1)]
        conditions += [np.isin(rows[:, column], values) for column, values in self.choices.items()]
        for terms, low, high in self.indicator_limits:
            conditions.append(np.isclose(sums := terms.evaluate(rows), np.clip(sums, low, high), rtol=1e-9, atol=0))
        return np.asarray(np.all(conditions, axis=0))

    def compute_ranges(self, ensembles: Sequence[Ensemble]) -> Floats:
        """Return high - low for each input, or 1 if not positive. The outermost split replaces a missing bound."""
        first, last = np.full(len(self.lower), np.inf), np.full(len(self.lower), -np.inf)
        for ensemble in ensembles:
            splits = (ensemble.feature >= 0) & np.isfinite(ensemble.threshold)
            np.minimum.at(first, ensemble.feature[splits], ensemble.threshold[splits])
            np.maximum.at(last, ensemble.feature[splits], ensemble.threshold[splits])
        low = np.where(self.or_zero, 0, np.where(self.lower > -np.inf, self.lower, first))
        ranges = np.where(self.upper < np.inf, self.upper, last) - low
        return np.where(ranges > _ZERO_THRESHOLD, ranges, 1)


def build_input_domain(ensemble: Ensemble, bounds: Bounds, observed: Floats | None = None) -> InputDomain:
    """Build the domain from `bounds`. Inputs that a `Space` omits, and bounds given as None, are unbounded.

    With `observed` rows, these are restricted to the observed range, and to integers if all observations are integers.
    Otherwise 0.001 would be near an observed 0 and yet receive the prediction for a count of 1.
    """
    feature_count = ensemble.n_features
    lower, upper = np.full(feature_count, -np.inf), np.full(feature_count, np.inf)
    step, scale, or_zero = np.zeros(feature_count), np.ones(feature_count), np.zeros(feature_count, dtype=bool)
    choices, in_space, is_nominal = {}, np.zeros(feature_count, dtype=bool), ensemble.categorical.copy()
    if isinstance(bounds, Space):
        if bounds.candidates is not None or any(variable.active_if for variable in bounds.variables):
            raise InputError(
                "Expected a space without candidates or `active_if`, which the tree solvers do not support."
            )
        columns = ensemble.find_columns(bounds.names)
        is_numeric, inputs = ~bounds.categorical, columns[~bounds.categorical]
        for domain_array, space_array in zip(
            (lower, upper, step, scale, or_zero),
            (bounds.nonzero_lower, bounds.upper, bounds.step, bounds.decimal_scale, bounds.or_zero),
            strict=True,
        ):
            domain_array[inputs] = space_array[is_numeric]
        in_space[columns], is_nominal[columns[bounds.categorical]] = True, True
        for column, variable in zip(columns.tolist(), bounds.variables, strict=True):
            if isinstance(variable, Categorical | Ordinal):
                levels = variable.choices if isinstance(variable, Categorical) else variable.levels
                choices[column] = np.array([encode_level(ensemble, ensemble.names[column], level) for level in levels])
                lower[column], upper[column], step[column] = choices[column].min(), choices[column].max(), 0
    elif bounds is not None:
        lower, upper = _parse_bound_pairs(ensemble, bounds)
    for column, categories in ensemble.categories.items():
        labels: Any = categories.labels
        # Bounds on numeric labels refer to the labels, not to their codes.
        if (
            column not in choices
            and not categories.labels_are_codes
            and all(isinstance(v, int | float) for v in labels)
        ):
            choices[column] = categories.codes[
                (lower[column] <= np.array(labels)) & (np.array(labels) <= upper[column])
            ]
            lower[column], upper[column], step[column], or_zero[column] = -np.inf, np.inf, 0, False
    if observed is not None:
        lower = np.where(in_space | (lower > -np.inf), lower, np.minimum(observed.min(axis=0), upper))
        upper = np.where(in_space | (upper < np.inf), upper, np.maximum(observed.max(axis=0), lower))
        is_integer = ~in_space & (observed == np.rint(observed)).all(axis=0) & (np.ceil(lower) <= upper)
        lower, step = np.where(is_integer, np.maximum(np.ceil(lower), -(2**52)), lower), np.where(is_integer, 1, step)
    domain = InputDomain(
        lower=lower,
        upper=upper,
        step=step,
        decimal_scale=scale,
        or_zero=or_zero,
        choices=choices,
        is_nominal=is_nominal,
        weights=np.zeros((0, feature_count)),
        rhs=np.zeros(0),
        is_equality=np.zeros(0, dtype=bool),
    )
    if isinstance(bounds, Space):
        named = replace(ensemble, feature_names=_merge_names(ensemble.names, columns.tolist(), bounds.names))
        for form in (linearize_limit(limit, bounds.names) for limit in bounds.limits):
            domain = domain.add_limit(SeparableSum.from_linear_form(form, named), form.low, form.high)
    return domain


def find_min_amounts(ensemble: Ensemble, rows: Floats) -> Floats:
    """Return the smallest positive value in `rows` of each continuous input that LightGBM splits at zero, or else 0.

    A negligible amount of such an input receives the predicted effect of a full dose, which a cost would exploit.
    """
    is_zero_split = (ensemble.feature >= 0) & (ensemble.threshold > 0) & (ensemble.threshold < _ZERO_THRESHOLD)
    min_amounts = np.min(rows, axis=0, where=rows > 0, initial=np.inf)
    is_dosed = np.isin(np.arange(ensemble.n_features), ensemble.feature[is_zero_split])
    is_dosed &= (rows.min(axis=0) == 0) & (rows % 1 != 0).any(axis=0)
    return np.where(is_dosed, min_amounts, 0)


def infer_sum_limits(ensemble: Ensemble, rows: Floats, domain: InputDomain) -> list[Limit]:
    """Return the mixture totals and one-hot groups in `rows`, except the sums that `domain` already constrains."""
    from surrolab.experiments.sums import infer_sum_constraints

    is_numeric = ~domain.is_nominal & (ensemble.n_features <= _MAX_SUM_INFERENCE_COLUMN_COUNT)
    is_numeric &= np.isnan(rows).mean(axis=0) < 0.5
    complete_rows = rows[~np.isnan(rows[:, is_numeric]).any(axis=1)]
    limits = infer_sum_constraints({ensemble.names[i]: complete_rows[:, i] for i in np.flatnonzero(is_numeric)})
    return [
        limit
        for limit in limits
        if not any(row.all() and np.ptp(row) == 0 for row in domain.weights[:, ensemble.find_columns(limit.names)])
    ]


def _merge_names(model_names: Sequence[str], columns: list[int], space_names: Sequence[str]) -> tuple[str, ...]:
    """Return the inputs' names with those of a space, whose variables may have been matched by position."""
    name_by_column = dict(zip(columns, space_names, strict=True))
    return tuple(name_by_column.get(column, name) for column, name in enumerate(model_names))


def _parse_bound_pairs(
    ensemble: Ensemble, bounds: Sequence[Pair] | Mapping[str, Pair] | Floats
) -> tuple[Floats, Floats]:
    expected = (
        f"Expected bounds to be a Space or a (low, high) pair for each of the model's {ensemble.n_features} inputs"
    )
    if isinstance(bounds, Mapping):
        pair_by_column = dict(zip(ensemble.find_columns(list(bounds)).tolist(), bounds.values(), strict=True))
        bounds = [pair_by_column.get(column) for column in range(ensemble.n_features)]
    try:
        pairs = np.array([(None, None) if pair is None else pair for pair in bounds], dtype=object)
        low, high = np.where(pairs == np.array(None), [-np.inf, np.inf], pairs).astype(float).T
    except TypeError, ValueError:
        raise InputError(f"{expected}, got {bounds!r:.200}.") from None
    if pairs.shape != (ensemble.n_features, 2):
        raise InputError(f"{expected}, got an array of shape {pairs.shape}.")
    if not (is_valid := (low <= high) & (low < np.inf) & (high > -np.inf)).all():
        column = is_valid.argmin()
        raise InputError(f"{ensemble.names[column]}: expected low <= high, got {low[column]} and {high[column]}.")
    return low, high
