import errno
import json
import resource
import shutil
from pathlib import Path

import pandas as pd
import pytest

from surrolab import Categorical, InputError, Real, Space, minimize, minimize_pareto
from surrolab.optimizers import read_journal
from surrolab.report.status import format_best_value

BOX = [(-1, 1), (-1, 1)]
FORMAT_1 = Path(__file__).parent / "data" / "format_1.jsonl"


class RecordingObjective:
    """An objective that fails in a corner, and records its calls."""

    def __init__(self):
        self.calls = []

    def __call__(self, x):
        self.calls.append(tuple(x))
        return ((x - 0.25) ** 2).sum() if x.sum() < 1 else None


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.jsonl"


@pytest.mark.parametrize(
    ("settings", "stride"),
    [({"batch": 2, "x0": [0, 0]}, 250), ({"method": "nsga2", "options": {"population": 4}, "batch": 3}, 100)],
)
def test_resume_after_truncation_equals_uninterrupted_run(path, settings, stride):
    expected = minimize(reference := RecordingObjective(), BOX, budget=10, journal=path, **settings)
    assert expected.history.equals(minimize(RecordingObjective(), BOX, budget=10, **settings).history)
    content = path.read_bytes()
    for offset in [*range(5, len(content), stride), len(content) - 1]:
        path.write_bytes(content[:offset])
        result_count = sum(b'"result"' in line for line in content[: offset + 1].split(b"\n")[:-1])
        assert minimize(fun := RecordingObjective(), BOX, budget=10, journal=path, **settings).history.equals(
            expected.history
        )
        assert fun.calls == reference.calls[result_count:]
        assert (pd.read_json(path, lines=True).event == "result").sum() == 10


def test_resume_after_interrupt_equals_uninterrupted_pareto_run(path):
    def fun(x):
        return x[0], (x[0] - 1) ** 2 + x[1] ** 2, -x.sum()

    def interrupt_after_ten(x):
        if len(read_journal(path).get_trials("done")) == 10:
            raise KeyboardInterrupt
        return fun(x)

    with pytest.raises(KeyboardInterrupt):
        minimize_pareto(interrupt_after_ten, BOX, constraints=1, budget=13, journal=path)
    resumed = minimize_pareto(fun, BOX, constraints=1, budget=13, journal=path)
    assert resumed.history.equals(minimize_pareto(fun, BOX, constraints=1, budget=13).history)


def test_journal_stores_result_before_next_evaluation(path):
    history = minimize(
        lambda x: len(read_journal(path).get_trials("done")), BOX, budget=5, batch=5, journal=path
    ).history
    assert list(history.f) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("method", ["kriging", "random", "nsga2"])
def test_resume_accepts_new_budget_batch_and_bounds(path, method):
    fun, narrow = RecordingObjective(), [(-1, 0), (-1, 0)]
    first = minimize(fun, BOX, budget=7, method=method, journal=path)
    minimize(fun, BOX, budget=9, batch=2, method=method, journal=path)
    last = minimize(fun, narrow, budget=12, method=method, journal=path)
    assert len(set(fun.calls)) == len(fun.calls) == len(last.history) == 12
    assert last.history.f[:7].equals(first.history.f)
    assert max(map(max, [*fun.calls[9:], last.x])) <= 0


def test_resume_skips_pending_design_outside_new_bounds(path):
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        minimize(interrupt, BOX, x0=[0.9, 0], journal=path)
    minimize(fun := RecordingObjective(), [(-1, 0), (-1, 0)], budget=2, journal=path)
    assert max(map(max, fun.calls)) <= 0


def test_exclude_keeps_result_in_file_and_frees_budget(path):
    fun = RecordingObjective()
    corrupted = minimize(
        lambda x: -99 if len(fun.calls) == 2 and not fun(x) * 0 else fun(x), BOX, budget=7, journal=path
    )
    before = path.read_bytes()
    for exclude in ([3], [3], []):
        corrected = minimize(fun, BOX, budget=7, journal=path, exclude=exclude)
    assert (corrupted.fun, len(fun.calls), len(corrected.history)) == (-99, 8, 7)
    assert corrected.fun >= 0
    assert path.read_bytes().startswith(before)
    with pytest.raises(InputError, match="from 1 to 8, got 9"):
        minimize(fun, BOX, journal=path, exclude=[9])


def test_exclude_marks_pending_design_as_failed(path):
    def crash_on_design(x):
        if len(fun.calls) == 2 and (x == crashing_design.setdefault("x", x)).all():
            raise SystemExit
        return fun(x)

    fun, crashing_design = RecordingObjective(), {}
    for _ in range(2):
        with pytest.raises(SystemExit):
            minimize(crash_on_design, BOX, budget=5, journal=path)
    for _ in range(2):
        assert (
            minimize(crash_on_design, BOX, budget=5, journal=path, exclude=[3]).history.error[2]
            == "given up by the user"
        )
    assert len(fun.calls) == 4


def test_exclude_repeats_only_excluded_design_without_external_trials(path):
    minimize(fun := RecordingObjective(), BOX, budget=6, method="random", journal=path)
    minimize(fun, BOX, budget=6, method="random", journal=path, exclude=[4])
    assert fun.calls[6:] == [fun.calls[3]]


def test_fatal_failures_use_no_budget(path):
    with pytest.warns(RuntimeWarning, match="3 consecutive evaluations"):
        minimize(lambda x: 1 / 0, BOX, budget=6, patience=3, journal=path)
    assert minimize(sum, BOX, budget=6, journal=path).history.error.isna().sum() == 6


@pytest.mark.filterwarnings("ignore:The run stopped")
@pytest.mark.parametrize("method", ["kriging", "random", "nsga2"])
def test_resume_does_not_repeat_fatal_failures(path, method):
    for _ in range(3):
        minimize(lambda x: None, BOX, patience=3, method=method, journal=path)
    assert len(read_journal(path).table().drop_duplicates(["x1", "x2"])) == 9


@pytest.mark.parametrize("exception_type", [KeyboardInterrupt, SystemExit])
def test_interrupt_without_journal_keeps_evaluations(tmp_path, monkeypatch, exception_type):
    def interrupt_fourth_call(x):
        if len(objective.calls) == 3:
            raise exception_type
        return objective(x)

    objective = RecordingObjective()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(exception_type, match="pass journal=") as raised:
        minimize(interrupt_fourth_call, BOX, budget=5)
    assert list(map(tuple, raised.value.result.history[["x1", "x2"]].to_numpy())) == objective.calls
    minimize(objective, BOX, budget=5, journal=next(tmp_path.iterdir()))
    assert len(set(objective.calls)) == len(objective.calls) == 5


def test_journal_reports_best_row_of_warm_start(path):
    minimize(lambda x: 1 + x[0], [(0, 1)], budget=2, warm_start=([0.5], [-7]), noisy=False, journal=path)
    assert format_best_value(read_journal(path)) == "best f -7"


def test_journal_names_file_system_without_locks(path, monkeypatch):
    def raise_unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", raise_unsupported)
    with pytest.raises(InputError, match=r"run\.jsonl: No locks"):
        minimize(sum, BOX, journal=path)


@pytest.mark.parametrize("free_bytes", [0, 30])
def test_journal_keeps_result_on_full_disk(path, free_bytes):
    limits, objective = resource.getrlimit(resource.RLIMIT_FSIZE), RecordingObjective()

    def fill_disk(x):
        if len(objective.calls) == 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size + free_bytes, limits[1]))
        return objective(x)

    try:
        with pytest.raises(OSError, match="repeat the call"):
            minimize(fill_disk, BOX, budget=5, method="random", journal=path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert len(minimize(objective, BOX, budget=5, method="random", journal=path).history) == len(objective.calls) == 5
    assert list(path.parent.iterdir()) == [path]


def test_journal_rejects_concurrent_run(path):
    with pytest.raises(InputError, match="in use"):
        minimize(lambda x: minimize(sum, BOX, journal=path), BOX, journal=path)


def test_journal_rejects_other_problem_without_writing(path):
    space = Space([Real("a", 0, 1), Categorical("b", ["u", "v"])])
    minimize(lambda x: 0, space, budget=2, x0={"a": 0, "b": "v"}, journal=path)
    before = path.read_bytes()
    for call, other, message in [
        (minimize, BOX, "has the variables a, b"),
        (minimize, Space([Real("a", 0, 1), Real("b", 0, 1)]), "categorical"),
        (minimize, Space([Real("a", 0, 1), Categorical("b", ["u"])]), "not remove one in use"),
        (minimize_pareto, space, "has the outputs f, but this run has f1, f2"),
    ]:
        with pytest.raises(InputError, match=message):
            call(sum, other, method="random", journal=path)
    assert path.read_bytes() == before


def test_history_renames_builtin_column_on_collision(path):
    history = minimize(lambda x: x["error"], Space([Real("error", 0, 1)]), budget=2, journal=path).history
    assert list(history) == ["error", "f", "error_"]
    assert list(read_journal(path).table().error) == list(history.f)


def test_resume_accepts_reordered_variables_and_choices(path):
    def fun(x):
        return x["a"] + (x["b"] == "v")

    minimize(fun, Space([Real("a", 0, 1), Categorical("b", ["u", "v"])]), budget=4, journal=path)
    history = minimize(fun, Space([Categorical("b", ["w", "v", "u"]), Real("a", 0, 1)]), budget=6, journal=path).history
    assert history.f.equals(history.a + (history.b == "v"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: "a,b", "not a surrolab journal"),
        (lambda text: "a,b\n1,2\n", "not a surrolab journal"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer surrolab"),
        (lambda text: text.replace('"ask"', "ask", 1), "line 2 is damaged"),
        (lambda text: text.replace('"result"', '"Result"', 1), "line 3 is damaged"),
        (lambda text: text[:-2] + ",}\n", "line 14 is damaged"),
    ],
)
def test_journal_rejects_invalid_file_without_writing(path, change, message):
    path.write_text(content := change(FORMAT_1.read_text()))
    with pytest.raises(InputError, match=message):
        minimize(sum, BOX, journal=path)
    assert path.read_text() == content


@pytest.mark.parametrize(
    "change",
    [
        lambda b: b,
        lambda b: b.replace(b"\n", b"\r"),
        lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n\r\n"),
        lambda b: b + b"\0" * 40,
    ],
)
def test_read_journal_opens_format_1(path, change):
    path.write_bytes(change(FORMAT_1.read_bytes()))
    table = read_journal(path).table()
    results = [event for event in map(json.loads, FORMAT_1.read_text().splitlines()) if event["event"] == "result"]
    assert list(table.state) == ["done", "excluded", "failed", "done", "done", "pending"]
    for result in results:
        expected = result["x"] | (result["y"] or {"error": result["error"]})
        assert table.loc[result["id"], list(expected)].to_dict() == expected


def test_minimize_resumes_format_1(path):
    shutil.copy(FORMAT_1, path)
    journal = read_journal(path)
    result = minimize(lambda x: (x["width"], 0), journal.space, constraints=1, budget=6, journal=path)
    assert list(result.history.f[[0, 2, 3]]) == [16.0, 7.5, 9.25]
    assert result.history.width[4] == journal.trials[6].x["width"]
