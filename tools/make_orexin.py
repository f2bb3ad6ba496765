"""Compute the bundled orexin-2 fingerprints, so that RDKit is needed only here.

The source is Data/benchmark_data/CHEMBL4792_Ki.csv in the package MoleculeACE 3.0.0. With RDKit installed:

    python tools/make_orexin.py CHEMBL4792_Ki.csv src/surrolab/data/bundled/orexin.csv.gz
"""

import sys

import pandas as pd
from rdkit import Chem
from rdkit.Chem import rdFingerprintGenerator


def main(input_path: str, output_path: str) -> None:
    """Write each molecule's 2,048 Morgan counts of radius 2, and its pKi."""
    molecules = pd.read_csv(input_path)
    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=2048)
    counts = [generator.GetCountFingerprintAsNumPy(Chem.MolFromSmiles(smiles)) for smiles in molecules["smiles"]]
    table = pd.DataFrame(counts).add_prefix("morgan_").assign(pKi=(molecules["y"] + 9).round(6))
    table.to_csv(output_path, index=False, compression={"method": "gzip", "mtime": 0})


if __name__ == "__main__":
    main(*sys.argv[1:])
