# The scale of the original papers, for a cluster: see docs/clusters.md.
study: full

uncertainty:
  validation: {points: 200, folds: 10}
  comparisons: {trees: 10000, repetitions: 30, block: 1}
  race:
    optimizers:
      - {method: demo, name: DEMO}
      - {method: gp_demo, name: GP-DEMO}
      - {method: gp_demo, name: GP-DEMO (forest), options: {surrogate: forest}}
      - {method: gec, name: GEC}
    repetitions: 30
    block: 5

mixtures:
  race:
    optimizers:
      - {method: mixture, name: mixture Dempster, options: {form: mixture, rule: dempster}}
      - {method: mixture, name: mixture Yager, options: {form: mixture, rule: yager}}
      - {method: mixture, name: mixture Inagaki, options: {form: mixture, rule: inagaki}}
      - {method: mixture, name: mixture PCR5, options: {form: mixture, rule: pcr5}}
      - {method: mixture, name: mixture PCR6, options: {form: mixture, rule: pcr6}}
      - {method: mixture, name: hybrid Dempster, options: {form: hybrid, rule: dempster}}
      - {method: mixture, name: hybrid Yager, options: {form: hybrid, rule: yager}}
      - {method: mixture, name: hybrid Inagaki, options: {form: hybrid, rule: inagaki}}
      - {method: mixture, name: hybrid PCR5, options: {form: hybrid, rule: pcr5}}
      - {method: mixture, name: hybrid PCR6, options: {form: hybrid, rule: pcr6}}
      # Yager's and Inagaki's rules select the same single model as Dempster's.
      - {method: mixture, name: single Dempster, options: {form: single, rule: dempster}}
      - {method: mixture, name: single PCR5, options: {form: single, rule: pcr5}}
      - {method: mixture, name: single PCR6, options: {form: single, rule: pcr6}}
      - {method: mixture, name: kriging alone, options: {models: [kriging]}}
      - kriging
      - random
    budget: 150
    repetitions: 50
    block: 10

trees:
  data:
    - name: concrete
      table: concrete
      target: compressive_strength
      splits: 30
      groups_vary_in: [age]
      solves: &solves
        - {solver: branch_cut, time_limit: 7200}
        - {solver: branch_cut, learner: forest, time_limit: 7200}
        - {solver: cvxpy, time_limit: 7200}
        - {solver: cvxpy_rows, time_limit: 7200}
    - {name: orexin, table: orexin, target: pKi, splits: 10, solves: *solves}
    - {name: OX2, merck: OX2, splits: 3, solves: *solves}
    - {name: 3A4, merck: 3A4, splits: 3, solves: *solves}
  problems:
    models: [{trees: 200, depth: 3}, {trees: 1000, depth: 3}, {trees: 200, depth: 5}, {trees: 1000, depth: 5}, {trees: 200, depth: 7}, {trees: 200, depth: 9}]
    distances: [0, 0.025, 0.05, 0.1, 0.15, 0.2]
  race:
    budget: 200
    repetitions: 30
    block: 2

simulation:
  training: [100, 300, 1000]
  sets: 30
  instances: 10
  raced: {sets: 10}
  race:
    budget: 300
    repetitions: 30
    block: 5

statistics:
  race:
    optimizers: [random, {method: nsga2, options: {population: 20}}, {method: demo, options: {population: 20}}, kriging_pareto]
    problems:
      - mlakar
      - {source: pymoo, name: zdt, options: {names: [zdt1, zdt2, zdt3, zdt4, zdt6], n_var: 10}}
      - {source: pymoo, name: dtlz, options: {names: [dtlz1, dtlz2, dtlz3, dtlz4, dtlz5, dtlz6, dtlz7], n_var: 7}}
    budget: 300
    repetitions: 30
    block: 5
