# The lightest beam that is stiff and strong enough:
#   surrolab optimize job.yaml --check
#   surrolab optimize job.yaml
#   surrolab status job.jsonl
command: python3 {here}/simulate.py
template: template
variables:
  width: [30, 100]
  height: [50, 200]
  wall: {low: 1.5, high: 8, step: 0.5}
  material: {choices: [steel, aluminium]}
objectives:
  mass: minimize
constraints:
  - deflection <= 5
  - safety >= 2
first:
  - {width: 60, height: 120, wall: 5, material: steel}  # the beam in use today
budget: 40
workers: 4
timeout: 2 min
