from .ensemble import Ensemble as Ensemble
from .inverse import find_cheapest_input as find_cheapest_input
from .inverse import find_counterfactual as find_counterfactual
from .models import as_ensemble as as_ensemble
from .optimize import optimize_ensemble as optimize_ensemble
from .prediction_limits import PredictionLimit as PredictionLimit
from .problem import ensemble_problem as ensemble_problem
from .search import Optimum as Optimum
