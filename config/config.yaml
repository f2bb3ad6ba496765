# The default study, and the defaults of every other. docs/config.md describes each key.
study: default
title: Five studies of surrogate-based optimization, re-examined
seed: 0
sections: [uncertainty, mixtures, trees, simulation, statistics]
ranking:
  test: ks
  alpha: 0.05

# Mlakar, Tušar and Filipič: surrogates, comparisons under uncertainty and GP-DEMO.
uncertainty:
  validation:
    surrogates: [kriging, exact_gp, sparse_gp, forest, rbf, polynomial, mars, mixture]
    rows: 1030
    points: 60
    folds: 4
  comparisons:
    sizes: [20, 30, 50, 100, 200, 1000]
    trees: 50
    generations: 100
    repetitions: 5
    block: 5
  race:
    optimizers:
      - {method: demo, name: DEMO, options: {batch: 25}}
      - {method: gp_demo, name: GP-DEMO, options: {batch: 25, refit: 5}}
      - method: gp_demo
        name: GP-DEMO (forest)
        options: {batch: 25, refit: 5, surrogate: forest, surrogate_options: {trees: 30}}
      - {method: gec, name: GEC, options: {batch: 25}}
    problems: [{source: mlakar, options: {free_constraints: true}}]
    budget: 10000
    repetitions: 10
    block: 10

# Müller: mixtures of surrogates, weighted by Dempster-Shafer theory.
mixtures:
  race:
    optimizers:
      - {method: mixture, name: mixture Dempster, options: {form: mixture, rule: dempster}}
      - {method: mixture, name: mixture Yager, options: {form: mixture, rule: yager}}
      - {method: mixture, name: mixture Inagaki, options: {form: mixture, rule: inagaki}}
      - {method: mixture, name: mixture PCR5, options: {form: mixture, rule: pcr5}}
      - {method: mixture, name: hybrid Dempster, options: {form: hybrid, rule: dempster}}
      - {method: mixture, name: hybrid Yager, options: {form: hybrid, rule: yager}}
      - {method: mixture, name: hybrid Inagaki, options: {form: hybrid, rule: inagaki}}
      - {method: mixture, name: hybrid PCR5, options: {form: hybrid, rule: pcr5}}
      # Yager's and Inagaki's rules select the same single model as Dempster's.
      - {method: mixture, name: single Dempster, options: {form: single, rule: dempster}}
      - {method: mixture, name: single PCR5, options: {form: single, rule: pcr5}}
      - {method: mixture, name: kriging alone, options: {models: [kriging]}}
      - kriging
      - random
    budget: 80
    repetitions: 10
    block: 10

# Reijonen: the size of a tree ensemble against its accuracy and the time to optimize it.
trees:
  sizes: [50, 100, 200, 350, 500, 750, 1000]
  depths: [3, 5, 7, 9, 12]
  bins: 32
  learners: [boosting, forest]
  data:
    - name: concrete
      table: concrete
      target: compressive_strength
      splits: 5
      groups_vary_in: [age] # one concrete mix is tested at several ages
      solves:
        - {solver: branch_cut, time_limit: 10}
        - {solver: branch_cut, learner: forest, sizes: [50, 100, 200], time_limit: 2}
        # cvxpy is timed along two edges of the grid, and on the thesis's chosen model.
        - {solver: cvxpy, depths: [3], time_limit: 5}
        - {solver: cvxpy, sizes: [50], time_limit: 16}
        - {solver: cvxpy, sizes: [200], depths: [5], time_limit: 60}
        - {solver: cvxpy_rows, sizes: [50, 100, 200], depths: [3, 5], time_limit: 8}
    - name: orexin
      table: orexin
      target: pKi
      splits: 3
      sizes: [50, 100, 200, 350, 500]
      depths: [3, 5, 7, 9]
      solves:
        - {solver: branch_cut, time_limit: 2}
  merck:
    archive: ci500747n_si_002.zip
    url: https://pubs.acs.org/doi/suppl/10.1021/ci500747n/suppl_file/ci500747n_si_002.zip
  problems:
    data: concrete
    models: [{trees: 100, depth: 3}, {trees: 200, depth: 5}, {trees: 1000, depth: 5}, {trees: 200, depth: 7}]
    distances: [0, 0.05, 0.1]
  race:
    optimizers: [random, {method: evolution, options: {population: 10, offspring: 5}}, kriging]
    budget: 60
    repetitions: 10
    block: 10

# Zaefferer et al.: simulated landscapes as test functions.
simulation:
  landscapes: [six6_tf8, intron_30C]  # or paths of tables with the columns sequence and fitness
  aptamers: null  # the path of the slides' aptamer data, if you have it
  training: [100, 1000]
  sets: 5
  instances: 3
  points: 1000
  raced: {training: 100, sets: 5}
  race:
    optimizers:
      - random
      - {name: hill climber, method: hill_climber}
      - {name: (1+1) EA, method: evolution, options: {population: 1, offspring: 1}}
      - {name: (20+10) EA, method: evolution}
      - kriging
    budget: 100
    repetitions: 10
    block: 10

# Eftimov and Korošec: one multi-objective benchmark, ranked by five indicators, three ensembles and moDSC.
statistics:
  race:
    optimizers:
      - random
      - {method: nsga2, options: {population: 10}}
      - {method: demo, options: {population: 10}}
      - kriging_pareto
    problems:
      - mlakar
      - {source: pymoo, options: {names: [zdt1, zdt2, zdt3, dtlz2], n_var: 4}}
    budget: 100
    repetitions: 10
    block: 10

# The sections below run only when they are listed under `sections`. `surrolab init` starts a study with one of them.
race:
  optimizers: [random, {method: nsga2, options: {population: 10}}, kriging]
  problems: [branin, hartmann3]
  budget: 50
  repetitions: 10
  block: 5

advice:  # it also needs `table`, `target`, `direction` and `inputs`
  surrogates: [kriging, forest, polynomial, mars]
  timeout: 600
  distance: 0.1
  time_limit: 300
  simulations: 8
  race:
    optimizers: [kriging, {method: evolution, options: {population: 10, offspring: 5}}, hill_climber, random]
    budget: 40
    repetitions: 15
    block: 15
