import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from surrolab.config.bundle import BUNDLE


@dataclass
class Workspace:
    """A directory in which a user runs the command."""

    path: Path
    environment: dict = field(default_factory=dict)

    def run_surrolab(self, *arguments, exit_code=0):
        command = [Path(sys.executable).with_name("surrolab"), *arguments]
        process = subprocess.run(
            command, cwd=self.path, env=os.environ | self.environment, capture_output=True, text=True
        )
        assert process.returncode == exit_code, (process.stdout + process.stderr)[-5000:]
        return process.stdout + process.stderr

    def list_planned_jobs(self, *arguments):
        """Return the log names of the jobs that a run would start. A log name contains the rule and its wildcards."""
        return set(re.findall(r"log: results/\w+/logs/(\S+)\.log", self.run_surrolab("run", "--dry-run", *arguments)))

    @contextmanager
    def edit_temporarily(self, name, old, new):
        path = self.path / name
        original_text, original_stat = path.read_text(), path.stat()
        assert old in original_text
        path.write_text(original_text.replace(old, new, 1))
        try:
            yield
        finally:
            path.write_text(original_text)
            os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture(scope="module")
def module_workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A copy of the project that tests may edit. Its path contains a space."""
    root = tmp_path_factory.mktemp("a clone")
    for name in ("src", "workflow", "scripts", "config", "envs", "profiles", "reports/template"):
        shutil.copytree(BUNDLE / name, root / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(BUNDLE / "Snakefile", root)
    return Workspace(root, {"PYTHONPATH": str(root / "src"), "PYTHONDONTWRITEBYTECODE": ""})
