"""Landscape measures of a flat fitness array, in which NaN marks a missing sequence.

Neighbors differ at one site. Each measure takes a few passes over the array per site, without enumerating the pairs.
"""

import functools
import math
import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surrolab.core import Bools, Floats


@dataclass(frozen=True)
class Measures:
    """Measures of a landscape's ruggedness and search difficulty. Correlations are NaN if the fitness is constant."""

    local_optima: int  # sequences without a fitter neighbor; each member of a tie counts
    fdc: float  # the correlation of fitness with the Hamming distance to the nearest global optimum
    correlation_length: float  # -1 / ln(correlation between neighbors), or 0 if that correlation is not positive


def iterate_blocks(size: int) -> Iterator[slice]:
    """Yield slices that cover `size` sequences, so that temporary arrays are small beside a landscape."""
    return (slice(start, start + 2**16) for start in range(0, size, 2**16))


def compute_measures(fitness: Floats, shape: tuple[int, ...]) -> Measures:
    """Return the measures of the measured sequences, ignoring missing neighbors. `shape` has the alphabet sizes."""
    optimum_count, is_measured = int(find_local_optima(fitness, shape).sum()), ~np.isnan(fitness)
    if np.nanmin(fitness) == np.nanmax(fitness):
        return Measures(optimum_count, math.nan, math.nan)
    centered = fitness - fitness.mean(where=is_measured)
    centered[~is_measured] = 0
    centered /= max(centered.max(), -centered.min())
    distances = compute_distances_to_optimum(fitness, shape)
    counts, sums = np.sum(
        [
            [np.bincount(distances[block], weights[block], len(shape) + 1) for weights in (is_measured, centered)]
            for block in iterate_blocks(len(fitness))
        ],
        axis=0,
    )
    offsets = np.arange(len(counts)) - counts @ np.arange(len(counts)) / counts.sum()
    fdc = offsets @ sums / math.sqrt(counts @ offsets**2 * (centered @ centered))
    return Measures(
        optimum_count,
        float(fdc),
        compute_correlation_length(_compute_neighbor_correlation(centered, is_measured, shape)),
    )


def compute_correlation_length(correlation: float) -> float:
    """Return the number of random-walk steps over which a lag-1 `correlation` decays to 1/e."""
    return 0.0 if correlation <= 0 else math.inf if correlation >= 1 else -1 / math.log(correlation)


def find_local_optima(fitness: Floats, shape: tuple[int, ...]) -> Bools:
    """Return the mask of the measured sequences that have no fitter neighbor."""
    is_optimum = np.ones(len(fitness), dtype=bool)
    for fitness_view, mask_view in zip(_iter_views(fitness, shape), _iter_views(is_optimum, shape), strict=True):
        maxima = functools.reduce(np.fmax, fitness_view)
        for values, mask in zip(fitness_view, mask_view, strict=True):
            mask &= values >= maxima
    return is_optimum & ~np.isnan(fitness)


def compute_distances_to_optimum(fitness: Floats, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Return each sequence's Hamming distance to the nearest global optimum, by a separable distance transform."""
    distances = np.where(fitness == np.nanmax(fitness), np.uint8(0), np.uint8(254))
    for view in _iter_views(distances, shape):
        upper_bounds = functools.reduce(np.minimum, view) + 1
        for letter_distances in view:
            np.minimum(letter_distances, upper_bounds, out=letter_distances)
    return distances


def _compute_neighbor_correlation(values: Floats, is_measured: Bools, shape: tuple[int, ...]) -> float:
    """Return Pearson's correlation over all ordered pairs of measured neighbors. Missing `values` must be 0."""
    product_sum = 0.0
    for view in _iter_views(values, shape):
        site_sums = functools.reduce(operator.iadd, view[1:], view[0].copy())
        product_sum += float(np.vdot(site_sums, site_sums)) - float(values @ values)
        del site_sums  # this loop sets the peak memory
    if is_measured.all():
        return product_sum / (sum(shape) - len(shape)) / float(values @ values)
    degrees = np.zeros(len(values), dtype=np.int32)
    for degree_view, mask_view in zip(_iter_views(degrees, shape), _iter_views(is_measured, shape), strict=True):
        degree_view += mask_view.sum(axis=0, dtype=np.int32) - 1
    pair_count, weighted_values = int(degrees.sum(where=is_measured)), degrees * values
    mean_correction = float(weighted_values.sum()) ** 2 / max(pair_count, 1)
    sum_of_squares = float(weighted_values @ values) - mean_correction
    return (product_sum - mean_correction) / sum_of_squares if sum_of_squares > 0 else math.nan


def _iter_views(array: NDArray[Any], shape: tuple[int, ...]) -> Iterator[NDArray[Any]]:
    """Yield, for each site with several letters, a view of the flat `array` whose first axis is that site's letter."""
    for site, letter_count in enumerate(shape):
        if letter_count > 1:
            yield array.reshape(math.prod(shape[:site]), letter_count, -1).swapaxes(0, 1)
