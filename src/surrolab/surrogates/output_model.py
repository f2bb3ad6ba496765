"""The model of one output over a `Space`, for the default optimizers and for prediction intervals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from scipy.special import stdtr, stdtrit

from surrolab.core import Floats, Ints
from surrolab.problems.space import Space
from surrolab.surrogates.prior import Features, Prior
from surrolab.surrogates.process import HyperparameterPosterior, Process
from surrolab.surrogates.pseudo_observations import replace_observations
from surrolab.surrogates.replicates import assign_folds
from surrolab.surrogates.warping import Warp, fit_linear_warp, fit_max_likelihood_warp

MIN_DESIGN_COUNT = 5
_MAX_ROW_COUNT = 2000  # a model of more rows is conditioned on a random subset
_MAX_ESTIMATION_ROW_COUNT = 250  # for the warp and a first estimate of the hyperparameters
_MAX_REFINEMENT_ROW_COUNT, _REFINEMENT_ITERATIONS = 1000, 4
_MAX_SAMPLE_COUNT = 8  # of hyperparameter vectors
_MAX_SAMPLED_ROW_COUNT = 128  # bounds rows times samples, and so the cost of a prediction
_WARP_PENALTY, _WARP_ROW_PENALTY = 3.0, 0.3  # a nonlinear warp must gain this log likelihood, and this for each row
_MAX_ROUND_COUNT, _ROUND_TOLERANCE = 4, 0.05  # of the alternation between hyperparameters and transformed values
_FOLD_COUNT = 5
_MAX_AVERAGED_DESIGN_COUNT = 100_000  # more designs are predicted with one hyperparameter vector, for speed
_BLOCK_SIZE = 1 << 15  # covariances per block, so that a block fits in the CPU cache


@dataclass(frozen=True)
class TrainingData:
    """The measurements of one output."""

    designs: Floats  # (n, d)
    values: Floats  # (n,), NaN if not measured
    stds: Floats  # of the noise, 0 if unknown
    censoring: Floats  # -1 or 1 if the true value is below or above the given one, else 0

    @classmethod
    def from_arrays(
        cls, designs: Floats, values: Floats, stds: Floats | None, censoring: Floats | Ints | None
    ) -> TrainingData:
        """Return the data with 0 for the `stds` and `censoring` that are None or NaN."""
        details = (np.zeros(len(values)) if x is None else np.nan_to_num(x).astype(float) for x in (stds, censoring))
        return cls(designs, values, *details)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Ints) -> TrainingData:
        return TrainingData(self.designs[rows], self.values[rows], self.stds[rows], self.censoring[rows])

    def sample_rows(self, count: int) -> TrainingData:
        """Return the rows with a finite value, or a reproducible random `count` of them."""
        rows = np.flatnonzero(np.isfinite(self.values))
        return self[rows if len(rows) <= count else np.random.default_rng(0).permutation(rows)[:count]]


@dataclass(frozen=True)
class OutputModel:
    """A warped Gaussian process, averaged over samples of its hyperparameters. The methods take designs `x` (m, d)."""

    data: TrainingData
    prior: Prior
    warp: Warp
    mode: Floats  # the maximum a posteriori hyperparameters
    samples: Sequence[Floats]
    processes: Sequence[Process] = ()  # one for each sample
    noise_std: float = 0.0  # of a new measurement, on the warped scale

    @property
    def lengths(self) -> Floats:
        """The length scale (d,) of each numeric variable in the unit cube, and 1 for the other variables."""
        return self.prior.compute_lengths(self.mode)

    def predict_means(self, x: Floats) -> Floats:
        """Return the posterior means (m,) on the warped scale."""
        means = [[process.predict_means(block) for process in self.processes] for block in self._encode_blocks(x)]
        return np.asarray(np.concatenate(means, axis=1).mean(axis=0))

    def predict_moments(self, x: Floats) -> tuple[Floats, Floats]:
        """Return the posterior means and latent variances (m,) on the warped scale."""
        blocks, processes = [], self.processes[:1] if len(x) > _MAX_AVERAGED_DESIGN_COUNT else self.processes
        for block in self._encode_blocks(x):
            means, variances = np.swapaxes([process.predict_moments(block) for process in processes], 0, 1)
            mean = means.sum(axis=0) / len(means)
            blocks.append((mean, (variances + (means - mean) ** 2).sum(axis=0) / len(means)))
        means, variances = np.concatenate(blocks, axis=1)
        return means, variances

    def predict_quantiles(self, x: Floats, levels: Sequence[float] | Floats, *, with_noise: bool = True) -> Floats:
        """Return the quantiles (len(levels), m) of a new measurement or, without noise, of the output itself."""
        means, scales, degrees_of_freedom = self._predict_student_t(x, with_noise=with_noise)
        warped = means + scales * stdtrit(degrees_of_freedom, np.asarray(levels))[:, None]
        observed = self.warp.invert_values(warped).clip(*self._value_range)
        quantiles = observed + (warped - self.warp(observed)) / self.warp.compute_slopes(observed)
        return np.asarray(np.maximum(quantiles, self._infer_lower_bound()))

    def predict_cdf(self, x: Floats, value: float | Floats, *, with_noise: bool = True) -> Floats:
        """Return the probabilities (m,) that a new measurement or, without noise, the output is at most `value`."""
        means, scales, degrees_of_freedom = self._predict_student_t(x, with_noise=with_noise)
        observed = np.clip(value, *self._value_range)
        warped = self.warp(observed) + (value - observed) * self.warp.compute_slopes(observed)
        probabilities = stdtr(degrees_of_freedom, (warped - means) / scales)
        return np.asarray(probabilities * (value >= self._infer_lower_bound()))

    def predict_held_out(self, levels: Sequence[float] | Floats) -> Floats:
        """Return the quantiles (len(levels), n) of each row under a model fitted without its fold; NaN if skipped."""
        data, rows = self.data, np.flatnonzero(np.isfinite(self.data.values))
        quantiles = np.full((len(levels), len(data.values)), np.nan)
        folds = assign_folds(data.designs[rows], _FOLD_COUNT, np.random.default_rng(0))
        for is_test in (folds == fold for fold in range(_FOLD_COUNT)):
            training = data[rows[~is_test]]
            # With many rows the few hyperparameters cannot overfit, so the folds share them.
            is_large = len(rows) > _MAX_ESTIMATION_ROW_COUNT
            model = self.condition_on_data(training) if is_large else estimate_model(self.prior, training)
            quantiles[:, rows[is_test]] = model.predict_quantiles(data.designs[rows[is_test]], levels)
        return quantiles

    def condition_on_data(self, data: TrainingData) -> OutputModel:
        """Return the model of `data` with the same warp and hyperparameters."""
        subset = data.sample_rows(_MAX_ROW_COUNT)
        measured = _build_posterior(self.prior, subset, self.warp)
        posterior = replace_observations(measured, self.mode, subset.censoring)
        processes = [posterior(parameters).process for parameters in self.samples]
        noise_variances = [process.covariance.noise_variance for process in processes]
        noise_std = float(np.sqrt(np.mean(noise_variances) + np.median(measured.known_variances)))
        return replace(self, data=data, processes=processes, noise_std=noise_std)

    def condition_on_pending(self, x: Floats) -> OutputModel:
        """Return the model conditioned, almost without noise, on its posterior mean at `x` (kriging believer)."""
        if not len(x):
            return self
        features = self.prior.encode_designs(x)
        return replace(self, processes=[process.condition_on_mean(features) for process in self.processes])

    @property
    def _value_range(self) -> tuple[float, float]:
        """The range of the data. Beyond it the warp has no evidence, so intervals continue it linearly."""
        return np.nanmin(self.data.values), np.nanmax(self.data.values)

    def _predict_student_t(self, x: Floats, *, with_noise: bool) -> tuple[Floats, Floats, int]:
        """Return the locations and scales (m,) on the warped scale, and the degrees of freedom.

        Without samples, Akaike's final prediction error allows for the p hyperparameters that were fitted to n rows.
        """
        if len(x) > _MAX_AVERAGED_DESIGN_COUNT and len(self.samples) > 1:
            model = replace(self, samples=[self.mode]).condition_on_data(self.data)
            return model._predict_student_t(x, with_noise=with_noise)
        (means, variances), n = self.predict_moments(x), len(self.processes[0].weights)
        p = min(len(self.mode), n / 2) if len(self.samples) == 1 else 0
        return means, np.sqrt((variances + with_noise * self.noise_std**2) * (n + p) / (n - p)), max(n - 3, 2)

    def _infer_lower_bound(self) -> float:
        """Return 0 if no value is negative and the values are right-skewed or pile up at 0, else minus infinity."""
        values = self.data.values[np.isfinite(self.data.values)]
        is_skewed = self.warp.is_nonlinear and self.warp.anchor < values.mean()
        return 0.0 if values.min() >= 0 and (is_skewed or (values == 0).sum() > 1) else -np.inf

    def _encode_blocks(self, x: Floats) -> Iterator[Features]:
        row_count = max(512, _BLOCK_SIZE // len(self.processes[0].weights))
        for start in range(0, max(len(x), 1), row_count):
            yield self.prior.encode_designs(x[start : start + row_count])


def fit_output_model(
    space: Space,
    designs: Floats,
    values: Floats,
    *,
    stds: Floats | None = None,
    censoring: Floats | Ints | None = None,
    related: Sequence[tuple[Floats, Floats]] = (),
) -> OutputModel | None:
    """Fit a model to `values` (n,) at `designs` (n, d), skipping the rows whose value is NaN.

    `stds` (n,) are known noise levels, NaN where unknown. `censoring` (n,) is -1 or 1 where the true value is below or
    above the given one. `related` holds the (designs, values) of related campaigns. Return None if fewer than
    `MIN_DESIGN_COUNT` distinct designs have a value, or if all values are equal.
    """
    is_measured = np.isfinite(values)
    if len(np.unique(designs[is_measured], axis=0)) < MIN_DESIGN_COUNT or np.ptp(values[is_measured]) == 0:
        return None
    prior = Prior(space, designs[is_measured], [model.predict_means for model in fit_related_models(space, related)])
    return estimate_model(prior, TrainingData.from_arrays(designs, values, stds, censoring))


def fit_related_models(space: Space, related: Sequence[tuple[Floats, Floats]]) -> list[OutputModel]:
    """Return a model of each (designs, values) pair in `related` that has enough rows."""
    return [model for designs, values in related if (model := fit_output_model(space, designs, values))]


def estimate_model(
    prior: Prior, data: TrainingData, *, warp: Warp | None = None, start: OutputModel | None = None
) -> OutputModel:
    """Estimate the hyperparameters and, unless it is given, the warp. `start` is a model of earlier data."""
    subset = data.sample_rows(_MAX_ESTIMATION_ROW_COUNT)
    is_warp_fixed, values = warp is not None, subset.values
    warp = (warp or (start.warp if start else fit_linear_warp(values))).standardize(values)
    posterior = _build_posterior(prior, subset, warp)
    # Explaining fine structure as noise is a local mode, so a cold fit also starts from a rough, nearly exact model.
    rough = prior.mean + 2 * prior.input_map.any(axis=0) - 3 * np.eye(len(prior.mean))[-1]
    starts = [prior.mean, start.mode if start and len(start.mode) == len(rough) else rough]
    mode = min(map(posterior.find_mode, starts), key=attrgetter("loss"))
    for _ in range(_MAX_ROUND_COUNT):
        if not is_warp_fixed:
            whitener = mode.process.inverse_cholesky
            ones = whitener.sum(axis=1)  # the whitened constant trend, which the contrasts project out
            warp = fit_max_likelihood_warp(
                values,
                whitener - np.outer(ones, ones @ whitener / (ones @ ones)),
                _WARP_PENALTY / len(values) + _WARP_ROW_PENALTY,
            )
        warp, previous_y = warp.standardize(values), posterior.y
        measured = _build_posterior(prior, subset, warp)
        posterior = replace_observations(measured, mode.parameters, subset.censoring)
        is_clipped = (posterior.y != measured.y) & (subset.censoring == 0)
        values = np.where(is_clipped, warp.invert_values(posterior.y), subset.values)
        mode = posterior.find_mode(mode.parameters)
        if np.abs(posterior.y - previous_y).max() < _ROUND_TOLERANCE:
            break
    if len(larger := data.sample_rows(_MAX_REFINEMENT_ROW_COUNT)) > len(subset):
        posterior = replace_observations(_build_posterior(prior, larger, warp), mode.parameters, larger.censoring)
        mode = posterior.find_mode(mode.parameters, _REFINEMENT_ITERATIONS)
    count, rng = min(_MAX_SAMPLED_ROW_COUNT // len(values), _MAX_SAMPLE_COUNT), np.random.default_rng(len(values))
    samples = posterior.sample_parameters(mode, count, rng) if count > 2 else [mode.parameters]
    return OutputModel(data, prior, warp, mode.parameters, samples).condition_on_data(data)


def _build_posterior(prior: Prior, data: TrainingData, warp: Warp) -> HyperparameterPosterior:
    known_variances = ((warp(data.values + data.stds) - warp(data.values - data.stds)) / 2) ** 2
    return HyperparameterPosterior(prior, prior.encode_designs(data.designs), warp(data.values), known_variances)
