"""What a search optimizes: a model's prediction, or the cost of its inputs."""

import math
from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Floats
from surrolab.trees.cells import Cells
from surrolab.trees.domain import InputDomain
from surrolab.trees.ensemble import invert_link
from surrolab.trees.expressions import Expression
from surrolab.trees.options import SolverOptions
from surrolab.trees.prediction_limits import Prediction
from surrolab.trees.region import Region, SearchResult, build_expression
from surrolab.trees.separable import SeparableSum
from surrolab.trees.softmax import ANY_VALUE, compute_required_score, maximize_log_odds, minimize_log_odds

_MIN_SATURATED_SCORE = math.log(99)  # From here on, the gap in the log-odds grows with the score.
_ROUNDING_FRACTION = 0.1  # of the gap, spent on moving a point from a threshold to a shorter decimal


@dataclass(frozen=True, eq=False)
class PredictionObjective:
    """The solvers maximize `sign` times the score of `prediction`."""

    prediction: Prediction
    sign: int

    def list_breakpoints(self, domain: InputDomain) -> list[tuple[int, float]]:
        return []

    def evaluate(self, x: Floats) -> float:
        return float(self.prediction.evaluate(x)[0])

    def convert_value(self, solver_value: float) -> float:
        return self.prediction.convert_score(self.sign * solver_value)

    def optimize(self, region: Region, options: SolverOptions) -> SearchResult:
        link, gap = self.prediction.ensemble.link, options.gap
        if link in ("logit", "softmax"):  # A probability within the gap of 1 or 0 is optimal.
            saturated_probability = 1 / (1 + gap) if self.sign > 0 else gap / 100
            options = replace(options, value_limit=self.sign * invert_link(link, saturated_probability))
        if not self.prediction.is_monotone:
            return (maximize_log_odds if self.sign > 0 else minimize_log_odds)(region, self.prediction, options)
        model = region.cells.discretize(self.prediction.build_score(), self.sign)
        scale = min(model.value_range, 1)
        if link == "identity":
            options = replace(options, absolute_gap=gap * scale / 100)
        else:  # A relative gap in the prediction is an absolute gap in the score.
            options = replace(options, gap=0, absolute_gap=math.log1p(gap) * scale)
        if link in ("identity", "log"):
            return region.maximize(Expression(model), options)
        # Near a probability of 0 or 1 the gap allows much more, so a first point decides the tolerance of the proof.
        first, first_row = region.maximize(Expression(model), replace(options, value_limit=ANY_VALUE))
        if first.x is None or first.value >= options.value_limit:
            return first, first_row
        if first.value > _MIN_SATURATED_SCORE:
            tolerance = compute_required_score(self.prediction, self.sign, first.value, gap) - first.value
            options = replace(options, absolute_gap=tolerance)
        result, row = region.maximize(Expression(model), options, first.value)
        if result.x is None:
            return replace(first, bound=min(first.bound, result.bound), is_optimal=result.is_optimal), first_row
        return result, row


@dataclass(frozen=True, eq=False)
class CostObjective:
    """The solvers maximize the negated cost: `terms`, plus `change_weights` @ abs(x - origin)."""

    terms: SeparableSum
    origin: Floats
    change_weights: Floats
    sign = -1

    def list_breakpoints(self, domain: InputDomain) -> list[tuple[int, float]]:
        columns = np.flatnonzero(domain.is_constrained & (self.change_weights > 0)).tolist()
        return [*self.terms.list_breakpoints(), *((column, self.origin[column]) for column in columns)]

    def evaluate(self, x: Floats) -> float:
        return float(self.terms.evaluate(x) + self.change_weights @ np.abs(x - self.origin))

    def convert_value(self, solver_value: float) -> float:
        return 0.0 - solver_value

    def optimize(self, region: Region, options: SolverOptions) -> SearchResult:
        cells = replace(region.cells, preferred=self.origin)
        origins, weights = self.origin[cells.bin_feature], self.change_weights[cells.bin_feature]
        nearest = np.where(cells.allowed, np.clip(origins, cells.low, cells.high), origins)
        is_stepped = cells.allowed & (cells.domain.step[cells.bin_feature] > 0)
        nearest[is_stepped] = cells.round_to_grid(nearest[is_stepped], cells.bin_feature[is_stepped])
        # Unless a constraint moves it, an input takes the point of its bin that is nearest to the origin.
        is_coupled, terms = cells.domain.is_constrained, build_expression(self.terms, cells)
        slopes = np.where(cells.upper_edge > origins, weights, -weights) * is_coupled[cells.bin_feature]
        constants = np.where(slopes, -slopes * origins, weights * np.abs(nearest - origins))
        objective = -Expression(constants=terms.constants + constants, slopes=terms.slopes + slopes)
        solver_options = replace(options, gap=(1 - _ROUNDING_FRACTION) * options.gap)
        result, row = replace(region, cells=cells).maximize(objective, solver_options)
        if result.x is None:
            return result, row
        flat_bins = cells.model.bin_start[:-1] + cells.find_bins(result.x)
        x = np.where(~is_coupled & (self.change_weights > 0), nearest[flat_bins], result.x)
        return replace(result, x=self._shorten_decimals(cells, x, _ROUNDING_FRACTION * options.gap)), row

    def _shorten_decimals(self, cells: Cells, x: Floats, relative_increase: float) -> Floats:
        """Return `x` with fewer digits in the same cell, at a cost that is higher by at most `relative_increase`."""
        slopes = self.terms.slopes + self.change_weights * np.sign(x - self.origin)
        columns = np.flatnonzero((slopes != 0) & ~cells.domain.is_constrained & (cells.domain.step == 0))
        flat_bins, x = cells.model.bin_start[:-1] + cells.find_bins(x), x.copy()
        increase = relative_increase * abs(self.evaluate(x)) / max(len(columns), 1)
        for column, flat_bin in zip(columns, flat_bins[columns], strict=True):
            farthest = np.clip(x[column] + increase / slopes[column], cells.low[flat_bin], cells.high[flat_bin])
            low, high = sorted([x[column], farthest])
            candidates = (
                float(f"{value:.{digits}g}") for digits in range(1, 18) for value in (x[column], (low + high) / 2)
            )
            x[column] = next(candidate for candidate in candidates if low <= candidate <= high)
        return x


type Objective = PredictionObjective | CostObjective
