study: optuna
title: Optuna's TPE against differential evolution and kriging, on BBOB
sections: [race]

race:
  optimizers:
    - {name: TPE, method: samplers.py:sample}
    - {name: DE, method: "pymoo.algorithms.soo.nonconvex.de:DE", options: {pop_size: 10}}
    - kriging
  problems:
    - {source: bbob, options: {functions: [1, 8, 15, 21], dimension: 3}}
  budget: 30
  repetitions: 5
  block: 5
