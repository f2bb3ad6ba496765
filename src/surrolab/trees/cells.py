"""Mapping between input values and bins.

The split thresholds partition each input into bins. A cell is one bin per input, and the model is constant on it.
`bins` holds a bin index per input; `flat_bins` indexes the arrays in which all inputs' bins are concatenated.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Bools, Floats, Ints
from surrolab.trees.binned import BinnedEnsemble
from surrolab.trees.domain import InputDomain
from surrolab.trees.ensemble import Ensemble


@dataclass(frozen=True, kw_only=True, eq=False)
class Cells:
    """A binned model and, for each flat bin, the smallest and largest float64 that the domain allows in it."""

    model: BinnedEnsemble
    domain: InputDomain
    bin_feature: Ints  # the input index of each bin
    upper_edge: Floats  # the bin's upper threshold, regardless of the domain
    low: Floats
    high: Floats
    preferred: Floats  # per input, the value to report if the cell contains it

    @property
    def allowed(self) -> Bools:
        return self.low <= self.high

    @property
    def is_empty(self) -> bool:
        return not np.logical_or.reduceat(self.allowed, self.model.bin_start[:-1]).all()

    def discretize(self, ensemble: Ensemble, sign: int = 1) -> BinnedEnsemble:
        """Return `sign` times `ensemble`, which was among the ensembles that defined the bins, over these bins."""
        _, inputs, thresholds = _select_threshold_splits(ensemble)
        edges = np.unique(self.upper_edge)
        flat_bins = np.searchsorted(
            self.bin_feature * len(edges) + np.searchsorted(edges, self.upper_edge),
            inputs * len(edges) + np.searchsorted(edges, thresholds),
        )
        return _build_binned_ensemble(ensemble, sign, self.model.n_bins, flat_bins)

    def select_bins(self, mask: Bools) -> Cells:
        """Return the cells with the bins outside `mask` disallowed."""
        return replace(self, low=np.where(mask, self.low, np.inf))

    def intersect_box(self, lower: Floats, upper: Floats) -> Cells:
        """Return the cells restricted to the box [lower, upper], with stepped inputs rounded inward to their grid."""
        low, high = np.maximum(self.low, lower[self.bin_feature]), np.minimum(self.high, upper[self.bin_feature])
        is_stepped = (
            (self.domain.step[self.bin_feature] > 0) & (low <= high) & (high >= self.domain.lower[self.bin_feature])
        )
        inputs = self.bin_feature[is_stepped]
        rounded_low = self.round_to_grid(low[is_stepped], inputs)
        rounded_high = self.round_to_grid(high[is_stepped], inputs)
        low[is_stepped] = self.round_to_grid(
            rounded_low + self.domain.step[inputs] * (rounded_low < low[is_stepped]), inputs
        )
        high[is_stepped] = self.round_to_grid(
            rounded_high - self.domain.step[inputs] * (rounded_high > high[is_stepped]), inputs
        )
        return replace(self, low=low, high=high)

    def round_to_grid(self, values: Floats, inputs: Ints) -> Floats:
        """Round `values` to the nearest grid points of the stepped inputs with the indices `inputs`."""
        lower, step, scale = self.domain.lower[inputs], self.domain.step[inputs], self.domain.decimal_scale[inputs]
        return np.rint((lower + np.rint((values - lower) / step) * step) * scale) / scale

    def find_bins(self, x: Floats) -> Ints:
        """Return the bin index of each entry of `x`, or -1 where it is outside the domain."""
        containing_bins = np.flatnonzero((self.low <= x[self.bin_feature]) & (x[self.bin_feature] <= self.high))
        bins = np.full(len(x), -1)
        bins[self.bin_feature[containing_bins]] = (
            containing_bins - self.model.bin_start[self.bin_feature[containing_bins]]
        )
        return bins

    def project_to_cell(self, x: Floats, bins: Ints) -> Floats:
        """Return the point of the cell `bins` that is nearest to `x`."""
        flat_bins, stepped_inputs = self.model.bin_start[:-1] + bins, np.flatnonzero(self.domain.step)
        x = x.copy()
        x[stepped_inputs] = self.round_to_grid(x[stepped_inputs], stepped_inputs)
        return np.clip(x, self.low[flat_bins], self.high[flat_bins])

    def select_point(self, bins: Ints) -> Floats:
        """Return a point of the cell `bins`, ignoring linear constraints.

        Each input takes its preferred value if the cell contains it, and otherwise a round number in the interior.
        """
        flat_bins, x = self.model.bin_start[:-1] + bins, self.preferred.copy()
        inputs = np.flatnonzero((x < self.low[flat_bins]) | (x > self.high[flat_bins]))
        low, high, last_bin = self.low[flat_bins[inputs]], self.high[flat_bins[inputs]], self.model.n_bins[inputs] - 1
        # An outer bin is unbounded, so truncate it to the mean width of the inner bins.
        first_flat_bin = self.model.bin_start[inputs]
        with np.errstate(invalid="ignore"):
            mean_width = (
                self.upper_edge[first_flat_bin + last_bin - 1] - self.upper_edge[first_flat_bin]
            ) / np.maximum(last_bin - 1, 1)
        mean_width = np.where((last_bin > 1) & (mean_width > 1e-30) & (mean_width < np.inf), mean_width, 1)
        max_width = np.maximum(mean_width, 1e-3 * np.minimum(np.abs(low), np.abs(high)))
        high = np.where(
            (self.upper_edge[flat_bins[inputs]] == np.inf) & (low > -np.inf), np.minimum(high, low + max_width), high
        )
        low = np.where((bins[inputs] == 0) | (low < -1e300), np.maximum(low, high - max_width), low)
        # An input with a single threshold is probably a binary flag.
        is_set_flag = (last_bin == 1) & (bins[inputs] == 1) & (np.ceil(low) <= high)
        x[inputs] = np.where(is_set_flag, np.ceil(low), _select_round_numbers(low, high))
        return self.project_to_cell(x, bins)


def discretize_ensemble(
    ensemble: Ensemble,
    domain: InputDomain,
    sign: int,
    others: Sequence[Ensemble] = (),
    breakpoints: Mapping[int, Floats] | None = None,
) -> Cells:
    """Discretize `sign` times the ensemble's sum over `domain`. Each bin is an interval, continuous or stepped.

    The bins also end at the thresholds of `others`, which have the same inputs, and at each input's `breakpoints`.
    """
    numeric_inputs = np.flatnonzero(~ensemble.categorical)
    semicontinuous_inputs = numeric_inputs[domain.or_zero[numeric_inputs]]
    levels = domain.choices | {column: categories.codes for column, categories in ensemble.categories.items()}
    edge_groups = [
        *(_select_threshold_splits(source)[1:] for source in (ensemble, *others)),
        (numeric_inputs, np.full(len(numeric_inputs), np.inf)),
        (semicontinuous_inputs, np.zeros(len(semicontinuous_inputs))),
        *((np.full(len(values), column), values) for column, values in [*levels.items(), *(breakpoints or {}).items()]),
    ]
    edges, rank = np.unique(np.concatenate([values for _, values in edge_groups]), return_inverse=True)
    keys, flat_bins = np.unique(
        np.concatenate([inputs for inputs, _ in edge_groups]) * len(edges) + rank, return_inverse=True
    )
    bin_feature, upper_edge = keys // len(edges), edges[keys % len(edges)]
    model = _build_binned_ensemble(ensemble, sign, np.bincount(bin_feature), flat_bins[: len(edge_groups[0][0])])
    low, high = _compute_bin_intervals(model, domain, bin_feature, upper_edge)
    cells = Cells(
        model=model,
        domain=domain,
        bin_feature=bin_feature,
        upper_edge=upper_edge,
        low=low,
        high=high,
        preferred=np.zeros(ensemble.n_features),
    )
    return cells.intersect_box(np.where(domain.or_zero, 0, domain.lower), domain.upper)


def _select_threshold_splits(ensemble: Ensemble) -> tuple[Ints, Ints, Floats]:
    """Return the node indices, inputs and thresholds of the splits on numeric inputs."""
    nodes = np.flatnonzero((ensemble.feature >= 0) & ~ensemble.categorical[ensemble.feature])
    return nodes, ensemble.feature[nodes], ensemble.threshold[nodes]


def _build_binned_ensemble(ensemble: Ensemble, sign: int, n_bins: Ints, flat_bins: Ints) -> BinnedEnsemble:
    """Return `sign` times `ensemble` over bins. `flat_bins` has the last bin that each threshold split sends left."""
    nodes, inputs, _ = _select_threshold_splits(ensemble)
    is_set_split = (ensemble.feature >= 0) & ensemble.categorical[ensemble.feature]
    cut = np.where(is_set_split, ensemble.threshold, 0).astype(np.int64)
    cut[nodes] = flat_bins - (np.cumsum(n_bins) - n_bins)[inputs]
    return BinnedEnsemble(
        tree_start=ensemble.tree_start,
        feature=ensemble.feature,
        cut=cut,
        left=ensemble.left,
        right=ensemble.right,
        value=ensemble.value * (sign / ensemble.divisor),
        n_bins=n_bins,
        categorical=ensemble.categorical,
        goes_left=ensemble.goes_left,
    )


def _compute_bin_intervals(
    model: BinnedEnsemble, domain: InputDomain, bin_feature: Ints, upper_edge: Floats
) -> tuple[Floats, Floats]:
    """Return the lower and upper bound of each bin, given the domain's choices and semicontinuous inputs."""
    max_float = np.finfo(float).max
    low, high = np.nextafter(np.roll(upper_edge, 1), np.inf), np.minimum(upper_edge, max_float)
    low[model.bin_start[:-1]] = -max_float
    low = np.where(model.categorical[bin_feature], upper_edge, low)
    for column, codes in domain.choices.items():
        input_bins = slice(*model.bin_start[column : column + 2])
        low[input_bins] = np.where(np.isin(upper_edge[input_bins], codes), upper_edge[input_bins], np.inf)
    return np.where(
        domain.or_zero[bin_feature] & (upper_edge > 0), np.maximum(low, domain.lower[bin_feature]), low
    ), high


def _select_round_numbers(low: Floats, high: Floats) -> Floats:
    """Return 0 if an interval contains it, else a number with few digits in the interval's central half.

    Printing such a number or rounding it to float32 does not move it out of the interval.
    """
    selected = midpoint = low / 2 + high / 2
    with np.errstate(all="ignore"):
        for digit_offset in (-1, 0, 1):
            digits = -np.floor(np.log10(high - low)) - digit_offset
            multiplier, divisor = 10 ** np.maximum(digits, 0), 10 ** np.maximum(-digits, 0)
            rounded = np.rint(midpoint * multiplier / divisor) * divisor / multiplier
            selected = np.where(np.abs(rounded - midpoint) <= (high - low) / 4, rounded, selected)
    return np.where((low <= 0) & (high >= 0), 0, selected)
