import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from surrolab.cli.main import app


@pytest.mark.parametrize("command", get_command(app).commands)
def test_help_shows_example(command):
    assert f" surrolab {command} " in CliRunner().invoke(app, [command, "--help"]).output.partition("Example")[2]


def test_help_does_not_import_numpy():
    check = "import sys, surrolab.cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
