# Strength against cost at 28 days:
#   surrolab suggest concrete --plan tradeoff.yaml
objectives:
  compressive_strength: maximize
  cost: minimize
formulas:  # illustrative prices per kg
  cost: 0.11 * cement + 0.06 * blast_furnace_slag + 0.055 * fly_ash + 2.9 * superplasticizer + 14
variables:
  age: 28
limits:
  - 2250 <= cement + blast_furnace_slag + fly_ash + water + coarse_aggregate + fine_aggregate <= 2450
