import numpy as np
import pandas as pd
import yaml
from typer.testing import CliRunner

from surrolab.cli.main import app
from surrolab.config.bundle import BUNDLE
from surrolab.config.loading import parse_yaml, validate_config
from surrolab.config.models import AdviceConfig
from surrolab.study.advice.table import read_experiments


def test_init_reproduces_example_for_concrete(tmp_path):
    arguments = ["init", str(tmp_path), "--table", "concrete", "--maximize", "Compressive Strength", "--fix", "age=28"]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    written, example = (directory / "study.yaml" for directory in (tmp_path, BUNDLE / "examples" / "advice"))
    assert yaml.safe_load(written.read_bytes()) == yaml.safe_load(example.read_bytes())
    assert "already holds" in str(CliRunner().invoke(app, arguments).exception)


def test_init_commented_bounds_equal_inferred_bounds(mixed_columns, tmp_path):
    columns = {
        "no": np.where(mixed_columns["kind"] == "a", 'yes: "#1"', "no"),
        "1": mixed_columns["x"] * 1e-7,
        "y": mixed_columns["y"],
    }
    pd.DataFrame(columns).to_excel(tmp_path / "past.xlsx", index=False)
    CliRunner().invoke(app, ["init", str(tmp_path / "s"), "--table", str(tmp_path / "past.xlsx"), "--minimize", "y"])
    text = (tmp_path / "s" / "study.yaml").read_text()
    defaults = yaml.safe_load((BUNDLE / "config" / "config.yaml").read_bytes())["advice"]
    spaces = []
    for version in text, text.replace("# variables:", "variables:").replace("  #   ", "    "):
        config = validate_config(parse_yaml(version, "study.yaml")["advice"] | defaults, AdviceConfig).model_dump()
        spaces.append(read_experiments(tmp_path / "s" / config["table"], config).space)
    assert list(config["variables"]) == ["no", "1"]
    assert spaces[0] == spaces[1]
