"""Conversion of a Typst document's content tree to a complete LaTeX document."""

import itertools
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pylatexenc.latexencode import unicode_to_latex

from surrolab.pipeline.latex_math import convert_math

type Node = Any  # a string, a list of nodes, or a dict with the element's name under "func" and its fields

_PREAMBLE = r"""\documentclass[10pt,a4paper]{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{lmodern,amsmath,amssymb,array,booktabs,graphicx,longtable}
\usepackage[hidelinks]{hyperref}
\renewcommand{\sectionautorefname}{Section}
\renewcommand{\subsectionautorefname}{Section}
\renewcommand{\topfraction}{0.9}
\renewcommand{\floatpagefraction}{0.8}
\renewcommand{\textfraction}{0.1}
\setlength{\LTcapwidth}{\textwidth}
\setlength{\emergencystretch}{2em}
"""
_COMMANDS = {"strong": "textbf", "emph": "emph", "footnote": "footnote", "underline": "underline"}
_COMMANDS |= {"super": "textsuperscript", "sub": "textsubscript", "smallcaps": "textsc"}
_CONSTANTS = {"space": " ", "parbreak": "\n\n", "linebreak": "\\leavevmode\\newline\n", "pagebreak": "\\clearpage\n"}
_CONSTANTS |= {"h": " ", "v": "\n\n", "hline": "", "vline": ""}
_LIST_ENVIRONMENTS = {"item": "itemize", "numbered-item": "enumerate"}
_LINE_LENGTH, _PAGE_ROW_COUNT = 118, 40  # characters across, and rows down, a table on one page


def escape_text(text: str) -> str:
    """Return `text` as LaTeX. A character without a LaTeX command is kept, and needs XeLaTeX or LuaLaTeX."""
    escaped = unicode_to_latex(text, unknown_char_policy="keep", unknown_char_warning=False)
    return re.sub(r"^(?=[\[*])|(?<=-)(?=-)", "{}", escaped)


class LatexExporter:
    """Writes a document to `output_directory`, with copies of the files that it uses.

    Its paths are looked up in `source_directories`. `unsupported` lists the elements that had no conversion.
    """

    def __init__(self, source_directories: Sequence[Path], output_directory: Path) -> None:
        self._source_directories, self._output_directory = source_directories, output_directory
        self._labels: set[str] = set()
        self.unsupported: list[str] = []

    def write_document(self, document: Node) -> None:
        """Write paper.tex from the `title`, `authors`, `abstract` and `body` of `document`."""
        self._output_directory.mkdir()
        self._labels = set(_list_labels(document))
        authors = [r" \\ ".join(map(self._convert, author.values())) for author in document["authors"]]
        abstract = _wrap_environment("abstract", self._convert(document["abstract"])) if document["abstract"] else ""
        header = rf"\title{{{self._convert(document['title'])}}}" + "\n" + rf"\author{{{r' \and '.join(authors)}}}"
        body = _wrap_environment("document", f"\\maketitle\n{abstract}{self._convert(document['body'])}")
        text = re.sub(r"[ \t]*\n\s*\n\s*", "\n\n", f"{_PREAMBLE}\n{header}\n\\date{{}}\n{body}")
        (self._output_directory / "paper.tex").write_text(text, encoding="utf-8")

    def _convert(self, node: Node) -> str:
        if not isinstance(node, dict):
            return self._convert_sequence(node) if isinstance(node, list) else escape_text(str(node or ""))
        label = rf"\label{{{node['label'][1:-1]}}}" if "label" in node else ""
        match node:
            case {"func": "text" | "symbol", "text": text}:
                return escape_text(text)
            case {"func": "sequence", "children": children}:
                return self._convert_sequence(children)
            case {"func": name} if name in _CONSTANTS:
                return _CONSTANTS[name]
            case {"func": name, "body": body} if name in _COMMANDS:
                return rf"\{_COMMANDS[name]}{{{self._convert(body)}}}"
            case {"func": "heading", "body": body}:
                command = "sub" * (min(node.get("depth") or node.get("level") or 1, 3) - 1) + "section"
                star = "*" if node.get("numbering", "") is None else ""
                return f"\n\n\\{command}{star}{{{self._convert(body)}}}{label}\n"
            case {"func": "raw", "text": text}:
                breakable = r"\allowbreak{}".join(map(escape_text, re.findall(".{1,16}", text)))
                return _wrap_environment("verbatim", text) if node.get("block") else rf"\texttt{{{breakable}}}"
            case {"func": "equation", "body": body}:
                math = convert_math(body, self._report_unsupported)
                return _wrap_environment("equation", label + math) if node.get("block") else f"${math}$"
            case {"func": "ref", "target": key} if key in self._labels:
                return rf"\autoref{{{key[1:-1]}}}"
            case {"func": "ref", "target": key} | {"func": "cite", "key": key}:
                note = f"[{{{self._convert(node['supplement'])}}}]" if node.get("supplement") else ""
                return rf"\cite{note}{{{key[1:-1]}}}"
            case {"func": "link", "dest": str(address), "body": body}:
                return rf"\href{{{re.sub('(?=[#%&])', r'\\', address)}}}{{{self._convert(body)}}}"
            case {"func": "list" | "enum" | "terms", "children": children}:
                return self._convert_sequence(children)
            case {"func": "bibliography", "sources": sources} if all(str(name).endswith(".bib") for name in sources):
                names = ",".join(self._copy_file(name).removesuffix(".bib") for name in sources)
                return f"\n\n\\bibliographystyle{{plain}}\n\\bibliography{{{names}}}\n\n"
            case {"func": "image", "source": str(name)} if name.lower().endswith((".pdf", ".png", ".jpg", ".jpeg")):
                width = re.match(r"[\d.]+(?=%)", str(node.get("width")))
                size = rf"width={float(width[0]) / 100:g}\linewidth" if width else r"width=\linewidth"
                return rf"\includegraphics[{size}]{{{self._copy_file(name)}}}"
            case {"func": "table" | "grid"}:
                return _format_table(*self._convert_table(node), "")
            case {"func": "figure", "body": body}:
                caption = rf"\caption{{{self._convert(node['caption'])}}}{label}" if node.get("caption") else label
                return self._convert_figure(body, caption)
            case {"func": "styled", "child": body} | {"body": body}:  # a container or a style
                return self._convert(body)
        return self._report_unsupported(node["func"])

    def _convert_sequence(self, nodes: list[Node]) -> str:
        """Join the converted `nodes`, with list items grouped in environments and smart quotes given a direction."""
        text, environment = "", ""
        for node in nodes:
            name = node.get("func") if isinstance(node, dict) else None
            if name in ("space", "parbreak") and environment:
                continue
            next_environment = (
                "description" if name == "item" and "term" in node else _LIST_ENVIRONMENTS.get(name or "")
            )
            if (next_environment or "") != environment:
                text += f"\n\\end{{{environment}}}\n" if environment else ""
                environment = next_environment or ""
                text += f"\n\\begin{{{environment}}}" if environment else ""
            if environment:
                term = f"[{{{self._convert(node['term'])}}}]" if "term" in node else ""
                text += f"\n\\item{term} {self._convert(node.get('body') or node.get('description'))}"
            elif name == "smartquote":
                text += ("`" if text[-1:] in "([ \n" else "'") * (1 + node.get("double", True))
            else:
                text += self._convert(node)
        return text + (f"\n\\end{{{environment}}}\n" if environment else "")

    def _convert_figure(self, body: Node, caption: str) -> str:
        while body["func"] == "styled" or (body["func"] == "sequence" and len(body["children"]) == 1):
            body = body.get("child") or body["children"][0]
        match body:
            case {"func": "table"}:
                return _format_table(*self._convert_table(body), caption)
            case {"func": "metadata", "value": {"table": name}}:  # a result table, as `save_table` wrote it
                first_line, *lines = self._find_file(f"{name}.tex").read_text(encoding="utf-8").splitlines()
                rows = [line.removesuffix(r" \\").split(" & ") for line in lines if line.endswith(r" \\")]
                return _format_table(rows[:1], rows[1:], first_line.rpartition("{")[2][:-1], caption)
            case {"func": "metadata", "value": {"figure": name}}:
                graphic = rf"\sbox0{{\includegraphics{{{self._copy_file(f'{name}.pdf')}}}}}" + "\n"
                graphic += r"\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi" + "\n"
                content = graphic + r"\ifdim\ht0>.88\textheight\resizebox*{!}{.88\textheight}{\usebox0}\else\usebox0\fi"
            case _:
                content = self._convert(body)
        return _wrap_environment("figure", f"\\centering\n{content}\n{caption}", "[!htbp]")

    def _convert_table(self, node: Node) -> tuple[list[list[str]], list[list[str]], str]:
        """Return the header rows, the body rows and the column alignments. Empty cells pad a spanning cell."""
        column_count = len(node.get("columns") or [None])

        def convert_rows(children: Iterable[Node]) -> list[list[str]]:
            cells = [
                text
                for child in children
                for cell in child.get("children", [child])
                if cell["func"] not in ("hline", "vline")
                for text in [" ".join(self._convert(cell).split()), *[""] * (cell.get("colspan", 1) - 1)]
            ]
            rows = itertools.batched(cells, column_count, strict=False)
            return [[*row, *[""] * (column_count - len(row))] for row in rows]

        header_count = int(any(child["func"] == "header" for child in node["children"][:1]))
        header, body = node["children"][:header_count], node["children"][header_count:]
        return convert_rows(header), convert_rows(body), "l" * column_count

    def _find_file(self, name: str) -> Path:
        return next(path for root in self._source_directories if (path := root / name.lstrip("/")).is_file())

    def _copy_file(self, name: str) -> str:
        """Copy the file `name` next to paper.tex, and return the name of the copy."""
        copy_name = re.sub(r"[^A-Za-z0-9_.-]", "-", name).lstrip(".-")
        shutil.copyfile(self._find_file(name), self._output_directory / copy_name)
        return copy_name

    def _report_unsupported(self, name: str) -> str:
        self.unsupported.append(name)
        return rf"\fbox{{{escape_text(name)}: not exported}}"


def _list_labels(node: Node) -> Iterable[str]:
    if isinstance(node, dict) and isinstance(node.get("label"), str):
        yield node["label"]
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _list_labels(child)


def _wrap_environment(name: str, body: str, argument: str = "") -> str:
    return f"\n\\begin{{{name}}}{argument}\n{body.strip()}\n\\end{{{name}}}\n"


def _format_table(header: list[list[str]], rows: list[list[str]], alignments: str, caption: str) -> str:
    """Return a booktabs table. It wraps its cells if it is wider than the page, and breaks across pages if longer."""
    lengths = [
        2
        + max(
            len(re.sub(r"\\allowbreak|[${}]", "", re.sub(r"\\(?!allowbreak)[a-zA-Z]+", "x", cell))) for cell in column
        )
        for column in zip(*header, *rows, strict=True)
    ]
    if is_wide := sum(lengths) > _LINE_LENGTH:
        weights = [length**0.5 for length in lengths]  # narrow columns keep more of their width
        alignments = "".join(
            rf">{{\ragged{'left' if alignment == 'r' else 'right'}\arraybackslash}}"
            rf"p{{\dimexpr{weight / sum(weights):.3f}\linewidth-2.1\tabcolsep}}"
            for alignment, weight in zip(alignments, weights, strict=True)
        )
    head, body = ("".join(" & ".join(row) + " \\\\\n" for row in part) for part in (header, rows))
    head, style = "\\toprule\n" + (head and f"{head}\\midrule\n"), r"\footnotesize\setlength{\tabcolsep}{4pt}"
    if caption and len(rows) * (1 + is_wide * sum(lengths) / _LINE_LENGTH) <= _PAGE_ROW_COUNT:
        tabular = _wrap_environment("tabular", f"{head}{body}\\bottomrule", f"{{{alignments}}}")
        return _wrap_environment("table", f"{caption}\\smallskip\n\\centering{style}{tabular}", "[!htbp]")
    first_head = f"{caption}\\\\\n{head}\\endfirsthead\n" if caption else ""
    table = _wrap_environment("longtable", f"{first_head}{head}\\endhead\n{body}\\bottomrule", f"{{{alignments}}}")
    return f"\n\n{{{style}{table}{'' if caption else r'\addtocounter{table}{-1}'}}}\n\n"
