"""A stand-in for a thermal solver, unaware of surrolab: it reads an input deck, and writes a log and a CSV file."""

import configparser
import math
import sys
import time
from pathlib import Path

MATERIALS = {"aluminium": (2700, 205, 900), "copper": (8960, 390, 385)}  # density, conductivity, specific heat

deck = configparser.ConfigParser()
deck.read(sys.argv[1])
geometry, load = deck["geometry"], deck["load"]
keys = "base_width", "base_length", "fin_height", "fin_thickness"
width, length, height, thickness = (geometry.getfloat(key) / 1000 for key in keys)
fin_count = geometry.getint("fins")
density, conductivity, specific_heat = MATERIALS[geometry["material"]]

gap = (width - fin_count * thickness) / (fin_count - 1)
if gap <= 0:
    sys.exit("ERROR: meshing failed, the fins overlap")
film_coefficient = 35 * (1 - math.exp(-((gap / 0.003) ** 2)))  # narrow channels choke the flow
fin_parameter = height * math.sqrt(2 * film_coefficient / (conductivity * thickness))
area = 2 * fin_count * height * length * math.tanh(fin_parameter) / fin_parameter + gap * (fin_count - 1) * length
resistance = 1 / (film_coefficient * area)
mass = density * length * (0.004 * width + fin_count * height * thickness)
print(f"Total mass = {mass:.6E} kg")

time.sleep(1)
rows = ["time,base_temperature"]
for seconds in range(0, 3601, 60):
    rise = load.getfloat("power") * resistance * (1 - math.exp(-seconds / (resistance * mass * specific_heat)))
    rows.append(f"{seconds},{load.getfloat('ambient_temperature') + rise:.4f}")
Path("history.csv").write_text("\n".join(rows) + "\n")
