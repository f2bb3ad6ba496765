import tomllib

from surrolab.config.bundle import BUNDLE
from surrolab.config.loading import read_yaml


def test_conda_environment_matches_pyproject():
    project = tomllib.loads((BUNDLE / "pyproject.toml").read_text())["project"]
    *conda_packages, pip_section = read_yaml(BUNDLE / "envs/surrolab.yaml")["dependencies"]
    assert conda_packages == [f"python={(BUNDLE / '.python-version').read_text().strip()}", "pip"]
    assert pip_section["pip"] == [line for line in project["dependencies"] if not line.startswith("snakemake")]
