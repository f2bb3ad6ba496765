"""Typesetting the paper, and exporting it and its numbers to LaTeX."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import typst

from surrolab.benchmarking.specs import make_slug
from surrolab.config.bundle import BUNDLE
from surrolab.core import InputError
from surrolab.pipeline.latex import LatexExporter
from surrolab.report.escape import escape_latex
from surrolab.report.tables import format_significant


def typeset_paper(
    study: Mapping[str, object], artifacts: list[Path], sources: list[Path], pdf: Path, latex_directory: Path
) -> None:
    """Compile the manuscript, which is the first of `sources`, or else the generated paper, and export it to LaTeX.

    The template reads `study` as JSON and `artifacts` by file name, so no user text is interpolated into its source.
    """
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        template = Path(shutil.copytree(BUNDLE / "reports/template", root / "surrolab", copy_function=shutil.copyfile))
        template.chmod(0o700)  # copytree copies the mode of a read-only installation
        serializable = json.loads(json.dumps(study, default=str), parse_constant=str)  # YAML has dates and .inf
        (template / "study.json").write_text(json.dumps(serializable), encoding="utf-8")
        for source, copy in [(path, template / path.name) for path in artifacts] + [(p, root / p) for p in sources]:
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
        main = root / sources[0] if sources else template / "paper.typ"
        try:
            typst.compile(str(main), output=str(pdf), root=directory)
        except typst.TypstError as error:
            diagnostic = error.diagnostic.replace(os.path.relpath(root) + "/", "").replace(f"{directory}/", "")
            raise InputError(f"Cannot typeset {main.relative_to(root)}.\n{diagnostic}") from None
        inputs = {"export": "latex"}
        documents = json.loads(typst.query(str(main), "<latex-export>", "value", root=directory, sys_inputs=inputs))
        if not documents:
            raise InputError(f"{main.relative_to(root)}: expected the line `#show: manuscript.with(...)`.")
        search_directories = [main.parent, root, template, *((root / path).parent for path in sources)]
        exporter = LatexExporter(search_directories, latex_directory)
        exporter.write_document(documents[0])
    if exporter.unsupported:
        print(f"Warning: the LaTeX export has a placeholder for each {', '.join(sorted(set(exporter.unsupported)))}.")


def write_macros(facts: Mapping[str, object], path: Path) -> None:
    r"""Define `\result{section/name}` for every number or string in `facts`. An unknown key is a LaTeX error."""
    lines = [
        r"\newcommand{\result}[1]{\ifcsname result:\detokenize{#1}\endcsname\csname result:\detokenize{#1}\endcsname",
        r"  \else\PackageError{surrolab}{No result \detokenize{#1}}{}\fi}",
        *(
            rf"\expandafter\def\csname result:\detokenize{{{key}}}\endcsname{{{text}}}"
            for key, text in _flatten_facts(facts)
        ),
    ]
    path.write_text("\n".join([*lines, ""]), encoding="utf-8")


def _flatten_facts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield the slash-separated key and the LaTeX text of every scalar in `value`."""
    if isinstance(value, Mapping | list):
        for name, item in value.items() if isinstance(value, Mapping) else enumerate(value, 1):
            if name == "bold" and isinstance(item, Mapping):  # table layout, not results
                continue
            segment = name if re.fullmatch(r"[\w,.+()-]+( [\w,.+()-]+)*", str(name), re.ASCII) else make_slug(str(name))
            yield from _flatten_facts(item, f"{key}/{segment}".lstrip("/"))
    elif value is not None:
        yield key, escape_latex(format_significant(value) if isinstance(value, float) else str(value))
