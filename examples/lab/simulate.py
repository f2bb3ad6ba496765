"""Stand in for the laboratory: `python simulate.py round1.csv` appends simulated results for a batch to reactions.csv.

The response surface is invented, and describes no real reaction.
"""

import csv
import math
import random
import sys
from pathlib import Path

LIGAND_ACTIVITY = {"PPh3": 0.25, "dppf": 0.5, "SPhos": 1.0, "XPhos": 0.75}
SOLVENT_POLARITY = {"dioxane": 0.05, "toluene": 0.0, "THF": 0.3, "ethanol": 0.65, "DMF": 0.9, "DMSO": 1.0}
INPUTS = ["ligand", "solvent", "temperature", "catalyst", "base", "water"]


def simulate_reaction(row: dict[str, str]) -> tuple[str, str]:
    """Return the cells of the yield and the impurity, in percent, with measurement noise."""
    temperature, catalyst, base = (float(row[name]) for name in ("temperature", "catalyst", "base"))
    polarity, water = SOLVENT_POLARITY[row["solvent"]], float(row["water"] or 0)
    if temperature > 90 and polarity > 0.8:
        return "failed", ""
    rate = LIGAND_ACTIVITY[row["ligand"]] * catalyst**0.6 * math.exp((temperature - 60) / 30) * (base / 2) ** 0.5
    rate *= math.exp(-((polarity - 0.25) ** 2) / 0.4) * (0.4 + 0.6 * math.exp(-(((water - 15) / 12) ** 2)))
    rng = random.Random(str([row[name] for name in INPUTS]))
    impurity = 0.2 * math.exp((temperature - 60) / 16) * (base / 2) ** 1.5 * (0.5 + 0.25 * catalyst)
    product = 97 * (1 - math.exp(-rate)) - 2 * impurity + rng.gauss(0, 1.5)
    impurity *= rng.lognormvariate(0, 0.08)
    return f"{max(product, 0):.1f}", "<0.1" if impurity < 0.1 else f"{impurity:.2f}"


if __name__ == "__main__":
    with Path(sys.argv[1]).open(encoding="utf-8-sig") as batch, Path("reactions.csv").open("a", newline="") as table:
        rows = ([*(row[name] for name in INPUTS), *simulate_reaction(row)] for row in csv.DictReader(batch))
        csv.writer(table, lineterminator="\n").writerows(rows)
