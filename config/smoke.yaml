# Every stage at its smallest, to show that the workflow runs. Too small to test most claims.
study: smoke

uncertainty:
  validation: {surrogates: [kriging, forest, rbf], rows: 100, points: 20, folds: 2}
  comparisons: {sizes: [20, 50], trees: 10, generations: 5, repetitions: 2, block: 2}
  race:
    optimizers:
      - {method: demo, name: DEMO, options: {batch: 25}}
      - {method: gp_demo, name: GP-DEMO, options: {batch: 25, refit: 5, candidates: 300}}
    budget: 300
    repetitions: 4
    block: 4

mixtures:
  race:
    optimizers:
      - {method: mixture, name: mixture Dempster, options: {form: mixture, rule: dempster}}
      - {method: mixture, name: mixture Yager, options: {form: mixture, rule: yager}}
      - {method: mixture, name: single Dempster, options: {form: single, rule: dempster}}
      - {method: mixture, name: kriging alone, options: {models: [kriging]}}
    budget: 15
    repetitions: 2
    block: 2

trees:
  sizes: [10, 20]
  depths: [3, 4]
  data:
    - name: concrete
      table: concrete
      target: compressive_strength
      splits: 2
      groups_vary_in: [age]
      solves:
        - {solver: branch_cut, time_limit: 5}
        - {solver: cvxpy, depths: [3], time_limit: 5}
  problems:
    models: [{trees: 20, depth: 4}]
    distances: [0, 0.1]
  race:
    optimizers: [random, evolution]
    budget: 30
    repetitions: 4
    block: 4

simulation:
  landscapes: [six6_tf8]
  training: [100]
  sets: 2
  instances: 1
  raced: {sets: 1}
  race:
    optimizers: [random, {name: (20+10) EA, method: evolution}]
    repetitions: 4
    block: 4

statistics:
  race:
    optimizers: [random, {method: demo, options: {population: 8}}]
    problems: [mlakar]
    budget: 40
    repetitions: 4
    block: 4
