"""scikit-learn estimators for RBF interpolation, polynomial regression, MARS and their mixture with kriging.

The algorithms are in separate modules, which do not validate arrays and can be imported without scikit-learn.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from surrolab.core import Floats
from surrolab.surrogates.likelihood import fit_kriging
from surrolab.surrogates.mars import MarsModel, fit_mars
from surrolab.surrogates.mixture import METRICS, MODELS, Blend, check_models, fit_members, select_mixture
from surrolab.surrogates.polynomial import PolynomialModel, fit_polynomial
from surrolab.surrogates.rbf import RbfModel, fit_rbf


class _Estimator[Model: (RbfModel, PolynomialModel, MarsModel, Blend)](RegressorMixin, BaseEstimator):  # type: ignore[misc]
    model_: Model

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True, copy=True)
        self.model_ = self._fit_model(x, targets.astype(float))
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.model_.predict(validate_data(self, X, dtype=np.float64, reset=False))

    def leave_one_out(self) -> Floats:
        """Return the leave-one-out prediction (n,) of each training target."""
        check_is_fitted(self)
        return self.model_.leave_one_out()

    def _fit_model(self, x: Floats, y: Floats) -> Model:
        raise NotImplementedError


class RBF(_Estimator[RbfModel]):
    """Radial basis function interpolation with a linear tail, for up to 10,000 points.

    `basis` is "cubic", "thin_plate" or "linear". Inputs are scaled by their ranges, and replicates are averaged.
    """

    def __init__(self, basis: str = "cubic") -> None:
        self.basis = basis

    def _fit_model(self, x: Floats, y: Floats) -> RbfModel:
        return fit_rbf(x, y, basis=self.basis)


class Polynomial(_Estimator[PolynomialModel]):
    """Least-squares polynomial regression. With too few rows, interaction terms are dropped, then `degree` reduced."""

    def __init__(self, degree: int = 2) -> None:
        self.degree = degree

    def _fit_model(self, x: Floats, y: Floats) -> PolynomialModel:
        return fit_polynomial(x, y, degree=self.degree)


class MARS(_Estimator[MarsModel]):
    """Multivariate adaptive regression splines, with up to `max_terms` products of up to `degree` hinge functions."""

    def __init__(self, degree: int = 2, *, max_terms: int = 21) -> None:
        self.degree = degree
        self.max_terms = max_terms

    def _fit_model(self, x: Floats, y: Floats) -> MarsModel:
        return fit_mars(x, y, degree=self.degree, max_terms=self.max_terms)


class Mixture(_Estimator[Blend]):
    """The weighted sum of the subset of `models` with the highest belief, from cross-validation fused by `rule`.

    After `fit`, `weights_` holds the weights of the selected models and `candidates_` the evidence on each candidate.
    `leave_one_out` reuses the fitted selection and weights, so it is slightly optimistic.
    """

    def __init__(self, rule: str = "dempster", *, models: Sequence[str] = MODELS) -> None:
        self.rule = rule
        self.models = models

    def _fit_model(self, x: Floats, y: Floats) -> Blend:
        return select_mixture(fit_members(x, y, check_models(self.models), fit_kriging), y, rule=self.rule)

    @property
    def weights_(self) -> dict[str, float]:
        return self.model_.weights

    @property
    def candidates_(self) -> pd.DataFrame:
        """The cross-validation metrics, belief and plausibility of each candidate, by descending belief."""
        names, evidence = self.model_.candidates, self.model_.evidence
        return (
            pd.DataFrame(self.model_.metrics.T, index=pd.Index(names, name="candidate"), columns=METRICS)
            .assign(belief=list(map(evidence.belief, names)), plausibility=list(map(evidence.plausibility, names)))
            .sort_values("belief", ascending=False, kind="stable")
        )
