"""A stand-in for a slow simulator: a hollow cantilever with a load at its tip. Lengths are in mm."""

import json
import sys
import time
from pathlib import Path

design = json.loads(Path("inputs.json").read_text())  # written for each evaluation
case = json.loads(Path("case.json").read_text())  # copied from the template
width, height, wall = design["width"], design["height"], design["wall"]
material = case["materials"][design["material"]]

time.sleep(case["seconds"])
if height / wall > 70:
    sys.exit("The solver did not converge: the wall buckles.")

area = width * height - (width - 2 * wall) * (height - 2 * wall)
inertia = (width * height**3 - (width - 2 * wall) * (height - 2 * wall) ** 3) / 12
result = {
    "mass": area * case["length"] * material["density"] * 1e-9,  # kg
    "deflection": case["load"] * case["length"] ** 3 / (3 * material["modulus"] * inertia),
    "safety": material["strength"] / (case["load"] * case["length"] * height / 2 / inertia),
}
Path("result.json").write_text(json.dumps(result))  # last of all
