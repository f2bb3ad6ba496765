"""Any Optuna sampler as a benchmark optimizer, on problems with real variables. It needs `pip install optuna`."""

import optuna


def sample(problem, budget, rng, sampler="TPESampler"):
    def objective(trial):
        x = [trial.suggest_float(real.name, real.low, real.high) for real in problem.space.variables]
        return problem(x)[0]

    sampler_instance = getattr(optuna.samplers, sampler)(seed=int(rng.integers(2**31)))
    optuna.create_study(sampler=sampler_instance).optimize(objective, n_trials=budget)
