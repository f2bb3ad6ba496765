"""The functions of the noiseless BBOB suite: their names in IOHexperimenter, and their groups in COCO."""

FUNCTIONS_BY_GROUP = {
    "separable": "Sphere Ellipsoid Rastrigin BuecheRastrigin LinearSlope",
    "moderate conditioning": "AttractiveSector StepEllipsoid Rosenbrock RosenbrockRotated",
    "high conditioning": "EllipsoidRotated Discus BentCigar SharpRidge DifferentPowers",
    "multimodal, global structure": "RastriginRotated Weierstrass Schaffers10 Schaffers1000 GriewankRosenbrock",
    "multimodal, weak structure": "Schwefel Gallagher101 Gallagher21 Katsuura LunacekBiRastrigin",
}
NAME_BY_ID = dict(enumerate((name for names in FUNCTIONS_BY_GROUP.values() for name in names.split()), 1))
GROUP_BY_ID = dict(enumerate((group for group, names in FUNCTIONS_BY_GROUP.items() for _ in names.split()), 1))
