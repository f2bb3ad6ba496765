"""Standard baselines by name. Each runs its own package's implementation, in the problem's coordinates."""

_PYMOO_ALGORITHMS = {
    "pymoo_ga": "soo.nonconvex.ga:GA",
    "pymoo_de": "soo.nonconvex.de:DE",
    "pymoo_pso": "soo.nonconvex.pso:PSO",
    "pymoo_es": "soo.nonconvex.es:ES",
    "pymoo_nelder_mead": "soo.nonconvex.nelder:NelderMead",
    "spea2": "moo.spea2:SPEA2",
    "sms_emoa": "moo.sms:SMSEMOA",
}
BASELINES = {
    "cma_es": "surrolab.benchmarking.baselines.cma_es:run_cma_es",
    "scipy_de": "surrolab.benchmarking.baselines.scipy_methods:run_differential_evolution",
    "cobyqa": "surrolab.benchmarking.baselines.scipy_methods:run_cobyqa",
    "optuna": "surrolab.benchmarking.baselines.optuna_samplers:run_sampler",
    "nsga3": "surrolab.benchmarking.baselines.decomposition:create_nsga3",
    "moead": "surrolab.benchmarking.baselines.decomposition:create_moead",
    **{name: f"pymoo.algorithms.{reference}" for name, reference in _PYMOO_ALGORITHMS.items()},
}
