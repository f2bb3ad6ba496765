# The paper, with its claims and numbers.

from surrolab.pipeline.manuscript import list_manuscript_files

EXPLICIT_CONFIG = STUDY.model_dump(exclude_unset=True)
PAPER_KEYS = ["study", "title", "seed", "sections", "ranking", *STUDY.sections, *["races"] * bool(STUDY.races)]
with exit_on_input_error():
    MANUSCRIPT_FILES = list_manuscript_files(STUDY.manuscript) if STUDY.manuscript else []


rule write_paper:
    """Typeset the user's manuscript, or the generated paper, from the sections' figures, tables, facts and claims."""
    input:
        parts=list_section_outputs,
    output:
        paper=report(REPORTS / "paper.pdf", caption="../captions/paper.rst", category="paper"),
        claims=report(REPORTS / "claims.csv", caption="../captions/claims.rst", category="paper"),
        macros=REPORTS / "numbers.tex",
        latex=directory(REPORTS / "latex"),
    log:
        LOGS / "write_paper.log",
    conda:
        ENVIRONMENT
    params:
        code=fingerprint_script("write_paper", *sorted((ROOT / "reports/template").rglob("*.typ")), *MANUSCRIPT_FILES),
        sources=MANUSCRIPT_FILES,
        settings={key: EXPLICIT_CONFIG[key] for key in PAPER_KEYS},
        code_digests=CODE_DIGESTS,
        checksums=DATA_CHECKSUMS,
    script:
        "../../scripts/write_paper.py"
