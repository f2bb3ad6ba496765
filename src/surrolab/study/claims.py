"""The papers' testable claims, with the verdict that the results of this run give each."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

COLUMNS = ["paper", "claim", "published", "measured", "criterion", "verdict", "reason"]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A published claim. `holds` is whether the results meet `criterion`, or None if `reason` prevents the test."""

    paper: str
    claim: str
    published: str
    measured: str
    criterion: str
    holds: bool | None
    reason: str = ""

    @property
    def verdict(self) -> str:
        return "not testable" if self.holds is None else "reproduced" if self.holds else "not reproduced"


def write_claims(claims: Iterable[Claim], path: Path) -> None:
    """Write `claims` to `path` as CSV, one row each."""
    table = pd.DataFrame([[getattr(claim, column) for column in COLUMNS] for claim in claims], columns=COLUMNS)
    table[["claim", "criterion"]] = table[["claim", "criterion"]].map(_format_sentence)
    table.to_csv(path, index=False)


def _format_sentence(text: str) -> str:
    """Add a final period to multi-word `text`, and capitalize it unless it starts with a name such as moDSC."""
    if " " not in text:
        return text
    return (text[0].upper() if text.split()[0].islower() else text[0]) + text[1:].removesuffix(".") + "."


def write_facts(facts: Mapping[str, object], path: Path) -> None:
    """Write the values that a section's text reads to `path` as JSON. NaN and infinity become null."""
    text = json.dumps(facts, default=lambda value: value.tolist())  # numpy scalars and arrays
    finite_facts = json.loads(text, parse_constant=lambda name: None)
    path.write_text(json.dumps(finite_facts, indent=1, ensure_ascii=False), encoding="utf-8")
