"""Typeset the paper from the sections' figures, tables, facts and claims."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from surrolab.pipeline.paper import typeset_paper, write_macros
from surrolab.pipeline.provenance import collect_provenance
from surrolab.pipeline.records import list_upstream_records
from surrolab.pipeline.script import run_job
from surrolab.study.claims import COLUMNS


def main(
    parts: list[Path],
    paper: Path,
    claims: Path,
    macros: Path,
    latex: Path,
    *,
    settings: dict[str, object],
    checksums: dict[str, str],
    code_digests: dict[str, str],
    sources: list[Path],
) -> None:
    facts: dict[str, dict[str, Any]] = {"races": {}}
    for path in parts:
        if path.name == "facts.json":
            parent = facts["races"] if path.parts[2] == "races" else facts
            parent[path.parent.name] = json.loads(path.read_bytes())
        elif path.name == "anytime.json":
            facts["races"][path.parent.name]["anytime"] = json.loads(path.read_bytes())
    claim_tables = [pd.read_csv(path, dtype=str, na_filter=False) for path in parts if path.name == "claims.csv"]
    verdicts = pd.concat([pd.DataFrame(columns=COLUMNS), *claim_tables])
    verdicts.to_csv(claims, index=False)
    write_macros(facts, macros)
    study = {
        "config": settings,
        "config_text": {key: json.dumps(value, ensure_ascii=False, default=str) for key, value in settings.items()},
        "facts": facts,
        "claims": verdicts.to_dict("records"),
        "checksums": checksums,
        "code_digests": code_digests,
        "provenance": collect_provenance(
            list_upstream_records(Path("results", str(settings["study"]), "records"), parts)
        ),
    }
    typeset_paper(study, [path for path in parts if path.parent.name in ("figures", "tables")], sources, paper, latex)


if __name__ == "__main__":
    run_job(main, globals()["snakemake"])
