import json
import zipfile

import pandas as pd
import pytest
from sklearn.metrics import r2_score

from surrolab import InputError
from surrolab.data import data_path
from surrolab.study.trees.grid import generate_splits, read_dataset
from surrolab.study.trees.models import TrainedEnsembles, load_ensemble_problems
from surrolab.study.trees.plan import pack_solve_jobs, resolve_datasets
from surrolab.trees.training import train_boosting

GRID = {"sizes": [5, 20], "depths": [3, 4], "bins": 32, "learners": ["boosting", "forest"]}
CONCRETE = {"name": "NA", "table": "concrete", "target": "compressive_strength", "splits": 2, "groups_vary_in": ["age"]}
SOLVE_BATCHES = [
    {"solver": solver, "learner": "boosting", "time_limit": 60, "depths": [3]}
    for solver in ("branch_cut", "cvxpy", "cvxpy_rows")
]
PROBLEMS = {"data": "NA", "models": [{"trees": 20, "depth": 3}]}
SETTINGS = GRID | {"data": [CONCRETE | {"solves": SOLVE_BATCHES}], "problems": PROBLEMS}


@pytest.fixture(scope="module")
def output_directory(script, tmp_path_factory):
    output_directory, settings = tmp_path_factory.mktemp("trees"), resolve_datasets(SETTINGS)["NA"]
    models = output_directory / "models.npz"
    script("train_ensembles")(
        data_path("concrete"), output_directory / "accuracy.csv", models, settings=settings, seed=0
    )
    script("solve_ensembles")(
        models, output_directory / "solves.csv", dataset="NA", planned=pack_solve_jobs(settings["solves"])[0]
    )
    script("prove_optima")(models, output_directory / "optima.json", chosen=PROBLEMS["models"], distances=[0, 0.1, 1])
    return output_directory


@pytest.mark.parametrize(("learner", "depth"), [("boosting", 4), ("forest", 3)])
def test_train_ensembles_scores_match_predictions_of_truncated_models(output_directory, learner, depth):
    dataset = read_dataset(data_path("concrete"), CONCRETE)
    _, _, test_mask = next(generate_splits(dataset, CONCRETE, 0))
    scores = pd.read_csv(output_directory / "accuracy.csv").set_index(["learner", "depth", "split", "number", "trees"])
    for trees in GRID["sizes"]:
        model = TrainedEnsembles.load(output_directory / "models.npz").models[learner, depth].head(trees)
        if learner == "boosting":
            model = train_boosting(dataset.x[~test_mask], dataset.y[~test_mask], tree_count=trees, depth=depth)
        row = scores.loc[learner, depth, "random", 0, trees]
        assert row["r2"] == pytest.approx(r2_score(dataset.y[test_mask], model.predict(dataset.x[test_mask])))
        assert trees * 2 ** (depth - 2) < row["leaves"] <= trees * 2 ** (depth - 1)


def test_generate_splits_keeps_groups_together_when_grouped():
    dataset = read_dataset(data_path("concrete"), CONCRETE)
    mixes = [tuple(row[:7]) for row in dataset.x.toarray()]
    for split_type, _, test_mask in generate_splits(dataset, CONCRETE, 0):
        is_group_split = pd.Series(test_mask).groupby(pd.Series(mixes)).nunique().max() > 1
        assert (is_group_split, 0.15 < test_mask.mean() < 0.35) == (split_type == "random", True)


def test_prove_optima_matches_solvers_and_bounds_trust_region_optima(output_directory, rng):
    solves, (proof,) = (
        pd.read_csv(output_directory / "solves.csv"),
        json.loads((output_directory / "optima.json").read_text()),
    )
    assert solves.query("trees == 20")["value"].tolist() == pytest.approx([proof["value"]] * 3, rel=1e-4)
    trained = TrainedEnsembles.load(output_directory / "models.npz")
    assert proof["near"][0] == trained.models["boosting", 3].predict(trained.x).max()
    assert proof["near"][0] <= proof["near"][1] <= proof["near"][2] == pytest.approx(proof["value"], rel=1e-4)
    (problem,) = load_ensemble_problems(output_directory / "models.npz", output_directory / "optima.json")
    assert problem(problem.space.sample(2000, rng)).min() >= problem.optimum == -proof["value"]


def test_report_trees_marks_claims_not_testable_on_small_grid(script, output_directory):
    outputs = [
        output_directory / name for name in ("a.pdf", "t.pdf", "m.pdf", "choices.csv", "facts.json", "claims.csv")
    ]
    results = [output_directory / "accuracy.csv"], [output_directory / "solves.csv"], output_directory / "optima.json"
    script("report_trees")(*results, *outputs, sources={"NA": "concrete"}, raced="NA")
    assert set(pd.read_csv(output_directory / "claims.csv")["verdict"]) == {"not testable"}
    assert json.loads((output_directory / "facts.json").read_text())["data"]["NA"]["chosen"]["trees"] == 20


def test_config_rejects_problem_model_outside_grid():
    with pytest.raises(InputError, match=r"trees.problems.models: 7 is not among the depths"):
        resolve_datasets(SETTINGS | {"problems": PROBLEMS | {"models": [{"trees": 20, "depth": 7}]}})


def test_train_ensembles_uses_published_split_of_downloaded_merck_set(script, tmp_path, rng):
    with zipfile.ZipFile(tmp_path / "published.zip", "w") as files:
        for part, sign in ("training", 1), ("test", -1):
            counts = pd.DataFrame(rng.integers(0, 4, (60, 3))).add_prefix("D_")
            files.writestr(
                f"OX2_{part}_disguised.csv", counts.assign(Act=sign * counts.D_1).to_csv(index_label="MOLECULE")
            )
    script("download_merck")(tmp_path / "merck.zip", url=(tmp_path / "published.zip").as_uri(), place="here.zip")
    settings = GRID | {"name": "OX2", "merck": "OX2", "splits": 1}
    script("train_ensembles")(
        tmp_path / "merck.zip", tmp_path / "r2.csv", tmp_path / "m.npz", settings=settings, seed=0
    )
    assert pd.read_csv(tmp_path / "r2.csv").query("split == 'given'")["r2"].max() < -1
    for file_name in "r2.csv", "absent.zip":
        with pytest.raises(InputError, match=r"save it as here\.zip"):
            script("download_merck")(tmp_path / "merck.zip", url=(tmp_path / file_name).as_uri(), place="here.zip")
