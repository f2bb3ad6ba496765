import json

import numpy as np
import pandas as pd
import pytest

from surrolab.data.locate import data_path
from surrolab.landscapes import Landscape
from surrolab.landscapes.analysis import read_landscape
from surrolab.study.simulation.case_study import KINDS, load_problems


def test_scripts_identify_kind_that_predicts_true_performance(script, tmp_path):
    truth = read_landscape(data_path("intron_30C"))[0].select_subspace("AC")
    truth.to_table().to_csv(table := tmp_path / "table.csv", index=False)
    files = {kind: tmp_path / f"{kind}.npz" for kind in KINDS}
    sizes = {"training": [60], "sets": 2, "instances": 2, "points": 200, "raced_training": 50}
    script("simulate_landscape")(table, tmp_path / "m.parquet", list(files.values()), name="$own_", seed=0, **sizes)
    medians = pd.read_parquet(tmp_path / "m.parquet").groupby("kind")["local_optima"].median()
    assert medians["truth"] == truth.measures().local_optima
    assert medians["estimation"] < medians["whole space"]
    assert load_problems(**files)[0].optimum == pytest.approx(-truth.optimum)

    best_ranks = {"truth": (10, 100), "estimation": (1, 1), "m points": (100, 10), "whole space": (10, 100)}
    runs = [
        (algorithm, kind, np.sort(Landscape.load(path).fitness)[-rank])
        for kind, path in files.items()
        for algorithm, rank in zip(["good", "poor"], best_ranks[kind], strict=True)
    ]
    pd.DataFrame(runs * 20, columns=["algorithm", "problem", "best"]).to_csv(tmp_path / "scores.csv", index=False)
    outputs = ["a.pdf", "b.pdf", "c.pdf", "a.csv", "ranks.csv", "c.csv", "facts.json", "claims.csv"]
    script("report_simulation")(
        [tmp_path / "m.parquet"],
        list(files.values()),
        *(tmp_path / name for name in ["scores.csv", *outputs]),
        problems=[(kind, "$own_", kind) for kind in KINDS],
        points=200,
        test="ks",
        alpha=0.05,
        seed=0,
    )
    errors = pd.DataFrame(json.loads((tmp_path / "facts.json").read_text())["predictions"])
    assert errors.loc["error"].tolist() == pytest.approx([1.5, 1, 0])
    assert errors.loc["tau"].tolist()[1:] == [-1, 1]
    assert pd.read_csv(tmp_path / "claims.csv")["verdict"].tolist() == [
        "reproduced",
        *["not testable"] * 6,
        "reproduced",
    ]
