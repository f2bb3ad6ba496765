import json

import pandas as pd

from surrolab.data.locate import data_path


def test_scripts_write_uncertainty_section(script, tmp_path):
    published, validation, counts = data_path("mlakar_tables"), tmp_path / "validation.csv", tmp_path / "counts.csv"
    script("validate_surrogates")(
        data_path("concrete"), validation, surrogates=["kriging", "rbf"], rows=80, points=20, folds=2, seed=0
    )
    cv_scores = pd.read_csv(validation)
    assert len(cv_scores) == 2 * 9
    assert (cv_scores["coverage"].isna() == (cv_scores["surrogate"] == "rbf")).all()

    script("count_comparisons")(published, counts, block="0", size=1, sizes=[30, 300], trees=5, generations=3, seed=0)
    count_table = pd.read_csv(counts)
    assert count_table.groupby("model")["n_train"].unique().map(list).to_dict() == {"gp": [30], "forest": [30, 300]}
    assert (count_table["comparisons"] == 2 * 200 * 199).all()

    scores = tmp_path / "scores.csv"
    scores.write_text("algorithm,problem,repetition,evaluations,hypervolume\nDEMO,srn,0,100,1\nGP-DEMO,srn,0,20,0.9\n")
    figures = {name: tmp_path / f"{name}.pdf" for name in ("accuracy", "comparisons")}
    files = {name: tmp_path / f"{name}.csv" for name in ("surrogates", "cost", "facts", "claims")}
    tables = [tmp_path / f"table{number}.csv" for number in range(1, 7)]
    script("report_uncertainty")(
        published, validation, [counts], scores, scores, **figures, **files, tables=tables, repetitions=1, budget=100
    )
    assert pd.read_csv(tables[2])["reductions"][0].endswith("(2,338,535)")
    assert set(pd.read_csv(files["claims"])["verdict"]) == {"not testable"}
    assert json.loads(files["facts"].read_text())["gp_demo"] == {"hypervolume": 0.9, "evaluations": 0.2}
    assert all(path.read_bytes().startswith(b"%PDF") for path in figures.values())
