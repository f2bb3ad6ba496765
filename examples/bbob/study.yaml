# A study on BBOB for the files of `surrolab init`: replace their study.yaml by this one. It needs the extra `ioh`.
study: mystudy
title: A (1+1) evolution strategy on the BBOB suite
sections: [race]
manuscript: paper.typ

race:
  optimizers:
    - {name: (1+1)-ES, method: my_optimizers.py:OnePlusOne}
    - {name: CMA-ES, method: cma_es}
    - {name: DE, method: scipy_de, options: {popsize: 5}}
    - random
  control: (1+1)-ES
  problems:
    - {source: bbob, options: {functions: [1, 8, 10, 15, 21], dimension: [2, 5], instance: 1-8}}
  budget: 100 * dimension
  repetitions: 1  # on each instance
