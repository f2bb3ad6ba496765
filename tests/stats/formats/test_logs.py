import contextlib
import io
import json
import shutil
import tarfile
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from surrolab import InputError
from surrolab.stats import RunHistory, analyze_anytime, read_histories, write_coco, write_iohprofiler
from surrolab.stats.formats import archives
from surrolab.stats.formats.read import read_results
from surrolab.stats.formats.results import ReadOptions

NAMES = ["../it's, (μ,λ)", "inf, nan"]


def make_bbob_histories():
    rng = np.random.default_rng(0)
    return [
        RunHistory(
            algorithm=name,
            problem=f"f{function_id} {dimension}",
            values=instance + np.r_[np.nan, 2.0 ** rng.integers(-30, 9, 20)],
            optimum=instance,
            function=f"f{function_id}",
            function_id=function_id,
            suite="bbob",
            dimension=dimension,
            instance=instance,
        )
        for name in NAMES
        for function_id in (1, 8)
        for dimension in (2, 3)
        for instance in (1, 2)
    ]


def write_coco_log(directory, algorithm, suite, lines, entry):
    directory.mkdir(parents=True)
    (directory / "f1.dat").write_text("\n".join(["% header", *lines, ""]))
    header = f"suite = '{suite}', funcId = 1, DIM = 2, Precision = 1e-08, algId = '{algorithm}'"
    (directory / "f1.info").write_text(f"{header}\n%\nf1.dat, {entry}\n")


def get_values(results):
    return results.runs.groupby("algorithm")["value"].agg(list).to_dict()


@pytest.mark.parametrize("archive_format", [None, "zip", "gztar"])
@pytest.mark.parametrize("write", [write_iohprofiler, write_coco])
def test_written_logs_read_back_with_equal_runtimes(tmp_path, write, archive_format):
    histories, path = make_bbob_histories(), tmp_path / "logs"
    write(histories, path)
    original = analyze_anytime(histories)
    copy = analyze_anytime(
        read_histories([shutil.make_archive(path, archive_format, path) if archive_format else path])
    )
    assert_array_equal(copy.runtimes, original.runtimes)
    columns = ["algorithm", "group", "dimension", "evaluations", "aocc"]
    assert copy.runs[columns].equals(original.runs[columns])
    with pytest.raises(InputError, match="already contains logs"):
        write(histories, path)


@pytest.mark.parametrize("shape", [(30,), (30, 2)])
def test_iohprofiler_keeps_maximized_custom_problem(tmp_path, rng, shape):
    settings = {"problem": "my problem", "maximize": True, "budget": 40, "seconds": 2.5}
    settings |= {"optimum": 1} if len(shape) == 1 else {}
    histories = [RunHistory(algorithm=name, values=rng.random(shape), **settings) for name in NAMES]
    write_iohprofiler(histories, tmp_path)
    original, copy = analyze_anytime(histories), analyze_anytime(read_histories([tmp_path]))
    assert_array_equal(copy.runtimes, original.runtimes)
    assert copy.runs[["budget", "seconds", "aocc"]].equals(original.runs[["budget", "seconds", "aocc"]])
    default, explicit = (read_results([tmp_path], ReadOptions(maximize=flag)).runs for flag in (None, True))
    assert default.equals(explicit)
    with pytest.raises(InputError, match="my problem lacks"):
        write_coco(histories, tmp_path / "coco")


def test_write_coco_writes_only_finite_values_for_failed_evaluations(tmp_path):
    write_coco(make_bbob_histories()[:1], tmp_path)
    assert np.isfinite(np.loadtxt(next(tmp_path.rglob("*.dat")), comments="%")).all()


def test_read_results_matches_coco_baseline_with_iohprofiler_logs(tmp_path):
    histories = make_bbob_histories()
    write_coco(histories[:8], tmp_path / "archive")
    write_iohprofiler(histories[8:], tmp_path / "own")
    problems = read_results([tmp_path]).runs["problem"].value_counts().to_dict()
    assert problems == {f"{name} (dimension {d})": 4 for name in ("f1 Sphere", "f8 Rosenbrock") for d in (2, 3)}


def test_read_results_separates_coco_suites(tmp_path):
    for algorithm in "ab":
        for suite in ("bbob", "bbob-constrained"):
            write_coco_log(tmp_path / algorithm / suite, algorithm, suite, ["1 0 9 9 9"], "1:1|9")
    assert set(read_results([tmp_path]).runs["problem"]) == {"bbob f1", "bbob-constrained f1"}


def test_read_results_does_not_truncate_to_run_that_stopped_at_optimum(tmp_path):
    write_coco_log(tmp_path / "a", "a", "bbob", ["1 0 9 9 9", "5 0 1e-9 0 0"], "1:5|1e-9")
    write_coco_log(tmp_path / "b", "b", "bbob", ["1 0 9 9 9", "90 0 2 2 2"], "1:100|2")
    assert get_values(read_results([tmp_path])) == {"a": [1e-9], "b": [2]}


def test_read_results_merges_coco_budget_checkpoints(tmp_path):
    write_coco_log(tmp_path / "a", "a", "bbob", ["1 0 9 9 9", "5 0 2 2 2"], "1:10|1.9")
    (tmp_path / "a/f1.tdat").write_text("% header\n1 0 9 9 9\n3 0 8.9 9 9\n10 0 1.9 2 2\n")
    assert [get_values(read_results([tmp_path], ReadOptions(budget=n)))["a"] for n in (4, 5, 10)] == [[8.9], [2], [1.9]]


@pytest.mark.parametrize("logs_violation", [False, True])
def test_read_results_never_scores_infeasible_point(tmp_path, logs_violation):
    ioh = pytest.importorskip("ioh")
    for name, offsets in {"short": [0, 3], "long": [0, 4, 3]}.items():
        properties = [ioh.logger.property.VIOLATION] * logs_violation
        logger = ioh.logger.Analyzer(
            root=str(tmp_path), folder_name=name, algorithm_name=name, additional_properties=properties
        )
        problem = ioh.get_problem(1, 1, 2)
        problem.add_constraint(ioh.RealConstraint(lambda x: max(0.0, 3 - x[0]), weight=100))
        problem.attach_logger(logger)
        problem([problem.optimum.x + np.array([offset, 0]) for offset in offsets])
        problem.reset()
        logger.close()
    assert get_values(read_results([tmp_path], ReadOptions(budget=3))) == {"short": [9], "long": [9]}
    assert get_values(read_results([tmp_path])) == {"short": [9], "long": [16]}
    assert get_values(read_results([tmp_path], ReadOptions(budget=1))) == {"short": [np.inf], "long": [np.inf]}


@pytest.mark.parametrize("name", ["../escaped.csv", "/escaped.csv"])
def test_archive_member_outside_archive_is_rejected(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(InputError, match="outside the archive"):
        read_results([tmp_path / "a.zip"])


def test_archive_links_are_skipped_and_limits_are_checked(tmp_path, monkeypatch):
    content, path = b"algorithm,problem,value\na,p,1\nb,p,x\n", tmp_path / "a.tar"
    with tarfile.open(path, "w") as archive:
        link, member = tarfile.TarInfo("link.csv"), tarfile.TarInfo("runs.csv")
        link.type, link.linkname, member.size = tarfile.SYMTYPE, str(tmp_path / "private.csv"), len(content)
        archive.addfile(link)
        archive.addfile(member, io.BytesIO(content))
    with pytest.raises(InputError, match=f"^{path}/runs.csv, row 3"):
        read_results([path])
    monkeypatch.setattr(archives, "MAX_EXTRACTED_BYTES", 10)
    with pytest.raises(InputError, match="exceeds the limit"):
        read_results([path])


@pytest.fixture(scope="module")
def sample_files(tmp_path_factory):
    """Pairs of a path to read and one of the files that reading it opens."""
    root, histories = tmp_path_factory.mktemp("samples"), [run for run in make_bbob_histories() if run.function_id == 1]
    write_coco(histories, root / "coco")
    write_iohprofiler(histories, root / "ioh")
    write_iohprofiler([replace(r, suite="", values=np.c_[r.values, -r.values]) for r in histories], root / "fronts")
    shutil.make_archive(root / "logs", "zip", root / "coco")
    request = [{"algorithm": name, "problems": [{"name": "p", "data": [1, 2.5]}]} for name in "ab"]
    (root / "request.json").write_text(json.dumps({"method": {"name": "KS", "alpha": 0.05}, "data": request}))
    (root / "sets.dat").write_text("# run\n1 2\n2 1\n\n3 1\n")
    (root / "wide.csv").write_text("problem,A,B,Mean\np,1,2,1.5\nq,3,5,4\nSD,1,2,3\n")
    rows = "".join(f"{name},p,{run},{n},{run / n}\n" for name in "ab" for run in (1, 2) for n in (1, 5))
    (root / "curves.csv").write_text(f"algorithm,problem,run,evaluations,regret\n{rows}")
    return [
        (path, file)
        for path in sorted(root.iterdir())
        for file in [path, *sorted(path.rglob("*"))][-3:]
        if file.is_file()
    ]


@given(data=st.data())
def test_read_results_returns_results_or_input_error_for_damaged_file(sample_files, data):
    path, file = data.draw(st.sampled_from(sample_files))
    content = file.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    stop = start + data.draw(st.sampled_from([0, 1, 3, 20, len(content)]))
    insertion = data.draw(
        st.sampled_from([b"", b"\n", b",", b"-", b"nan", b"1e999", b"null", b"\xff", b'"', b"9" * 30])
    )
    file.write_bytes(content[:start] + insertion + content[stop:])
    try:
        with contextlib.suppress(InputError):
            results = read_results([path])
            assert results.runs.filter(["algorithm", "problem", "value"]).notna().all(axis=None)
            assert not results.histories or analyze_anytime(results.histories).runs["aocc"].between(0, 1).all()
    finally:
        file.write_bytes(content)
