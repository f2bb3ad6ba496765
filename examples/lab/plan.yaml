# A simulated cross-coupling: the highest yield with at most 1% of an impurity.
#   surrolab suggest reactions.csv --plan plan.yaml --batch 6 --out round1.csv
objectives:
  yield: maximize
constraints:
  - impurity <= 1
variables:  # anything unspecified is inferred from the table
  ligand: {choices: [PPh3, SPhos, XPhos, dppf]}
  solvent: {descriptors: solvents.csv}  # its rows are the choices, including those not yet tried
  temperature: {levels: [40, 60, 80, 100], shared: true}  # one heating block for each batch
  catalyst: [0.5, 5.0]
  base: {low: 1, high: 3, step: 0.25}
  water: {low: 0, high: 30, step: 5, active_if: "solvent != 'toluene'"}
limits:
  - solvent != 'THF' or temperature <= 60
  - solvent != 'ethanol' or temperature <= 60
