import re
import sys

import pytest

from surrolab import InputError
from surrolab.config.models import LICENSE_ERROR_PATTERN

from .helpers import Job


def test_optimize_passes_values_as_text_without_shell(tmp_path):
    metacharacters = "$(touch owned); `x` {x} 'é\""
    step = f"assert sys.argv[1:] == ['--x=-0.00001', {metacharacters!r}, '3', '{{x}}'], sys.argv"
    variables = {"x": [-1, 1], "a b": {"choices": [metacharacters]}, "n": {"low": 3, "high": 3, "integer": True}}
    command = [sys.executable, "{here}/simulator.py", "--x={x}", "{a b}", "{n}", "{{x}}"]
    (job := Job(tmp_path, step, variables=variables, command=command, budget=1, first=[{"x": -1e-5}])).run_cli()
    assert list(job.table.state) == ["done"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ERROR: license server is down", True),
        ("License checkout failed.", True),
        ("Failed to check out a license for feature solver", True),
        ("Unable to obtain licence", True),
        ("Cannot connect to license server system.", True),
        ("No licenses available", True),
        ("All licenses are in use", True),
        ("Licensing error -15", True),
        ("Licensed number of users already reached.", True),
        ("License checked in, 0 errors", False),
        ("ERROR: mesh generation failed, releasing license", False),
        ("License released after error in element 7", False),
        ("Licensed to ACME. Solver failed", False),
        ("Solver failed; license returned", False),
        ("MIT license, no warranty", False),
    ],
)
def test_license_pattern_matches_only_license_failures(line, expected):
    assert bool(re.search(LICENSE_ERROR_PATTERN, line, re.IGNORECASE)) == expected


def run_with_template(directory, content, **settings):
    (directory / "template").mkdir()
    (directory / "template" / "deck.inp").write_bytes(content)
    (directory / "template" / "deck.inp").chmod(0o555)
    Job(directory, template="template", budget=1, first=[{"x": 0.25}], **settings).run_cli()
    return directory / "job-evaluations" / "0001" / "deck.inp"


def test_substitute_replaces_only_placeholders(tmp_path):
    content = b'{"a": {"b": {x}}} {x:8.3f}|{{x}} ${x} {{1, 2}} {}\r\nblock\n{\n  \xb5m {x};\n}'
    path = run_with_template(tmp_path, content, substitute=["*.inp"])
    assert path.read_bytes() == b'{"a": {"b": 0.25}}    0.250|{x} ${x} {{1, 2}} {}\r\nblock\n{\n  \xb5m 0.25;\n}'
    assert path.stat().st_mode & 0o777 == 0o555


def test_template_is_copied_verbatim_without_substitute(tmp_path):
    assert run_with_template(tmp_path, b"{x} {{x}} {z}").read_bytes() == b"{x} {{x}} {z}"


@pytest.mark.parametrize(
    ("content", "pattern", "message"),
    [
        (b"{x}\n{xx}", "deck.inp", r"line 2, \{xx\}: Unknown placeholder.*Did you mean 'x'"),
        (b"{x:d}", "deck.inp", "line 1.*format code"),
        (b"${x}", "deck.inp", "has no placeholder"),
        (b"{x}", "*.dat", r"'\*.dat'"),
        (b"{x}", "../job.yaml", "relative path"),
    ],
)
def test_substitute_rejects_invalid_file(tmp_path, content, pattern, message):
    with pytest.raises(InputError, match=message):
        run_with_template(tmp_path, content, substitute=[pattern])
