# The cheapest mix that reaches 40 MPa at 28 days:
#   surrolab suggest concrete --plan cheapest.yaml
objectives:
  cost: minimize
constraints:
  - compressive_strength >= 40
formulas:  # illustrative prices per kg
  cost: >-
    0.11 * cement + 0.06 * blast_furnace_slag + 0.055 * fly_ash + 0.0002 * water + 2.9 * superplasticizer
    + 0.01 * coarse_aggregate + 0.006 * fine_aggregate
variables:  # anything unspecified is inferred from the table
  age: 28
  cement: {step: 5}
  blast_furnace_slag: {low: 20, step: 5, or_zero: true}
  fly_ash: {low: 25, step: 5, or_zero: true}
  superplasticizer: {low: 2, step: 0.5, or_zero: true}
limits:
  - cement + blast_furnace_slag + fly_ash + water + superplasticizer + coarse_aggregate + fine_aggregate = 2350
  - water >= 0.3 * (cement + blast_furnace_slag + fly_ash)
