import re
import runpy
import subprocess
import sys

import pytest

from surrolab.config.bundle import BUNDLE

PAGES = [*BUNDLE.glob("*.md"), *sorted(BUNDLE.glob("docs/**/*.md"))]


def extract_examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), flags=re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(extract_examples, PAGES)), ids=lambda page: page.name)
def test_examples_run_without_error(page, tmp_path):
    (tmp_path / "example.py").write_text("\n".join(extract_examples(page)))
    process = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_relative_links_point_to_existing_files():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)[^)]*\)", page.read_text())]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", ["config", "api"])
def test_generated_page_is_up_to_date(page):
    expected = runpy.run_path(str(BUNDLE / "tools/write_reference.py"))[f"format_{page}_page"]()
    assert (BUNDLE / f"docs/{page}.md").read_text() == expected, "run tools/write_reference.py"
