import json
import shutil

import moocore
import numpy as np
import pandas as pd
import pytest

from surrolab import InputError
from surrolab.stats.formats.read import read_results
from surrolab.stats.formats.results import ReadOptions

TIDY_RUNS = pd.DataFrame(
    [
        (name, problem, run, 10 * a + p + run / 4)
        for a, name in enumerate(["NA", "007"])
        for p, problem in enumerate("xy")
        for run in (1, 2, 3)
    ],
    columns=["algorithm", "problem", "run", "value"],
)


@pytest.fixture
def read_frame(tmp_path):
    def save_and_read(table, **options):
        table.to_csv(tmp_path / "runs.csv", index=False)
        return read_results([tmp_path / "runs.csv"], ReadOptions(**options))

    return save_and_read


def collect_samples(runs):
    return runs.groupby(["algorithm", "problem"])["value"].agg(sorted).to_dict()


def pivot_runs(index, columns):
    return TIDY_RUNS.pivot(index=index, columns=columns, values="value").reset_index()


@pytest.mark.parametrize(
    "table",
    [
        TIDY_RUNS,
        TIDY_RUNS.drop(columns="run"),
        TIDY_RUNS.set_axis(["Optimizer", "Function", "Seed", "Best fitness"], axis=1),
        TIDY_RUNS.set_axis(["algorithm", "case", "run", "tour length"], axis=1),
        TIDY_RUNS.set_axis(["Algorithm", "Instance", "ExecutionId", "MetricValue"], axis=1).assign(MetricName="IGD"),
        TIDY_RUNS.assign(dimension=5, seconds=np.arange(12)),
        pivot_runs(["problem", "run"], "algorithm"),
        pivot_runs(["problem", "run"], "algorithm").drop(columns="run"),
        pivot_runs(["algorithm", "run"], "problem"),
        pivot_runs(["algorithm", "problem"], "run").rename(columns={1: "run 1", 2: "run 2", 3: "run 3"}),
    ],
)
def test_read_results_gives_equal_samples_for_every_layout(read_frame, table):
    assert collect_samples(read_frame(table).runs) == collect_samples(TIDY_RUNS)


def test_read_results_accepts_algorithms_named_like_indicators(read_frame):
    names = {"NA": "EP", "007": "Best"}
    assert collect_samples(
        read_frame(pivot_runs(["problem", "run"], "algorithm").rename(columns=names)).runs
    ) == collect_samples(TIDY_RUNS.replace(names))


def test_read_results_combines_one_file_per_algorithm(tmp_path):
    for name, rows in TIDY_RUNS.groupby("algorithm"):
        rows.drop(columns="algorithm").to_csv(tmp_path / f"{name}.csv", index=False)
    assert collect_samples(read_results(list(tmp_path.iterdir()) * 2).runs) == collect_samples(TIDY_RUNS)


def test_read_results_applies_explicit_column_roles(read_frame):
    table = TIDY_RUNS.set_axis(["who", "what", "run", "value"], axis=1)
    with pytest.raises(InputError, match="--column algorithm=HEADER"):
        read_frame(table)
    assert collect_samples(read_frame(table, columns={"algorithm": ["who"]}).runs) == collect_samples(TIDY_RUNS)


@pytest.mark.parametrize(
    ("name", "maximized"),
    [(name, True) for name in ("HV", "HyperVolume", "Hyper volume", "test_accuracy", "testAccuracy")]
    + [(name, True) for name in ("r2", "R²", "test_r2_score", "F1 score", "recall", "success rate")]
    + [(name, False) for name in ("NHV", "nHV", "IGD+", "hv gap", "best_so_far", "time (s)", "RMSE")],
)
def test_read_results_infers_direction_from_indicator_name(read_frame, name, maximized):
    assert set(read_frame(TIDY_RUNS.rename(columns={"value": name})).runs["maximize"]) == {maximized}


@pytest.mark.parametrize("header", ["", "Unnamed: 0", "No.", "#"])
def test_read_results_ignores_index_column(read_frame, header):
    def add_index_column(table):
        return table.rename_axis(header).reset_index(names=[header])

    table = pivot_runs(["problem", "run"], "algorithm")
    for layout in (table, TIDY_RUNS.rename(columns={"value": "length"})):
        results = read_frame(add_index_column(layout))
        assert (collect_samples(results.runs), results.notes) == (collect_samples(TIDY_RUNS), ())
    with pytest.raises(InputError, match="problems or runs"):
        read_frame(add_index_column(table[["NA", "007"]]))
    assert (
        read_frame(add_index_column(table[["NA", "007"]]), columns={"problem": [header or "column 1"]})
        .runs["problem"]
        .nunique()
        == 6
    )


def test_read_results_pools_instances_with_note_unless_split(read_frame):
    table = pd.concat([TIDY_RUNS.assign(instance=1), TIDY_RUNS.assign(instance=2)])
    assert "differ in instance" in read_frame(table).notes[0]
    assert read_frame(table, by=["instance"]).runs["problem"].nunique() == 4


def test_read_results_selects_sheet_with_algorithm_column(tmp_path):
    with pd.ExcelWriter(tmp_path / "runs.xlsx") as workbook:
        pd.DataFrame({"setting": ["cores"], "value": [4]}).to_excel(workbook, sheet_name="notes", index=False)
        TIDY_RUNS.to_excel(workbook, sheet_name="runs", index=False)
    assert collect_samples(read_results([tmp_path / "runs.xlsx"]).runs) == collect_samples(TIDY_RUNS)


def test_read_results_rejects_duplicate_column_names(read_frame):
    with pytest.raises(InputError, match="two columns for 'time'"):
        read_frame(TIDY_RUNS.assign(Time=1, time=2))


def test_read_results_requires_policy_for_failed_runs(read_frame):
    table = TIDY_RUNS.rename(columns={"value": "hv"}).assign(hv=[np.nan, np.inf, *TIDY_RUNS["value"][2:]])
    with pytest.raises(InputError, match=r"row 2: NA has no usable result on x \(in total, 2 of NA\)"):
        read_frame(table)
    worst, dropped = read_frame(table, failed="worst"), read_frame(table, failed="drop")
    assert (collect_samples(worst.runs)["NA", "x"], collect_samples(dropped.runs)["NA", "x"]) == (
        [-np.inf, -np.inf, 0.75],
        [0.75],
    )
    assert "2 of NA" in worst.notes[0]
    assert "2 of NA" in dropped.notes[0]


def test_read_results_requires_policy_for_missing_cells(read_frame):
    with pytest.raises(InputError, match="missing for 007 on y"):
        read_frame(TIDY_RUNS[:-3])
    results = read_frame(TIDY_RUNS[:-3], missing="problems")
    assert (set(results.runs["problem"]), results.notes[0].endswith(": y.")) == ({"x"}, True)


def test_read_results_splits_or_reports_varying_settings(read_frame):
    two_settings = pd.concat([TIDY_RUNS.assign(setting=10), TIDY_RUNS.assign(setting="1e2")])
    for name in ("Dimension", "budget"):
        results = read_frame(two_settings.rename(columns={"setting": name}))
        assert set(results.runs["problem"]) == {f"{p} ({name.lower()} {n})" for p in "xy" for n in (10, 100)}
    assert collect_samples(read_frame(two_settings, where={"setting": ["100"]}).runs) == collect_samples(TIDY_RUNS)
    assert read_frame(two_settings, by=["setting"]).runs["problem"].nunique() == 4
    with pytest.raises(InputError, match=r"several results .* differ in setting"):
        read_frame(two_settings)
    assert "differ in setting (10 to 100)" in read_frame(two_settings.drop(columns="run")).notes[0]
    with pytest.raises(InputError, match=r"missing for .* on x \(budget 10\)"):
        read_frame(TIDY_RUNS.assign(budget=np.where(TIDY_RUNS["algorithm"] == "NA", 10, 20)))


def test_read_results_parses_jmetal_summary(reference):
    path = reference / "formats/jmetal/QualityIndicatorSummary.csv"
    runs, raw = read_results([path]).runs, pd.read_csv(path)
    assert runs.groupby("indicator")["value"].sum().to_dict() == pytest.approx(
        raw.groupby("IndicatorName")["IndicatorValue"].sum().to_dict()
    )
    assert set(runs["indicator"][runs["maximize"]]) == {"HV"}


def test_read_results_splits_nevergrad_settings_into_problems(reference):
    results = read_results([reference / "formats/nevergrad/sphere_perf_example.csv"])
    assert set(results.runs["problem"]) == {
        f"sphere (budget {b}, noise_level {n})" for b in (200, 400, 800) for n in (0, 0.2)
    }
    assert results.runs.groupby(["algorithm", "problem"]).size().tolist() == [2] * 76 * 6
    assert "FixedCMA" in results.notes[-1]


def test_read_results_parses_moocore_sets_and_table(reference):
    files = sorted((reference / "formats/moocore").glob("wrots*"))
    points = read_results(files).runs
    assert points.groupby("algorithm")["run"].nunique().to_dict() == {"wrots_l100w10": 100, "wrots_l10w100": 100}
    assert len(points) == sum(len(moocore.read_datasets(file)) for file in files)
    assert read_results([reference / "formats/moocore/tpls50x20_1_MWT.csv"]).objective_columns == [0, 1]


def test_read_results_parses_legacy_and_multiobjective_iohprofiler_logs(reference, tmp_path):
    legacy_directory = shutil.copytree(reference / "formats/iohprofiler_legacy", tmp_path / "old")
    runs = read_results([legacy_directory]).runs
    assert (runs["value"].tolist(), runs["maximize"].all()) == ([100] * 10, True)
    assert read_results([legacy_directory], ReadOptions(budget=3)).runs["value"].iloc[0] == 41
    assert read_results([reference / "formats/coco/RS_on_bbob"]).runs["value"].iloc[0] == 0.8756860667
    points = read_results([reference / "formats/iohprofiler_mo"]).runs
    log = pd.read_csv(next(reference.glob("formats/iohprofiler_mo/NSGA*/*/*.dat")), sep=" ", nrows=2010)
    first_run = points[(points["algorithm"] == "NSGA2") & (points["run"] == 1)]
    assert len(first_run) == moocore.is_nondominated(log[["raw_y", "F2"]]).sum()


def test_read_results_truncates_iohprofiler_runs_to_common_budget(tmp_path, rng):
    ioh = pytest.importorskip("ioh")
    expected = {}
    for info, budget in [("short", 20), ("long", 200)]:
        logger = ioh.logger.Analyzer(root=str(tmp_path), folder_name=info, algorithm_name="rs", algorithm_info=info)
        for dimension in (2, 3):
            problem = ioh.get_problem(1, 1, dimension)
            problem.attach_logger(logger)
            for _ in range(3):
                values = [problem(x) - problem.optimum.y for x in rng.uniform(-5, 5, (budget, dimension))]
                expected.setdefault((f"rs ({info})", f"f1 Sphere (dimension {dimension})"), []).append(min(values[:20]))
                problem.reset()
        logger.close()
    results = read_results([tmp_path])
    assert collect_samples(results.runs) == {key: pytest.approx(sorted(values)) for key, values in expected.items()}
    assert "truncated to a common evaluation budget" in results.notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", "{", "not valid JSON"),
        ("a.json", "[1]", "neither a DSCTool"),
        ("a.json", json.dumps({"data": [{"algorithm": "a", "problems": [{"name": "p", "data": []}]}]}), "has no runs"),
        ("IOHprofiler_f1.json", "{}", "not a valid IOHprofiler index"),
        ("a.dat", "1 2\n3\n", "not a set file"),
        ("a.csv", "algorithm,problem,value\n", "no rows"),
        ("a.csv", "algorithm,problem,value\na,,1\nb,p,2\n", "row 2: the column 'problem' is empty"),
        ("a.csv", "problem,a,b\nSphere,1,2\nsphere,3,4\n", "one problem"),
        ("a.csv", "algorithm,problem,u,v\na,p,1,2\n", "Select with --indicator"),
    ],
)
def test_read_results_rejects_malformed_file(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_results([tmp_path / name])


@pytest.mark.parametrize(
    "name", ["score", "precision", "f1", "titer", "evals_to_success", "accuracy_drop", "neg_log_loss", "1-accuracy"]
)
def test_read_results_asks_for_unclear_direction(read_frame, name):
    table = TIDY_RUNS.rename(columns={"value": name})
    with pytest.raises(InputError, match=f"{name}.*--maximize or --minimize"):
        read_frame(table)
    assert read_frame(table, maximize=True).runs["maximize"].all()


def test_read_results_maximizes_objective_by_name(read_frame):
    points = pd.concat([TIDY_RUNS.assign(mass=1.5), TIDY_RUNS.assign(mass=2.5)]).rename(columns={"value": "yield"})
    results = read_frame(points, columns={"objective": ["yield", "mass"]})
    assert results.runs[[0, 1]].to_numpy().tolist() == (points[["yield", "mass"]] * [-1, 1]).to_numpy().tolist()


WIDE = pd.DataFrame(
    {"A": [1.5, 7, 3, 9], "B": [2, 4.5, 8, 9.5], "C": [6, 1, 2.5, 3]}, pd.Index([*"pqrs"], name="problem")
)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("row_label", ["SD", "Avg. rank", "Std dev", "W/T/L", "+/-/=", "# wins", "Mean loss (n=4)"])
def test_read_results_excludes_summary_rows_and_columns(read_frame, row_label, transposed):
    table = WIDE.assign(Average=WIDE.mean(axis=1).round(3)).astype(object)
    table.loc["Mean"], table.loc[row_label] = table.mean(), "3/1/0" if "/" in row_label and not transposed else 2
    results = read_frame(
        table.T.iloc[[3, 0, 1, 2]].reset_index(names="algorithm") if transposed else table.reset_index()
    )
    assert collect_samples(results.runs) == {key: [value] for key, value in WIDE.unstack().items()}
    assert all(label in " ".join(results.notes) for label in ("Mean", row_label, "Average"))


@pytest.mark.parametrize(
    ("name", "values"), [("Average", [3, 4, 5, 6.5]), ("Rank", [2, 1, 1, 2]), ("A std", 0.1), ("Diff", -1)]
)
def test_read_results_asks_about_possible_summary_column(read_frame, name, values):
    table = WIDE.assign(**{name: values}).reset_index()
    with pytest.raises(InputError, match=f"{name}' looks like a summary"):
        read_frame(table)
    assert set(read_frame(table, where={"algorithm": ["A", name]}).runs["algorithm"]) == {"A", name}


def test_read_results_ignores_columns_that_describe_problems(read_frame):
    results = read_frame(WIDE.assign(n_features=[4, 30, 8, 8]).reset_index())
    assert (set(results.runs["algorithm"]), "n_features" in results.notes[0]) == ({"A", "B", "C"}, True)


@pytest.mark.parametrize(("values", "run_count"), [([4, 3, 3, 1], 1), ([3, 4, 1, 2], 4)])
def test_read_results_tells_curve_from_repetitions_without_run_column(read_frame, values, run_count):
    table = pd.DataFrame({"algorithm": [*"aaaabbbb"], "iteration": [1, 2, 3, 4] * 2, "loss": values * 2})
    assert len(read_frame(table).runs) == 2 * run_count


def test_read_results_keeps_baseline_named_mean(read_frame):
    assert read_frame(WIDE.assign(mean=20.5).reset_index()).runs["algorithm"].nunique() == 4


@pytest.mark.parametrize(
    ("name", "position", "values"),
    [
        ("cv_split", 0, [1, 2, 3, 4]),
        ("year", 0, [2012, 2010, 2014, 2016]),
        ("fold no", 3, [1, 2, 1, 2]),
        ("F", 0, [1, 3, 4, 9]),
    ],
)
def test_read_results_does_not_rank_row_counter(read_frame, name, position, values):
    table = WIDE.reset_index(drop=True)
    table.insert(position, name, values)
    with pytest.raises(InputError, match=f"'{name}' seems to number the rows"):
        read_frame(table)
    assert set(read_frame(table, columns={"problem": [name]}).runs["algorithm"]) == {"A", "B", "C"}


def test_read_results_reads_nevergrad_text_settings_and_errors(read_frame):
    settings = {"optimizer_name": ["DE", "CMA"], "name": ["sphere", "cigar"], "rotation": [True, False], "seed": [1, 2]}
    table = pd.MultiIndex.from_product(settings.values(), names=list(settings)).to_frame(index=False)
    table = table.assign(loss=[np.nan, *range(15)], error=["ValueError", *[""] * 15], method="exact")
    samples = collect_samples(read_frame(table, failed="worst").runs)
    assert (len(samples), samples["DE", "sphere (rotation True)"]) == (8, [0, np.inf])


@pytest.mark.parametrize(
    ("text", "maximize", "expected"),
    [("9\n5\n1\n\n8\n4\n", None, [1, 4]), ("9\n5\r\n#\n4\n8", True, [9, 8]), ("\ufeff9\n5\n", None, [9, 5])],
)
def test_read_results_takes_best_of_each_set_with_one_objective(tmp_path, text, maximize, expected):
    (tmp_path / "a.dat").write_text(text, encoding="utf-8")
    assert read_results([tmp_path / "a.dat"], ReadOptions(maximize=maximize)).runs["value"].tolist() == expected


@pytest.mark.parametrize(("budget", "offset"), [(None, 0), (15, 1), (20, 0)])
def test_read_results_evaluates_curves_at_budget(read_frame, budget, offset):
    table = pd.concat(TIDY_RUNS.assign(evaluations=n, value=TIDY_RUNS["value"] + 2 - n / 10, t=n) for n in (20, 10))
    results = read_frame(table, budget=budget)
    assert collect_samples(results.runs) == collect_samples(TIDY_RUNS.assign(value=TIDY_RUNS["value"] + offset))
    assert len(results.histories) == len(TIDY_RUNS)
    assert collect_samples(read_frame(table, where={"evaluations": ["20"]}).runs) == collect_samples(TIDY_RUNS)
    with pytest.raises(InputError, match="first known result is at 10"):
        read_frame(table, budget=5)


def test_read_results_reads_benchmark_curves_with_a_budget_for_each_problem(read_frame):
    runs = TIDY_RUNS.rename(columns={"run": "repetition", "value": "loss"}).assign(precision=1e-8)
    step = np.where(runs["problem"] == "x", 8, 20)
    curves = pd.concat(runs.assign(evaluations=n * step, loss=runs["loss"] / n) for n in (1, 2, 4))
    results = read_frame(curves.assign(best=curves["loss"] + 7, regret=curves["loss"]), budget=20)
    assert results.runs["value"].tolist() == (runs["loss"] / (20 // step)).tolist()
    assert (set(results.runs["precision"]), results.histories[0].optimum) == ({1e-8}, 0)
    assert "checkpoints only" in results.notes[-1]
