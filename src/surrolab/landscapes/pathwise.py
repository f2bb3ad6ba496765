"""Pathwise samples of a kriging model, which can be evaluated at any input (Wilson et al. 2020).

A prior sample is a sum of random Fourier features. Matheron's rule adds the kriging interpolant of the residuals
between the training data and that sample plus noise. Each sample has independent features, so the mean and covariance
over samples are exactly those of the model.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from surrolab.core import Floats
from surrolab.surrogates.kernels import Kernel
from surrolab.surrogates.posterior import Posterior

_FEATURE_COUNT = 1024
_BLOCK_SIZE = 128  # points per block, so that their angles fit in the CPU cache
_DEGREES_OF_FREEDOM = {"exponential": 1, "matern32": 3, "matern52": 5}  # of each kernel's Student's t spectral density


@dataclass(frozen=True)
class RandomFourierFeatures:
    """A sample of a zero-mean process with a kernel's correlations."""

    frequencies: Floats  # (d, features); 0 for a categorical input
    phases: Floats  # (features,)
    phase_shifts: dict[int, Floats]  # (levels, features) for each categorical column
    amplitudes: Floats  # (features,)

    @classmethod
    def sample_prior(
        cls, kernel: Kernel, level_counts: dict[int, int], rng: np.random.Generator
    ) -> RandomFourierFeatures:
        """Sample the features of `kernel`. `level_counts` maps each categorical column to its number of levels."""
        # The data determine the low frequencies, so the posterior variance lies in the rare high ones. These are
        # importance-sampled: each wavelength quantile is the cube of a stratified uniform, and `weights` corrects it.
        uniforms = (np.arange(_FEATURE_COUNT) + 1 - rng.random(_FEATURE_COUNT)) / _FEATURE_COUNT
        frequencies, weights = rng.standard_normal((len(kernel.lengths), _FEATURE_COUNT)), np.ones(_FEATURE_COUNT)
        if (degrees := _DEGREES_OF_FREEDOM.get(kernel.family)) and not kernel.categorical.all():
            frequencies /= np.sqrt(chdtri(degrees, 1 - uniforms**3).clip(1e-30) / degrees)
            weights = 3 * uniforms**2
        # A feature ignores a categorical input with probability rho; otherwise each level has a uniform phase shift.
        phase_shifts = {
            column: rng.uniform(0, 2 * np.pi, (level_count, _FEATURE_COUNT))
            * (rng.random(_FEATURE_COUNT) > np.exp(-1 / kernel.lengths[column]))
            for column, level_count in level_counts.items()
        }
        phases = rng.uniform(0, 2 * np.pi, _FEATURE_COUNT)
        return cls(
            frequencies * kernel.inverse_lengths[:, None], phases, phase_shifts, np.sqrt(2 * weights / _FEATURE_COUNT)
        )

    def __call__(self, x: Floats) -> Floats:
        """Return the values (m,) at the points `x` (m, d)."""
        values = np.empty(len(x))
        for start in range(0, len(x), _BLOCK_SIZE):
            block = x[start : start + _BLOCK_SIZE]
            angles = block @ self.frequencies + self.phases
            for column, shifts in self.phase_shifts.items():
                angles += shifts[block[:, column].astype(int)]
            values[start : start + _BLOCK_SIZE] = np.cos(angles, out=angles) @ self.amplitudes
        return values


@dataclass(frozen=True)
class SamplePath:
    """A noise-free function sampled from a kriging model."""

    features: RandomFourierFeatures
    update: Posterior | float  # the interpolant of the residuals, or the constant mean for an unconditional sample

    def __call__(self, x: Floats) -> Floats:
        """Return the values (m,) at the points `x` (m, d)."""
        return self.features(x) + (self.update if isinstance(self.update, float) else self.update.predict(x))


def sample_path(
    posterior: Posterior, level_counts: dict[int, int], rng: np.random.Generator, *, conditional: bool
) -> SamplePath:
    """Sample a function from `posterior` if `conditional`, and otherwise from its prior."""
    features = RandomFourierFeatures.sample_prior(posterior.kernel, level_counts, rng)
    features = replace(features, amplitudes=features.amplitudes * np.sqrt(posterior.variance))
    if not conditional:
        return SamplePath(features, posterior.mean)
    noisy_sample = rng.normal(features(posterior.x), np.sqrt(posterior.noise))
    return SamplePath(features, replace(posterior, weights=posterior.weights - posterior.solve(noisy_sample)))
