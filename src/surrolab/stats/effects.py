"""Effect sizes against a control, and the number of runs that would settle an undecided comparison."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from surrolab.core import Floats, Ints
from surrolab.stats.samples import Samples
from surrolab.stats.two_sample import compute_dense_ranks

SIMILARITY_MARGIN = 0.14  # Vargha and Delaney (2000) call an A12 of 0.5 ± 0.14 a medium effect
SETTLING_PROBABILITY = 0.8
_KS_EFFICIENCY = 0.7  # of the Kolmogorov-Smirnov test, relative to a test of A12, under a normal shift
_GROWTH_FACTORS = np.geomspace(1.02, 2000, 160)  # candidate ratios of the total to the present run count


def compute_effect_sizes(samples: Samples, control_index: int, alpha: float) -> pd.DataFrame:
    """Return a12, a12_low and a12_high for each cell of `samples`, in flat order.

    A12 is the probability that a run beats a run of the control, with a tie as one half. Its 1 - `alpha` interval is
    Wilson's, at the effective sample size that the variance of the placements implies. That size is capped at its
    value for equal distributions, and it is the smaller run count if the samples do not overlap.
    """
    counts, offsets = samples.counts.ravel(), samples.offsets.ravel()
    cells = np.arange(len(counts))
    controls = cells - cells % len(samples.algorithms) + control_index
    dense_ranks = compute_dense_ranks(samples.values)
    key_count = int(dense_ranks.max()) + 1
    keys = np.sort(np.repeat(cells, counts) * key_count + dense_ranks)

    def compute_placement_moments(sources: Ints, others: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the mean fraction of `others` below a run of `sources`, its variance, and the sum of tie sizes²."""
        sizes = counts[sources]
        cell, starts = np.repeat(cells, sizes), sizes.cumsum() - sizes
        cell_keys = keys[np.arange(sizes.sum()) + (offsets[sources] - starts)[cell]]
        other_keys = cell_keys + (others - sources)[cell] * key_count
        left, right = keys.searchsorted(other_keys), keys.searchsorted(other_keys, "right")
        placements = ((left + right) / 2 - offsets[others][cell]) / counts[others][cell]
        tie_sizes = right - left + keys.searchsorted(cell_keys, "right") - keys.searchsorted(cell_keys)
        means = np.add.reduceat(placements, starts) / sizes
        variances = np.add.reduceat((placements - means[cell]) ** 2, starts) / np.maximum(sizes - 1, 1) / sizes
        return means, variances, np.add.reduceat(tie_sizes.astype(float) ** 2, starts)

    _, cell_variances, cell_ties = compute_placement_moments(cells, controls)
    a12, control_variances, control_ties = compute_placement_moments(controls, cells)
    m, n = counts, counts[controls]
    tie_factor = 1 - (cell_ties + control_ties) / (m + n + 2.0) ** 3  # two untied pseudo-observations keep it positive
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = np.nan_to_num(a12 * (1 - a12) / (cell_variances + control_variances), nan=0)
    sizes = np.maximum(np.minimum(sizes, 3 * m * n / (m + n + 1) / tie_factor), np.minimum(m, n))
    ratio = ndtri(alpha / 2) ** 2 / sizes
    center, radius = a12 + ratio / 2, np.sqrt(ratio * a12 * (1 - a12) + ratio**2 / 4)
    low, high = np.clip([center - radius, center + radius] / (1 + ratio), 0, 1).round(12)
    return pd.DataFrame({"a12": a12, "a12_low": low, "a12_high": high})


def estimate_additional_runs(a12: Floats, run_counts: Floats, threshold: float, alpha: float) -> Ints:
    """Return how many more runs of both algorithms settle each comparison with `SETTLING_PROBABILITY`.

    It is settled when the test rejects at `threshold`, or the interval of A12 is within `SIMILARITY_MARGIN` of 0.5.
    The estimate from n runs has a variance of about 1 / (6 n), so under a flat prior the estimate from N runs is
    normal around it with variance 1 / (6 n) - 1 / (6 N).
    """
    effects, present = np.abs(a12 - 0.5)[:, None], run_counts[:, None]
    totals = np.ceil(present * _GROWTH_FACTORS)
    standard_errors, spreads = (6 * totals) ** -0.5, np.sqrt((1 / present - 1 / totals) / 6)
    significant = -ndtri(threshold / 2) * standard_errors / np.sqrt(_KS_EFFICIENCY)
    similar = np.clip(SIMILARITY_MARGIN + ndtri(alpha / 2) * standard_errors, 0, significant)
    undecided = [
        ndtr((significant - mean) / spreads) - ndtr((similar - mean) / spreads) for mean in (effects, -effects)
    ]
    is_settled = np.add(*undecided) <= 1 - SETTLING_PROBABILITY
    is_settled[:, -1] = True
    return np.asarray(totals[np.arange(len(totals)), is_settled.argmax(axis=1)] - run_counts, np.int64)
