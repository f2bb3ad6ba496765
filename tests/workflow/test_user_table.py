"""End-to-end tests of the steps in docs/own-table.md."""

import json
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from surrolab.config.bundle import BUNDLE

SPECIAL_NAMES = ['=SUM("x")', "../a_b #1 $5$ 10% {c}", "#panic() *é* [x] \\input", "прочность"]


def read_facts(workspace):
    return json.loads((workspace.path / "results/advice/advice/facts.json").read_bytes())


def test_advice_recommends_kriging_for_concrete_example(workspace):
    shutil.copy(BUNDLE / "examples/advice/study.yaml", workspace.path)
    with workspace.edit_temporarily("study.yaml", "water,", "waetr,"):
        message = workspace.run_surrolab("run", exit_code=1)
        assert "Did you mean 'water'" in message
        assert "Traceback" not in message
        assert not (workspace.path / "results").exists()
    race = {"optimizers": ["random", "kriging"], "repetitions": 8, "block": 8}
    (workspace.path / "overrides.yaml").write_text(
        json.dumps({"advice": {"surrogates": ["mars"], "simulations": 2, "race": race}})
    )
    workspace.run_surrolab("run", "--cores", "2", "--configfile", "overrides.yaml")
    facts = read_facts(workspace)
    assert (facts["trust"]["grade"], facts["choice"]["optimizer"]) == ("good", "kriging")
    assert (facts["optimum"]["status"], facts["optimum"]["best"]["value"]) == ("optimal", 81.75)
    assert pd.read_csv(workspace.path / "reports/advice/tables/advice_optimum.csv", index_col=0)["optimum"]["age"] == 28
    assert "cement" in list(facts["effects"])[:2]
    assert "age" not in facts["effects"]


def test_advice_skips_benchmark_and_escapes_names_for_noise_table(workspace, rng):
    table = pd.DataFrame(rng.normal(size=(40, 4)), columns=SPECIAL_NAMES)
    table[SPECIAL_NAMES[0]], table.loc[3, SPECIAL_NAMES[1]] = rng.choice(SPECIAL_NAMES[2:], 40), np.nan
    table.to_csv(workspace.path / "a {b} #1.csv", sep=";", decimal=",", index=False)
    workspace.run_surrolab(
        "init",
        ".",
        "--table",
        "a {b} #1.csv",
        "--minimize",
        SPECIAL_NAMES[1],
        "--fix",
        f"{SPECIAL_NAMES[0]}={SPECIAL_NAMES[2]}",
    )
    surrogates = [{"name": SPECIAL_NAMES[0], "model": "mars", "options": {"degre": 1}}]
    (workspace.path / "overrides.yaml").write_text(json.dumps({"advice": {"surrogates": surrogates}}))
    workspace.run_surrolab("run", "--cores", "2", "--configfile", "overrides.yaml")
    facts = read_facts(workspace)
    assert (facts["trust"]["grade"], facts["unmeasured"], "choice" in facts) == ("poor", [5], False)
    assert "degre" in facts["surrogates"][0]["reason"]
    assert not (workspace.path / "results/advice/races").exists()
    if not shutil.which("pdftotext"):
        pytest.skip("the remaining assertions need pdftotext")
    page = subprocess.check_output(
        ["pdftotext", "-l", "1", workspace.path / "reports/advice/paper.pdf", "-"], text=True
    )
    for text in ["No recommendation", *SPECIAL_NAMES[:3]]:
        assert "".join(text.split()) in "".join(page.split())
