"""Registry of the built-in surrogates, which are imported lazily."""

import surrolab.surrogates
from surrolab.core import make_unknown_name_error
from surrolab.surrogates.protocol import Regressor

SURROGATES = {
    "kriging": "surrolab.surrogates.kriging:Kriging",
    "exact_gp": "surrolab.surrogates.gpy:ExactGP",
    "sparse_gp": "surrolab.surrogates.gpy:SparseGP",
    "forest": "surrolab.surrogates.forest:Forest",
    "rbf": "surrolab.surrogates.estimators:RBF",
    "polynomial": "surrolab.surrogates.estimators:Polynomial",
    "mars": "surrolab.surrogates.estimators:MARS",
    "mixture": "surrolab.surrogates.estimators:Mixture",
}


def make_surrogate(name: str, **options: object) -> Regressor:
    """Return an unfitted instance of the built-in surrogate `name`, constructed with `options`."""
    if name not in SURROGATES:
        raise make_unknown_name_error("surrogate", name, SURROGATES)
    # Resolved through the package, so that a job's fingerprint follows the package's stub to the defining module.
    surrogate: Regressor = getattr(surrolab.surrogates, SURROGATES[name].partition(":")[2])(**options)
    return surrogate
