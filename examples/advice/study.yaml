# Which optimizer suits my problem? `surrolab run` in this directory writes reports/advice/paper.pdf.
# After a change to this file or the table, only the jobs that depend on it run again.
study: advice
title: Which optimizer suits my problem?
sections: [advice]

advice:
  table: concrete
  target: compressive_strength
  direction: maximize
  inputs: [cement, blast_furnace_slag, fly_ash, water, superplasticizer, coarse_aggregate, fine_aggregate, age]
  variables:  # anything unspecified is inferred from the table
    age: 28
  # limits: [a + b + c = 100, a <= 0.5 * b]  # constraints on the inputs

  surrogates:
    # Built in: kriging, forest, rbf, polynomial, mars, mixture, exact_gp, sparse_gp.
    - kriging
    - forest
    - polynomial
    - mars
    # Any scikit-learn regressor, as `module:name` or `file.py:name`.
    - {name: boosting, model: "sklearn.ensemble:GradientBoostingRegressor", options: {max_depth: 4}}

  distance: 0.1   # the optimum lies within this fraction of each input's range from an observed row
  simulations: 8  # test problems drawn from the table

  race:  # the benchmark of the optimizers on those problems
    # Built in: kriging, mixture, evolution, hill_climber, random. Yours is named as `file.py:name`.
    optimizers:
      - kriging
      - {method: evolution, options: {population: 10, offspring: 5}}
      - hill_climber
      - random
    budget: 40       # the number of experiments that you can run
    repetitions: 15  # runs of each optimizer on each test problem
