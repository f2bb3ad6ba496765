"""`surrolab landscape`."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def landscape(
    file: Annotated[str, Argument(help="A table of sequences and their fitness, or a saved landscape (.npz).")],
    sequence: Annotated[str | None, Option(metavar="COLUMN", help="The sequence column.  [default: sequence]")] = None,
    fitness: Annotated[str | None, Option(metavar="COLUMN", help="The column to maximize.  [default: fitness]")] = None,
    sheet: Annotated[str | None, Option(help="The sheet to read from a workbook.")] = None,
    alphabet: Annotated[str | None, Option(help="The letters of every site.  [default: as observed per site]")] = None,
    instances: Annotated[int, Option(min=0, max=1000, help="The number of simulated landscapes to write.")] = 0,
    npz: Annotated[bool, Option("--npz", help="Write instances as NPZ, which is smaller and faster than CSV.")] = False,
    training: Annotated[int, Option(min=2, max=4000, help="The maximum number of training sequences.")] = 2000,
    seed: Annotated[int, Option(help="The random seed of the training sample and the simulations.")] = 0,
    out: Annotated[
        Path | None, Option(metavar="DIRECTORY", help="The output directory.  [default: FILE_landscape]")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure and plot the fitness landscape of a table of sequences, and simulate similar landscapes.

    The measures are exact if the table has all sequences, and estimated otherwise. Examples:

    \b
      surrolab landscape six6_tf8
      surrolab landscape assay.csv --fitness binding --alphabet ACGT --instances 10
    """
    from surrolab.data.locate import data_path
    from surrolab.landscapes.analysis import LandscapeAnalysis, read_landscape
    from surrolab.report import landscape as report

    path = data_path(file)
    table, notes = read_landscape(path, sequence=sequence, fitness=fitness, alphabet=alphabet, sheet=sheet)
    analysis, name = LandscapeAnalysis(table, training, seed), Path(path.name.removesuffix(".gz")).stem
    output_directory = out or Path(f"{name}_landscape")
    instance_paths = report.plan_instance_paths(path, output_directory, instances, npz=npz)
    print(
        json.dumps(report.serialize_analysis(analysis), indent=1, ensure_ascii=False)
        if as_json
        else report.format_analysis(analysis)
    )
    if instances or not analysis.is_exact:
        notes.append(report.format_model_quality(analysis))
    notes += report.write_outputs(analysis, name, output_directory, instance_paths)
    print(*notes, sep="\n", file=sys.stderr if as_json else sys.stdout)
