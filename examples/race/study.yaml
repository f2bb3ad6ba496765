# A benchmark of your optimizer. `surrolab run` in this directory typesets paper.typ as reports/mystudy/paper.pdf.
# After a change, only the jobs that depend on it run again.
study: mystudy
title: My optimizer against three others
sections: [race]
manuscript: paper.typ  # your text; without this key, a paper is generated

race:
  optimizers:
    # Yours: an ask/tell class, a generator, a function with its own loop, or a pymoo algorithm.
    # `options` are its keyword arguments, and `name` labels each variant.
    - {name: mine, method: my_optimizers.py:OnePlusOne}
    - {name: mine with small steps, method: my_optimizers.py:OnePlusOne, options: {step: 0.01}}
    - {name: Nelder-Mead, method: my_optimizers.py:nelder_mead}
    # - {name: variant, method: my_optimizers.py:OnePlusOne, grid: {step: [0.05, 0.5]}}
    # Baselines: cma_es, scipy_de, cobyqa, optuna, pymoo_ga, pymoo_de, pymoo_pso, pymoo_es, pymoo_nelder_mead;
    # for several objectives nsga3, moead, spea2, sms_emoa.
    # - {name: CMA-ES, method: cma_es}
    # Built in. For one objective: random, kriging, mixture, hill_climber, evolution.
    # For several: random, kriging_pareto, nsga2, demo, gp_demo, gec.
    - kriging
    - random
  control: mine  # the optimizer that the others are tested against

  problems:
    # Yours: a function of one design. It may also have `objectives`, `constraints`, `limits` and `maximize`.
    - {source: my_problems.py:valley, bounds: [[-2, 2], [-1, 3]], optimum: 0}
    # Built in: branin, camel, goldstein_price, hartmann3, shekel10, hartmann6, or all six as dixon_szego;
    # with two objectives poloni, srn, osy, or all three as mlakar.
    - branin
    - hartmann3
    # - {source: pymoo, options: {names: [ackley, griewank], n_var: 5}}
    # - {source: bbob, options: {functions: [1, 8, 15], dimension: [2, 5], instance: 1-5}}  # needs the extra `ioh`

  budget: 50       # evaluations per run, or a multiple of the number of variables: 100 * dimension
  repetitions: 10  # runs of each optimizer on each problem or instance
  block: 10        # repetitions in one job; choose 1 for slow problems
  timeout: 120     # seconds, after which a run is stopped and reported
  # imported: [their_runs.csv]  # a table with the columns algorithm, problem, value; or IOHprofiler or COCO logs
