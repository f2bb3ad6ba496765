"""The built-in problems and suites by name. They are imported lazily, like the optimizers."""

_SINGLE_OBJECTIVE = ["branin", "camel", "goldstein_price", "hartmann3", "hartmann6", "shekel10", "dixon_szego"]
_MULTI_OBJECTIVE = ["poloni", "srn", "osy", "mlakar"]

PROBLEMS = {
    **{name: f"surrolab.problems.single:{name}" for name in _SINGLE_OBJECTIVE},
    **{name: f"surrolab.problems.multi:{name}" for name in _MULTI_OBJECTIVE},
    "bbob": "surrolab.problems.external:bbob",
    "pymoo": "surrolab.problems.external:load_pymoo_suite",
}
