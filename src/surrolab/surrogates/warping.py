"""Output warping: increasing transformations that bring an output closer to a Gaussian process."""

from dataclasses import dataclass, replace

import numpy as np

from surrolab.core import Floats

_RELATIVE_SCALES = (0.03, 0.2, 1.0, 5.0)  # candidate scales, as multiples of the median distance from the anchor
_HEAVY_TAIL_RATIO = 50  # a tail is heavy if the range exceeds this multiple of the median distance from the anchor


@dataclass(frozen=True)
class Warp:
    """The map (y - anchor) / scale, followed by asinh if `is_nonlinear`: logarithmic beyond `scale` from the anchor.

    The result is then standardized with `center` and `spread`.
    """

    anchor: float = 0.0
    scale: float = 1.0
    is_nonlinear: bool = False
    center: float = 0.0
    spread: float = 1.0

    def __call__(self, y: Floats | float) -> Floats:
        scaled = (np.asarray(y) - self.anchor) / self.scale
        return np.asarray(((np.arcsinh(scaled) if self.is_nonlinear else scaled) - self.center) / self.spread)

    def invert_values(self, warped: Floats) -> Floats:
        """Return `warped` in the original units."""
        warped = self.center + self.spread * warped
        return self.anchor + self.scale * (np.sinh(np.clip(warped, -200, 200)) if self.is_nonlinear else warped)

    def compute_slopes(self, y: Floats) -> Floats:
        """Return the derivatives at `y`."""
        stretch = np.hypot(1, (y - self.anchor) / self.scale) if self.is_nonlinear else np.ones(np.shape(y))
        return np.asarray(1 / (stretch * self.scale * self.spread))

    def standardize(self, y: Floats) -> Warp:
        """Return the warp of the same shape under which `y` (n,) has mean 0 and, unless it is constant, variance 1."""
        warped = replace(self, center=0.0, spread=1.0)(y)
        return replace(self, center=float(warped.mean()), spread=float((warped - warped[0]).std()) or 1.0)


def fit_linear_warp(y: Floats) -> Warp:
    """Return the linear warp that maps `y` (n,) onto [0, 1]."""
    return Warp(float(y.min()), float(np.ptp(y)) or 1.0)


def fit_heavy_tail_warp(y: Floats, anchor: float) -> Warp:
    """Return a warp that is linear unless `y` (n,) is heavy-tailed, for outputs whose entire range matters."""
    scale = _compute_median_distance(y, anchor) if y.min() < y.max() else np.inf
    return Warp(anchor, scale, is_nonlinear=True) if np.ptp(y) > _HEAVY_TAIL_RATIO * scale else fit_linear_warp(y)


def fit_max_likelihood_warp(y: Floats, contrasts: Floats, penalty: float = 0.0) -> Warp:
    """Return the maximum-likelihood warp of `y` (n,). `contrasts` (n, n) maps values to independent residuals.

    An anchor at the minimum compresses large values, and one at the maximum compresses deep, narrow minima. The
    likelihood is that of `y` itself, so it includes the Jacobian (Snelson, Rasmussen and Ghahramani 2004). Tied values
    count once in the Jacobian; otherwise a frequently attained bound would favor any warp that is steep there.
    A nonlinear warp must raise the log likelihood by more than `penalty` for each value.
    """
    levels, level_indices = np.unique(y, return_inverse=True)
    if len(levels) < 3:
        return fit_linear_warp(y)
    warps = [fit_linear_warp(y)]
    for anchor in levels[[0, -1]].tolist():
        median_distance = _compute_median_distance(levels, anchor)
        warps += [Warp(anchor, factor * median_distance, is_nonlinear=True) for factor in _RELATIVE_SCALES]
    anchors, scales = np.array([(warp.anchor, warp.scale) for warp in warps]).T
    warped, log_jacobians = (levels[:, None] - anchors) / scales, -np.log(scales)
    log_jacobians[1:] -= np.log1p(warped[:, 1:] ** 2).mean(axis=0) / 2 + penalty
    warped[:, 1:] = np.arcsinh(warped[:, 1:])
    residuals = contrasts @ warped[level_indices]
    return warps[int(np.argmax(log_jacobians - np.log((residuals**2).sum(axis=0) + 1e-60) / 2))]


def _compute_median_distance(y: Floats, anchor: float) -> float:
    distances = np.sort(np.abs(y[y != anchor] - anchor))
    return max(float(distances[len(distances) // 2]), 1e-30 * float(distances[-1]))
