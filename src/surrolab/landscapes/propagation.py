"""Expectation propagation (EP) for the latent field and its link (Rasmussen and Williams 2006, sections 3.6 and 5.5).

EP approximates each normal score by a Gaussian pseudo-observation of the field with an individual noise variance, which
reduces the model to kriging. Each iteration updates all pseudo-observations in parallel and takes one Adam step on the
hyperparameters. "Site" means a position in a sequence throughout, never an EP factor.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, block_diag, lapack
from scipy.special import expit

from surrolab.core import Floats, Ints
from surrolab.landscapes.alphabets import Alphabets
from surrolab.landscapes.field import FieldComponent, Floats32, RandomField, sample_normals
from surrolab.landscapes.link import PRIOR_MEAN, PRIOR_PRECISION, STEP_SCALES, Link
from surrolab.surrogates.posterior import compute_inverse_cholesky

_ITERATION_COUNT = 30
# The field has a long-range and a short-range component. Its parameters have normal priors. They are the logit of the
# short-range fraction of the variance, an offset of each component's log length scales, and an offset for each site.
_FIELD_PRIOR_MEANS, _FIELD_PRIOR_STDS, _SITE_PRIOR_STD = (-1.5, 0.3, -1.2), (1.5, 1.5, 0.5), 0.5
_DAMPING = 0.6
_MIN_PRECISION = 0.05  # a tilted variance above the cavity variance would give a negative precision


@dataclass(frozen=True)
class LatentPosterior:
    """A random field conditioned on pseudo-observations at the flat `indices`."""

    field: RandomField
    indices: Ints
    values: Floats
    noise_variances: Floats
    inverse_cholesky: Floats  # W, where W'W is the inverse covariance of the pseudo-observations

    def compute_mean(self) -> Floats32:
        """Return the posterior mean (N,) at every sequence."""
        return self.field.multiply_covariance(self.indices, self.solve(self.values))

    def sample_field(self, rng: np.random.Generator, *, conditional: bool) -> Floats32:
        """Sample the field (N,) from the prior, and condition it by Matheron's rule if `conditional`."""
        sample = self.field.color_noise(sample_normals(self.field.alphabets.size, rng))
        if conditional:
            residuals = self.values - rng.normal(sample[self.indices], np.sqrt(self.noise_variances))
            sample += self.field.multiply_covariance(self.indices, self.solve(residuals))
        return sample

    def compute_cavity_moments(self) -> tuple[Floats, Floats]:
        """Return the leave-one-out means and variances (n,) of the field at `indices`."""
        precisions = np.einsum("ij,ij->j", self.inverse_cholesky, self.inverse_cholesky)
        return self.values - self.solve(self.values) / precisions, 1 / precisions - self.noise_variances

    def solve(self, rhs: Floats) -> Floats:
        """Return the inverse covariance of the pseudo-observations times `rhs`."""
        return self.inverse_cholesky.T @ (self.inverse_cholesky @ rhs)


def fit_latent_model(alphabets: Alphabets, indices: Ints, scores: Floats) -> tuple[LatentPosterior, Link]:
    """Fit the field and the link to the normal `scores` at the flat `indices`, with MAP hyperparameters."""
    x, site_count = alphabets.unravel_indices(indices).astype(float), len(alphabets.shape)
    one_hot = np.hstack([np.eye(q)[codes] for q, codes in zip(alphabets.shape, x.T.astype(int), strict=True)])
    link_offset = len(_FIELD_PRIOR_MEANS) + site_count  # the link's parameters follow the field's
    prior_mean = np.r_[_FIELD_PRIOR_MEANS, np.zeros(site_count), PRIOR_MEAN]
    prior_precision = block_diag(
        np.diag(np.r_[_FIELD_PRIOR_STDS, [_SITE_PRIOR_STD] * site_count] ** -2), PRIOR_PRECISION
    )
    adam = _Adam(prior_mean, np.r_[2, 2, np.ones(link_offset - 2), STEP_SCALES])
    precisions, natural_means = np.full(len(indices), 4.0), 4.4 * scores  # a natural mean is precision × mean
    while True:
        field, link = _build_field(alphabets, adam.parameters[:link_offset]), Link(adam.parameters[link_offset:])
        correlations = [component.kernel(x, x) for component in field.components]
        whitener = compute_inverse_cholesky(
            np.add(*map(FieldComponent.compute_covariances, field.components, correlations, strict=True)),
            1 / precisions,
        )
        assert whitener is not None  # the link's minimum scale keeps the noise variances far above rounding error
        posterior = LatentPosterior(field, indices, natural_means / precisions, 1 / precisions, whitener)
        if adam.step_count == _ITERATION_COUNT:
            return posterior, link
        means, variances = posterior.compute_cavity_moments()
        tilted_means, tilted_variances, link_gradient = link.compute_tilted_moments(scores, means, variances)
        new_precisions = np.maximum(1 / tilted_variances - 1 / variances, _MIN_PRECISION)
        precisions += _DAMPING * (new_precisions - precisions)
        natural_means += _DAMPING * (
            tilted_means * (new_precisions + 1 / variances) - means / variances - natural_means
        )
        adam.apply_gradient(
            np.r_[_compute_field_gradient(posterior, correlations, one_hot), link_gradient]
            - prior_precision @ (adam.parameters - prior_mean)
        )


def _build_field(alphabets: Alphabets, parameters: Floats) -> RandomField:
    letter_counts, (logit, long_offset, short_offset) = np.array(alphabets.shape), parameters[:3]
    # With zero offsets, about half of the variance is additive.
    length_scales = (letter_counts - 1).sum() / (1.5 * letter_counts) * np.exp(parameters[3:])
    return RandomField(
        alphabets,
        (
            FieldComponent(alphabets, length_scales * np.exp(long_offset), expit(-logit)),
            FieldComponent(alphabets, length_scales * np.exp(short_offset), expit(logit)),
        ),
    )


def _compute_field_gradient(posterior: LatentPosterior, correlations: list[Floats], one_hot: Floats) -> Floats:
    """Return the log likelihood's gradient in the field's parameters.

    `correlations` has each component's matrix (n, n), and `one_hot` is the one-hot encoding of the n sequences.
    """
    letter_counts, weights = np.array(posterior.field.alphabets.shape), posterior.solve(posterior.values)
    # The lower triangle of R^-1 - weights weights', which is -2 times the gradient in the covariances.
    lower = blas.dsyr(-1.0, weights, a=lapack.dlauum(posterior.inverse_cholesky, lower=1)[0], lower=1, overwrite_a=1)
    unweighted_sum, d_variances, d_log_lengths = 2 * lower.sum() - lower.trace(), [], []
    for component, correlation in zip(posterior.field.components, correlations, strict=True):
        weighted, site_means = lower * correlation.T, component.site_means
        weighted_sum, mean = 2 * weighted.sum() - weighted.trace(), site_means.prod()
        letter_sums = np.einsum("ij,ij->j", blas.dsymm(1.0, weighted, one_hot, lower=1), one_hot)
        mismatch_sums = weighted_sum - np.add.reduceat(letter_sums, letter_counts.cumsum() - letter_counts)
        centering_terms = (weighted_sum - unweighted_sum) / (1 - mean) * mean * (1 - 1 / (letter_counts * site_means))
        d_log_lengths.append((mismatch_sums + centering_terms) * component.scale / component.length_scales)
        d_variances.append((weighted_sum - unweighted_sum * mean) / (1 - mean))
    long_range, short_range = posterior.field.components
    d_logit = (d_variances[1] - d_variances[0]) * long_range.variance * short_range.variance
    return np.asarray(np.r_[d_logit, np.sum(d_log_lengths, axis=1), np.sum(d_log_lengths, axis=0)] / -2)


class _Adam:
    """Gradient ascent by Adam (Kingma and Ba 2015). The learning rate decays linearly over the second half."""

    def __init__(self, parameters: Floats, step_scales: Floats) -> None:
        self.parameters, self.step_count, self._step_scales = parameters, 0, step_scales
        self._first_moment, self._second_moment = np.zeros(len(parameters)), np.zeros(len(parameters))

    def apply_gradient(self, gradient: Floats) -> None:
        learning_rate = 0.25 * min(1, 2 * (1 - self.step_count / _ITERATION_COUNT))
        self.step_count += 1
        self._first_moment += 0.3 * (gradient - self._first_moment)
        self._second_moment += 0.1 * (gradient**2 - self._second_moment)
        mean, square = self._first_moment / (1 - 0.7**self.step_count), self._second_moment / (1 - 0.9**self.step_count)
        self.parameters = self.parameters + learning_rate * self._step_scales * mean / np.sqrt(square + 1)
