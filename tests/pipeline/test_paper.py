import re
import shutil
import subprocess
from pathlib import Path

import pytest
import typst

from surrolab import InputError
from surrolab.config.bundle import BUNDLE
from surrolab.pipeline.manuscript import list_manuscript_files
from surrolab.pipeline.paper import typeset_paper
from surrolab.report.tables import format_significant

STUDY = {"config": {"title": "A 50% title"}, "facts": {}, "checksums": {}, "code_digests": {}, "config_text": {}}
STUDY["config"] |= {"study": "s"}
STUDY["provenance"] = dict.fromkeys(["version", "commit", "python", "processor", "system"], "x")
STUDY["provenance"] |= {"cores": 1, "memory_gb": 1, "packages": {}, "files": {}}
HEADER = '#import "/surrolab/manuscript.typ": *\n#show: manuscript.with(authors: ("A_B",), abstract: [Short.])\n'
BODY = r"""
= Method <method>
See @method and @hansen2021: "quoted", it's *bold*, 5 μm & 3 × 4. #include "parts/list.typ"
$ bold(x)_i^2 &= sum_(j=1)^n (alpha + 1/2) sqrt(hat(y)') \ &<= cases(1 "if" x in RR, min(a, b)) $
#figure(table(columns: 2, table.header[a][b], [[1]], [2]), caption: [Own table.])
#bibliography("references.bib")
"""


@pytest.fixture
def typeset_manuscript(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(BUNDLE / "examples/race/references.bib", tmp_path)
    Path("parts").mkdir()
    Path("parts/list.typ").write_text("- bullet\n+ numbered")

    def typeset(body):
        Path("paper.typ").write_text(HEADER + body)
        typeset_paper(STUDY, [], list_manuscript_files("paper.typ"), Path("paper.pdf"), Path("latex"))
        return Path("latex/paper.tex").read_text()

    return typeset


def test_typeset_paper_exports_text_math_and_citations(typeset_manuscript, capsys):
    latex = " ".join(typeset_manuscript(BODY).split())
    for expected in [
        r"\title{A 50\% title} \author{A\_B}",
        r"\autoref{method} and \cite{hansen2021}: ``quoted'', it's \textbf{bold}",
        r"\item bullet \end{itemize} \begin{enumerate} \item numbered",
        r"\boldsymbol{x}_{i}^{2} & = \sum_{j = 1}^{n} \left( \alpha + \frac{1}{2} \right)",
    ]:
        assert expected in latex
    assert not capsys.readouterr().out
    if not shutil.which("pdflatex"):
        pytest.skip("compiling the export needs pdflatex")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd="latex", check=True, capture_output=True)


def test_typeset_paper_warns_of_element_without_export(typeset_manuscript, capsys):
    assert "not exported" in typeset_manuscript("#circle()")
    assert "placeholder for each circle" in capsys.readouterr().out


def test_typeset_paper_reports_line_of_error(typeset_manuscript):
    with pytest.raises(InputError, match=r"(?s)unknown variable: nmu.*─ paper\.typ:4"):
        typeset_manuscript("\n#nmu(1)")


def test_num_rounds_as_tables_do(tmp_path):
    values = [0.125, 0.375, 0.145, 0.135, 2.5, 12.5, 13.5, 0.00125, 0.995]
    shutil.copy(BUNDLE / "reports/template/lib.typ", tmp_path)
    (tmp_path / "study.json").write_text(f'{{"config": {values}, "facts": 0}}')
    source = '#import "lib.typ": *\n#for value in config { metadata(num(value, digits: 2).body.text) }'
    (tmp_path / "main.typ").write_text(source)
    texts = re.findall(r"[\d.]+", typst.query(str(tmp_path / "main.typ"), "metadata", "value"))
    assert texts == [format_significant(value, 2) for value in values]


def test_template_escapes_semicolon_after_expression():
    """Typst reads a semicolon directly after an embedded expression as its terminator."""
    text = "".join(path.read_text() for path in (BUNDLE / "reports/template").rglob("*.typ"))
    assert re.findall(r"#[\w.-]+(?:\([^()]*\))?;.*", text) == []
