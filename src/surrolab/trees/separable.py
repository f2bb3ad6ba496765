"""Sums of one term for each input: costs, and the constraints that count levels or nonzero inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from surrolab.core import Floats, InputError
from surrolab.problems.formula import LinearForm
from surrolab.problems.variables import Level
from surrolab.trees.ensemble import Ensemble


@dataclass(frozen=True, eq=False)
class SeparableSum:
    """The function constant + slopes @ x + the sum of weight * (x[column] == value) over `indicator_weights`."""

    slopes: Floats
    indicator_weights: Mapping[tuple[int, float], float]
    constant: float = 0.0

    @classmethod
    def from_linear_form(cls, form: LinearForm, ensemble: Ensemble) -> SeparableSum:
        """Return the sum that `form` bounds, over the inputs of `ensemble`."""
        slopes, indicator_weights = np.zeros(ensemble.n_features), dict[tuple[int, float], float]()
        for name, weight in form.weights.items():
            if ensemble.categorical[column := ensemble.find_column(name)]:
                raise InputError(
                    f"{name} is categorical, so it needs a term for each level, such as `2 * ({name} == 'a')`."
                )
            slopes[column] = weight
        zero_terms = [((name, 0), -weight) for name, weight in form.nonzero_weights.items()]
        for (name, level), weight in [*form.level_weights.items(), *zero_terms]:
            key = ensemble.find_column(name), encode_level(ensemble, name, level)
            indicator_weights[key] = indicator_weights.get(key, 0) + weight
        return cls(slopes, indicator_weights, sum(form.nonzero_weights.values()))

    def evaluate(self, x: Floats) -> Floats:
        """Return the sum for the rows `x` (..., d)."""
        indicators = (weight * (x[..., column] == value) for (column, value), weight in self.indicator_weights.items())
        return np.asarray(self.constant + x @ self.slopes + sum(indicators))

    def list_breakpoints(self) -> list[tuple[int, float]]:
        """Return the (input, bin edge) pairs that give each indicator's value a bin of its own."""
        return [
            (column, edge) for column, value in self.indicator_weights for edge in (np.nextafter(value, -np.inf), value)
        ]


def encode_level(ensemble: Ensemble, name: str, level: Level) -> float:
    """Return the value of the input `name` in an array: the code of the category `level`, or the number itself."""
    if (column := ensemble.find_column(name)) in ensemble.categories:
        return ensemble.categories[column].encode_label(level)
    if not isinstance(level, int | float | np.number):
        raise InputError(f"The model reads {name} as a number, but got the level {level!r}.")
    return float(level)
