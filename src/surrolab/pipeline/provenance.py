"""The software and hardware that produced a paper."""

import json
import platform
import re
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import psutil

from surrolab.config.bundle import BUNDLE
from surrolab.pipeline.records import PACKAGE_PREFIX, Record


def collect_provenance(records: Sequence[Record] = ()) -> dict[str, object]:
    """Return surrolab's version and commit, a description of the machine, and what the jobs of `records` used.

    That is the versions of their packages, and the digests of the user's files that they opened. Without records, the
    packages are surrolab's installed dependencies.
    """
    versions = sorted({pair for record in records for pair in record["packages"].items()} or _list_dependencies())
    outputs = {name for record in records for name in record["outputs"]}
    return {
        "version": metadata.version("surrolab"),
        "commit": _find_commit(),
        "python": platform.python_version(),
        "packages": {
            name: " and ".join(version for other, version in versions if other == name)
            for name in sorted(dict(versions), key=str.lower)
        },
        "files": {
            name: digest
            for record in records
            for name, digest in record["files"].items()
            if digest and name not in outputs and not name.startswith(PACKAGE_PREFIX)
        },
        "system": f"{platform.system()} on {platform.machine()}",
        "processor": _get_processor_name(),
        "cores": psutil.cpu_count(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
    }


def _list_dependencies() -> set[tuple[str, str]]:
    names = {re.split(r"[^\w.-]", line)[0] for line in metadata.requires("surrolab") or []}
    return {(name, installed.version) for name in names for installed in metadata.distributions(name=name)}


def _find_commit() -> str | None:
    """Return the commit of the clone or of the git URL that was installed. A wheel records none."""
    if (BUNDLE / ".git").exists():
        command = ["git", "-C", str(BUNDLE), "describe", "--always", "--abbrev=12", "--dirty= with local changes"]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
    origin = json.loads(metadata.distribution("surrolab").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id", "")[:12] or None


def _get_processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return match[1] if match else platform.processor() or platform.machine()
