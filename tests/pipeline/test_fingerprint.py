import pytest

from surrolab.config.bundle import BUNDLE
from surrolab.pipeline.fingerprint import _analyze_module, compute_fingerprint

FILES = {
    "script.py": "import numpy\nfrom tools import first\n\ndef main():\n    import late\n",
    "tools/__init__.py": "",
    "tools/first.py": '"""Doc."""\nfrom . import second\nfrom .third import c\n',
    "tools/second.py": "def b():\n    return 1\n",
    "tools/third.py": "c = 1\n",
    "tools/unused.py": "d = 1\n",
    "late.py": "e = 1\n",
    "data.csv": "1\n",
}


def fingerprint_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)
    return compute_fingerprint([directory / "script.py", directory / "data.csv"])


@pytest.mark.parametrize(
    ("name", "text", "should_change"),
    [
        ("tools/second.py", "def b():\n    return 2\n", True),
        ("tools/third.py", "c = 2\n", True),
        ("tools/__init__.py", "f = 1\n", True),
        ("late.py", "e = 2\n", True),
        ("data.csv", "2\n", True),
        ("tools/unused.py", "d = 2\n", False),
        ("tools/second.py", '# why\ndef b( ):\n    """Doc."""\n\n    return (1)  # one\n', False),
    ],
)
def test_fingerprint_changes_only_with_imported_code_or_data(tmp_path, name, text, should_change):
    assert (
        fingerprint_files(tmp_path / "before", FILES) != fingerprint_files(tmp_path / "after", FILES | {name: text})
    ) == should_change


def test_analyze_module_follows_lazy_export_to_its_module_only(tmp_path):
    (tmp_path / "user_code.py").write_text("from surrolab.surrogates import Kriging\n")
    imports = {path.relative_to(BUNDLE).as_posix() for path in _analyze_module(tmp_path / "user_code.py")[1]}
    assert "src/surrolab/surrogates/kriging.py" in imports
    assert "src/surrolab/surrogates/forest.py" not in imports


def test_fingerprint_changes_when_two_data_files_swap_contents(tmp_path):
    paths, fingerprints = [tmp_path / "a.csv", tmp_path / "b.csv"], set()
    for contents in ("12", "21"):
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content)
        fingerprints.add(compute_fingerprint(paths))
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    ("source", "should_change"),
    [
        ("def main(): return 1\ndef other(): return VALUE", False),
        ("def main(): return 1\nclass Other:\n    a = VALUE", False),
        ("def last(): return VALUE\ndef middle(): return last()\ndef main(): return middle()", True),
        ("def other(): return VALUE\nTABLE = [other]\ndef main(): return TABLE[0]()", True),
        ("@register\ndef other(): return VALUE\ndef main(): return 1", True),
        ("class Other(Base):\n    a = VALUE\ndef main(): return 1", True),
        ("def other(): return VALUE\ndef main(): return globals()['other']()", True),
    ],
)
def test_fingerprint_of_name_covers_only_reachable_definitions(tmp_path, source, should_change):
    for value in "12":
        (tmp_path / f"{value}.py").write_text(source.replace("VALUE", value))
    first, second = (compute_fingerprint([(tmp_path / f"{value}.py", "main")]) for value in "12")
    assert (first != second) == should_change
