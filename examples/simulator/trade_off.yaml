# What stiffness costs in mass:
#   surrolab optimize trade_off.yaml
#   surrolab status trade_off.jsonl
command: python3 {here}/simulate.py
template: template
variables:
  width: [30, 100]
  height: [50, 200]
  wall: {low: 1.5, high: 8, step: 0.5}
  material: {choices: [steel, aluminium]}
objectives:
  mass: minimize
  deflection: minimize
constraints:
  - safety >= 2
budget: 60
workers: 4
timeout: 2 min
