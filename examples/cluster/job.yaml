# The lightest heat sink that keeps a chip below 70 °C, with one SLURM job for each design:
#   surrolab optimize job.yaml --check
#   surrolab optimize job.yaml
#   surrolab status job.jsonl
command: python3 {here}/solver.py heat_sink.ini
template: template
substitute: [heat_sink.ini]
outputs:
  mass: {pattern: Total mass}                                    # from the solver's log
  temperature: {file: history.csv, column: base_temperature, take: max}
variables:
  fins: {low: 6, high: 40, integer: true}
  height: [10, 60]
  thickness: [0.5, 3]
  material: {choices: [aluminium, copper]}
objectives:
  mass: minimize
constraints:
  - temperature <= 70
warm_start: earlier.csv
budget: 24
workers: 4
timeout: 1 min
slurm:
  executor: auto  # without a cluster, run on this machine; delete this line for a real solver
  # partition: standard
  # account: my-project
  # setup: [module load my-solver]
  time: 5 min
  cores: 1
  memory: 500 MB
