"""The built-in optimizers by name. Lazy imports keep other methods' code out of a job's fingerprint."""

import pkgutil
from collections.abc import Callable, Iterable

from surrolab.core import get_signature, make_unknown_name_error
from surrolab.optimizers.protocol import Method

METHODS = {
    "random": "surrolab.optimizers.random_search:random_search",
    "kriging": "surrolab.optimizers.engine.guided:KrigingSearch",
    "kriging_pareto": "surrolab.optimizers.engine.pareto:ParetoSearch",
    "kriging_fidelity": "surrolab.optimizers.multi_fidelity:MultiFidelitySearch",
    "nsga2": "surrolab.optimizers.evolutionary.pymoo_adapter:nsga2",
    "demo": "surrolab.optimizers.evolutionary.demo:demo",
    "gp_demo": "surrolab.optimizers.evolutionary.gp_demo:gp_demo",
    "gec": "surrolab.optimizers.evolutionary.gec:gec",
    "mixture": "surrolab.optimizers.mixture_search:MixtureSearch",
    "hill_climber": "surrolab.optimizers.evolutionary.discrete:hill_climber",
    "evolution": "surrolab.optimizers.evolutionary.discrete:evolution",
}


def find_method(name: str) -> Method:
    """Import and return the built-in method `name`."""
    if name not in METHODS:
        raise make_unknown_name_error("method", name, METHODS)
    method: Method = pkgutil.resolve_name(METHODS[name])
    return method


def check_keywords(function: Callable[..., object], options: Iterable[str], kind: str, *, after: int) -> None:
    """Raise `InputError` for a name in `options` that `function` does not accept after its first `after` arguments."""
    parameters = list(get_signature(function).parameters.values())[after:]
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters):
        for option in options:
            if option not in (valid_names := [parameter.name for parameter in parameters]):
                raise make_unknown_name_error(kind, option, valid_names)
