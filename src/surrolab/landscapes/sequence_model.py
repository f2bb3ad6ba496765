"""Simulation of landscapes on an entire space of sequences."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from surrolab.core import InputError, create_rng
from surrolab.landscapes.alphabets import Alphabets, validate_sequences
from surrolab.landscapes.landscape import Landscape
from surrolab.landscapes.link import NormalScoreTransform, compute_expected_fitness, sample_fitness
from surrolab.landscapes.propagation import LatentPosterior, fit_latent_model

MAX_TRAINING_SIZE = 4000  # the fit time is cubic in this: one to two minutes at the maximum


class SequenceModel:
    """A two-scale Gaussian process on sequences, with per-site length scales and a fitted non-Gaussian noise model.

    `alphabet` is one string of letters for all sites, a list with one per site, or None for the observed letters.
    """

    def __init__(self, alphabet: str | Sequence[str] | None = None) -> None:
        self.alphabet = alphabet
        self._posterior: LatentPosterior | None = None

    def fit(self, sequences: Iterable[str], fitness: ArrayLike) -> Self:
        """Fit the model to `sequences` in any order. Duplicates are averaged, and a NaN in `fitness` is skipped."""
        sequences = validate_sequences(sequences)
        alphabets = Alphabets.from_sequences(sequences, self.alphabet)
        indices, values = alphabets.average_replicates(sequences, fitness)
        if len(indices) > MAX_TRAINING_SIZE:
            raise InputError(
                f"sequences: expected at most {MAX_TRAINING_SIZE:,} distinct ones, got {len(indices):,}. "
                "Fit the model to a sample."
            )
        if values.min() == values.max():
            raise InputError(f"fitness: expected at least two distinct values, but all are {values[0]:g}.")
        self._training_fitness, self._transform = values, NormalScoreTransform(values)
        self._posterior, self._link = fit_latent_model(alphabets, indices, self._transform.scores)
        return self

    def simulate(self, seed: int = 0, *, conditional: bool = True) -> Landscape:
        """Sample a landscape, including one fixed realization of the noise.

        A `conditional` simulation has the measured fitness at each training sequence. An unconditional one is sampled
        from the fitted prior.
        """
        posterior, rng = self._get_posterior(), create_rng(seed, "landscape")
        fitness = sample_fitness(posterior.sample_field(rng, conditional=conditional), self._link, self._transform, rng)
        if conditional:
            fitness[posterior.indices] = self._training_fitness
        return Landscape(posterior.field.alphabets, fitness)

    def estimate(self) -> Landscape:
        """Predict the fitness of every sequence. This has a lower error than a simulation, but is far too smooth."""
        posterior = self._get_posterior()
        variance = float(posterior.compute_cavity_moments()[1].mean())
        return Landscape(
            posterior.field.alphabets,
            compute_expected_fitness(posterior.compute_mean(), variance, self._link, self._transform),
        )

    def accuracy(self) -> float:
        """Return the correlation between the training data's normal scores and their leave-one-out predictions."""
        return float(np.corrcoef(self._get_posterior().compute_cavity_moments()[0], self._transform.scores)[0, 1])

    def _get_posterior(self) -> LatentPosterior:
        if self._posterior is None:
            raise InputError("This SequenceModel is not fitted. Call fit(sequences, fitness) first.")
        return self._posterior
